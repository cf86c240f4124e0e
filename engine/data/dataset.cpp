#include "data/dataset.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/folder_listing.h"
#include "data/picture_file.h"

#include <algorithm>
#include <map>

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

DatasetPicture examine(const fs::path& path, const DatasetPicture* known) {
    const FileStamp stamp = stampOf(path);
    if (known != nullptr && known->stamp == stamp)
        return *known;
    const PictureFile file = readPicture(path);
    return {.path = path, .size = file.picture.size, .hash = file.hash, .stamp = stamp};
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

Dataset scanDataset(const std::vector<DataSource>& sources, const ScanObserver& observer, const Dataset& known) {
    std::map<fs::path, const DatasetPicture*> knownByPath;
    for (const DatasetPicture& picture : known.pictures)
        knownByPath[picture.path] = &picture;
    Dataset dataset;
    for (const DataSource& source : sources) {
        FolderListing listing = listFolder(source.path);
        const size_t countBefore = dataset.pictures.size();
        int64_t done = 0;
        for (const ListedPicture& listed : listing.pictures) {
            if (observer)
                observer(done++, std::ssize(listing.pictures));
            try {
                DatasetPicture picture = examine(listed.path, knownByPath[listed.path]);
                picture.caption = captionOf(listed, source);
                picture.repeats = source.repeats;
                dataset.pictures.push_back(std::move(picture));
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

std::string describeEdits(const Dataset& before, const Dataset& after) {
    std::multimap<std::string, const DatasetPicture*> unmatched;
    for (const DatasetPicture& picture : before.pictures)
        unmatched.emplace(picture.hash, &picture);
    std::vector<fs::path> added;
    std::vector<fs::path> captioned;
    std::vector<fs::path> repeated;
    for (const DatasetPicture& picture : after.pictures) {
        const auto old = unmatched.lower_bound(picture.hash);
        if (old == unmatched.end() || old->first != picture.hash) {
            added.push_back(picture.path);
            continue;
        }
        if (old->second->caption != picture.caption)
            captioned.push_back(picture.path);
        if (old->second->repeats != picture.repeats)
            repeated.push_back(picture.path);
        unmatched.erase(old);
    }
    std::vector<fs::path> removed;
    for (const auto& [hash, picture] : unmatched)
        removed.push_back(picture->path);

    std::vector<std::string> edits;
    const auto mention = [&](const std::vector<fs::path>& paths, const char* noun, const char* verb) {
        if (!paths.empty())
            edits.push_back(concat(counted(std::ssize(paths), noun), " ", verb, " (", paths.front().filename(),
                                   paths.size() > 1 ? ", ...)" : ")"));
    };
    mention(added, "picture", "added");
    mention(removed, "picture", "removed");
    mention(captioned, "caption", "edited");
    mention(repeated, "picture", "with other repeats");
    return edits.empty() ? "the same pictures in another order" : join(edits, ", ");
}

} // namespace burnish
