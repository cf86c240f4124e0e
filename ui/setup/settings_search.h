#pragma once

#include "recipe/user_choices.h"

#include <QString>

namespace burnish {

bool namesPartOfModel(const Setting& setting);
// Every word of the search begins a word of its title, section, key, aliases or help.
bool matches(const Setting& setting, const QString& search);
// Those that belong in the form, with the keys of no section first.
std::vector<Setting> formOf(const RecipeChoices& choices);

} // namespace burnish
