#include "core/files.h"

#include "core/error.h"
#include "core/text.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace burnish {
namespace {

Error readError(const fs::path& path, int code = errno) {
    return badInput(concat("Cannot read ", path, ": ", std::generic_category().message(code), "."),
                    "Check the path and its permissions.");
}

Error writeError(const fs::path& path, int code = errno) {
    if (code == EFBIG)
        return failure(concat("Cannot write ", path, ": File too large."),
                       "Raise the limit on file sizes, or choose a drive that is not FAT32.");
    const bool full = code == ENOSPC || code == EDQUOT;
    return failure(concat("Cannot write ", path, ": ", std::generic_category().message(code), "."),
                   full ? "Free some space or choose another drive." : "Choose a place that you may write to.");
}

int openFile(const fs::path& path, File::Mode mode) {
    // O_NONBLOCK keeps a named pipe from hanging the reader. It changes nothing for a plain file.
    const int flags = mode == File::Mode::Read ? O_RDONLY | O_NONBLOCK
                                               : O_RDWR | O_CREAT | (mode == File::Mode::Replace ? O_TRUNC : 0);
    const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0)
        throw mode == File::Mode::Read ? readError(path) : writeError(path);
    return descriptor;
}

} // namespace

File::File(fs::path path, Mode mode) : m_path(std::move(path)), m_mode(mode), m_descriptor(openFile(m_path, mode)) {}

File::~File() {
    ::close(m_descriptor);
}

uint64_t File::size() const {
    struct stat status{};
    if (::fstat(m_descriptor, &status) != 0)
        throw readError(m_path);
    if (!S_ISREG(status.st_mode))
        throw badInput(concat(m_path, " is not a plain file."), "Give the path of a file.");
    return status.st_size;
}

void File::read(uint64_t offset, std::span<char> into) const {
    while (!into.empty()) {
        const ssize_t count = ::pread(m_descriptor, into.data(), into.size(), static_cast<off_t>(offset));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            throw readError(m_path);
        if (count == 0)
            throw badInput(concat(m_path, " is cut short."), "Download or copy the file again.");
        offset += count;
        into = into.subspan(count);
    }
}

void File::write(uint64_t offset, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::pwrite(m_descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (count < 0 && (errno == EINTR || (errno == EINVAL && bypassCache(false))))
            continue;
        if (count < 0)
            throw writeError(m_path);
        offset += count;
        bytes.remove_prefix(count);
    }
}

void File::truncate(uint64_t size) {
    if (::ftruncate(m_descriptor, static_cast<off_t>(size)) != 0)
        throw writeError(m_path);
}

void File::sync() {
    // Some network drives cannot sync a folder, and say so with EINVAL.
    if (::fsync(m_descriptor) != 0 && errno != EINVAL)
        throw writeError(m_path);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the open file.
bool File::bypassCache(bool bypass) {
    const int flags = ::fcntl(m_descriptor, F_GETFL);
    const int wanted = bypass ? flags | O_DIRECT : flags & ~O_DIRECT;
    return wanted != flags && ::fcntl(m_descriptor, F_SETFL, wanted) == 0;
}

// NOLINTNEXTLINE(readability-make-member-function-const): likewise.
void File::dropCache() {
    ::posix_fadvise(m_descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

// Unlike those of flock(), these locks can be asked about without being taken, so a watcher never shuts out a trainer.
bool File::tryLock() {
    struct flock lock{.l_type = m_mode == Mode::Read ? short{F_RDLCK} : short{F_WRLCK}, .l_whence = SEEK_SET};
    if (::fcntl(m_descriptor, F_OFD_SETLK, &lock) == 0)
        return true;
    if (errno != EAGAIN && errno != EACCES)
        throw failure(concat("Cannot lock ", m_path, ": ", std::generic_category().message(errno), "."),
                      "Choose a drive that supports locks.");
    return false;
}

bool File::isLockedByAnother() const {
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return ::fcntl(m_descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void requireSizeWithin(const fs::path& path, uint64_t bytes, uint64_t limitBytes) {
    if (bytes > limitBytes)
        throw badInput(
            concat(path, " holds ", formatBytes(bytes), ", over the limit of ", formatBytes(limitBytes), "."),
            "Check that it is the right file.");
}

std::string readFile(const fs::path& path, uint64_t limitBytes) {
    const File file(path, File::Mode::Read);
    const uint64_t size = file.size();
    requireSizeWithin(path, size, limitBytes);
    std::string bytes(size, '\0');
    file.read(0, bytes);
    return bytes;
}

void writeDurably(const fs::path& path, std::string_view bytes) {
    const fs::path partial = partialOf(path);
    try {
        File file(partial, File::Mode::Replace);
        file.write(0, bytes);
        file.sync();
        renameDurably(partial, path);
    } catch (const Error&) {
        removeQuietly(partial);
        throw;
    }
}

fs::path partialOf(const fs::path& path) {
    return path.parent_path() / concat(".", path.filename(), ".partial");
}

bool isPartial(const fs::path& path) {
    return path.filename().string().starts_with('.') && path.extension() == ".partial";
}

void renamePath(const fs::path& from, const fs::path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0)
        throw writeError(to);
}

void renameDurably(const fs::path& from, const fs::path& to) {
    renamePath(from, to);
    syncFolder(resolvePath(to).parent_path());
}

void syncFolder(const fs::path& folder) {
    File(folder, File::Mode::Read).sync();
}

void createFolder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error)
        throw writeError(folder, error.value());
}

void removeQuietly(const fs::path& path) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
}

fs::path unusedName(const fs::path& path) {
    std::error_code ignored;
    fs::path name = path;
    for (int number = 2; fs::exists(name, ignored); ++number)
        name = concat(path, "-", number);
    return name;
}

bool isFile(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool isFolder(const fs::path& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

bool isInside(const fs::path& path, const fs::path& folder) {
    return (path / "").string().starts_with((folder / "").string());
}

bool isRun(const fs::path& folder) {
    const bool hasRecipe = isFile(folder / "run.yaml");
    if (hasRecipe == isFile(folder / "run.json"))
        return hasRecipe;
    return std::ranges::any_of(entriesOf(folder / "checkpoints"),
                               [](const fs::path& each) { return isFile(each / "manifest.json"); });
}

std::vector<fs::path> entriesOf(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error))
        entries.push_back(entry->path());
    return entries;
}

void requireListable(const fs::path& folder) {
    std::error_code error;
    if (fs::symlink_status(folder, error).type() == fs::file_type::not_found)
        return;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();)
        entry.increment(error);
    if (error)
        throw readError(folder, error.value());
}

FileStamp stampOf(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0)
        return {};
    return {static_cast<uint64_t>(status.st_size), status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

uint64_t bytesInFolder(const fs::path& folder) {
    uint64_t bytes = 0;
    for (const fs::path& file : entriesOf(folder))
        bytes += stampOf(file).bytes;
    return bytes;
}

fs::path resolvePath(const fs::path& path, const fs::path& base) {
    const char* home = std::getenv("HOME");
    const bool inHome = home != nullptr && path.string().starts_with("~/");
    fs::path full;
    for (const fs::path& part : inHome ? fs::path(home) / path.string().substr(2) : base / path) {
        std::error_code ignored;
        if (part == ".." && isFolder(full)) // The parent of a link is that of its target.
            full = fs::canonical(full, ignored);
        full /= part;
    }
    full = full.lexically_normal();
    return full.has_filename() ? full : full.parent_path();
}

} // namespace burnish
