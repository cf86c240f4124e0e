#include "data/booru_tags.h"

#include "core/text.h"
#include "core/text_file.h"
#include "data/sources/table_columns.h"

#include <algorithm>

namespace burnish {

std::vector<BooruTag> readBooruTags(const fs::path& file) {
    constexpr size_t longestKaomoji = 3; // Those such as ^_^ keep their underscore.
    std::vector<std::vector<std::string>> rows = parseCsv(readTextFile(file, 100'000'000));
    std::erase(rows, std::vector<std::string>());
    if (rows.empty() || std::ranges::any_of(rows, [](const auto& row) { return row.size() < 3; }) ||
        rows.front()[1] != "name" || rows.front()[2] != "category")
        throw badInput(concat(file, " is not a table of `tag_id,name,category`."), "Download the tagger again.");
    std::vector<BooruTag> tags;
    for (const std::vector<std::string>& row : std::span(rows).subspan(1)) {
        BooruTag& tag = tags.emplace_back(BooruTag{row[1], row[2] == "0"});
        if (tag.name.size() > longestKaomoji)
            std::ranges::replace(tag.name, '_', ' ');
    }
    return tags;
}

} // namespace burnish
