#pragma once

#include "data/sources/caption_table.h"

#include <nlohmann/json_fwd.hpp>

// Column detection, shared by the CSV, JSON and Parquet readers.
namespace burnish {

// The column of image paths, if any has a usual name.
std::optional<size_t> findFileColumn(const std::vector<std::string>& names);
// The column called `wanted`, or if that is empty, the first with a usual name for captions.
std::optional<size_t> findCaptionColumn(const std::vector<std::string>& names, const std::string& wanted);
// Likewise, but falls back to the only remaining column. Throws if there are several.
std::optional<size_t> chooseCaptionColumn(const std::vector<std::string>& names, size_t fileColumn,
                                          const std::string& wanted, const DataFile& table);

// Removes the first line from `text`, and returns it without the newline.
std::string_view popLine(std::string_view& text);
// A line break in a cell is part of one caption, and starts no alternative.
std::string onOneLine(std::string_view cell);
// A list holds alternatives, or in `tags`, tags.
std::string textIn(const nlohmann::json& object, const std::string& key);

std::vector<std::vector<std::string>> parseCsv(std::string_view text); // With commas between the cells.
CaptionTable readCsvTable(const DataFile& file, const std::string& text, const std::string& column);
CaptionTable readJsonTable(const DataFile& file, const std::string& text, const std::string& column);
CaptionTable readParquetTable(const DataFile& file, const std::string& column);

} // namespace burnish
