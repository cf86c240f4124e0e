#pragma once

#include "compute/adamw_step.h"
#include "formats/lazy_tensor.h"
#include "optim/parameter_bucket.h"
#include "recipe/recipe.h"

namespace burnish {

// Its state is keyed by each weight's name, and a name seen for the first time starts fresh. It works on a whole Stack
// at a time, and never waits for the device: `isSkipped` is a float there, which is 1 if nothing may change. Where the
// host knows that the update goes ahead, it is undefined.
class Optimizer {
public:
    explicit Optimizer(const OptimizerSettings& settings) : m_settings(settings) {}
    virtual ~Optimizer() = default;

    // One weight's state, by suffix, which must include ".step". Each starts at zero, in the stateType of its name.
    virtual Shapes stateShapes(const Shape& weight) const = 0;
    // Creates state for the tensors that have none. A tensor needs this before its first update.
    virtual void initState(const NamedTensors& tensors);

    // Lays out their state like them. A stack, or any part of one, needs this before its first update.
    void stackState(const Stack& stack);

    // Called around a step's passes. Only outside them are the weights the ones to update, save and sample.
    virtual void beginPasses(std::span<const Stack> /*stacks*/) {}
    virtual void endPasses(std::span<const Stack> /*stacks*/) {}
    // Before a step's updates, with the stacks of all its groups. Returns what the optimiser multiplies the learning
    // rates by, as a scalar on the device, or undefined for 1.
    virtual at::Tensor observeGradients(std::span<const Stack> /*stacks*/, double /*learningRate*/,
                                        const at::Tensor& /*isSkipped*/) {
        return {};
    }
    // Returns squaredNorms().
    virtual at::Tensor update(const Stack& stack, double learningRate, const at::Tensor& isSkipped = {});

    const NamedTensors& state() const { return m_state; }
    NamedTensors& state() { return m_state; }

protected:
    const OptimizerSettings& settings() const { return m_settings; }
    // In place of initState(), where the state of this suffix starts as a copy of the weight.
    void initStateWithCopy(const NamedTensors& tensors, const std::string& suffix);
    at::Tensor stateOf(const Stack& stack, const std::string& suffix) const; // [names, ...]
    // `.step`, which is the same for all of a stack, as a scalar.
    const at::Tensor& stepOf(const Stack& stack) const { return m_state.at(stack.names.front() + ".step"); }
    // For a stack whose state is `.exp_avg` and `.exp_avg_sq`.
    AdamWTensors forAdamW(const Stack& stack) const;
    Tensors allStateOf(const Stack& stack) const;
    // Runs `change`, and then gives the tensors their old values back if the step is skipped.
    static void unlessSkipped(const Tensors& tensors, const at::Tensor& isSkipped, const std::function<void()>& change);

private:
    // Changes the weights and the state in place. `.step` is already incremented.
    virtual void step(const Stack& stack, double learningRate) = 0;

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
