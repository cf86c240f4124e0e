#include "formats/json_file.h"

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"

namespace burnish {

nlohmann::json parseJsonObject(std::string_view text, const fs::path& source) {
    constexpr int maxLevels = 64;
    const auto invalid = [&](std::string_view cause) {
        return badInput(concat(source, " does not hold a valid JSON object: ", cause, "."),
                        "Correct the file, or download or copy it again.");
    };
    const auto limitDepth = [&](int level, nlohmann::json::parse_event_t, const nlohmann::json&) {
        return level <= maxLevels ? true
                                  : throw invalid(concat("it is deeper than the limit of ", maxLevels, " levels"));
    };
    try {
        nlohmann::json value = nlohmann::json::parse(text, limitDepth);
        if (!value.is_object())
            throw invalid(concat("it holds a lone ", value.type_name()));
        return value;
    } catch (const nlohmann::json::exception& error) {
        const std::string_view message = error.what(); // "[json.exception...] cause; last read: ..."
        const std::string_view cause = message.substr(message.find(' ') + 1);
        throw invalid(cause.substr(0, cause.find(';')));
    }
}

nlohmann::json readJsonObject(const fs::path& path) {
    constexpr uint64_t maxBytes = 100'000'000;
    return parseJsonObject(readTextFile(path, maxBytes), path);
}

void writeJson(const fs::path& path, const nlohmann::ordered_json& value) {
    writeDurably(path, value.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

} // namespace burnish
