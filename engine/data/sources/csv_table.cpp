#include "core/text.h"
#include "data/sources/columns.h"
#include "data/sources/names.h"

#include <algorithm>
#include <csv.h>

namespace burnish {
namespace {

using Row = std::vector<std::string>;

struct Sheet {
    std::vector<Row> rows{1}; // Numbered as a spreadsheet numbers them, less one.
    bool endsInQuotes = false;
};

Sheet parse(std::string_view text, char separator) {
    const auto addCell = [](void* cell, size_t size, void* rows) {
        static_cast<std::vector<Row>*>(rows)->back().emplace_back(static_cast<const char*>(cell), size);
    };
    const auto addRow = [](int, void* rows) { static_cast<std::vector<Row>*>(rows)->emplace_back(); };
    csv_parser parser{};
    csv_init(&parser, CSV_REPALL_NL | CSV_APPEND_NULL);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, maxCaptionBytes);
    Sheet sheet;
    for (const std::string_view part : {text, std::string_view("\n")})
        csv_parse(&parser, part.data(), part.size(), addCell, addRow, &sheet.rows);
    sheet.endsInQuotes = parser.quoted != 0;
    csv_free(&parser);
    for (Row& row : sheet.rows)
        while (!row.empty() && trimmed(row.back()).empty())
            row.pop_back();
    return sheet;
}

struct Layout {
    char separator = ',';
    size_t firstRow = 0;
    size_t fileColumn = 0;
    Row names;
};

// The first row that names a picture, under the row that heads it, or else under none.
std::optional<Layout> layoutByContent(const std::vector<Row>& rows, char separator) {
    Row above;
    for (size_t index = 0; index < rows.size(); ++index) {
        const Row& row = rows[index];
        const auto file = std::ranges::find(row, FileKind::Picture, kindByName);
        if (file != row.end() && row.size() > 1) {
            const auto column = static_cast<size_t>(file - row.begin());
            if (above.size() <= std::max<size_t>(column, 1))
                for (above.clear(); above.size() < row.size();)
                    above.push_back(concat("column ", above.size() + 1));
            return Layout{separator, index, column, above};
        }
        above = row.empty() ? above : row;
    }
    return std::nullopt;
}

std::optional<Layout> layoutByHeader(const std::vector<Row>& rows, char separator) {
    for (size_t index = 0; index < rows.size(); ++index) {
        if (std::ranges::count(rows[index], FileKind::Picture, kindByName) > 0)
            break;
        if (const auto column = findFileColumn(rows[index]); column && rows[index].size() > 1)
            return Layout{separator, index + 1, *column, rows[index]};
    }
    return std::nullopt;
}

std::optional<Layout> findLayout(std::string_view text) {
    for (const auto find : {layoutByHeader, layoutByContent})
        for (const char separator : {'\t', ';', ',', '|'})
            if (auto layout = find(parse(text.substr(0, 2 * maxCaptionBytes), separator).rows, separator))
                return layout;
    return std::nullopt;
}

} // namespace

CaptionTable readCsvTable(const DataFile& file, const std::string& text, const std::string& column) {
    const std::optional<Layout> layout = findLayout(text);
    const auto captions = layout ? chooseCaptionColumn(layout->names, layout->fileColumn, column, file) : std::nullopt;
    if (!captions)
        return {};
    CaptionTable table;
    const auto fault = [&](size_t index, const char* what) {
        table.faults.push_back(concat(file.path, ", row ", index + 1, ": ", what));
    };
    Sheet sheet = parse(text, layout->separator);
    if (sheet.endsInQuotes) {
        sheet.rows.pop_back();
        fault(sheet.rows.size(), "a quotation mark is never closed, so the rest of the table is not read. Close it.");
    }
    const size_t width = layout->names.size();
    for (size_t index = layout->firstRow; index < sheet.rows.size(); ++index) {
        Row row = std::move(sheet.rows[index]);
        if (row.empty() || row == layout->names)
            continue;
        if (row.size() > width && *captions + 1 != width) {
            fault(index,
                  "there are more cells than the header has. Put quotes around a cell that holds the separator.");
            continue;
        }
        for (size_t extra = width; extra < row.size(); ++extra) // A last cell that was typed without quotes.
            row[*captions] += concat(std::string(1, layout->separator), " ", row[extra]);
        row.resize(width);
        table.rows.push_back(
            {std::string(trimmed(row[layout->fileColumn])), onOneLine(row[*captions]), concat("row ", index + 1)});
    }
    return table;
}

} // namespace burnish
