#pragma once

#include "recipe/recipe.h"

// Recipes as runs of format 1 stored them.
namespace burnish {

class Value;

// It states nearly every key of that format, but not all that came later.
bool isOfFormat1(const Value& value);
// Once `stored` has been read: sets the later keys that it lacks to what such a run did, and infers what was chosen.
void upgradeFromFormat1(Recipe& recipe, const Value& stored);
bool statesDoraAxis(const Value& stored, size_t group);

} // namespace burnish
