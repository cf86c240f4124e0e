#pragma once

#include "compute/cpu/simd.h"

// Winograd's F(4, 3) (Lavin and Gray 2016): 4 outputs of a 3-tap filter from 6 multiplications instead of 12. Each
// transform is one-dimensional, and passes its results to `put` by index.
namespace burnish::cpu::winograd {

// The polynomials are evaluated at 0, ±a, ±b and infinity. These lose fewer digits than the usual 1 and 2.
inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;
inline constexpr float aa = a * a;
inline constexpr float bb = b * b;
inline constexpr float atZero = 1 / (aa * bb);
inline constexpr float atA = 1 / (2 * aa * (aa - bb));
inline constexpr float atB = 1 / (2 * bb * (bb - aa));

struct InputTransform {
    static constexpr int from = 6;
    static constexpr int to = 6;

    [[gnu::always_inline]] static void apply(const auto& d, const auto& put) {
        put(0, aa * bb * d(0) - (aa + bb) * d(2) + d(4));
        put(1, (d(4) - bb * d(2)) + a * (d(3) - bb * d(1)));
        put(2, (d(4) - bb * d(2)) - a * (d(3) - bb * d(1)));
        put(3, (d(4) - aa * d(2)) + b * (d(3) - aa * d(1)));
        put(4, (d(4) - aa * d(2)) - b * (d(3) - aa * d(1)));
        put(5, aa * bb * d(1) - (aa + bb) * d(3) + d(5));
    }
};

struct KernelTransform {
    static constexpr int from = 3;
    static constexpr int to = 6;

    [[gnu::always_inline]] static void apply(const auto& g, const auto& put) {
        put(0, atZero * g(0));
        put(1, atA * (g(0) + aa * g(2)) + atA * a * g(1));
        put(2, atA * (g(0) + aa * g(2)) - atA * a * g(1));
        put(3, atB * (g(0) + bb * g(2)) + atB * b * g(1));
        put(4, atB * (g(0) + bb * g(2)) - atB * b * g(1));
        put(5, g(2));
    }
};

struct OutputTransform {
    static constexpr int from = 6;
    static constexpr int to = 4;

    [[gnu::always_inline]] static void apply(const auto& m, const auto& put) {
        put(0, m(0) + (m(1) + m(2)) + (m(3) + m(4)));
        put(1, a * (m(1) - m(2)) + b * (m(3) - m(4)));
        put(2, aa * (m(1) + m(2)) + bb * (m(3) + m(4)));
        put(3, aa * a * (m(1) - m(2)) + bb * b * (m(3) - m(4)) + m(5));
    }
};

// The transpose of OutputTransform.
struct GradientTransform {
    static constexpr int from = 4;
    static constexpr int to = 6;

    [[gnu::always_inline]] static void apply(const auto& y, const auto& put) {
        put(0, y(0));
        put(1, (y(0) + aa * y(2)) + a * (y(1) + aa * y(3)));
        put(2, (y(0) + aa * y(2)) - a * (y(1) + aa * y(3)));
        put(3, (y(0) + bb * y(2)) + b * (y(1) + bb * y(3)));
        put(4, (y(0) + bb * y(2)) - b * (y(1) + bb * y(3)));
        put(5, y(3));
    }
};

// The transpose of KernelTransform.
struct KernelGradientTransform {
    static constexpr int from = 6;
    static constexpr int to = 3;

    [[gnu::always_inline]] static void apply(const auto& u, const auto& put) {
        put(0, atZero * u(0) + atA * (u(1) + u(2)) + atB * (u(3) + u(4)));
        put(1, atA * a * (u(1) - u(2)) + atB * b * (u(3) - u(4)));
        put(2, atA * aa * (u(1) + u(2)) + atB * bb * (u(3) + u(4)) + u(5));
    }
};

// The 2D transform: columns, then rows. `get` and `put` take a row-major index.
template <class Transform>
[[gnu::flatten]] void transformSquare(const auto& get, const auto& put) {
    Vector half[Transform::to][Transform::from]; // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 6
    for (int column = 0; column < Transform::from; ++column)
        Transform::apply([&](int row) { return get(row * Transform::from + column); },
                         [&](int row, Vector value) { half[row][column] = value; });
#pragma GCC unroll 6
    for (int row = 0; row < Transform::to; ++row)
        Transform::apply([&](int column) { return half[row][column]; },
                         [&](int column, Vector value) { put(row * Transform::to + column, value); });
}

} // namespace burnish::cpu::winograd
