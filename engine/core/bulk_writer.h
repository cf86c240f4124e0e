#pragma once

#include "core/files.h"
#include "core/hash.h"

#include <array>

namespace burnish {

// Writes a large file sequentially with O_DIRECT where the drive allows it, which saves CPU time and leaves the page
// cache alone.
class BulkWriter {
public:
    explicit BulkWriter(const fs::path& path);

    void add(std::string_view bytes);
    // Calls fsync and returns the checksum. The next read bypasses the page cache.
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
