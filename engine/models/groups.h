#pragma once

#include "models/layer_handle.h"
#include "recipe/recipe.h"

namespace burnish {

struct TrainedGroup {
    std::string name;
    double learningRate = 0;
    NamedTensors tensors; // The live ones, which the network reads.
};

// Finds each group's layers, attaches adapters, and marks what is trained as needing gradients. A pattern that selects
// nothing, or a layer that two groups claim, is an error.
std::vector<TrainedGroup> attachGroups(const std::vector<Group>& groups, const LayerTable& layers, int64_t seed);

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups);

} // namespace burnish
