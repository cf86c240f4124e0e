#pragma once

// SiLU, GELU and their gated linear units.
namespace burnish::formulas {

// Far out, expf takes a slow path.
inline float sigmoid(float x) {
    return 1 / (1 + expf(fabsf(x) > 80 ? copysignf(80, -x) : -x));
}

struct Silu {
    static float of(float x) { return x * sigmoid(x); }
    static float slope(float x) {
        const float gate = sigmoid(x);
        return gate * (1 + x * (1 - gate));
    }
};

struct Gelu {
    static float share(float x) { return 0.5F + 0.5F * erff(x * 0.70710678F); }
    static float of(float x) { return x * share(x); }
    static float slope(float x) { return share(x) + 0.39894228F * x * expf(x * x > 160 ? -80 : -0.5F * x * x); }
};

template <class T, class Activation>
struct Glu {
    In<T> gate, value;
    Out<T> output;

    void operator()(Row row) const {
        const auto g = gate[row.index];
        const auto v = value[row.index];
        const auto y = output[row.index];
        row.each(gate.columns, [=](int i) { y.set(i, Activation::of(g[i]) * v[i]); });
    }
};

template <class T, class Activation>
struct GluBackward {
    In<T> gate, value, gradient;
    Out<T> gateGradient, valueGradient;

    void operator()(Row row) const {
        const auto g = gate[row.index];
        const auto v = value[row.index];
        const auto dy = gradient[row.index];
        const auto dg = gateGradient[row.index];
        const auto dv = valueGradient[row.index];
        row.each(gate.columns, [=](int i) {
            const float activation = Activation::of(g[i]);
            const float slope = Activation::slope(g[i]);
            dg.set(i, dy[i] * v[i] * slope);
            dv.set(i, dy[i] * activation);
        });
    }
};

// clang-format off
template <class T> using Geglu = Glu<T, Gelu>;
template <class T> using GegluBackward = GluBackward<T, Gelu>;
template <class T> using Swiglu = Glu<T, Silu>;
template <class T> using SwigluBackward = GluBackward<T, Silu>;
// clang-format on

} // namespace burnish::formulas
