#pragma once

#include "compute/rotary.h"
#include "nn/layers.h"

// How networks are told of times and places.
namespace burnish {

// [...] -> [..., width]: cosines and sines whose periods reach 10,000.
at::Tensor wavesOf(const at::Tensor& numbers, int64_t width, bool cosinesFirst = true, double frequencyShift = 0);

// From such waves, or from any other summary, to a network's width.
class Embedder {
public:
    Embedder(const Weights& weights, int64_t in, int64_t out, Bias bias = Bias::Present)
        : m_first(weights / "linear_1", in, out, bias), m_second(weights / "linear_2", out, out, bias) {}

    at::Tensor operator()(const at::Tensor& input) const { return m_second(at::silu(m_first(input))); }

private:
    Linear m_first;
    Linear m_second;
};

// Norms each head of queries or keys, and turns it by its token's place.
class HeadNorm {
public:
    HeadNorm(const Weights& weights, int64_t headWidth, double epsilon, Pairing pairing)
        : m_layer(weights.layer(LayerKind::Norm, {headWidth}, Bias::Absent)), m_epsilon(epsilon), m_pairing(pairing) {}

    // Of [batch, length, heads * headWidth].
    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& rotation) const;

private:
    std::shared_ptr<LayerHandle> m_layer;
    double m_epsilon;
    Pairing m_pairing;
};

} // namespace burnish
