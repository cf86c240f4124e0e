#pragma once

#include "recipe/recipe.h"

namespace burnish {

// Throws if keys contradict each other. Needs neither the model nor the dataset.
void requireConsistent(const Recipe& recipe);

} // namespace burnish
