#pragma once

#include "recipe/key_table.h"
#include "recipe/recipe.h"

// The one description of the recipe. Validation, --set, run.yaml, the settings form and docs/recipe.md come from it.
namespace burnish {

const KeyTable<Recipe>& recipeKeys();
const KeyTable<DataSource>& dataKeys();
const KeyTable<Group>& groupKeys();
const KeyTable<FrozenAdapterSettings>& adapterKeys();
const KeyTable<SamplePrompt>& promptKeys();

// `section` is a key's part before the first dot, or "" for a top-level key.
const std::string& sectionTitle(const std::string& section);
// The keys that the group sets but its method ignores.
std::vector<std::string> unusedKeysOf(const Group& group);

} // namespace burnish
