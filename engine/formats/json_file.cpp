#include "formats/json_file.h"

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"

namespace burnish {
namespace {

constexpr int maxJsonLevels = 64;

// The parser's own way to limit depth, a callback, takes quadratic time over a long list.
bool isTooDeep(std::string_view text) {
    int level = 0;
    bool inString = false;
    for (size_t index = 0; index < text.size() && level <= maxJsonLevels; ++index) {
        const char letter = text[index];
        if (letter == '"')
            inString = !inString;
        else if (letter == '\\')
            ++index;
        else if (!inString && (letter == '[' || letter == '{'))
            ++level;
        else if (!inString && (letter == ']' || letter == '}'))
            --level;
    }
    return level > maxJsonLevels;
}

Error invalid(const fs::path& source, std::string_view cause) {
    return badInput(concat(source, " does not hold a valid JSON object: ", cause, "."),
                    "Correct the file, or download or copy it again.");
}

} // namespace

nlohmann::json parseJson(std::string_view text, const fs::path& source) {
    if (isTooDeep(text))
        throw invalid(source, concat("it is deeper than the limit of ", maxJsonLevels, " levels"));
    try {
        return nlohmann::json::parse(text);
    } catch (const nlohmann::json::exception& error) {
        const std::string_view message = error.what(); // "[json.exception...] cause; last read: ..."
        const std::string_view cause = message.substr(message.find(' ') + 1);
        throw invalid(source, cause.substr(0, cause.find(';')));
    }
}

nlohmann::json parseJsonObject(std::string_view text, const fs::path& source) {
    nlohmann::json value = parseJson(text, source);
    if (!value.is_object())
        throw invalid(source, concat("it holds a lone ", value.type_name()));
    return value;
}

nlohmann::json readJsonObject(const fs::path& path) {
    constexpr uint64_t maxBytes = 100'000'000;
    return parseJsonObject(readTextFile(path, maxBytes), path);
}

void writeJson(const fs::path& path, const nlohmann::ordered_json& value) {
    writeDurably(path, value.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

} // namespace burnish
