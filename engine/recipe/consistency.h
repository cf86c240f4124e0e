#pragma once

#include "recipe/recipe.h"

namespace burnish {

// Throws if keys contradict each other. Needs neither the model nor the dataset.
void requireConsistent(const Recipe& recipe);

// Whether a frozen adapter acts in training alone, as one that keeps a model distilled does.
inline bool hasTrainingAdapter(const Recipe& recipe) {
    return std::ranges::count(recipe.model.adapters, AdapterUse::Training, &FrozenAdapterSettings::during) > 0;
}

} // namespace burnish
