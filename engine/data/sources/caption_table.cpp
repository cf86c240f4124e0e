#include "data/sources/caption_table.h"

#include "core/error.h"
#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/table_columns.h"

#include <algorithm>

namespace burnish {
namespace {

// "File Name" and "file_name" are one name.
std::string normaliseColumnName(std::string_view name) {
    std::string letters = caseFolded(trimmed(name));
    std::erase_if(letters, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    return letters;
}

std::optional<size_t> findFirstOf(const std::vector<std::string>& names, const std::vector<std::string>& choices) {
    for (const std::string& choice : choices)
        if (const auto found = std::ranges::find(names, choice, normaliseColumnName); found != names.end())
            return found - names.begin();
    return std::nullopt;
}

bool isNonCaptionColumn(std::string_view name) {
    static const std::vector<std::string> known =
        split(",height,id,imagesize,index,key,split,trainresolution,unnamed:0,url,width", ',');
    return std::ranges::count(known, normaliseColumnName(name)) > 0 || normaliseColumnName(name).ends_with("filename");
}

} // namespace

std::optional<size_t> findFileColumn(const std::vector<std::string>& names) {
    static const std::vector<std::string> usual =
        split("filename imagefilename imagepath filepath imgpath imagefile imagename file image path img", ' ');
    if (const auto column = findFirstOf(names, usual))
        return column;
    const auto found =
        std::ranges::find_if(names, [](const std::string& name) { return name.ends_with("_file_name"); });
    return found != names.end() ? std::optional<size_t>(found - names.begin()) : std::nullopt;
}

std::optional<size_t> findCaptionColumn(const std::vector<std::string>& names, const std::string& wanted) {
    static const std::vector<std::string> usual = split("text caption captions prompt txt description tags", ' ');
    return findFirstOf(names, wanted.empty() ? usual : std::vector{normaliseColumnName(wanted)});
}

std::optional<size_t> chooseCaptionColumn(const std::vector<std::string>& names, size_t fileColumn,
                                          const std::string& wanted, const DataFile& table) {
    if (const auto column = findCaptionColumn(names, wanted))
        return column;
    std::vector<std::string> candidates;
    for (const std::string& name : names)
        if (name != names[fileColumn] && !isNonCaptionColumn(name))
            candidates.push_back(name);
    if (wanted.empty() && candidates.size() <= 1)
        return candidates.empty() ? std::nullopt : findCaptionColumn(names, candidates.front());
    throw Error(ErrorKind::Incompatible,
                concat(table.path,
                       wanted.empty() ? " does not show which column holds the captions"
                                      : concat(" has no column `", wanted, "`"),
                       ": it has `", join(names, "`, `"), "`."),
                "Call that column `text`, or name it as `caption_column` in the recipe's `data`. If the table holds no "
                "captions, take `meta` and `caption` out of its name.");
}

std::string_view popLine(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

std::string onOneLine(std::string_view cell) {
    return join(splitAlternatives(cell, CaptionLines::Alternatives), " ");
}

std::string CaptionRow::alternatives(CaptionLines lines) const {
    if (!tags)
        return text;
    std::vector<std::string> captions = splitAlternatives(text, lines);
    for (std::string& caption : captions)
        caption += concat(caption.empty() || tags->empty() ? "" : ", ", *tags);
    return join(captions, "\n");
}

bool CaptionTable::holdsOnlyNumbers() const {
    return std::ranges::all_of(rows, [](const CaptionRow& row) {
        return !row.tags && row.text.find_first_not_of("0123456789.-") == std::string::npos;
    });
}

CaptionTable readCaptionTable(const DataFile& file, const std::string& column) {
    if (kindByName(file.name) == FileKind::Parquet)
        return readParquetTable(file, column);
    constexpr uint64_t maxTableBytes = 1UL << 30U;
    const std::string text = file.readText(maxTableBytes);
    return extensionOf(file.name).ends_with("sv") ? readCsvTable(file, text, column)
                                                  : readJsonTable(file, text, column);
}

} // namespace burnish
