#include "formats/torch_value_tree.h"

#include "core/text.h"

#include <cmath>

namespace burnish {

const SavedValue& SavedValue::operator[](std::string_view childKey) const {
    static const SavedValue none;
    const auto found = std::ranges::find(children, childKey, &SavedValue::key);
    return found != children.end() ? *found : none;
}

const LazyTensor* SavedValue::tensor() const {
    const auto* held = std::get_if<std::shared_ptr<const LazyTensor>>(&content);
    return held != nullptr ? held->get() : nullptr;
}

std::optional<double> SavedValue::number() const {
    double value = NAN;
    if (const auto* real = std::get_if<double>(&content))
        value = *real;
    else if (const auto* integer = std::get_if<int64_t>(&content))
        value = static_cast<double>(*integer);
    else if (const auto* flag = std::get_if<bool>(&content))
        value = *flag ? 1 : 0;
    else if (tensor() != nullptr && tensor()->values() == 1)
        value = tensor()->read().item<double>();
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> SavedValue::count() const {
    const double value = number().value_or(-1);
    if (value < 0 || value > 1e15 || value != std::floor(value))
        return {};
    return static_cast<int64_t>(value);
}

std::optional<std::string> SavedValue::text() const {
    if (const auto* words = std::get_if<std::string>(&content))
        return *words;
    if (const auto* integer = std::get_if<int64_t>(&content))
        return toText(*integer);
    if (const auto* real = std::get_if<double>(&content))
        return toText(*real);
    if (const auto* flag = std::get_if<bool>(&content))
        return *flag ? "true" : "false";
    return {};
}

std::string formatNames(const std::set<std::string>& names) {
    constexpr size_t shown = 4;
    std::vector<std::string> first;
    for (auto name = names.begin(); name != names.end() && first.size() < shown; ++name)
        first.push_back(concat("`", name->substr(0, 200), "`"));
    return join(first, ", ") + (names.size() > shown ? concat(" and ", names.size() - shown, " more") : "");
}

} // namespace burnish
