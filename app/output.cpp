#include "app/output.h"

#include "app/escaped_stream.h"
#include "core/text.h"

#include <algorithm>
#include <iostream>

namespace burnish {
namespace {

// Display width in UTF-8 characters, not bytes.
size_t widthOf(const std::string& text) {
    return std::ranges::count_if(escapeControls(text),
                                 [](char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) != 0x80; });
}

} // namespace

void printTable(Table rows) {
    for (auto& row : rows)
        for (std::string& cell : row) // A name may hold a line break.
            cell = join(split(cell, '\n'), "\\n");
    std::vector<size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column + 1 < row.size(); ++column)
            widths[column] = std::max(widths[column], widthOf(row[column]));
    }
    for (const auto& row : rows) {
        std::string line;
        for (size_t column = 0; column < row.size(); ++column)
            line +=
                row[column] + std::string(column + 1 < row.size() ? widths[column] + 2 - widthOf(row[column]) : 0, ' ');
        std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
    }
}

void printSection(Table table, size_t rowLimit) {
    if (table.size() == 1)
        return;
    if (const size_t rows = table.size() - 1; rows > rowLimit) {
        table.resize(rowLimit + 1);
        table.push_back({concat("and ", rows - rowLimit, " more, which --json lists")});
    }
    std::cout << '\n';
    printTable(std::move(table));
}

void printJson(const Json& value) {
    std::cout << value.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace burnish
