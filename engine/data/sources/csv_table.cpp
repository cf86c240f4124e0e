#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/table_columns.h"

#include <algorithm>
#include <csv.h>

namespace burnish {
namespace {

using Row = std::vector<std::string>;

struct Sheet {
    std::vector<Row> rows;        // Including blank ones, so that the index + 1 is the spreadsheet's row number.
    std::vector<size_t> unclosed; // Rows that are empty because a quotation mark in them is never closed.
};

enum class Quotes : std::uint8_t { Strict, Lenient, Literal };

// Removes the first row from `text`, if it parses in this quoting mode. Only a strict row may span lines.
std::optional<Row> popRow(std::string_view& text, char separator, Quotes quotes) {
    const auto addCell = [](void* cell, size_t size, void* row) {
        static_cast<Row*>(row)->emplace_back(static_cast<const char*>(cell), size);
    };
    csv_parser parser{};
    csv_init(&parser, CSV_APPEND_NULL | (quotes == Quotes::Strict ? CSV_STRICT : 0));
    csv_set_delim(&parser, separator);
    csv_set_quote(&parser, quotes == Quotes::Literal ? '\0' : '"');
    csv_set_blk_size(&parser, maxCaptionBytes);
    Row row;
    std::string_view rest = text;
    for (bool continues = true; continues;) {
        const std::string line = concat(popLine(rest), "\n");
        csv_parse(&parser, line.data(), line.size(), addCell, nullptr, &row);
        continues = quotes == Quotes::Strict && parser.quoted != 0 && csv_error(&parser) == 0 && !rest.empty();
    }
    const bool fits = parser.quoted == 0 && csv_error(&parser) == 0;
    csv_free(&parser);
    if (!fits)
        return std::nullopt;
    text = rest;
    while (!row.empty() && trimmed(row.back()).empty())
        row.pop_back();
    return row;
}

// Unescaped quotation marks, as in `"Sunset" by Monet` or `a 5" disk`, never swallow the following rows.
Sheet parse(std::string_view text, char separator) {
    Sheet sheet;
    while (!text.empty()) {
        std::optional<Row> row = popRow(text, separator, Quotes::Strict);
        if (!row)
            row = popRow(text, separator, Quotes::Lenient);
        if (!row && std::ranges::count(text.substr(0, text.find('\n')), '"') % 2 == 0)
            row = popRow(text, separator, Quotes::Literal);
        if (!row) {
            sheet.unclosed.push_back(sheet.rows.size());
            popLine(text);
        }
        sheet.rows.push_back(row.value_or(Row()));
    }
    return sheet;
}

struct Layout {
    char separator = ',';
    size_t firstRow = 0;
    size_t fileColumn = 0;
    Row names;
    bool hasHeader = true;
};

// Finds the first row that names an image, and the header above it if there is one.
std::optional<Layout> layoutByContent(const std::vector<Row>& rows, char separator) {
    Row above;
    for (size_t index = 0; index < rows.size(); ++index) {
        const Row& row = rows[index];
        const auto file = std::ranges::find(row, FileKind::Image, kindByName);
        if (file != row.end() && row.size() > 1) {
            const auto column = static_cast<size_t>(file - row.begin());
            const bool hasHeader = above.size() > std::max<size_t>(column, 1);
            if (!hasHeader)
                for (above.clear(); above.size() < row.size();)
                    above.push_back(concat("column ", above.size() + 1));
            return Layout{separator, index, column, above, hasHeader};
        }
        above = row.empty() ? above : row;
    }
    return std::nullopt;
}

std::optional<Layout> layoutByHeader(const std::vector<Row>& rows, char separator) {
    for (size_t index = 0; index < rows.size(); ++index) {
        if (std::ranges::count(rows[index], FileKind::Image, kindByName) > 0)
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

std::vector<std::vector<std::string>> parseCsv(std::string_view text) {
    return parse(text, ',').rows;
}

CaptionTable readCsvTable(const DataFile& file, const std::string& text, const std::string& column) {
    const std::optional<Layout> layout = findLayout(text);
    const auto captions = layout ? chooseCaptionColumn(layout->names, layout->fileColumn, column, file) : std::nullopt;
    if (!captions)
        return {};
    CaptionTable table;
    if (layout->hasHeader && !findCaptionColumn(layout->names, column))
        table.guessedColumn = layout->names[*captions];
    const auto addError = [&](size_t index, const char* what) {
        table.errors.push_back(concat(file.path, ", row ", index + 1, ": ", what));
    };
    Sheet sheet = parse(text, layout->separator);
    for (const size_t index : sheet.unclosed)
        addError(index, "a quotation mark is never closed. Close it, or remove it.");
    const size_t width = layout->names.size();
    for (size_t index = layout->firstRow; index < sheet.rows.size(); ++index) {
        Row row = std::move(sheet.rows[index]);
        if (row.empty() || row == layout->names)
            continue;
        if (row.size() > width && *captions + 1 != width) {
            addError(index,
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
