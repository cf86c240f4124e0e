#pragma once

// Each fused kernel is written once, in formulas/: the C++ compiler vectorises it for the host, and NVRTC compiles it
// for a GPU. A formula's members are the matrices and then the numbers that launch() is given, and it is called once
// for each row. T is the type of the activations.
//
// For NVRTC's sake, those files and this include nothing. They follow it in the order of their names, and before it the
// host (host_row.h) and a GPU (gpu_row.cuh) each define Half, load() and Row.
namespace burnish::formulas {

enum class Bf16 : unsigned short {}; // NOLINT(performance-enum-size)
enum class Fp8 : unsigned char {};   // E4M3
using Int8 = signed char;
using Index = long long;

inline float floatOf(unsigned bits) {
    return __builtin_bit_cast(float, bits);
}

inline unsigned bitsOf(float value) {
    return __builtin_bit_cast(unsigned, value);
}

// The highest bits, rounded to the nearest, and to even on a tie.
inline unsigned dropBits(unsigned bits, unsigned count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1U)) >> count;
}

template <class Number>
float widen(Number value) {
    return static_cast<float>(value);
}

inline float widen(Bf16 value) {
    return floatOf(static_cast<unsigned>(value) << 16U);
}

// Its exponent's bias is 120 less than a float's.
inline float widen(Fp8 value) {
    const auto bits = static_cast<unsigned>(value);
    return floatOf((bits & 0x80U) << 24U | (bits & 0x7FU) << 20U) * 0x1p120F;
}

template <class Number>
Number narrow(float value) {
    return Number(value);
}

template <>
inline Bf16 narrow(float value) {
    const bool isNan = (bitsOf(value) & 0x7FFFFFFFU) > 0x7F800000U;
    return static_cast<Bf16>(isNan ? 0x7FC0U : dropBits(bitsOf(value), 16));
}

template <>
inline Fp8 narrow(float value) {
    return static_cast<Fp8>((bitsOf(value) >> 24U & 0x80U) | dropBits(bitsOf(fabsf(value) * 0x1p-120F), 20));
}

template <>
inline Int8 narrow(float value) {
    return static_cast<Int8>(static_cast<int>(rintf(value)));
}

// One row of an input. Whatever is stored, formulas compute in fp32.
template <class Number>
struct InRow {
    const Number* values;

    float operator[](int column) const { return widen(load(values + column)); }
    float orElse(int column, float missing) const { return values != nullptr ? (*this)[column] : missing; }
};

// On a GPU, a thread may read back only the columns that it has set.
template <class Number>
struct OutRow {
    Number* values;

    float operator[](int column) const { return widen(values[column]); }
    void set(int column, float value) const { values[column] = narrow<Number>(value); }
};

// An undefined tensor has null values and a stride of 0.
template <class Number, class RowOfIt>
struct Matrix {
    Number* values;
    Index stride;
    int rows;
    int columns;

    RowOfIt operator[](Index row) const { return {values + row * stride}; }
};

template <class Number>
using In = Matrix<const Number, InRow<Number>>;
template <class Number>
using Out = Matrix<Number, OutRow<Number>>;

// A variance that has overflowed gives NaN, and not 0, which would hide the fault.
inline float inverseDeviation(float variance, float epsilon) {
    return 1 / sqrtf(variance + epsilon) + 0 * variance;
}

// A sum over an image's rows is made in parallel strips, whose sums are then added.
struct Strips {
    int rowsPerImage;
    int length;

    int perImage() const { return (rowsPerImage + length - 1) / length; }
    Index imageOf(Index strip) const { return strip / perImage(); }
    Index firstRowOf(Index strip) const { return imageOf(strip) * rowsPerImage + strip % perImage() * length; }
    int lengthOf(int stripOfImage) const {
        const int left = rowsPerImage - stripOfImage * length;
        return left < length ? left : length;
    }
    int lengthAt(Index strip) const { return lengthOf(static_cast<int>(strip % perImage())); }
};

} // namespace burnish::formulas
