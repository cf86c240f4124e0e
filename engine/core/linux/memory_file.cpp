#include "core/memory_file.h"

#include "core/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace burnish {

MemoryFile::MemoryFile() : m_descriptor(memfd_create("burnish", MFD_CLOEXEC)) {
    if (m_descriptor < 0)
        throw std::system_error(errno, std::generic_category(), "memfd_create");
}

MemoryFile::MemoryFile(const fs::path& shared) : m_descriptor(open(shared.c_str(), O_RDWR | O_CLOEXEC)) {
    if (m_descriptor < 0)
        throw std::system_error(errno, std::generic_category(), shared);
}

MemoryFile::~MemoryFile() {
    close(m_descriptor);
}

fs::path MemoryFile::path() const {
    return fs::canonical("/proc/self") / "fd" / toText(m_descriptor);
}

} // namespace burnish
