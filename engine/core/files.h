#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// File access whose every failure is an Error that names the file and the system's reason.
namespace burnish {

namespace fs = std::filesystem;

class File {
public:
    enum class Mode : std::uint8_t {
        Read,
        Replace,
        Update, // Makes the file if it is missing, and keeps what it holds.
    };

    File(fs::path path, Mode mode);
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    const fs::path& path() const { return m_path; }
    uint64_t size() const;
    void read(uint64_t offset, std::span<char> into) const;
    void write(uint64_t offset, std::string_view bytes);
    void truncate(uint64_t size);
    void sync();
    // For writes of whole, aligned pages. It ends by itself if the drive refuses one. False if nothing changes.
    bool bypassCache(bool bypass);
    // Makes the next read come from the drive, and not from memory.
    void dropCache();

    // Takes a kernel lock that lasts until the file is closed or the process dies: one that others may share if the
    // file is open for reading, and otherwise a sole one. False if another's lock is in the way.
    bool tryLock();
    bool isLockedByAnother() const;
    // Takes the other kind of lock, which Python's filelock uses. False too if its last holder has removed the file.
    // A drive that has no locks is used without.
    bool tryLockAsPython();

private:
    fs::path m_path;
    Mode m_mode;
    int m_descriptor;
};

void requireSizeWithin(const fs::path& path, uint64_t bytes, uint64_t limitBytes);
std::string readFile(const fs::path& path, uint64_t limitBytes);
// Writes beside the target, syncs and renames, so the file holds the old bytes or the new ones.
void writeDurably(const fs::path& path, std::string_view bytes);
// The hidden name beside `path` under which it is built, or taken apart.
fs::path partialOf(const fs::path& path);
bool isPartial(const fs::path& path);
void renamePath(const fs::path& from, const fs::path& to);
// Renames, then syncs the new parent.
void renameDurably(const fs::path& from, const fs::path& to);
void syncFolder(const fs::path& folder);
void createFolder(const fs::path& folder);
// For what may as well stay if it cannot be removed.
void removeQuietly(const fs::path& path);
// `path`, or else the first of path-2, path-3, ... that does not exist.
fs::path unusedName(const fs::path& path);

// These answer false where the standard's versions would throw.
bool isFile(const fs::path& path);
bool isFolder(const fs::path& path);
bool isWritable(const fs::path& path);
// Or the folder itself. Both are as resolvePath gives them.
bool isInside(const fs::path& path, const fs::path& folder);
// One of Burnish's runs: two of run.yaml, run.json and a checkpoint. A run.yaml alone may be a user's own recipe.
bool isRun(const fs::path& folder);
// Empty if the folder cannot be read.
std::vector<fs::path> entriesOf(const fs::path& folder);
// For where an empty listing would do harm: the folder must be readable, or truly absent.
void requireListable(const fs::path& folder);

// Equal for as long as a file is left alone.
struct FileStamp {
    uint64_t bytes = 0;
    int64_t modified = 0; // Nanoseconds since 1970.

    bool operator==(const FileStamp&) const = default;
};

struct FileStatus {
    FileStamp stamp;
    int64_t touched = 0; // When anything about it last changed. Unlike `modified`, no program can set it back.
};

// These two give zeros for a file that is missing.
FileStamp stampOf(const fs::path& path);
FileStatus statusOf(const fs::path& path);
// Sets its time to now, if that is allowed.
void markUsed(const fs::path& path);
uint64_t bytesInFolder(const fs::path& folder); // Of the files directly inside.

// Absolute against `base`, with "~/" expanded and with no dots or closing slash.
fs::path resolvePath(const fs::path& path, const fs::path& base = fs::current_path());
// Likewise, and with each link followed, as far as the path exists.
fs::path withoutLinks(const fs::path& path);

} // namespace burnish
