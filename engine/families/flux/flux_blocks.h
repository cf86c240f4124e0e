#pragma once

#include "families/flux/flux_config.h"
#include "nn/networks/positions.h"

// The blocks of FLUX's transformer. `tokens` are the text's and then the image's, [batch, length, width], in fp32.
// A `timeEmbedding` sums up the time and more, [batch, 1, ...]: in FLUX.1 each block projects it to its own shifts,
// scales and gates, and in FLUX.2 it holds them already.
namespace burnish {

// A layer norm whose scale and shift come with the image (Peebles and Xie 2023).
at::Tensor modulate(const at::Tensor& tokens, const at::Tensor& shift, const at::Tensor& scale, double epsilon);

// The text and the image have weights of their own, and meet in the attention (Esser et al. 2024).
class DoubleBlock {
public:
    DoubleBlock(const Weights& weights, const FluxConfig& config);

    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& textMood, const at::Tensor& imageModulation,
                          const at::Tensor& textRotation, const at::Tensor& imageRotation) const;

private:
    enum class Side : std::uint8_t { Text, Image };

    class Stream {
    public:
        Stream(const Weights& weights, const FluxConfig& config, Side side);

        // A shift, a scale and a gate for the attention, and three more for what follows it.
        Tensors modulation(const at::Tensor& timeEmbedding) const;
        Tensors queryKeyValue(const at::Tensor& input, const Tensors& modulation, const at::Tensor& rotation) const;
        at::Tensor finish(const at::Tensor& input, const at::Tensor& mixed, const Tensors& modulation) const;

    private:
        std::optional<Linear> m_modulation;
        Linear m_query;
        Linear m_key;
        Linear m_value;
        Linear m_out;
        HeadNorm m_queryNorm;
        HeadNorm m_keyNorm;
        Linear m_widen;
        Linear m_narrow;
        bool m_isGated;
        double m_epsilon;
    };

    Stream m_text;
    Stream m_image;
    int64_t m_heads;
};

// All tokens share its weights, and its attention and feed-forward layer run side by side (Dehghani et al. 2023).
class SingleBlock {
public:
    SingleBlock(const Weights& weights, const FluxConfig& config);

    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& timeEmbedding, const at::Tensor& rotation) const;

private:
    Tensors project(const at::Tensor& normed) const; // The query, the key, the value and the hidden activations.

    FluxConfig m_config;
    std::optional<Linear> m_modulation;
    std::vector<Linear> m_projections; // FLUX.1 has one for each of those, and FLUX.2 one for all.
    HeadNorm m_queryNorm;
    HeadNorm m_keyNorm;
    Linear m_out;
};

} // namespace burnish
