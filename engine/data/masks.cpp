#include "data/masks.h"

#include "core/error.h"
#include "core/text.h"
#include "data/buckets.h"
#include "data/image_file.h"
#include "data/sources/file_names.h"

#include <algorithm>

namespace burnish {
namespace {

// Looks in the same subfolder as the image's, then at the top.
std::shared_ptr<const DataFile> findMaskFile(const fs::path& folder, const DatasetImage& image) {
    const std::string_view name = withoutExtension(image.file.name);
    for (const std::string_view stem : {name.starts_with("../") ? lastPartOf(name) : name, lastPartOf(name)})
        for (const std::string& extension :
             {std::string(".png"), extensionOf(image.file.name), std::string(".jpg"), std::string(".webp")})
            if (const fs::path path = folder / concat(stem, extension); isFile(path))
                return std::make_shared<DataFile>(DataFile::onDisk(path));
    return nullptr;
}

ImageFile readMask(const DatasetImage& image) {
    return image.maskFile ? readMaskImage(*image.maskFile, MaskChannel::Brightness)
                          : readMaskImage(image.file, MaskChannel::Alpha);
}

ImageInfo validateMask(const DatasetImage& image) {
    const ImageFile mask = readMask(image);
    const auto [darkest, brightest] = std::ranges::minmax(mask.image.rgb);
    if (brightest == 0)
        throw badInput(concat("The mask of ", image.file.path, " leaves all of it out."),
                       "Make what is to be learnt white, or opaque.");
    if (brightest < 128) // Segmentation tools write class indexes, or colours.
        throw badInput(concat("The mask of ", image.file.path, " is nowhere brighter than ", brightest, " of 255."),
                       "Make what is to be learnt white, or opaque.");
    return {darkest < 255 || image.maskFile ? mask.hash : "", mask.size};
}

} // namespace

std::optional<CheckedMask> checkMask(DatasetImage& image, const ImageInfoCache& infoCache) {
    const ImageSettings& imageSettings = image.imageSettings;
    if (imageSettings.masks != MaskSource::Files)
        image.maskFile = nullptr;
    else if (!imageSettings.maskFolder.empty())
        image.maskFile = findMaskFile(imageSettings.maskFolder, image);
    if (!image.maskFile && imageSettings.masks != MaskSource::Alpha)
        return std::nullopt;

    DataFile record = image.maskFile ? *image.maskFile : image.file;
    record.path += image.maskFile ? "\nas a mask" : "\nas alpha";
    const ImageInfo* known = infoCache.find(record);
    const ImageInfo mask = known != nullptr ? *known : validateMask(image);
    const Size size = image.info.size;
    if (!haveSameAspectRatio(mask.size, size))
        throw badInput(concat("The mask of ", image.file.path, " is ", mask.size.width, " × ", mask.size.height,
                              ", but the image is ", size.width, " × ", size.height, "."),
                       "Give it the image's aspect ratio.");
    image.maskHash = mask.hash;
    return CheckedMask{record, mask};
}

void requireMasks(Dataset& dataset, const std::vector<DataSource>& sources) {
    std::vector<std::string> unmasked;
    std::map<size_t, bool> hasAny;
    for (const DatasetImage& image : dataset.images) {
        if (image.imageSettings.masks == MaskSource::None)
            continue;
        hasAny[image.source] |= !image.maskHash.empty();
        if (image.maskHash.empty())
            unmasked.push_back(image.file.path);
    }
    for (const DataSource& source : sources)
        if (!source.maskFolder.empty() && !isFolder(source.maskFolder))
            throw badInput(concat("There is no folder ", source.maskFolder, "."), "Check the path in `mask_folder`.");
    for (const auto& [source, any] : hasAny)
        if (!any && sources[source].masks != MaskSource::None)
            throw badInput(concat("`masks` is set for ", sources[source].path, ", but no image there has one."),
                           sources[source].masks == MaskSource::Alpha
                               ? "Save the images with transparency, or use `masks: files`."
                               : "Put a-masklabel.png beside a.jpg, or name the masks' folder in `mask_folder`. For "
                                 "transparency, use `masks: alpha`.");
    dataset.findings.addNote("Without a mask, so the whole image counts in the loss", unmasked);
}

Image prepareMask(const DatasetImage& image, const Crop& crop) {
    const ImageFile mask = readMask(image);
    if (mask.hash != image.maskHash)
        throw badInput(concat("The mask of ", image.file.path, " has changed since it was checked."),
                       "Start or resume again.");
    return applyCrop(mask.image, image.info.size, crop);
}

} // namespace burnish
