#pragma once

#include "recipe/recipe_choices.h"

#include <QString>

namespace burnish {

inline constexpr std::string_view promptsKey = "preview.prompts";
inline constexpr std::string_view frozenAdaptersKey = "model.adapters";

bool isModelComponent(const Setting& setting);
// True if each search word is a prefix of a word in the setting's title, section, key, aliases or help.
bool matches(const Setting& setting, const QString& search);
// Stable: a title that starts with the search comes first, and a match that needs the help text last.
void sortByRelevance(std::vector<Setting>& settings, const QString& search);
// The settings that belong in the form, top-level keys first.
std::vector<Setting> formSettingsOf(const RecipeChoices& choices);

} // namespace burnish
