#include "data/dataset.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/folder_listing.h"
#include "data/picture_file.h"

#include <algorithm>

namespace burnish {
namespace {

constexpr uint64_t maxCaptionBytes = 64UL * 1024;

std::string firstLine(const fs::path& captionFile) {
    if (!captionFile.empty())
        for (const std::string& line : split(readTextFile(captionFile, maxCaptionBytes), '\n'))
            if (!trimmed(line).empty())
                return std::string(trimmed(line));
    return "";
}

std::string captionOf(const ListedPicture& listed, const DataSource& source) {
    std::string caption = firstLine(listed.captionFile);
    if (caption.empty())
        caption = source.caption;
    return concat(source.trigger, source.trigger.empty() || caption.empty() ? "" : ", ", caption);
}

Error noPictures(const DataSource& source, const std::vector<std::string>& problems) {
    const std::string cause = problems.empty() ? "" : " " + problems.front();
    return badInput(concat("There is no usable picture in ", source.path, ".", cause),
                    "Choose a folder of JPEG, PNG, WebP, TIFF, BMP or GIF files, each with its caption in a .txt file "
                    "of the same name.");
}

} // namespace

std::vector<size_t> Dataset::epochItems() const {
    std::vector<size_t> items;
    for (size_t index = 0; index < pictures.size(); ++index)
        items.insert(items.end(), pictures[index].repeats, index);
    return items;
}

int64_t Dataset::uncaptionedCount() const {
    return std::ranges::count(pictures, "", &DatasetPicture::caption);
}

std::string Dataset::fingerprint() const {
    Hasher hasher;
    for (const DatasetPicture& picture : pictures)
        hasher.add(concat(picture.hash, picture.repeats, " ", picture.caption.size(), " ", picture.caption));
    return hasher.hex();
}

Dataset scanDataset(const std::vector<DataSource>& sources, const ScanObserver& observer) {
    Dataset dataset;
    for (const DataSource& source : sources) {
        FolderListing listing = listFolder(source.path);
        const size_t countBefore = dataset.pictures.size();
        int64_t done = 0;
        for (const ListedPicture& listed : listing.pictures) {
            if (observer)
                observer(done++, std::ssize(listing.pictures));
            try {
                const PictureFile file = readPicture(listed.path);
                dataset.pictures.push_back(
                    {listed.path, captionOf(listed, source), file.picture.size, source.repeats, file.hash});
            } catch (const Error& error) {
                listing.problems.push_back(concat(error.problem(), " The picture is left out. ", error.remedy()));
            }
        }
        if (dataset.pictures.size() == countBefore)
            throw noPictures(source, listing.problems);
        dataset.problems.insert(dataset.problems.end(), listing.problems.begin(), listing.problems.end());
    }
    return dataset;
}

} // namespace burnish
