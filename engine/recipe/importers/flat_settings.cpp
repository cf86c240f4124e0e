#include "recipe/importers/flat_settings.h"

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"
#include "recipe/importers/command_line.h"
#include "recipe/yaml_value.h"

#include <nlohmann/json.hpp>
#include <set>
#include <toml++/toml.h>

namespace burnish {
namespace {

using nlohmann::json;

constexpr int maxDepth = 64;

json toJson(const toml::node& node) {
    json value;
    if (const toml::table* table = node.as_table()) {
        for (const auto& [key, item] : *table)
            value[std::string(key)] = toJson(item);
    } else if (const toml::array* list = node.as_array()) {
        for (const toml::node& item : *list)
            value.push_back(toJson(item));
    } else if (node.is_boolean()) {
        value = node.value_or(false);
    } else if (node.is_number()) {
        value = node.is_integer() ? toText(node.value_or<int64_t>(0)) : toText(node.value_or(0.0));
    } else {
        value = node.value_or<std::string>("a date");
    }
    return value;
}

json toJson(const YAML::Node& node) {
    json value = node.IsScalar() ? json(node.Scalar()) : json();
    for (const auto& item : node) {
        if (node.IsSequence())
            value.push_back(toJson(item));
        else if (item.first.Scalar() != "<<")
            value[item.first.Scalar()] = toJson(item.second);
    }
    if (node.IsMap() && node["<<"] && node["<<"].IsMap()) // A merge key, whose values the map's own override.
        for (const auto& item : node["<<"])
            value.emplace(item.first.Scalar(), toJson(item.second));
    return value;
}

json parse(const fs::path& file, const std::string& text) {
    if (const std::string extension = asciiLower(file.extension()); extension == ".yaml" || extension == ".yml")
        return toJson(parseYaml(text, {.name = file, .hasLines = true}));
    const auto limitDepth = [&](int depth, json::parse_event_t, const json&) {
        if (depth > maxDepth)
            throw badInput(concat(file, " passes the limit of ", maxDepth, " levels."),
                           "Save it again from the tool that made it.");
        return true;
    };
    if (isToml(file))
        requireShallowKeys(text, file);
    try {
        return isToml(file) ? toJson(toml::parse(text)) : json::parse(text, limitDepth, true, true);
    } catch (const toml::parse_error& error) {
        throw badInput(
            concat(file, ", line ", error.source().begin.line, ": this is not valid TOML (", error.description(), ")."),
            "Correct it. A path with backslashes needs single quotes.");
    } catch (const json::exception& error) {
        const std::string_view cause = error.what(); // It starts with the library's code, in brackets.
        throw badInput(concat(file, " is not valid JSON:", cause.substr(cause.find(']') + 1), "."),
                       "Correct it, or save it again from the tool that made it.");
    }
}

std::string textOf(const json& value) {
    if (value.is_string())
        return std::string(trimmed(value.get<std::string>()));
    if (!value.is_array())
        return value.empty() ? "" : value.dump();
    std::vector<std::string> lines;
    for (const json& item : value)
        lines.push_back(join(split(textOf(item), '\n'), " "));
    return join(lines, "\n");
}

void flatten(const json& value, const std::string& key, FlatSettings& flat) {
    if (value.empty() || !(value.is_object() || (value.is_array() && value.front().is_object()))) {
        flat[key] = textOf(value);
        return;
    }
    for (const auto& [name, item] : value.items())
        flatten(item, concat(key, key.empty() ? "" : ".", name), flat);
}

} // namespace

FlatSettings readFlatSettings(const fs::path& file) {
    static const std::set<std::string> structured{".json", ".jsonc", ".toml", ".yaml", ".yml"};
    const std::string text = readTextFile(file, maxConfigBytes);
    if (!structured.contains(asciiLower(file.extension())))
        return readScript(text);
    FlatSettings flat;
    flatten(parse(file, text), "", flat);
    flat.erase(""); // Set if the file is a lone scalar, or empty.
    return flat;
}

bool isToml(const fs::path& file) {
    return asciiLower(file.extension()) == ".toml";
}

} // namespace burnish
