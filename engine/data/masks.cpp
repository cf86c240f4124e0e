#include "data/masks.h"

#include "core/error.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "data/sources/names.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

std::shared_ptr<const DataFile> findIn(const fs::path& folder, const DatasetPicture& picture) {
    const std::string_view stem = withoutExtension(lastPartOf(picture.file.name));
    for (const std::string& extension :
         {std::string(".png"), extensionOf(picture.file.name), std::string(".jpg"), std::string(".webp")})
        if (const fs::path path = folder / concat(stem, extension); isFile(path))
            return std::make_shared<DataFile>(DataFile::onDisk(path, nameAsUtf8(path.filename())));
    return nullptr;
}

PictureFile readMask(const DatasetPicture& picture) {
    return picture.maskFile ? readGrey(*picture.maskFile, Grey::Brightness) : readGrey(picture.file, Grey::Opacity);
}

double aspectOf(Size size) {
    return static_cast<double>(size.width) / static_cast<double>(size.height);
}

} // namespace

void checkMask(DatasetPicture& picture) {
    const Treatment& treatment = picture.treatment;
    if (treatment.masks != MaskSource::Files)
        picture.maskFile = nullptr;
    else if (!treatment.maskFolder.empty())
        picture.maskFile = findIn(treatment.maskFolder, picture);
    if (!picture.maskFile && treatment.masks != MaskSource::Alpha)
        return;

    const PictureFile mask = readMask(picture);
    const Size size = picture.facts.size;
    if (std::abs(std::log(aspectOf(mask.size) / aspectOf(size))) > 0.02)
        throw badInput(concat("The mask of ", picture.file.path, " is ", mask.size.width, " × ", mask.size.height,
                              ", but the picture is ", size.width, " × ", size.height, "."),
                       "Give it the picture's shape.");
    const auto [darkest, brightest] = std::ranges::minmax(mask.picture.rgb);
    if (brightest == 0)
        throw badInput(concat("The mask of ", picture.file.path, " leaves all of it out."),
                       "Make what is to be learnt white, or opaque.");
    if (darkest < 255 || picture.maskFile)
        picture.maskHash = mask.hash;
}

void accountForMasks(Dataset& dataset, const std::vector<DataSource>& sources) {
    std::vector<std::string> unmasked;
    std::map<size_t, bool> hasAny;
    for (const DatasetPicture& picture : dataset.pictures) {
        if (picture.treatment.masks == MaskSource::None)
            continue;
        hasAny[picture.source] |= !picture.maskHash.empty();
        if (picture.maskHash.empty())
            unmasked.push_back(picture.file.path);
    }
    for (const auto& [source, any] : hasAny)
        if (!any && sources[source].masks != MaskSource::None)
            throw badInput(concat("`masks` is set for ", sources[source].path, ", but no picture there has one."),
                           sources[source].masks == MaskSource::Alpha
                               ? "Save the pictures with transparency, or use `masks: files`."
                               : "Put a-masklabel.png beside a.jpg, or name the masks' folder in `mask_folder`. For "
                                 "transparency, use `masks: alpha`.");
    dataset.findings.noteSome("Without a mask, and so learnt whole", unmasked);
}

Picture prepareMask(const DatasetPicture& picture, const Crop& crop) {
    const PictureFile mask = readMask(picture);
    if (mask.hash != picture.maskHash)
        throw badInput(concat("The mask of ", picture.file.path, " has changed since it was checked."),
                       "Start or resume again.");
    return applyCrop(mask.picture, picture.facts.size, crop);
}

} // namespace burnish
