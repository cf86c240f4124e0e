#pragma once

#include "models/family.h"
#include "models/layer_groups.h"
#include "models/weight_delta.h"

#include <set>

// Where a recipe's memory settings put each frozen weight.
namespace burnish {

// A recipe's model with shapes and types but no values, and its groups.
struct MetaModel {
    explicit MetaModel(const Recipe& recipe);

    // Whether a group trains any layer of that role.
    bool trains(Role role) const;
    // The matmuls that take its weights in that format as they are, and the format that 8-bit matmuls call for.
    Matmul matmulFor(BaseFormat format) const;
    BaseFormat baseFor(Matmul matmul) const;

    std::unique_ptr<Family> model;
    std::vector<MatchedGroup> groups;
    std::set<std::string> fullyTrained;
    std::set<std::string> merged;    // Their adapter is added to the weight, which therefore keeps all its bits.
    std::vector<std::string> blocks; // Denoiser blocks with a frozen weight, largest first.
    bool isStoredInInt8 = false;     // The denoiser, in its file.
};

struct PlacementPlan {
    WeightPlacements whileEncoding;
    WeightPlacements whileTraining;

    // Applies `whileTraining`, after caching and for each leaner plan. Weights are evicted before others are loaded.
    void beginTraining(const Family& model) const;
};

// Text encoders that are unloaded for training can also be streamed while they encode: layers of at least
// `streamedBytes`, or all, stay in their files and are read for each caption.
PlacementPlan placementFor(const Recipe& recipe, const MetaModel& metaModel, uint64_t streamedBytes = 0);

// For inference. Weights that do not fit in `deviceBytes` are offloaded to `hostBytes` of RAM, or else left on disk,
// the text encoders first. That is lossless. The weights that `deltas` replace always end up on the device.
WeightPlacements placementsForInference(const Recipe& recipe, const std::vector<WeightDelta>& deltas,
                                        uint64_t deviceBytes, uint64_t hostBytes);

} // namespace burnish
