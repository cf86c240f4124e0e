#pragma once

#include "core/files.h"

namespace burnish {

// A dataset's file, on disk or in an archive. Paths are strings, which take a tenth of the memory of fs::path.
struct DataFile {
    std::string path;       // For an archive member, the archive counts as a folder.
    std::string name;       // Relative to its source, and always valid UTF-8.
    FileStamp stamp;        // A member has its archive's time.
    int64_t changeTime = 0; // ctime, which no program can set back.
    std::string container;  // For a member, the file that has its bytes at `offset`.
    uint64_t offset = 0;

    static DataFile onDisk(const fs::path& path, std::string_view name);
    static DataFile onDisk(const fs::path& path); // Named by its file name.

    bool isMember() const { return !container.empty(); }
    // Changes whenever the content may have.
    uint64_t version() const;
    std::string read(uint64_t limitBytes) const;
    std::string readText(uint64_t limitBytes) const;
    std::string readStart(uint64_t count) const;
};

// Why a file is unusable, in whole sentences that name it.
struct Problem {
    std::string name; // As DataFile::name.
    std::string message;
    bool isCaptionError = false; // Only the caption is bad, and the image is not left out.
};

// A target without its reference, or a reference without a target. Each is also a Problem.
struct UnpairedImage {
    DataFile file;
    bool isReference = false;
};

// A scan's errors, warnings and counts of skipped files.
struct Findings {
    std::vector<Problem> problems;
    std::vector<std::string> notes; // Warnings about files that are used, but perhaps not as expected.
    int64_t systemFiles = 0;        // Hidden and system files and folders.
    int64_t otherFiles = 0;         // Neither images nor captions.
    std::vector<UnpairedImage> unpaired;

    void add(const Findings& more);
    // Adds the note "`what`: a.png and 2 others.", unless `paths` is empty.
    void addNote(std::string_view what, const std::vector<std::string>& paths);
};

} // namespace burnish
