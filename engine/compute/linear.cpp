#include "compute/linear.h"

#include "compute/fused/launch.h"
#include "compute/matmul.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

enum class Direction : std::uint8_t { Forward, Backward };

// The mean over the rows, so that a few large tokens cannot hide the error of the rest. One that overflows anyway
// counts for nothing.
at::Tensor meanRowError(const at::Tensor& found, const at::Tensor& expected) {
    const auto rowNorms = [](const at::Tensor& rows) { return at::linalg_vector_norm(rows, 2, 1, false, at::kFloat); };
    const at::Tensor norms = rowNorms(expected);
    return at::where(norms.isfinite(), rowNorms(found - expected) / norms.clamp_min(1e-30), 0).mean();
}

// Forward, rows * weightᵀ + addend; backward, rows * weight + addend. The addend is undefined, a bias, or a matrix that
// then takes the result.
at::Tensor multiplyByWeight(const at::Tensor& rows, const Weight& weight, Direction direction,
                            const at::Tensor& addend) {
    const bool isForward = direction == Direction::Forward;
    if (rows.is_meta() && !weight.tensor.requires_grad())
        MetaTrace::countFrozen(rows.size(0), weight.tensor.sizes());
    const Weight::Stored stored = weight.stored();
    const auto* codes = std::get_if<Quantised>(&stored);
    const bool isIn8Bits = codes != nullptr && weight.multipliesIn8Bits && codes->canMultiply(rows);
    const auto in8Bits = [&](const at::Tensor& plus) {
        return isForward ? codes->forward(rows, castLike(plus, rows)) : codes->backward(rows, plus);
    };
    if (isIn8Bits && !weight.onError)
        return in8Bits(addend);

    const at::Tensor matrix = Weight::valuesOf(stored, rows.scalar_type()).flatten(1);
    const at::Tensor right = isForward ? matrix.t() : matrix;
    if (isIn8Bits)
        weight.onError(meanRowError(in8Bits({}), burnish::matmul(rows, right)));
    if (!addend.defined() || addend.dim() == 1)
        return burnish::matmul(rows, right, addend);
    addMatmul(addend, rows, right);
    return addend;
}

// Their rows as one matrix: a view, if they lie one after another in memory, and otherwise undefined.
at::Tensor viewOfAll(const Tensors& matrices) {
    const at::Tensor& first = matrices.front();
    int64_t rows = 0;
    for (const at::Tensor& matrix : matrices) {
        if (!matrix.is_alias_of(first) || !matrix.is_contiguous() ||
            matrix.storage_offset() != first.storage_offset() + rows * first.size(1))
            return {};
        rows += matrix.size(0);
    }
    return first.as_strided({rows, first.size(1)}, {first.size(1), 1});
}

// What autograd knows of each layer, in this order after the input.
enum Operand : std::uint8_t { OwnWeight, OwnBias, LoraDown, LoraUp, OperandsPerLayer };

class LinearNode {
public:
    LinearNode(const at::Tensor& input, std::vector<LinearLayer> layers)
        : m_layers(std::move(layers)), m_shape(input.sizes().vec()) {
        for (const at::Tensor& operand : operands(input))
            m_needsGradient.push_back(needsGradient(operand));
    }

    Tensors operands(const at::Tensor& input) const {
        Tensors all{input};
        for (const auto& [weight, bias, lora, frozenLoras] : m_layers)
            all.insert(all.end(),
                       {weight.tensor, bias, lora ? lora->down : at::Tensor(), lora ? lora->up : at::Tensor()});
        return all;
    }

    Tensors forward(const at::Tensor& input) {
        const at::Tensor rows = asRows(input.to(Autocast::typeOn(input.device())));
        const at::Tensor down = allDowns(rows);
        if (down.defined())
            m_lowRank = burnish::matmul(rows, down.t());
        Tensors outputs;
        for (size_t index = 0; index < m_layers.size(); ++index) {
            const auto& [weight, bias, lora, frozenLoras] = m_layers[index];
            const at::Tensor output = multiplyByWeight(rows, weight, Direction::Forward, bias);
            if (lora)
                addMatmul(output, masked(m_lowRank, index), upOf(*lora).t(), lora->scale);
            for (const LoraBranch& frozen : frozenLoras)
                addMatmul(output, burnish::matmul(rows, frozen.down.flatten(1).t()), upOf(frozen).t(), frozen.scale);
            std::vector<int64_t> shape = m_shape;
            shape.back() = output.size(1);
            outputs.push_back(output.view(shape));
            if (needs(index, OwnWeight) || needs(index, LoraDown))
                m_input = rows;
        }
        return outputs;
    }

    Tensors backward(const Tensors& outputGradients) const {
        Tensors gradients(m_needsGradient.size());
        at::Tensor& inputGradient = gradients.front();
        const at::Tensor lowRankGradient = m_lowRank.defined() ? at::empty_like(m_lowRank) : at::Tensor();
        for (size_t index = 0; index < m_layers.size(); ++index) {
            const auto& [weight, bias, lora, frozenLoras] = m_layers[index];
            const at::Tensor rows = asRows(outputGradients[index]);
            if (m_needsGradient.front()) {
                inputGradient = multiplyByWeight(rows, weight, Direction::Backward, inputGradient);
                for (const LoraBranch& frozen : frozenLoras)
                    addMatmul(inputGradient, burnish::matmul(rows, upOf(frozen)), frozen.down.flatten(1), frozen.scale);
            }
            if (needs(index, OwnWeight))
                gradients[placeOf(index, OwnWeight)] = burnish::matmul(rows.t(), m_input).view(weight.tensor.sizes());
            if (needs(index, OwnBias))
                gradients[placeOf(index, OwnBias)] = rows.sum(0);
            if (!lora)
                continue;
            setMatmul(columnsOf(lowRankGradient, index), rows, upOf(*lora), lora->scale);
            masked(lowRankGradient, index);
            if (needs(index, LoraUp))
                addMatmul(gradientOf(index, LoraUp, gradients), rows.t(), columnsOf(m_lowRank, index), lora->scale);
        }
        if (lowRankGradient.defined())
            backwardThroughDowns(lowRankGradient, gradients);
        if (inputGradient.defined())
            inputGradient = inputGradient.view(m_shape);
        return gradients;
    }

private:
    static size_t placeOf(size_t layer, Operand operand) { return 1 + layer * OperandsPerLayer + operand; }
    bool needs(size_t layer, Operand operand) const { return m_needsGradient[placeOf(layer, operand)]; }

    static at::Tensor upOf(const LoraBranch& lora) {
        return lora.staged != nullptr ? lora.staged->up : lora.up.flatten(1);
    }

    at::Tensor allDowns(const at::Tensor& like) const {
        Tensors downs;
        for (const auto& [weight, bias, lora, frozenLoras] : m_layers)
            if (lora)
                downs.push_back(lora->staged != nullptr ? lora->staged->down : castLike(lora->down.flatten(1), like));
        if (downs.empty())
            return {};
        const at::Tensor view = viewOfAll(downs);
        return view.defined() ? view : at::cat(downs);
    }

    // One LoRA's part of [rows, all ranks].
    at::Tensor columnsOf(const at::Tensor& lowRank, size_t layer) const {
        int64_t first = 0;
        for (const LinearLayer& earlier : std::span(m_layers).first(layer))
            first += earlier.lora ? earlier.lora->down.size(0) : 0;
        return lowRank.narrow(1, first, m_layers[layer].lora->down.size(0));
    }

    // The same, after dropout in place.
    at::Tensor masked(const at::Tensor& lowRank, size_t layer) const {
        const at::Tensor& mask = m_layers[layer].lora->mask;
        return mask.defined() ? columnsOf(lowRank, layer).mul_(mask) : columnsOf(lowRank, layer);
    }

    // The matrix to add that gradient to.
    at::Tensor gradientOf(size_t layer, Operand factor, Tensors& gradients) const {
        const LoraBranch& lora = m_layers[layer].lora.value();
        if (lora.staged != nullptr)
            return factor == LoraUp ? lora.staged->upGradient : lora.staged->downGradient;
        at::Tensor& gradient = gradients[placeOf(layer, factor)];
        gradient = at::zeros((factor == LoraUp ? lora.up : lora.down).sizes(), m_lowRank.options());
        return gradient.flatten(1);
    }

    void backwardThroughDowns(const at::Tensor& lowRankGradient, Tensors& gradients) const {
        if (m_needsGradient.front())
            addMatmul(gradients.front(), lowRankGradient, allDowns(lowRankGradient));
        std::vector<size_t> trained;
        Tensors targets;
        for (size_t index = 0; index < m_layers.size(); ++index) {
            if (needs(index, LoraDown)) {
                trained.push_back(index);
                targets.push_back(gradientOf(index, LoraDown, gradients));
            }
        }
        if (trained.empty())
            return;
        if (const at::Tensor all = viewOfAll(targets); all.defined() && all.size(0) == lowRankGradient.size(1))
            addMatmul(all, lowRankGradient.t(), m_input);
        else
            for (size_t each = 0; each < trained.size(); ++each)
                addMatmul(targets[each], columnsOf(lowRankGradient, trained[each]).t(), m_input);
        for (const size_t index : trained)
            if (const StagedLora* staged = m_layers[index].lora->staged)
                staged->onGradient();
    }

    std::vector<LinearLayer> m_layers;
    std::vector<int64_t> m_shape; // Of the input.
    std::vector<bool> m_needsGradient;
    at::Tensor m_input;   // [rows, in], if a gradient needs it.
    at::Tensor m_lowRank; // [rows, all ranks], after dropout.
};

} // namespace

Tensors linear(const at::Tensor& input, std::vector<LinearLayer> layers) {
    const auto node = std::make_shared<LinearNode>(input, std::move(layers));
    Tensors outputs;
    {
        const NoGradGuard noGrad;
        outputs = node->forward(input);
    }
    return withBackward(std::move(outputs), node->operands(input), [node](const Tensors& gradients) {
        const NoGradGuard noGrad;
        return node->backward(gradients);
    });
}

at::Tensor linear(const at::Tensor& input, const Weight& weight, const at::Tensor& bias) {
    return linear(input, {LinearLayer{weight, bias}}).front();
}

at::Tensor embedding(const at::Tensor& ids, const Weight& weight) {
    std::vector<int64_t> shape = ids.sizes().vec();
    shape.push_back(weight.tensor.size(1));
    if (ids.is_meta())
        return MetaTrace::record(at::empty(shape, at::kMeta), {{weight.tensor}});
    const Weight::Stored stored = weight.stored();
    if (const auto* codes = std::get_if<Quantised>(&stored))
        return codes->rowsAt(ids.flatten()).values(at::kFloat).view(shape);
    return at::embedding(std::get<at::Tensor>(stored), ids).to(at::kFloat);
}

} // namespace burnish
