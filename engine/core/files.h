#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

// File access whose every failure is an Error that names the file and the system's reason.
namespace burnish {

namespace fs = std::filesystem;

class File {
public:
    enum class Mode : std::uint8_t { Read, Replace, Append };

    File(fs::path path, Mode mode);
    ~File();
    File(const File&) = delete;
    File& operator=(const File&) = delete;

    const fs::path& path() const { return m_path; }
    uint64_t size() const;
    void read(uint64_t offset, std::span<char> into) const;
    void write(std::string_view bytes);
    void sync();
    // Takes a kernel lock that lasts until the file is closed or the process dies. False if another holds it.
    bool tryLock();

private:
    fs::path m_path;
    int m_descriptor;
};

std::string readFile(const fs::path& path, uint64_t limitBytes);
// Writes beside the target, syncs and renames, so the file holds the old bytes or the new ones.
void writeDurably(const fs::path& path, std::string_view bytes);
// Renames, then syncs the new parent.
void renameDurably(const fs::path& from, const fs::path& to);
void syncFolder(const fs::path& folder);
void createFolder(const fs::path& folder);

// These answer false where the standard's versions would throw.
bool isFile(const fs::path& path);
bool isFolder(const fs::path& path);

// Absolute against `base`, with "~/" expanded and with no dots or closing slash.
fs::path resolvePath(const fs::path& path, const fs::path& base = fs::current_path());

} // namespace burnish
