#pragma once

#include "core/files.h"
#include "core/hash.h"

#include <array>

namespace burnish {

// Writes a large file from start to end, past the page cache where the drive allows it. That takes less processor
// time, and pushes nothing else out of memory.
class BulkWriter {
public:
    explicit BulkWriter(const fs::path& path);

    void add(std::string_view bytes);
    // Syncs the file, and returns its checksum. The next read of it comes from the drive.
    std::string finish();

private:
    struct alignas(4096) Buffer : std::array<char, 4UL * 1024 * 1024> {};

    void flush();

    File m_file;
    std::unique_ptr<Buffer> m_buffer = std::make_unique_for_overwrite<Buffer>();
    size_t m_buffered = 0;
    uint64_t m_written = 0;
    Hasher m_checksum;
};

} // namespace burnish
