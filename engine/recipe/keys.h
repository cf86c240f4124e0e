#pragma once

#include "recipe/key_table.h"
#include "recipe/recipe.h"

// The one description of the recipe. Validation, --set, run.yaml and docs/recipe.md all come from it.
namespace burnish {

const KeyTable<Recipe>& recipeKeys();
const KeyTable<DataSource>& dataKeys();
const KeyTable<Group>& groupKeys();

bool bearsOn(Method method, const std::string& groupKey);
// Those that the group sets, though its method has no use for them.
std::vector<std::string> idleKeysOf(const Group& group);

} // namespace burnish
