#pragma once

#include "data/sources/caption_table.h"

// What the readers of CSV and JSON share.
namespace burnish {

// The column that names each row's image, if any is named so.
std::optional<size_t> findFileColumn(const std::vector<std::string>& names);
// The column called `wanted`, or with that empty, the first that is named as captions are.
std::optional<size_t> findCaptionColumn(const std::vector<std::string>& names, const std::string& wanted);
// The same, or else the only one that could be it. Nothing if none could.
std::optional<size_t> chooseCaptionColumn(const std::vector<std::string>& names, size_t fileColumn,
                                          const std::string& wanted, const DataFile& table);

// Takes the first line off `text`, and returns it without its end.
std::string_view takeLine(std::string_view& text);
// A line break in a cell is part of one caption, and starts no alternative.
std::string onOneLine(std::string_view cell);

CaptionTable readCsvTable(const DataFile& file, const std::string& text, const std::string& column);
CaptionTable readJsonTable(const DataFile& file, const std::string& text, const std::string& column);

} // namespace burnish
