#pragma once

#include "compute/activations.h"
#include "compute/convolution.h"
#include "compute/gradient_checkpointing.h"
#include "compute/norms.h"
#include "nn/nan_trace.h"
#include "nn/weights.h"

#include <ATen/ATen.h>

namespace burnish {

class Linear {
public:
    Linear(const Weights& weights, int64_t in, int64_t out, Bias bias = Bias::Present)
        : m_layer(weights.layer(LayerKind::Linear, {out, in}, bias)) {}

    at::Tensor operator()(const at::Tensor& input) const { // [..., in] -> [..., out]
        return NanTrace::record(m_layer->name, linear(input, {m_layer->asLinear(input)}).front());
    }

private:
    friend class Embedding;
    friend class JointLinear;

    explicit Linear(std::shared_ptr<LayerHandle> layer) : m_layer(std::move(layer)) {}

    std::shared_ptr<LayerHandle> m_layer;
};

// Linear layers that share their input, such as attention's q, k and v, which is faster than one at a time.
class JointLinear {
public:
    explicit JointLinear(const std::vector<Linear>& layers) {
        for (const Linear& each : layers) {
            each.m_layer->joint = layers.front().m_layer->name + "#" + std::to_string(m_layers.size());
            m_layers.push_back(each.m_layer);
        }
    }

    Tensors operator()(const at::Tensor& input) const {
        std::vector<LinearLayer> layers;
        layers.reserve(m_layers.size());
        for (const auto& layer : m_layers)
            layers.push_back(layer->asLinear(input));
        Tensors outputs = linear(input, std::move(layers));
        for (size_t index = 0; index < outputs.size(); ++index)
            NanTrace::record(m_layers[index]->name, outputs[index]);
        return outputs;
    }

private:
    std::vector<std::shared_ptr<LayerHandle>> m_layers;
};

struct Kernel {
    int64_t size = 3;
    int64_t stride = 1;
    int64_t padding = 1;
};

inline constexpr Kernel pointwise{.size = 1, .padding = 0};

class Conv {
public:
    Conv(const Weights& weights, int64_t in, int64_t out, Kernel kernel = {}, Bias bias = Bias::Present)
        : m_layer(weights.layer(LayerKind::Convolution, {out, in, kernel.size, kernel.size}, bias)), m_kernel(kernel) {}

    at::Tensor operator()(const at::Tensor& image) const { // [batch, in, height, width] -> [batch, out, ...]
        return NanTrace::record(m_layer->name, m_layer->conv2d(image, m_kernel.stride, m_kernel.padding));
    }

private:
    std::shared_ptr<LayerHandle> m_layer;
    Kernel m_kernel;
};

class GroupNorm {
public:
    GroupNorm(const Weights& weights, int64_t channels, GroupNormConfig normConfig)
        : m_layer(weights.layer(LayerKind::Norm, {channels})), m_config(normConfig) {}

    at::Tensor operator()(const at::Tensor& image, Activation activation = Activation::None) const {
        return NanTrace::record(
            m_layer->name, groupNorm(image, m_layer->normWeightInUse(), m_layer->biasInUse(), m_config, activation));
    }

private:
    std::shared_ptr<LayerHandle> m_layer;
    GroupNormConfig m_config;
};

class LayerNorm {
public:
    LayerNorm(const Weights& weights, int64_t width, double epsilon = 1e-5)
        : m_layer(weights.layer(LayerKind::Norm, {width})), m_epsilon(epsilon) {}

    at::Tensor operator()(const at::Tensor& tokens) const {
        return NanTrace::record(m_layer->name,
                                layerNorm(tokens, m_layer->normWeightInUse(), m_layer->biasInUse(), m_epsilon));
    }

private:
    std::shared_ptr<LayerHandle> m_layer;
    double m_epsilon;
};

// A zero-centred weight is stored less one.
enum class NormWeight : std::uint8_t { Plain, ZeroCentred };

class RmsNorm {
public:
    RmsNorm(const Weights& weights, int64_t width, double epsilon, NormWeight kind = NormWeight::Plain)
        : m_layer(weights.layer(LayerKind::Norm, {width}, Bias::Absent)), m_epsilon(epsilon), m_kind(kind) {}

    at::Tensor operator()(const at::Tensor& tokens) const {
        return NanTrace::record(m_layer->name, rmsNorm(tokens, weight(), m_epsilon));
    }
    // Fused, and in the type of the tokens. It is times `factor` and plus `shift`, [batch, 1, width], if they are
    // defined.
    at::Tensor scaled(const at::Tensor& tokens, const at::Tensor& factor = {}, const at::Tensor& shift = {}) const {
        return NanTrace::record(
            m_layer->name, scaledRmsNorm(tokens, factor.defined() ? weight() * factor : weight(), m_epsilon, shift));
    }

private:
    friend class QkNormRope;

    at::Tensor weight() const {
        return m_kind == NormWeight::Plain ? m_layer->normWeightInUse() : m_layer->normWeightInUse() + 1;
    }

    std::shared_ptr<LayerHandle> m_layer;
    double m_epsilon;
    NormWeight m_kind;
};

class Embedding {
public:
    // With a tokenizer, it is a token embedding, and supports textual inversion.
    Embedding(const Weights& weights, int64_t count, int64_t width, decltype(LayerHandle::tokenize) tokenize = {})
        : m_layer(weights.layer(LayerKind::Embedding, {count, width}, Bias::Absent)) {
        m_layer->tokenize = std::move(tokenize);
    }

    const NamedTensors& embeddings() const { return m_layer->embeddings; }
    Linear tiedHead() const { return Linear(m_layer); } // [..., width] -> [..., count], with the same weight.

    at::Tensor operator()(const at::Tensor& ids) const {
        return NanTrace::record(m_layer->name, m_layer->embedding(ids));
    }

private:
    std::shared_ptr<LayerHandle> m_layer;
};

// Every block runs through here: the one place for what applies to all of them, such as gradient checkpointing. A block
// must outlive the backward pass, but a temporary one, such as a block with some arguments bound, is kept until then.
template <class Block, class... Inputs>
at::Tensor runBlock(Block&& block, const Inputs&... inputs) {
    const auto run = [kept = std::tuple<Block>(std::forward<Block>(block))](const Tensors& given) {
        return [&]<size_t... index>(std::index_sequence<index...>) {
            return std::get<0>(kept)(given[index]...);
        }(std::index_sequence_for<Inputs...>());
    };
    return GradientCheckpointing::run(run, {inputs...});
}

// To fp32, for values that outgrow fp16, as the residual stream of a large transformer does.
inline at::Tensor widenFp16(const at::Tensor& tokens) {
    return tokens.scalar_type() == at::kHalf ? tokens.to(at::kFloat) : tokens;
}

// A few activations of the published models overflow fp16. diffusers clips them too.
inline at::Tensor addGated(const at::Tensor& tokens, const at::Tensor& gate, const at::Tensor& change) {
    return at::addcmul(tokens, gate, clampToFp16(change));
}

// [batch, channels, height, width] -> [batch, height * width, channels]
inline at::Tensor toTokens(const at::Tensor& image) {
    return toChannelsLast(image).flatten(1, 2);
}

// Along the sequence. A lone part is not copied.
inline at::Tensor catTokens(const Tensors& parts) {
    return parts.size() == 1 ? parts.front() : at::cat(parts, 1);
}

// The reverse of toTokens, to the height and width of `like`. It is a channels-last view.
inline at::Tensor toImage(const at::Tensor& tokens, const at::Tensor& like) {
    return toChannelsFirst(tokens.unflatten(1, like.sizes().slice(2)));
}

// [batch, channels, height, width] -> [batch, 4 * channels, height / 2, width / 2], in the order (channel, dy, dx).
inline at::Tensor toPatches(const at::Tensor& image) {
    return image.unflatten(3, {-1, 2}).unflatten(2, {-1, 2}).permute({0, 1, 3, 5, 2, 4}).flatten(1, 3);
}

inline at::Tensor fromPatches(const at::Tensor& patches) {
    return patches.unflatten(1, {-1, 2, 2}).permute({0, 1, 4, 2, 5, 3}).flatten(4, 5).flatten(2, 3);
}

// Between the orders (channel, dy, dx) and (dy, dx, channel) of a token's values. `outer` is the size of the first
// group.
inline at::Tensor transposeValues(const at::Tensor& tokens, int64_t outer) {
    return tokens.unflatten(2, {outer, -1}).transpose(2, 3).flatten(2);
}

} // namespace burnish
