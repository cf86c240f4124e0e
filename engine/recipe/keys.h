#pragma once

#include "recipe/key_table.h"
#include "recipe/recipe.h"

// The one description of the recipe. Validation, --set, run.yaml and docs/recipe.md all come from it.
namespace burnish {

const KeyTable<Recipe>& recipeKeys();
const KeyTable<DataSource>& dataKeys();
const KeyTable<Group>& groupKeys();

} // namespace burnish
