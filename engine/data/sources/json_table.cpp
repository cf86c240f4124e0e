#include "core/error.h"
#include "core/text.h"
#include "data/sources/columns.h"
#include "data/sources/names.h"
#include "formats/json_file.h"

#include <algorithm>

namespace burnish {
namespace {

using nlohmann::json;

std::vector<std::string> keysOf(const json& object) {
    std::vector<std::string> keys;
    for (const auto& [key, value] : object.items())
        keys.push_back(key);
    return keys;
}

// A list holds alternatives, or with another separator, tags.
std::string textOf(const json& value, const char* separator = "\n") {
    if (!value.is_array()) {
        if (value.is_string())
            return onOneLine(value.get_ref<const std::string&>());
        return value.is_null() ? "" : value.dump();
    }
    std::vector<std::string> parts;
    for (const json& item : value)
        parts.push_back(textOf(item, separator));
    std::erase(parts, "");
    return join(parts, separator);
}

std::string textIn(const json& object, const std::string& key) {
    return textOf(object.at(key), asciiLower(key) == "tags" ? ", " : "\n");
}

// kohya's: the tags follow each line of the caption.
std::string captionWithTags(const json& object) {
    const json caption = object.value("caption", json());
    const std::string tags = textOf(object.value("tags", json()), ", ");
    std::vector<std::string> lines =
        split(caption.is_string() ? tidyCaption(caption.get<std::string>()) : textOf(caption), '\n');
    for (std::string& line : lines)
        line += concat(line.empty() || tags.empty() ? "" : ", ", tags);
    return join(lines, "\n");
}

bool isKohyas(const json& object, const std::string& column) {
    return column.empty() && (object.contains("caption") || object.contains("tags"));
}

class Reader {
public:
    Reader(const DataFile& file, const std::string& column) : m_file(file), m_column(column) {}

    CaptionTable take() { return std::move(m_table); }

    void addLines(std::string_view text) {
        for (size_t start = 0, number = 1; start < text.size(); ++number) {
            const size_t end = std::min(text.find('\n', start), text.size());
            const std::string_view line = trimmed(text.substr(start, end - start));
            const std::string place = concat("line ", number);
            start = end + 1;
            try {
                if (!line.empty())
                    addRecord(parseJsonObject(line, concat(m_file.path, ", ", place, ",")), place);
            } catch (const Error& error) {
                if (error.kind() == ErrorKind::Misfit)
                    throw;
                m_table.faults.push_back(error.withRemedy());
            }
        }
    }

    // A list of records, or an object with an entry for each picture.
    void addDocument(const json& document) {
        for (const auto& [key, value] : document.items()) {
            if (document.is_array() && value.is_object())
                addRecord(value, concat("item ", std::stoul(key) + 1));
            else if (document.is_object())
                addEntry(key, value);
        }
    }

private:
    void addRecord(const json& record, const std::string& place) {
        const std::vector<std::string> keys = keysOf(record);
        const auto fileColumn = findFileColumn(keys);
        if (!fileColumn) {
            if (!m_table.rows.empty() || findCaptionColumn(keys, m_column))
                m_table.faults.push_back(
                    concat(m_file.path, ", ", place, ", names no picture. Give it a `file_name`."));
            return;
        }
        CaptionRow row{.file = textOf(record.at(keys[*fileColumn])), .place = place};
        if (record.contains("image_path") && isKohyas(record, m_column)) {
            row.text = captionWithTags(record);
        } else {
            // The first record that has a caption settles the column. A later one that lacks it has no caption.
            const auto column = m_settled.empty() ? chooseCaptionColumn(keys, *fileColumn, m_column, m_file)
                                                  : findCaptionColumn(keys, m_settled);
            if (const auto found = column || !m_column.empty() ? column : findCaptionColumn(keys, ""))
                row.text = textIn(record, m_settled = keys[*found]);
        }
        m_table.rows.push_back(std::move(row));
    }

    void addEntry(const std::string& name, const json& value) {
        const std::vector<std::string> keys = value.is_object() ? keysOf(value) : std::vector<std::string>();
        if (isKohyas(value, m_column))
            m_table.rows.push_back({name, captionWithTags(value)});
        else if (const auto column = findCaptionColumn(keys, m_column))
            m_table.rows.push_back({name, textIn(value, keys[*column])});
        else if (kindByName(name) == FileKind::Picture)
            m_table.rows.push_back({name, value.is_object() ? "" : textOf(value)});
    }

    const DataFile& m_file;
    const std::string& m_column;
    std::string m_settled;
    CaptionTable m_table;
};

// Whatever the extension, the content tells: a first line that is a record on its own, or one whole document.
bool holdsLines(const DataFile& file, std::string_view text) {
    const json first = json::parse(text.substr(0, text.find('\n')), nullptr, false);
    if (first.is_object() && findFileColumn(keysOf(first)))
        return true;
    return extensionOf(file.name) != ".json" && !json::accept(text);
}

} // namespace

CaptionTable readJsonTable(const DataFile& file, const std::string& text, const std::string& column) {
    Reader reader(file, column);
    if (holdsLines(file, trimmed(text)))
        reader.addLines(text);
    else if (!trimmed(text).empty())
        reader.addDocument(parseJson(text, file.path));
    return reader.take();
}

std::string readJsonCaption(const DataFile& file, const std::string& column) {
    const json record = parseJson(file.readText(256 * maxCaptionBytes), file.path);
    const std::vector<std::string> keys = record.is_object() ? keysOf(record) : std::vector<std::string>();
    const auto found = findCaptionColumn(keys, column);
    return found ? textIn(record, keys[*found]) : "";
}

} // namespace burnish
