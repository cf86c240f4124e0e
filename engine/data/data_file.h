#pragma once

#include "core/files.h"

namespace burnish {

// A file of a dataset: one on disk, or a member of an archive. Its paths are texts, which take a tenth of the memory.
struct DataFile {
    std::string path;    // A member's leads through its archive, as if that were a folder.
    std::string name;    // From the top of its source, and always valid UTF-8.
    FileStamp stamp;     // A member has its archive's time.
    int64_t touched = 0; // When the system last saw it changed, which no program can set back.
    std::string holder;  // For a member, the file in which its bytes start at `offset`.
    uint64_t offset = 0;

    static DataFile onDisk(const fs::path& path, std::string_view name);

    bool isMember() const { return !holder.empty(); }
    // Changes whenever the content may have.
    uint64_t version() const;
    std::string read(uint64_t limitBytes) const;
    std::string readText(uint64_t limitBytes) const;
    std::string readStart(uint64_t count) const;
};

// Why something is left out, in whole sentences that name it.
struct Problem {
    std::string name; // As a DataFile's.
    std::string message;
    bool isOfCaption = false; // The image itself is good, and is wanted.
};

// What a scan has to tell, besides the images.
struct Findings {
    std::vector<Problem> problems;
    std::vector<std::string> notes; // About what is used, but perhaps not as its owner expects.
    int64_t litter = 0;             // Hidden and system files and folders.
    int64_t otherFiles = 0;         // Neither images nor captions.

    void add(const Findings& more);
    // "`what`: a.png and 2 others." Nothing if there are no `paths`.
    void noteSome(std::string_view what, const std::vector<std::string>& paths);
};

} // namespace burnish
