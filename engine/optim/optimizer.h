#pragma once

#include "formats/lazy_tensor.h"
#include "recipe/recipe.h"

#include <memory>

namespace burnish {

// Its state belongs to each tensor's name, and a name seen for the first time starts fresh.
class Optimizer {
public:
    // Measuring the change may take a copy of the weights, so they are updated a part at a time.
    static constexpr int64_t valuesPerPart = 1L << 25U;

    Optimizer(const OptimizerSettings& settings, NamedTensors state)
        : m_settings(settings), m_state(std::move(state)) {}
    virtual ~Optimizer() = default;

    // The state of a weight, by what follows the weight's name. Each starts at zero, and has the stateType of its name.
    virtual Shapes stateOf(const Shape& weight) const = 0;
    // Makes the state of those that have none. A tensor needs this before its first update.
    virtual void reserve(const NamedTensors& tensors);
    // A step calls these two around its passes and its updates. The weights are the run's own only outside them.
    virtual void beginStep(const NamedTensors& /*tensors*/) {}
    virtual void endStep(const NamedTensors& /*tensors*/) {}

    // Before a step's updates, with the tensors of all its groups.
    virtual void survey(const NamedTensors& /*tensors*/, double /*learningRate*/) {}
    // What the last step's rates were multiplied by.
    virtual double rateGain() const { return 1; }

    // Updates those of the tensors that have a gradient, and the `up` halves of adapters at `loraPlus` times the rate.
    // Returns the norm of the change, as it was rounded, over theirs: a double that is still on the device.
    at::Tensor update(const NamedTensors& tensors, double learningRate, double loraPlus = 1);
    const NamedTensors& state() const { return m_state; }

protected:
    const OptimizerSettings& settings() const { return m_settings; }
    NamedTensors& liveState() { return m_state; }

    // In place of reserve(), where the state of this suffix starts as a copy of the weight.
    void reserveWithCopy(const NamedTensors& tensors, const std::string& suffix);
    // Gives the weight its new values, and returns the squares of the norms of the change and of the old ones.
    static at::Tensor replace(const at::Tensor& weight, const at::Tensor& values);

private:
    // Of tensors whose `.step` already counts this one. Returns the squares of those two norms.
    virtual at::Tensor step(const NamedTensors& tensors, double learningRate) = 0;

    OptimizerSettings m_settings;
    NamedTensors m_state;
};

std::unique_ptr<Optimizer> makeOptimizer(const OptimizerSettings& settings, NamedTensors state = {});
// Reads the state of each weight to its device, and converts it before the next, so that the saved form need not fit.
NamedTensors readOptimizerState(const OptimizerSettings& settings, const LazyTensors& saved,
                                const NamedTensors& weights);

at::ScalarType stateType(const std::string& name);
uint64_t optimizerBytes(const OptimizerSettings& settings, const Shapes& weights);

} // namespace burnish
