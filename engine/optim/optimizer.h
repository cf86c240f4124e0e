#pragma once

#include "compute/adamw_step.h"
#include "formats/lazy_tensor.h"
#include "recipe/recipe.h"

namespace burnish {

// Its state is keyed by each weight's name, and a name seen for the first time starts fresh.
class Optimizer {
public:
    // Measuring the update may take a copy of the weights, so they are updated a chunk at a time.
    static constexpr int64_t valuesPerChunk = 1L << 25U;

    explicit Optimizer(const OptimizerSettings& settings) : m_settings(settings) {}
    virtual ~Optimizer() = default;

    // One weight's state, by suffix, which must include ".step". Each starts at zero, in the stateType of its name.
    virtual Shapes stateShapes(const Shape& weight) const = 0;
    // Creates state for the tensors that have none. A tensor needs this before its first update.
    virtual void initState(const NamedTensors& tensors);

    // Called around a step's passes and updates. Only outside them are the weights the ones to save and sample.
    virtual void beginStep(const NamedTensors& /*tensors*/) {}
    virtual void endStep(const NamedTensors& /*tensors*/) {}
    // Before a step's updates, with the tensors of all its groups.
    virtual void observeGradients(const NamedTensors& /*tensors*/, double /*learningRate*/) {}
    // What the last step's learning rates were multiplied by.
    virtual double learningRateGain() const { return 1; }

    // Updates the tensors that have a gradient; a LoRA's `up` at `loraPlus` times the learning rate. Returns the norm
    // of the update, as it was rounded, over that of the weights: a double that is still on the device.
    at::Tensor update(const NamedTensors& tensors, double learningRate, double loraPlus = 1);

    const NamedTensors& state() const { return m_state; }
    NamedTensors& state() { return m_state; }

protected:
    const OptimizerSettings& settings() const { return m_settings; }
    // In place of initState(), where the state of this suffix starts as a copy of the weight.
    void initStateWithCopy(const NamedTensors& tensors, const std::string& suffix);
    // For stepAdamW, of a weight whose state is `.exp_avg` and `.exp_avg_sq`.
    void addToAdamW(AdamWLists& lists, const std::string& name, const at::Tensor& weight) const;
    // Gives the weight its new values, and returns the squared norms of the update and of the old values.
    static at::Tensor applyUpdate(const at::Tensor& weight, const at::Tensor& values);

private:
    // `.step` is already incremented. Returns applyUpdate's squared norms, summed over the tensors.
    virtual at::Tensor step(const NamedTensors& tensors, double learningRate) = 0;

    OptimizerSettings m_settings;
    NamedTensors m_state;
};

// For OptimizerSpec::make.
template <class Derived>
std::unique_ptr<Optimizer> construct(const OptimizerSettings& settings) {
    return std::make_unique<Derived>(settings);
}

std::unique_ptr<Optimizer> makeOptimizer(const OptimizerSettings& settings, NamedTensors state = {});
// Reads the state of each weight to its device, and converts it before the next, so that the saved form need not fit.
NamedTensors readOptimizerState(const OptimizerSettings& settings, const LazyTensors& saved,
                                const NamedTensors& weights);
at::ScalarType stateType(const std::string& name);
uint64_t optimizerBytes(const OptimizerSettings& settings, const Shapes& weights);

} // namespace burnish
