#include "optim/optimizer.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Loshchilov and Hutter 2019. The state is `.exp_avg`, `.exp_avg_sq` and `.step`. In 8 bits (after Dettmers et al.
// 2022) each moment of a large tensor is `.codes` and `.scales`.
class AdamW final : public Optimizer {
public:
    using Optimizer::Optimizer;

    Shapes stateShapes(const Shape& weight) const override;
    // Converts saved moments between 8 and 32 bits as needed.
    void initState(const NamedTensors& tensors) override;
    // The fused kernel skips by itself, so nothing large needs a copy to go back to.
    at::Tensor update(const Stack& stack, double learningRate, const at::Tensor& isSkipped) override;

private:
    void step(const Stack& stack, double learningRate) override {
        stepAdamW(forAdamW(stack), settings(), learningRate);
    }
    at::Tensor updateQuantised(const Stack& stack, double learningRate, const at::Tensor& isSkipped) const;
    bool isQuantised(int64_t values) const;
};

constexpr int64_t momentBlockSize = 64;
constexpr int64_t minQuantisedValues = 4096;
constexpr std::array moments{".exp_avg", ".exp_avg_sq"};

// Blockwise 8-bit quantisation, scaled by each block's absmax. A code is the square root (first moment) or fourth root
// (second moment) of value / absmax, so that small values keep their precision.
struct QuantisedMoment {
    static QuantisedMoment in(const NamedTensors& state, const std::string& moment) {
        return {state.at(moment + ".codes"), state.at(moment + ".scales"), moment.ends_with("_sq")};
    }

    at::Tensor values() const {
        const at::Tensor roots = codes.to(at::kFloat);
        if (isSquare)
            return roots.mul_(roots).mul_(roots).mul_(scales / std::pow(255, 4));
        roots.sub_(128);
        return roots.mul_(roots.abs()).mul_(scales / std::pow(127, 2));
    }

    // A second moment is never rounded to 0, which would blow up the next update.
    void assign(const at::Tensor& values, const at::Tensor& dither) const {
        const at::Tensor magnitudes = values.abs();
        scales.copy_(magnitudes.amax(1, true));
        magnitudes.div_(scales.clamp_min(1e-37)).sqrt_();
        codes.copy_(isSquare ? magnitudes.sqrt_().mul_(255).add_(dither).clamp_(1, 255)
                             : magnitudes.mul_(127).copysign_(values).add_(dither + 128).clamp_(1, 255));
    }

    at::Tensor codes;  // [blocks, block]
    at::Tensor scales; // [blocks, 1]
    bool isSquare;
};

// Dither for stochastic rounding: a second moment changes by less than one code per step, so round-to-nearest would
// freeze it. A low-discrepancy sequence in [0, 1), over both the position in a block and the step.
at::Tensor ditherAt(const at::Tensor& step) {
    const at::Tensor indices = at::arange(momentBlockSize, step.options().dtype(at::kDouble));
    return (indices * 0.7548776662466927 + step.to(at::kDouble) * 0.5698402909980532).frac().to(at::kFloat);
}

bool AdamW::isQuantised(int64_t values) const {
    return settings().kind == optimizers::adamW8Bit() && values >= minQuantisedValues && values % momentBlockSize == 0;
}

Shapes AdamW::stateShapes(const Shape& weight) const {
    const int64_t values = c10::multiply_integers(weight);
    Shapes state{{".step", {}}};
    for (const std::string moment : moments) {
        if (isQuantised(values))
            state.insert({{moment + ".codes", {values / momentBlockSize, momentBlockSize}},
                          {moment + ".scales", {values / momentBlockSize, 1}}});
        else
            state[moment] = weight;
    }
    return state;
}

void AdamW::initState(const NamedTensors& tensors) {
    NamedTensors& state = Optimizer::state();
    for (const auto& [name, weight] : tensors) {
        Optimizer::initState({{name, weight}});
        for (const char* suffix : moments) {
            const std::string moment = name + suffix;
            if (!state.contains(moment) || !state.contains(moment + ".codes"))
                continue;
            const at::Tensor plain = state.at(moment).view({-1, momentBlockSize});
            if (isQuantised(weight.numel())) {
                QuantisedMoment::in(state, moment).assign(plain, ditherAt(state.at(name + ".step")));
                state.erase(moment);
            } else {
                plain.copy_(QuantisedMoment::in(state, moment).values());
                state.erase(moment + ".codes");
                state.erase(moment + ".scales");
            }
        }
    }
}

at::Tensor AdamW::update(const Stack& stack, double learningRate, const at::Tensor& isSkipped) {
    const at::Tensor steps = stateOf(stack, ".step").add_(1);
    at::Tensor norms = isQuantised(stack.weights[0].numel())
                           ? updateQuantised(stack, learningRate, isSkipped)
                           : stepAdamW(forAdamW(stack), settings(), learningRate, isSkipped);
    if (isSkipped.defined())
        steps.sub_(isSkipped);
    return norms;
}

at::Tensor AdamW::updateQuantised(const Stack& stack, double learningRate, const at::Tensor& isSkipped) const {
    const int64_t blocksAtOnce = (stack.weights.is_cpu() ? 1L << 17U : 1L << 23U) / momentBlockSize; // A CPU's cache.
    const at::Tensor dither = ditherAt(stepOf(stack));
    Tensors norms;
    for (int64_t first = 0; first < stack.weights.numel() / momentBlockSize; first += blocksAtOnce) {
        const auto partOf = [&](const at::Tensor& tensor, int64_t width = momentBlockSize) {
            return tensor.view({-1, width}).slice(0, first, first + blocksAtOnce);
        };
        const auto momentOf = [&](const std::string& moment) {
            return QuantisedMoment{partOf(stateOf(stack, moment + ".codes")),
                                   partOf(stateOf(stack, moment + ".scales"), 1), moment.ends_with("_sq")};
        };
        const QuantisedMoment means = momentOf(moments[0]);
        const QuantisedMoment squares = momentOf(moments[1]);
        const AdamWTensors part{partOf(stack.weights), partOf(stack.gradients), means.values(), squares.values(),
                                stepOf(stack)};
        norms.push_back(stepAdamW(part, settings(), learningRate, isSkipped));
        unlessSkipped({means.codes, means.scales, squares.codes, squares.scales}, isSkipped, [&] {
            means.assign(part.means, dither);
            squares.assign(part.squares, dither);
        });
    }
    return norms.size() == 1 ? norms.front() : at::stack(norms).sum(0);
}

} // namespace

const OptimizerSpec* optimizers::adamW() {
    static const OptimizerSpec spec{
        .key = "adamw",
        .title = "AdamW",
        .recipeKeys = {"optimizer.beta1", "optimizer.beta2", "optimizer.epsilon"},
        .otherNames = {"adamw", "pagedadamw", "pagedadamw32bit"},
        .isDampedByEpsilon = true,
        .make = construct<AdamW>,
    };
    return &spec;
}

const OptimizerSpec* optimizers::adamW8Bit() {
    static const OptimizerSpec spec{
        .key = "adamw8bit",
        .title = "8-bit AdamW",
        .recipeKeys = adamW()->recipeKeys,
        .otherNames = {"adamw8bit", "pagedadamw8bit"},
        .stateFormat = "adamw",
        .isDampedByEpsilon = true,
        .trafficBytesPerValue = 120,
        .make = construct<AdamW>,
    };
    return &spec;
}

} // namespace burnish
