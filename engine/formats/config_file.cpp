#include "formats/config_file.h"

#include "core/text.h"
#include "formats/json_file.h"

#include <algorithm>

namespace burnish {
namespace {

using nlohmann::json;

constexpr int64_t maxCount = 10'000'000;

json readConfig(const fs::path& path) {
    std::error_code error;
    if (!fs::exists(path, error) && !error)
        throw badInput(concat(path, " is missing."), "Download or copy the whole folder again.");
    return readJsonObject(path);
}

bool isCount(const json& value) {
    return value.is_number_integer() && value >= 1 && value <= maxCount;
}

bool isAmong(const json& value, const std::vector<std::string>& allowed) {
    return value.is_string() && std::ranges::find(allowed, value.get<std::string>()) != allowed.end();
}

template <class Test>
bool isListOf(const json* value, Test test) {
    return value != nullptr && value->is_array() && !value->empty() && std::ranges::all_of(*value, test);
}

} // namespace

ConfigFile::ConfigFile(const fs::path& path) : ConfigFile(path, readConfig(path)) {}

ConfigFile::ConfigFile(fs::path source, json values)
    : m_path(std::move(source)), m_values(std::make_shared<const json>(std::move(values))) {}

ConfigFile ConfigFile::with(const json& changes) const {
    json changed = *m_values;
    changed.update(changes);
    return {m_path, std::move(changed)};
}

const json* ConfigFile::find(const std::string& key) const {
    const auto found = m_values->find(key);
    return found == m_values->end() || found->is_null() ? nullptr : &*found;
}

ConfigFile ConfigFile::section(const std::string& key) const {
    const nlohmann::json* inner = find(key);
    return {m_path, inner != nullptr && inner->is_object() ? *inner : nlohmann::json::object()};
}

ConfigFile ConfigFile::flattened(const std::string& key) const {
    return with(section(key).values());
}

bool ConfigFile::isNull(const std::string& key) const {
    return m_values->contains(key) && find(key) == nullptr;
}

int64_t ConfigFile::count(const std::string& key, int64_t fallback) const {
    const json* value = find(key);
    if (isNull(key) || (value != nullptr && !isCount(*value)))
        throw unsupported(key, concat("a whole number from 1 to ", maxCount));
    return value != nullptr ? value->get<int64_t>() : fallback;
}

int64_t ConfigFile::divisor(const std::string& key, int64_t fallback, int64_t whole) const {
    const int64_t value = count(key, fallback);
    if (whole % value != 0)
        throw unsupported(key, concat("a divisor of ", whole));
    return value;
}

int64_t ConfigFile::multipleOf(int64_t whole, const std::string& ratioKey, double fallback) const {
    constexpr double maxRatio = 64;
    const double ratio = number(ratioKey, fallback);
    if (ratio > maxRatio || ratio * static_cast<double>(whole) < 1)
        throw unsupported(ratioKey, concat("a positive number up to ", maxRatio));
    return static_cast<int64_t>(ratio * static_cast<double>(whole));
}

double ConfigFile::number(const std::string& key, double fallback) const {
    const json* value = find(key);
    if (isNull(key) || (value != nullptr && !value->is_number()))
        throw unsupported(key, "a number");
    return value != nullptr ? value->get<double>() : fallback;
}

bool ConfigFile::flag(const std::string& key, bool fallback) const {
    const json* value = find(key);
    if (value != nullptr && !value->is_boolean())
        throw unsupported(key, "true or false");
    return value != nullptr ? value->get<bool>() : fallback;
}

std::string ConfigFile::text(const std::string& key, const std::string& fallback) const {
    const json* value = find(key);
    if (value != nullptr && value->contains("content")) // How transformers writes a token.
        value = &value->at("content");
    if (value != nullptr && !value->is_string())
        throw unsupported(key, "text");
    return value != nullptr ? value->get<std::string>() : fallback;
}

std::string ConfigFile::choice(const std::string& key, const std::string& fallback,
                               const std::vector<std::string>& allowed) const {
    const json* value = find(key);
    if (value != nullptr && !isAmong(*value, allowed))
        throw unsupported(key, join(allowed, " or "));
    return text(key, fallback);
}

std::vector<int64_t> ConfigFile::counts(const std::string& key, Zero zero) const {
    constexpr size_t maxLength = 16;
    const auto fits = [&](const json& value) { return isCount(value) || (zero == Zero::Allowed && value == 0); };
    if (!isListOf(find(key), fits) || find(key)->size() > maxLength)
        throw unsupported(
            key, concat("a list of up to ", maxLength, zero == Zero::Allowed ? "" : " positive", " whole numbers"));
    return find(key)->get<std::vector<int64_t>>();
}

std::vector<double> ConfigFile::numbers(const std::string& key) const {
    if (!isListOf(find(key), &json::is_number))
        throw unsupported(key, "a list of numbers");
    return find(key)->get<std::vector<double>>();
}

std::vector<bool> ConfigFile::flags(const std::string& key, size_t length) const {
    if (!isListOf(find(key), &json::is_boolean) || find(key)->size() != length)
        throw unsupported(key, concat("a list of ", length, " times true or false"));
    return find(key)->get<std::vector<bool>>();
}

std::vector<int64_t> ConfigFile::countPerLevel(const std::string& key, int64_t fallback, size_t levels) const {
    const bool isList = find(key) != nullptr && find(key)->is_array();
    auto values = isList ? counts(key) : std::vector<int64_t>(levels, count(key, fallback));
    if (values.size() != levels)
        throw unsupported(key, concat("one number, or one for each of the ", levels, " levels"));
    return values;
}

std::vector<std::string> ConfigFile::choicePerLevel(const std::string& key, const std::vector<std::string>& allowed,
                                                    size_t levels) const {
    if (!isListOf(find(key), [&](const json& item) { return isAmong(item, allowed); }) || find(key)->size() != levels)
        throw unsupported(key, concat(join(allowed, " or "), " for each of the ", levels, " levels"));
    return find(key)->get<std::vector<std::string>>();
}

void ConfigFile::requireDefaults(std::string_view defaults) const {
    const json table = json::parse(defaults);
    for (auto entry = table.begin(); entry != table.end(); ++entry) {
        const auto isDefault = [&](const json& value) {
            return value == entry.value() || (entry.value().is_null() && value == false);
        };
        const json* value = find(entry.key());
        if (value != nullptr && !isDefault(*value) && !isListOf(value, isDefault))
            throw unsupported(entry.key(), entry.value().dump());
    }
}

Error ConfigFile::unsupported(const std::string& key, const std::string& supported) const {
    const std::string found = m_values->contains(key) ? m_values->at(key).dump().substr(0, 200) : "missing";
    return badInput(concat(m_path, ": `", key, "` is ", found, ", and Burnish supports only ", supported, "."),
                    "Choose another model, or restore this file if it was edited.");
}

} // namespace burnish
