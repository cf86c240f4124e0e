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
    // Updates those of the tensors that have a gradient.
    void update(const NamedTensors& tensors, double learningRate);
    // The live state, as <name>.exp_avg, <name>.exp_avg_sq and <name>.step.
    const NamedTensors& state() const { return m_state; }

private:
    OptimizerSettings m_settings;
    NamedTensors m_state;
};

} // namespace burnish
