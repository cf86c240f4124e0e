#pragma once

#include "recipe/recipe.h"

// The recipe in a run's run.yaml and manifests. It states every key, and repeats under `settled` those that the user
// did not choose, so that an edit to one shows. A resume takes all of it, and a new run only what was chosen.
namespace burnish {

class Value;

std::string toStoredYaml(const Recipe& recipe);
std::string toStoredJson(const Recipe& recipe);

// Removes from `recipe.chosen` the keys that were `auto` in `asked`, or that a memory plan has overruled.
void markSettled(Recipe& recipe, const Recipe& asked);

bool isStoredRecipe(const Value& value);
// Also upgrades a recipe of format 1.
void readStoredRecipe(Recipe& recipe, const Value& stored);
// The user-set keys and `keptKeys`, as YAML.
std::string chosenPartOf(const Value& stored, const std::set<std::string>& keptKeys);
// Whether a new run of `model` repeats the stored one, rather than reusing its choices.
bool keepsSettledValues(const Value& stored, bool hasOverrides, const std::string& model);

} // namespace burnish
