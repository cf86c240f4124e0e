#pragma once

#include "compute/rope.h"
#include "formats/config_file.h"
#include "nn/layers.h"

// Timestep embeddings and rotary position embeddings (RoPE).
namespace burnish {

// [...] -> [..., width]: the sinusoidal embedding, with a maximum period of 10,000.
at::Tensor sinusoidalEmbedding(const at::Tensor& numbers, int64_t width, bool flipSinToCos = true,
                               double frequencyShift = 0);

// How a config splits a head among RoPE's axes. It must have as many as `fallback`.
std::vector<int64_t> readAxisDims(const ConfigFile& file, const std::string& key, const std::vector<int64_t>& fallback,
                                  int64_t headDim);

// The positions along one of RoPE's axes.
struct RopeAxis {
    int64_t count = 1;
    double first = 0;
    double step = 1;
};

// [tokens, axes]: the positions of a grid of tokens, with the last axis running fastest.
at::Tensor gridPositions(const std::vector<RopeAxis>& axes, at::Device device);

// diffusers' TimestepEmbedding: two linear layers with SiLU between them.
class EmbeddingMlp {
public:
    EmbeddingMlp(const Weights& weights, int64_t in, int64_t out, Bias bias = Bias::Present)
        : m_first(weights / "linear_1", in, out, bias), m_second(weights / "linear_2", out, out, bias) {}

    at::Tensor operator()(const at::Tensor& input) const { return m_second(at::silu(m_first(input))); }

private:
    Linear m_first;
    Linear m_second;
};

// QK norm (RMSNorm on each head of the queries or keys), followed by RoPE.
class QkNormRope {
public:
    QkNormRope(const Weights& weights, int64_t headDim, double epsilon, RopeLayout pairing)
        : m_layer(weights.layer(LayerKind::Norm, {headDim}, Bias::Absent)), m_epsilon(epsilon), m_pairing(pairing) {}

    // Of [batch, length, heads * headDim].
    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& rope) const;

private:
    std::shared_ptr<LayerHandle> m_layer;
    double m_epsilon;
    RopeLayout m_pairing;
};

} // namespace burnish
