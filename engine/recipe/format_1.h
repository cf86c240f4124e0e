#pragma once

#include "recipe/recipe.h"

// Recipes as runs of format 1 stored them.
namespace burnish {

class Value;

// It states nearly every key of that format, and none that came later.
bool isOfFormat1(const Value& value);
// Sets the later keys to what such a run did, and infers which keys were chosen.
void upgradeFromFormat1(Recipe& recipe);

} // namespace burnish
