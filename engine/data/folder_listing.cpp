#include "data/folder_listing.h"

#include "core/error.h"
#include "core/text.h"

#include <map>
#include <set>

namespace burnish {
namespace {

// Formats that cannot be decoded are here too, so that they are reported and not passed over in silence.
bool hasPictureExtension(const std::string& extension) {
    static const std::set<std::string> extensions{".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg",
                                                  ".jpg",  ".jxl", ".png", ".tif",  ".tiff", ".webp"};
    return extensions.contains(extension);
}

std::set<fs::path> visibleEntries(const fs::path& folder, FolderListing& listing) {
    std::set<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error))
        if (!entry->path().filename().string().starts_with('.'))
            entries.insert(entry->path());
    if (error)
        listing.problems.push_back(concat("Cannot read ", folder, ": ", error.message(), ". Check its permissions."));
    return entries;
}

void addFolder(const fs::path& folder, FolderListing& listing, std::set<fs::path>& visited) {
    std::error_code ignored;
    if (!visited.insert(fs::canonical(folder, ignored)).second) // A link may lead back to where we have been.
        return;

    const std::set<fs::path> entries = visibleEntries(folder, listing);
    std::map<fs::path, fs::path> captionFiles; // By stem. Where there are both, .txt wins.
    for (const char* extension : {".caption", ".txt"})
        for (const fs::path& entry : entries)
            if (asciiLower(entry.extension()) == extension)
                captionFiles[entry.stem()] = entry;

    for (const fs::path& entry : entries) {
        if (isFolder(entry)) {
            if (!isRun(entry))
                addFolder(entry, listing, visited);
        } else if (hasPictureExtension(asciiLower(entry.extension()))) {
            const fs::path& sameStem = captionFiles[entry.stem()];
            listing.pictures.push_back(
                {entry, sameStem.empty() ? captionFiles[entry.filename()] : sameStem}); // a.png.txt
        } else if (asciiLower(entry.stem()) == "metadata") {
            listing.problems.push_back(
                concat(entry, " is not read. Put each caption in a .txt file beside its picture."));
        }
    }
}

} // namespace

FolderListing listFolder(const fs::path& folder) {
    if (isFile(folder))
        throw badInput(concat(folder, " is a file, not a folder."),
                       "Choose the folder that holds the pictures, and unpack any archive first.");
    if (!isFolder(folder))
        throw badInput(concat("There is no folder ", folder, "."), "Check the path of the pictures.");
    if (isRun(folder))
        throw badInput(concat(folder, " is a run, not a folder of pictures."),
                       "Choose the folder that it was trained on.");
    FolderListing listing;
    std::set<fs::path> visited;
    addFolder(folder, listing, visited);
    return listing;
}

} // namespace burnish
