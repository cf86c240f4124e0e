// Preloaded, it fails each write with ENOSPC once a file would pass FULL_DISK_BYTES, as a drive does that fills.

#include <cerrno>
#include <cstdlib>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool isPastLimit(off_t offset, size_t count) {
    const char* limit = std::getenv("FULL_DISK_BYTES");
    if (limit == nullptr || offset < 0 || offset + count <= std::stoul(limit))
        return false;
    errno = ENOSPC;
    return true;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t write(int file, const void* bytes, size_t count) {
    return isPastLimit(lseek(file, 0, SEEK_CUR), count) ? -1 : syscall(SYS_write, file, bytes, count);
}

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
    return isPastLimit(offset, count) ? -1 : syscall(SYS_pwrite64, file, bytes, count, offset);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
