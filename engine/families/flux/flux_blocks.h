#pragma once

#include "families/flux/flux_config.h"
#include "nn/networks/position_embeddings.h"

// The blocks of FLUX's transformer. `tokens` are the text's and then the image's, [batch, length, width].
// A `timeEmbedding` is [batch, 1, ...]. Each block projects it to its shifts, scales and gates, unless the modulation
// is shared: then it holds them already.
namespace burnish {

// The double-stream MMDiT block (Esser et al. 2024): separate weights for text and image, and joint attention.
class DoubleBlock {
public:
    DoubleBlock(const Weights& weights, const FluxConfig& config);

    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& textModulation, const at::Tensor& imageModulation,
                          const at::Tensor& textRope, const at::Tensor& imageRope) const;

private:
    enum class Side : std::uint8_t { Text, Image };

    class Stream {
    public:
        Stream(const Weights& weights, const FluxConfig& config, Side side);

        // A shift, a scale and a gate for the attention, and three more for the MLP.
        Tensors modulation(const at::Tensor& timeEmbedding, at::ScalarType type) const;
        Tensors queryKeyValue(const at::Tensor& input, const Tensors& modulation, const at::Tensor& rope) const;
        at::Tensor finish(const at::Tensor& input, const at::Tensor& attentionOutput, const Tensors& modulation) const;

    private:
        std::optional<Linear> m_modulation;
        JointLinear m_queryKeyValue;
        Linear m_out;
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_mlpIn;
        Linear m_mlpOut;
        bool m_isGated;
        double m_epsilon;
    };

    Stream m_text;
    Stream m_image;
    int64_t m_heads;
};

// The single-stream block: all tokens share its weights, and its attention and MLP run in parallel (Dehghani et al.
// 2023).
class SingleBlock {
public:
    SingleBlock(const Weights& weights, const FluxConfig& config);

    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& timeEmbedding, const at::Tensor& rope) const;

private:
    Tensors project(const at::Tensor& normed) const; // The query, the key, the value and the hidden activations.

    FluxConfig m_config;
    std::optional<Linear> m_modulation;
    JointLinear m_projections; // FLUX.1 has one for each of those, and FLUX.2 one for all.
    QkNormRope m_queryNorm;
    QkNormRope m_keyNorm;
    Linear m_out;
};

} // namespace burnish
