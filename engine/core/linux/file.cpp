#include "core/files.h"
#include "core/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace burnish {
namespace {

int openFile(const fs::path& path, File::Mode mode) {
    // O_NONBLOCK keeps a named pipe from hanging the reader. It changes nothing for a plain file.
    const int flags = mode == File::Mode::Read ? O_RDONLY | O_NONBLOCK
                                               : O_RDWR | O_CREAT | (mode == File::Mode::Replace ? O_TRUNC : 0);
    const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0)
        throw mode == File::Mode::Read ? readError(path) : writeError(path);
    return descriptor;
}

int64_t nanosecondsOf(const timespec& time) {
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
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

// Unlike flock(), an OFD lock can be queried without being taken, so a watcher never locks out a trainer.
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

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the open file.
bool File::tryFlock() {
    const bool isTaken = ::flock(m_descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    struct stat status{};
    return !isTaken && (::fstat(m_descriptor, &status) != 0 || status.st_nlink > 0);
}

FileStatus statusOf(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0)
        return {};
    return {{static_cast<uint64_t>(status.st_size), nanosecondsOf(status.st_mtim)}, nanosecondsOf(status.st_ctim)};
}

bool isWritable(const fs::path& path) {
    return ::access(path.c_str(), W_OK) == 0;
}

void markUsed(const fs::path& path) {
    ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

} // namespace burnish
