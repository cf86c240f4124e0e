#pragma once

#include "data/data_file.h"

#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

// The interface of libburnish_parquet.so, which alone links Apache Arrow. It throws std::exception.
namespace burnish {

class RowReader {
public:
    virtual ~RowReader() = default;

    virtual int64_t rowCount() const = 0;
    // The JSON in which Hugging Face's `datasets` describes the columns. Empty if there is none.
    virtual std::string features() const = 0;
    // An object, whose cells are texts, lists of texts, integers or bytes, and otherwise null. A nested cell has a key
    // such as `json.caption`. Hugging Face's {bytes, path} is its bytes, or without any, its path.
    virtual std::optional<nlohmann::json> next() = 0;
};

enum class RowFormat : std::uint8_t { Parquet, ArrowStream };

extern "C" void burnishOpenRows(const DataFile& file, RowFormat format, std::unique_ptr<RowReader>& reader);

} // namespace burnish
