#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

// The description of an optimiser. The rows are in engine/optim, and table.h there lists them.
namespace burnish {

class Optimizer;
struct OptimizerSettings;
struct Recipe;

struct OptimizerSpec {
    std::string key; // In recipes.
    std::string title;
    std::set<std::string> recipeKeys; // Besides `name`, `weight_decay` and `clip`.
    // In other tools' configs, in lower case and without underscores: exact names, and substrings of similar ones.
    std::set<std::string> otherNames;
    std::vector<std::string> similarNames;

    std::string stateFormat;          // The key of the optimiser whose state format it shares, if any.
    double maxLearningRate = 0.1;     // The upper end of a learning rate sweep.
    bool findsLearningRate = false;   // Then `lr` only multiplies it, and is the same for all groups.
    bool needsNoDecay = false;        // Schedule-free: needs no learning rate decay.
    bool isDampedByEpsilon = false;   // A gradient far below `epsilon` moves next to nothing.
    int scratchCopies = 0;            // Temporary copies of the trained weights in a step.
    double trafficBytesPerValue = 40; // Read and written in an update, for the time forecast.

    void (*validate)(const Recipe& recipe) = nullptr; // Optional: refuses settings that it cannot work with.
    std::unique_ptr<Optimizer> (*make)(const OptimizerSettings& settings) = nullptr;

    bool canResumeFrom(const OptimizerSpec& other) const {
        return (stateFormat.empty() ? key : stateFormat) == (other.stateFormat.empty() ? other.key : other.stateFormat);
    }
};

const std::vector<const OptimizerSpec*>& optimizerSpecs();

// The rows that the memory plan chooses between, or suggests.
namespace optimizers {
const OptimizerSpec* adamW();
const OptimizerSpec* adamW8Bit();
const OptimizerSpec* adafactor();
} // namespace optimizers

} // namespace burnish
