#include "core/error.h"
#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/parquet_file.h"
#include "data/sources/table_columns.h"
#include "formats/json_file.h"

#include <algorithm>
#include <functional>
#include <set>

namespace burnish {
namespace {

using nlohmann::json;

std::vector<std::string> keysOf(const json& object) {
    std::vector<std::string> keys;
    if (object.is_object())
        for (const auto& [key, value] : object.items())
            keys.push_back(key);
    return keys;
}

// A list holds alternatives, or with another separator, tags.
std::string textOf(const json& value, const char* separator = "\n") {
    if (!value.is_array()) {
        if (value.is_string())
            return onOneLine(value.get_ref<const std::string&>());
        return value.is_null() || value.is_binary() ? "" : value.dump();
    }
    std::vector<std::string> parts;
    for (const json& item : value)
        parts.push_back(textOf(item, separator));
    std::erase(parts, "");
    return join(parts, separator);
}

CaptionRow kohyaRow(const std::string& file, const json& object, const std::string& location) {
    const json caption = object.value("caption", json());
    return {file, caption.is_string() ? tidyCaption(caption.get<std::string>()) : textOf(caption), location,
            textOf(object.value("tags", json()), ", ")};
}

bool isKohyaRecord(const json& object, const std::string& column) {
    const std::vector<std::string> keys = keysOf(object);
    const auto found = column.empty() ? findCaptionColumn(keys, "") : std::nullopt;
    return found && (keys[*found] == "caption" || keys[*found] == "tags");
}

using Visit = std::function<void(const json& record, const std::string& location)>;

// Returns an error for each line that is not a JSON object.
std::vector<std::string> forEachLine(const DataFile& file, std::string_view text, const Visit& visit) {
    std::vector<std::string> errors;
    for (size_t number = 1; !text.empty(); ++number) {
        const std::string_view line = trimmed(popLine(text));
        const std::string location = concat("line ", number);
        try {
            if (!line.empty())
                visit(parseJsonObject(line, concat(file.path, ", ", location, ",")), location);
        } catch (const Error& error) {
            errors.push_back(error.withRemedy());
        }
    }
    return errors;
}

// `forEach` is called twice, because a record may lack the column that a later one has.
CaptionTable readRecords(const DataFile& file, const std::string& wanted,
                         const std::function<void(const Visit&)>& forEach) {
    std::set<std::string> seen;
    forEach([&](const json& record, const std::string&) {
        for (const auto& [key, value] : record.items())
            if (value.is_string() || value.is_array() || findCaptionColumn({key}, wanted))
                seen.insert(key);
    });
    const std::vector<std::string> names(seen.begin(), seen.end());
    const auto fileColumn = findFileColumn(names);
    const auto chosen = fileColumn ? chooseCaptionColumn(names, *fileColumn, wanted, file) : std::nullopt;
    const std::string column = chosen ? names[*chosen] : wanted;

    CaptionTable table{.guessedColumn = findCaptionColumn(names, wanted) ? "" : column};
    forEach([&](const json& record, const std::string& location) {
        const std::vector<std::string> keys = keysOf(record);
        const auto image = findFileColumn(keys);
        const auto caption = findCaptionColumn(keys, table.guessedColumn.empty() ? wanted : column);
        if (!image) {
            if (fileColumn || caption)
                table.errors.push_back(concat(file.path, ", ", location, ", names no image. Give it a `file_name`."));
            return;
        }
        CaptionRow& row =
            table.rows.emplace_back(CaptionRow{.file = textOf(record.at(keys[*image])), .location = location});
        if (record.contains("image_path") && isKohyaRecord(record, wanted))
            row = kohyaRow(row.file, record, location);
        else if (caption)
            row.text = textIn(record, keys[*caption]);
    });
    return table;
}

// An object with an entry for each image.
CaptionTable readEntries(const json& document, const std::string& wanted) {
    const bool namesImages = std::ranges::count(keysOf(document), FileKind::Image, kindByName) > 0;
    CaptionTable table;
    for (const auto& [name, value] : document.items()) {
        const std::vector<std::string> keys = keysOf(value);
        if (isKohyaRecord(value, wanted))
            table.rows.push_back(kohyaRow(name, value, ""));
        else if (const auto column = findCaptionColumn(keys, wanted))
            table.rows.push_back({name, textIn(value, keys[*column])});
        else if (kindByName(name) == FileKind::Image || (namesImages && value.is_string()))
            table.rows.push_back({name, value.is_object() ? "" : textOf(value)});
    }
    return table;
}

// Decided by content and not by extension: the first line is a whole record, or the file is not one JSON document.
bool isJsonLines(const DataFile& file, std::string_view text) {
    const json first = json::parse(text.substr(0, text.find('\n')), nullptr, false);
    if (findFileColumn(keysOf(first)))
        return true;
    return !isJsonName(file.name) && !json::accept(text);
}

} // namespace

std::string textIn(const json& object, const std::string& key) {
    return textOf(object.at(key), asciiLower(key) == "tags" ? ", " : "\n");
}

CaptionTable readJsonTable(const DataFile& file, const std::string& text, const std::string& column) {
    if (isJsonLines(file, trimmed(text))) {
        std::vector<std::string> errors;
        CaptionTable table =
            readRecords(file, column, [&](const Visit& visit) { errors = forEachLine(file, text, visit); });
        table.errors.insert(table.errors.begin(), errors.begin(), errors.end());
        return table;
    }
    const json document = trimmed(text).empty() ? json() : parseJson(text, file.path);
    if (document.is_object())
        return readEntries(document, column);
    return readRecords(file, column, [&](const Visit& visit) {
        for (size_t index = 0; document.is_array() && index < document.size(); ++index)
            if (document[index].is_object())
                visit(document[index], concat("item ", index + 1));
    });
}

CaptionTable readParquetTable(const DataFile& file, const std::string& column) {
    return readRecords(file, column, [&](const Visit& visit) {
        ParquetFile rows(file);
        for (size_t index = 0; const std::optional<json> row = rows.next(); ++index)
            visit(*row, concat("row ", index));
    });
}

std::string readJsonCaption(const DataFile& file, const std::string& column) {
    const json record = parseJson(file.readText(256 * maxCaptionBytes), file.path);
    const std::vector<std::string> keys = keysOf(record);
    const auto found = findCaptionColumn(keys, column);
    return found ? textIn(record, keys[*found]) : "";
}

} // namespace burnish
