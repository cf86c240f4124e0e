#pragma once

#include "recipe/key_table.h"
#include "recipe/recipe.h"

// The one description of the recipe. Validation, --set, run.yaml, the settings form and docs/recipe.md come from it.
namespace burnish {

const KeyTable<Recipe>& recipeKeys();
const KeyTable<DataSource>& dataKeys();
const KeyTable<Group>& groupKeys();

// Of what comes before a key's first dot, or of "" for the keys that have none.
const std::string& sectionTitle(const std::string& section);
// Those that the group sets, though its method has no use for them.
std::vector<std::string> unusedKeysOf(const Group& group);

} // namespace burnish
