#pragma once

#include "data/sources/parquet_plugin.h"

// Parquet, and the Arrow files of Hugging Face's `save_to_disk`.
namespace burnish {

// A RowReader that throws Errors.
class ParquetFile {
public:
    explicit ParquetFile(const DataFile& file);

    int64_t rowCount() const { return m_reader->rowCount(); }
    std::optional<nlohmann::json> next();
    // What the numbers of a ClassLabel column stand for. Empty for any other column.
    std::vector<std::string> labelsOf(const std::string& column) const;

private:
    std::string m_path;
    std::unique_ptr<RowReader> m_reader;
};

// Empty unless the cell holds bytes.
std::string_view bytesIn(const nlohmann::json& cell);

} // namespace burnish
