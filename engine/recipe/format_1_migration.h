#pragma once

#include "recipe/recipe.h"

// Recipes as runs of format 1 stored them.
namespace burnish {

class Value;

// True if it has nearly every key of format 1, and lacks some later key.
bool isOfFormat1(const Value& value);
// Call after reading `stored`. Sets the later keys to format 1's behaviour, and infers which keys the user set.
void upgradeFromFormat1(Recipe& recipe, const Value& stored);
bool statesDoraAxis(const Value& stored, size_t group);

} // namespace burnish
