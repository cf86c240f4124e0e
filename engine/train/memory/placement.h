#pragma once

#include "models/family.h"
#include "models/layer_groups.h"
#include "models/weight_delta.h"

#include <bit>
#include <set>

// Where a recipe's memory settings put each frozen weight.
namespace burnish {

// LibTorch rounds up what it pins for a GPU.
inline uint64_t pinnedBytesFor(uint64_t bytes) {
    return std::bit_ceil(bytes);
}

// A recipe's model with shapes and types but no values, and its groups.
struct MetaModel {
    explicit MetaModel(const Recipe& recipe);

    // Whether a group trains any layer of that role.
    bool trains(Role role) const;

    std::unique_ptr<Family> model;
    std::vector<MatchedGroup> groups;
    std::set<std::string> fullyTrained;
    std::vector<std::string> blocks; // The denoiser's that have a frozen weight, with the largest first.
};

struct PlacementPlan {
    WeightPlacements whileEncoding;
    WeightPlacements whileTraining;

    // Once the cache is full, and for each leaner plan. What leaves memory does so before anything else comes in.
    void beginTraining(const Family& model) const;
};

PlacementPlan placementFor(const Recipe& recipe, const MetaModel& metaModel);

// For a model that is only used for inference. What does not fit in `deviceBytes` waits in `hostBytes`, or else in its
// files: the text encoders first. That changes no number. The weights that `deltas` replace will be on the device
// whatever happens.
WeightPlacements placementsForInference(const ModelSettings& settings, const std::vector<WeightDelta>& deltas,
                                        uint64_t deviceBytes, uint64_t hostBytes);

} // namespace burnish
