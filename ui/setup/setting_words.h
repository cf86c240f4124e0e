#pragma once

#include "recipe/choices.h"

#include <QString>

namespace burnish {

bool namesPartOfModel(const Setting& setting);
// Every word of the search begins a word of its title, section, key, aliases or help.
bool matches(const Setting& setting, const QString& search);
// Those that belong in the form, with the keys of no section first.
std::vector<Setting> formOf(const RecipeChoices& choices);

// "5.7 M"
QString describeCount(int64_t count);
// For forecasts, which do not deserve more digits.
QString describeRoughShare(uint64_t bytes, uint64_t ofBytes);
QString describeRoughTime(double seconds);

} // namespace burnish
