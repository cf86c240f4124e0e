#pragma once

#include "recipe/recipe.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

inline constexpr double timestepSpan = TimestepSettings::span;

struct ExampleMetrics {
    uint32_t image = 0; // DatasetImage::id()
    float timestep = 0;
    float error = 0; // The unweighted MSE, whatever the objective.
};

struct GroupMetrics {
    std::string name;
    double gradientNorm = 0;            // Before clipping.
    double updateRatio = 0;             // The norm of the update over that of the group's tensors.
    std::optional<double> learningRate; // Earlier releases did not record it.
};

struct Validation {
    double loss = 0;
    uint32_t set = 0; // A hash of the validation set. Only losses of one set can be compared.
};

// The display name of `val_loss`. Without held-out images it is a training loss with fixed noise and timesteps.
inline std::string nameOfValLoss(bool isHeldOut) {
    return isHeldOut ? "validation loss" : "fixed-noise loss";
}

struct StepMetrics {
    int64_t step = 0;
    double loss = 0;         // It need not be finite in a step that is skipped.
    double learningRate = 0; // The largest of any group.
    double seconds = 0;
    bool skipped = false; // The loss or a gradient was not finite, so nothing was updated.
    std::optional<Validation> validation;
    std::vector<GroupMetrics> groups;
    std::vector<ExampleMetrics> examples;
    bool newData = false; // The dataset changed on resuming, so earlier losses are not comparable.
    std::string fault;    // A clause on why the step was skipped. Empty if that only lowered fp16's loss scale.
    std::optional<double> communicationSeconds; // The part of `seconds` spent communicating between workers.
};

} // namespace burnish
