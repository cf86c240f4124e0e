#pragma once

#include "core/text.h"
#include "recipe/yaml_value.h"

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

// The types that a recipe key can have.
namespace burnish {

using Json = nlohmann::ordered_json;

// How one type is checked and read from YAML, written back, and described to the user.
template <class T>
struct Codec {
    std::string description;
    std::function<void(T&, const Value&)> read;
    std::function<Json(const T&)> write;
    std::vector<std::string> options;                // The allowed values of an enum or a flag.
    std::map<std::string, std::string> optionTitles; // Where a form shows another name than the value.
};

template <class T, class Parse>
Codec<T> simple(std::string description, Parse parse) {
    return {std::move(description), [parse](T& into, const Value& value) { into = parse(value); },
            [](const T& value) { return Json(value); }};
}

inline Codec<int64_t> integer(int64_t min, int64_t max) {
    return simple<int64_t>(concat(min, " to ", max), [=](const Value& value) { return value.integer(min, max); });
}

inline Codec<double> number(double min, double max) {
    return simple<double>(concat(min, " to ", max), [=](const Value& value) { return value.number(min, max); });
}

inline Codec<bool> flag() {
    Codec<bool> codec = simple<bool>("`true` or `false`", [](const Value& value) {
        const bool on = value.is("true") || value.is("yes") || value.is("on");
        if (!on && !value.is("false") && !value.is("no") && !value.is("off"))
            throw value.mustBe("`true` or `false`");
        return on;
    });
    codec.options = {"true", "false"};
    return codec;
}

inline Codec<std::string> text() {
    return simple<std::string>("text", [](const Value& value) { return value.text(); });
}

inline Codec<fs::path> path() {
    return simple<fs::path>("a path", [](const Value& value) { return value.path(); });
}

inline Codec<std::vector<std::string>> texts() {
    return simple<std::vector<std::string>>("text, or a list", [](const Value& value) {
        std::vector<std::string> list;
        for (const Value& item : value.items())
            list.push_back(item.text());
        return list;
    });
}

inline Codec<std::vector<fs::path>> paths() {
    return simple<std::vector<fs::path>>("a path, or a list", [](const Value& value) {
        std::vector<fs::path> list;
        for (const Value& item : value.items())
            if (!item.text().empty())
                list.push_back(item.path());
        return list;
    });
}

template <class T>
Codec<T> oneOf(const std::vector<std::pair<std::string, T>>& choices) {
    std::vector<std::string> options;
    options.reserve(choices.size());
    for (const auto& choice : choices)
        options.push_back(choice.first);
    const std::string description = concat("`", join(options, "` or `"), "`");
    return {description,
            [=](T& into, const Value& value) {
                const auto found =
                    std::ranges::find_if(choices, [&](const auto& each) { return value.is(each.first); });
                if (found == choices.end())
                    throw value.mustBe(description);
                into = found->second;
            },
            [=](const T& value) {
                return Json(std::ranges::find(choices, value, &std::pair<std::string, T>::second)->first);
            },
            options};
}

template <class T>
Codec<std::optional<T>> autoOr(const Codec<T>& codec) {
    std::vector<std::string> options = codec.options;
    if (!options.empty())
        options.insert(options.begin(), "auto");
    return {"`auto` or " + codec.description,
            [=](std::optional<T>& into, const Value& value) {
                into.reset();
                if (!value.is("auto"))
                    codec.read(into.emplace(), value);
            },
            [=](const std::optional<T>& value) { return value ? codec.write(*value) : Json("auto"); }, options};
}

} // namespace burnish
