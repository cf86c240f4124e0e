#pragma once

#include "core/error.h"

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// File access whose every failure is an Error that names the file and the system's reason.
namespace burnish {

namespace fs = std::filesystem;

Error readError(const fs::path& path, int code = errno);
Error writeError(const fs::path& path, int code = errno);

class File {
public:
    enum class Mode : std::uint8_t {
        Read,
        Replace,
        Update, // Creates the file if it is missing, and does not truncate it.
    };

    File(fs::path path, Mode mode);
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    const fs::path& path() const { return m_path; }
    uint64_t size() const;
    void read(uint64_t offset, std::span<char> into) const;
    std::string readStart(uint64_t maxBytes) const; // Less if the file is shorter.
    void write(uint64_t offset, std::string_view bytes);
    void truncate(uint64_t size);
    void sync();
    // O_DIRECT, for whole aligned pages. It is turned off if the drive refuses a write. False if it failed or was
    // already set.
    bool bypassCache(bool bypass);
    // Evicts the file from the page cache.
    void dropCache();

    // An OFD lock, held until the file is closed or the process dies: shared in Mode::Read, and otherwise exclusive.
    // False if another's lock conflicts.
    bool tryLock();
    bool isLockedByAnother() const;
    // An exclusive flock(), as Python's filelock takes. Also false if its last holder has removed the file. True on a
    // drive without locks.
    bool tryFlock();

private:
    fs::path m_path;
    Mode m_mode;
    int m_descriptor;
};

void requireSizeWithin(const fs::path& path, uint64_t bytes, uint64_t limitBytes);
std::string readFile(const fs::path& path, uint64_t limitBytes);
// Atomic: writes a temporary file, calls fsync and renames it.
void writeDurably(const fs::path& path, std::string_view bytes);
// `.NAME.partial`, the temporary name under which `path` is written or deleted.
fs::path partialOf(const fs::path& path);
bool isPartial(const fs::path& path);
void renamePath(const fs::path& from, const fs::path& to);
// Renames, then calls fsync on the new parent.
void renameDurably(const fs::path& from, const fs::path& to);
void syncFolder(const fs::path& folder);
void createFolder(const fs::path& folder);
// Recursive, and ignores errors.
void removeQuietly(const fs::path& path);
// `path`, or else the first of path-2, path-3, ... that does not exist.
fs::path unusedName(const fs::path& path);

// These return false where std::filesystem would throw.
bool isFile(const fs::path& path);
bool isFolder(const fs::path& path);
bool isWritable(const fs::path& path);
// True for the folder itself too. Both paths must come from resolvePath.
bool isInside(const fs::path& path, const fs::path& folder);
// One of Burnish's runs: two of run.yaml, run.json and a checkpoint. A run.yaml alone may be a user's own recipe.
bool isRun(const fs::path& folder);
// Empty if the folder cannot be read.
std::vector<fs::path> entriesOf(const fs::path& folder);
// Throws unless the folder is readable or absent. Use it where an empty listing would do harm.
void requireListable(const fs::path& folder);

// Size and mtime, to detect a change.
struct FileStamp {
    uint64_t bytes = 0;
    int64_t modified = 0; // Nanoseconds since 1970.

    bool operator==(const FileStamp&) const = default;
};

struct FileStatus {
    FileStamp stamp;
    int64_t changeTime = 0; // ctime, which no program can set back.
};

// These two give zeros for a file that is missing.
FileStamp stampOf(const fs::path& path);
FileStatus statusOf(const fs::path& path);
// Sets mtime to now, if that is allowed.
void markUsed(const fs::path& path);
uint64_t bytesInFolder(const fs::path& folder); // Of the files directly inside.

// Absolute against `base`, with "~/" expanded and with no dots or closing slash.
fs::path resolvePath(const fs::path& path, const fs::path& base = fs::current_path());
// resolvePath with symlinks resolved, as far as the path exists.
fs::path withoutLinks(const fs::path& path);

} // namespace burnish
