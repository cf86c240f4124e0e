#pragma once

#include "recipe/choices.h"

#include <QString>

namespace burnish {

// How the form names, orders and finds the recipe's keys.
QString titleOf(const Setting& setting);
// "Optimizer", or "Group “unet”".
QString sectionOf(const Setting& setting, const Recipe& recipe);

// One of the few that are shown before any search.
bool isEssential(const Setting& setting);
bool namesPartOfModel(const Setting& setting);
// Every word of the search is in its title, section, key or help.
bool matches(const Setting& setting, const Recipe& recipe, const QString& search);
// Those that belong in the form, with the keys of no section first.
std::vector<Setting> formOf(const RecipeChoices& choices);

// "5.7 M"
QString describeCount(int64_t count);
// For forecasts, which do not deserve more digits.
QString describeRoughShare(uint64_t bytes, uint64_t ofBytes);
QString describeRoughTime(double seconds);

} // namespace burnish
