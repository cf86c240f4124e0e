#include "data/masks.h"

#include "core/error.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "data/sources/names.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

// In the same inner folders as the picture, or else at the top.
std::shared_ptr<const DataFile> findIn(const fs::path& folder, const DatasetPicture& picture) {
    const std::string_view name = withoutExtension(picture.file.name);
    for (const std::string_view stem : {name.starts_with("../") ? lastPartOf(name) : name, lastPartOf(name)})
        for (const std::string& extension :
             {std::string(".png"), extensionOf(picture.file.name), std::string(".jpg"), std::string(".webp")})
            if (const fs::path path = folder / concat(stem, extension); isFile(path))
                return std::make_shared<DataFile>(DataFile::onDisk(path, nameAsUtf8(path.filename())));
    return nullptr;
}

PictureFile readMask(const DatasetPicture& picture) {
    return picture.maskFile ? readGrey(*picture.maskFile, Grey::Brightness) : readGrey(picture.file, Grey::Opacity);
}

PictureFacts examineMask(const DatasetPicture& picture) {
    const PictureFile mask = readMask(picture);
    const auto [darkest, brightest] = std::ranges::minmax(mask.picture.rgb);
    if (brightest == 0)
        throw badInput(concat("The mask of ", picture.file.path, " leaves all of it out."),
                       "Make what is to be learnt white, or opaque.");
    if (brightest < 128) // As segmentation tools write them, with 1 for white, or in a colour.
        throw badInput(concat("The mask of ", picture.file.path, " is nowhere brighter than ", brightest, " of 255."),
                       "Make what is to be learnt white, or opaque.");
    return {darkest < 255 || picture.maskFile ? mask.hash : "", mask.size};
}

double aspectOf(Size size) {
    return static_cast<double>(size.width) / static_cast<double>(size.height);
}

} // namespace

std::optional<CheckedMask> checkMask(DatasetPicture& picture, const CheckedPictures& checked) {
    const Treatment& treatment = picture.treatment;
    if (treatment.masks != MaskSource::Files)
        picture.maskFile = nullptr;
    else if (!treatment.maskFolder.empty())
        picture.maskFile = findIn(treatment.maskFolder, picture);
    if (!picture.maskFile && treatment.masks != MaskSource::Alpha)
        return std::nullopt;

    DataFile record = picture.maskFile ? *picture.maskFile : picture.file;
    record.path += picture.maskFile ? "\nas a mask" : "\nas alpha";
    const PictureFacts* known = checked.find(record);
    const PictureFacts mask = known != nullptr ? *known : examineMask(picture);
    const Size size = picture.facts.size;
    if (std::abs(std::log(aspectOf(mask.size) / aspectOf(size))) > 0.02)
        throw badInput(concat("The mask of ", picture.file.path, " is ", mask.size.width, " × ", mask.size.height,
                              ", but the picture is ", size.width, " × ", size.height, "."),
                       "Give it the picture's shape.");
    picture.maskHash = mask.hash;
    return CheckedMask{record, mask};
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
    for (const DataSource& source : sources)
        if (!source.maskFolder.empty() && !isFolder(source.maskFolder))
            throw badInput(concat("There is no folder ", source.maskFolder, "."), "Check the path in `mask_folder`.");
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
