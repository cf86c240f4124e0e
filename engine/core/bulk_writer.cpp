#include "core/bulk_writer.h"

#include <utility>

namespace burnish {

BulkWriter::BulkWriter(const fs::path& path) : m_file(path, File::Mode::Replace) {
    m_file.bypassCache(true);
}

void BulkWriter::add(std::string_view bytes) {
    while (!bytes.empty()) {
        const size_t taken = bytes.copy(m_buffer->data() + m_buffered, m_buffer->size() - m_buffered);
        bytes.remove_prefix(taken);
        m_buffered += taken;
        if (m_buffered == m_buffer->size())
            flush();
    }
}

std::string BulkWriter::finish() {
    m_file.bypassCache(false);
    flush();
    m_file.sync();
    m_file.dropCache();
    return m_checksum.hex();
}

void BulkWriter::flush() {
    const std::string_view bytes(m_buffer->data(), std::exchange(m_buffered, 0));
    m_checksum.add(bytes);
    m_file.write(m_written, bytes);
    m_written += bytes.size();
}

} // namespace burnish
