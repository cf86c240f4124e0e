#pragma once

#include "formats/named_tensors.h"
#include "recipe/recipe.h"

namespace burnish {

// Loshchilov and Hutter 2019. The state belongs to each tensor's name, and a name seen for the first time starts fresh.
class AdamW {
public:
    explicit AdamW(const OptimizerSettings& settings, NamedTensors state = {})
        : m_settings(settings), m_state(std::move(state)) {}

    // Makes the state of those that have none. A tensor needs this before its first update.
    void reserve(const NamedTensors& tensors);
    // Updates those of the tensors that have a gradient. Returns the norm of the change, as it was rounded, over
    // theirs: a double that is still on the device.
    at::Tensor update(const NamedTensors& tensors, double learningRate);
    // The live state, as <name>.exp_avg, <name>.exp_avg_sq and <name>.step.
    const NamedTensors& state() const { return m_state; }

private:
    // Returns the squares of those two norms.
    at::Tensor updateTogether(const NamedTensors& tensors, double learningRate);

    OptimizerSettings m_settings;
    NamedTensors m_state;
};

} // namespace burnish
