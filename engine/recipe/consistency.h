#pragma once

#include "recipe/recipe.h"

namespace burnish {

// Refuses keys that cannot work together, whatever the model and the images, and says why.
void requireConsistent(const Recipe& recipe);

} // namespace burnish
