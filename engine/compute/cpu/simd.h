#pragma once

#include "compute/cpu/gemm_blocks.h"
#include "compute/cpu/kernels.h"
#include "compute/cpu/parallel_tasks.h"

#include <ATen/ATen.h>
#include <array>
#include <cstring>
#include <numbers>
#include <numeric>
#include <span>

// Whatever follows this in a file is compiled for AVX2, so it is the only header that a kernel includes: a library's
// inline functions must stay fit for any processor. Another compiler builds the kernels, but they are never chosen.
#if defined(__x86_64__) && !defined(__clang__)
#define BURNISH_X86_KERNELS
#include <immintrin.h>
#pragma GCC target("avx2,fma,f16c")
#endif

namespace burnish::cpu {

using Vector = float __attribute__((vector_size(lanes * sizeof(float))));
using WideVector = float __attribute__((vector_size(2 * sizeof(Vector)))); // Only for functions compiled for AVX-512.
using Integers = int32_t __attribute__((vector_size(lanes * sizeof(float))));

inline Vector load(const float* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
}

inline void store(float* to, Vector vector) {
    std::memcpy(to, &vector, sizeof vector);
}

inline Vector filled(float value) {
    return value - Vector{};
}

inline float sumOf(Vector v) {
    return (v[0] + v[1] + v[2] + v[3]) + (v[4] + v[5] + v[6] + v[7]);
}

inline Vector squareRoot(Vector v) {
#ifdef BURNISH_X86_KERNELS
    return _mm256_sqrt_ps(v);
#else
    for (int lane = 0; lane < lanes; ++lane)
        v[lane] = std::sqrt(v[lane]);
    return v;
#endif
}

// Elementwise maximum. Propagates a NaN in `a`.
inline Vector larger(Vector a, Vector b) {
    return b > a ? b : a;
}

// To within 3e-7, for exponents of up to 80 either way. Past those, products would be denormal, which is slow.
inline Vector fastExp2(Vector exponent) {
    constexpr float rounder = 0x1.8p23F + 127; // Adding it leaves the nearest integer, biased, in the lowest bits.
    const Vector x = -larger(-larger(exponent, filled(-80)), filled(-80));
    const Vector shifted = x + rounder;
    const Vector f = x - (shifted - rounder);
    const Vector series = 1 + f * (std::numbers::ln2_v<float> +
                                   f * (0.24022242F + f * (0.05550734F + f * (0.009671513F + f * 0.0013264727F))));
    return series * reinterpret_cast<Vector>(reinterpret_cast<Integers>(shifted) << 23);
}

inline Vector fastExp(Vector exponent) {
    return fastExp2(exponent * std::numbers::log2e_v<float>);
}

} // namespace burnish::cpu
