#pragma once

#include "nn/layer_handle.h"
#include "recipe/recipe.h"

namespace burnish {

struct MatchedGroup {
    Group settings;
    LayerTable layers;

    // The live tensors that the group trains. Attaches those of its adapters or embeddings that are not there yet.
    NamedTensors attach(int64_t seed) const;
    // Their shapes, without attaching anything.
    Shapes shapes() const;

    bool trainsAnyOf(const LayerTable& others) const;
};

Shapes shapesOf(const std::vector<MatchedGroup>& groups);
bool anyTrains(const std::vector<MatchedGroup>& groups, const LayerTable& layers);

// The shapes of the tensors that the group trains in one layer, by full name.
Shapes trainedShapes(const Group& group, const LayerHandle& layer);

// Finds each group's layers, and orders the groups by their first step. A pattern that selects nothing, a layer that
// two groups claim in one step, or an adapter that a later group would not continue, is an error.
std::vector<MatchedGroup> matchGroups(std::vector<Group> groups, const LayerTable& layers);

// These two are for layers that already carry a checkpoint's adapters.
// Refuses a group that is still to train, and would not continue the adapter or the embedding that it finds.
void requireAdaptersContinue(const std::vector<MatchedGroup>& groups, int64_t stepsDone);
// Gives such an adapter the group's method, rank and alpha, or merges it into the weight, and updates `trained` to
// match. Returns the lowest fraction of a delta's norm that was retained.
double refitAdapters(const std::vector<MatchedGroup>& groups, NamedTensors& trained, int64_t seed);

} // namespace burnish
