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

// The three axes of M-RoPE (Wang et al. 2024), for text and images in turn. Text counts along all three. An image's
// tokens share the first, and what follows it counts on by its longer side.
class MultimodalPositions {
public:
    // An image's rows and columns count from its place in the text, or from its centre.
    enum class Origin : std::uint8_t { Place, Centre };

    MultimodalPositions(Origin origin, at::Device device) : m_origin(origin), m_device(device) {}

    void addText(int64_t length);
    void addImage(int64_t rows, int64_t columns);
    at::Tensor all() const { return at::cat(m_parts); } // [tokens, 3]

private:
    Origin m_origin;
    at::Device m_device;
    int64_t m_next = 0;
    Tensors m_parts;
};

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
    QkNormRope(const Weights& weights, int64_t headDim, double epsilon, RopeLayout pairing,
               NormWeight kind = NormWeight::Plain)
        : m_norm(weights, headDim, epsilon, kind), m_pairing(pairing) {}

    // Of [batch, length, heads * headDim]. Without `rope`, it is the norm alone.
    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& rope) const;

private:
    RmsNorm m_norm;
    RopeLayout m_pairing;
};

} // namespace burnish
