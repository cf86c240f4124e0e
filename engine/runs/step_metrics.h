#pragma once

#include "recipe/recipe.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What is measured in a step.
namespace burnish {

inline constexpr double timestepSpan = TimestepSettings::span;

struct ExampleMetrics {
    uint32_t image = 0; // DatasetImage::id()
    float timestep = 0;
    float error = 0; // The plain mean squared error, whatever the objective.
};

struct GroupMetrics {
    std::string name;
    double gradientNorm = 0; // Before clipping.
    double updateRatio = 0;  // The norm of the update over that of the group's tensors.
};

struct Validation {
    double loss = 0;
    uint32_t set = 0; // A hash of what it was measured on. Only losses of one set can be compared.
};

// What `val_loss` is called. On the training images it shows how well they are learnt, and validates nothing.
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
    bool newData = false; // A resume has changed the images, so earlier losses are no yardstick for later ones.
    std::string fault;    // A clause on why the step was skipped. Empty if that only lowered fp16's loss scale.
    std::optional<double> communicationSeconds; // Of `seconds`, with several workers.
};

} // namespace burnish
