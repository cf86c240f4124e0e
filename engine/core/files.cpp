#include "core/files.h"

#include "core/error.h"
#include "core/text.h"

#include <cerrno>
#include <cstdlib>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace burnish {
namespace {

Error readError(const fs::path& path, int code = errno) {
    return badInput(concat("Cannot read ", path, ": ", std::generic_category().message(code), "."),
                    "Check the path and its permissions.");
}

Error writeError(const fs::path& path, int code = errno) {
    const bool full = code == ENOSPC || code == EDQUOT;
    return failure(concat("Cannot write ", path, ": ", std::generic_category().message(code), "."),
                   full ? "Free some space or choose another drive." : "Choose a place that you may write to.");
}

int openFile(const fs::path& path, File::Mode mode) {
    // O_NONBLOCK keeps a named pipe from hanging the reader. It changes nothing for a plain file.
    const int flags = mode == File::Mode::Read ? O_RDONLY | O_NONBLOCK
                                               : O_WRONLY | O_CREAT | (mode == File::Mode::Append ? O_APPEND : O_TRUNC);
    const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0)
        throw mode == File::Mode::Read ? readError(path) : writeError(path);
    return descriptor;
}

} // namespace

File::File(fs::path path, Mode mode) : m_path(std::move(path)), m_descriptor(openFile(m_path, mode)) {}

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

void File::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::write(m_descriptor, bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            throw writeError(m_path);
        bytes.remove_prefix(count);
    }
}

void File::sync() {
    // Some network drives cannot sync a folder, and say so with EINVAL.
    if (::fsync(m_descriptor) != 0 && errno != EINVAL)
        throw writeError(m_path);
}

bool File::tryLock() {
    if (::flock(m_descriptor, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        throw writeError(m_path);
    return false;
}

std::string readFile(const fs::path& path, uint64_t limitBytes) {
    const File file(path, File::Mode::Read);
    const uint64_t size = file.size();
    if (size > limitBytes)
        throw badInput(concat(path, " holds ", formatBytes(size), ", over the limit of ", formatBytes(limitBytes), "."),
                       "Check that it is the right file.");
    std::string bytes(size, '\0');
    file.read(0, bytes);
    return bytes;
}

void writeDurably(const fs::path& path, std::string_view bytes) {
    const fs::path partial = path.parent_path() / concat(".", path.filename(), ".partial");
    try {
        File file(partial, File::Mode::Replace);
        file.write(bytes);
        file.sync();
        renameDurably(partial, path);
    } catch (const Error&) {
        std::error_code ignored;
        fs::remove(partial, ignored);
        throw;
    }
}

void renameDurably(const fs::path& from, const fs::path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0)
        throw writeError(to);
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

bool isFile(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool isFolder(const fs::path& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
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
