#include "compute/cpu/simd.h"

namespace burnish::cpu {
namespace {

// The accumulators stay in registers: 6 rows of 2 vectors take 12 of AVX2's 16.
template <class V, int rows, int vectors>
[[gnu::always_inline]] inline void multiplyTile(LeftOperand left, Rows<const float> right, Rows<float> result,
                                                int64_t depth, Write write) {
    constexpr int64_t width = sizeof(V) / sizeof(float);
    V sums[rows][vectors]; // NOLINT(modernize-avoid-c-arrays): std::array would lose the vectors' attribute.
#pragma GCC unroll 16
    for (int index = 0; index < rows * vectors; ++index) {
        V start{};
        if (write == Write::Add)
            std::memcpy(&start, result[index / vectors] + index % vectors * width, sizeof(V));
        sums[index / vectors][index % vectors] = start;
    }
#pragma GCC unroll 2
    for (int64_t step = 0; step < depth; ++step) {
#pragma GCC unroll 16
        for (int index = 0; index < rows * vectors; ++index) {
            V values;
            std::memcpy(&values, right[step] + index % vectors * width, sizeof(V));
            sums[index / vectors][index % vectors] += *left.from(index / vectors, step).first * values;
        }
    }
#pragma GCC unroll 16
    for (int index = 0; index < rows * vectors; ++index) {
        const V sum = sums[index / vectors][index % vectors];
        std::memcpy(result[index / vectors] + index % vectors * width, &sum, sizeof(V));
    }
}

// Fewer than four rows cannot keep the FMA units busy, so 8 are taken as 4 and 4.
template <class V, int vectors>
[[gnu::always_inline]] inline void multiplyStrip(LeftOperand left, Rows<const float> right, Rows<float> result,
                                                 Extent extent, Write write) {
    int64_t row = 0;
    for (; extent.rows - row >= 6 && extent.rows - row != 8; row += 6)
        multiplyTile<V, 6, vectors>(left.from(row, 0), right, result.from(row, 0), extent.depth, write);
    for (; extent.rows - row >= 4; row += 4)
        multiplyTile<V, 4, vectors>(left.from(row, 0), right, result.from(row, 0), extent.depth, write);
    for (; row < extent.rows; ++row)
        multiplyTile<V, 1, vectors>(left.from(row, 0), right, result.from(row, 0), extent.depth, write);
}

#ifdef BURNISH_X86_KERNELS
[[gnu::target("avx512f")]]
#endif
void multiplyWideStrip(LeftOperand left, Rows<const float> right, Rows<float> result, Extent extent, Write write) {
    multiplyStrip<WideVector, 2>(left, right, result, extent, write);
}

Vector loadAsFloat(const float* values) {
    return load(values);
}

template <class Half>
Vector loadAsFloat(const Half* values) {
#ifdef BURNISH_X86_KERNELS
    const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(values));
    if constexpr (std::same_as<Half, at::Half>)
        return _mm256_cvtph_ps(bits);
    else
        return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
#else
    return Vector{values[0], values[1], values[2], values[3], values[4], values[5], values[6], values[7]};
#endif
}

template <class Value>
void copyRows(Rows<const Value> source, int64_t rows, int64_t columns, Rows<float> target) {
    for (int64_t row = 0; row < rows; ++row) {
        int64_t column = 0;
        for (; column + lanes <= columns; column += lanes) {
            __builtin_prefetch(source[std::min(row + lanes, rows - 1)] + column);
            store(target[row] + column, loadAsFloat(source[row] + column));
        }
        for (; column < columns; ++column)
            target[row][column] = source[row][column];
    }
}

// An 8 x 8 transpose: interleaves single values, then pairs, then fours.
template <class Value>
void transposeSquare(Rows<const Value> source, Rows<float> target) {
    Vector pairs[lanes]; // NOLINT(modernize-avoid-c-arrays)
    Vector fours[lanes]; // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 4
    for (int row = 0; row < lanes; row += 2) {
        const Vector a = loadAsFloat(source[row]);
        const Vector b = loadAsFloat(source[row + 1]);
        pairs[row] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13);
        pairs[row + 1] = __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
    }
#pragma GCC unroll 4
    for (int row = 0; row < lanes; row += 2) {
        const int from = row / 4 * 4 + row % 4 / 2;
        fours[row] = __builtin_shufflevector(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        fours[row + 1] = __builtin_shufflevector(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) {
        store(target[row], __builtin_shufflevector(fours[row], fours[row + 4], 0, 1, 2, 3, 8, 9, 10, 11));
        store(target[row + 4], __builtin_shufflevector(fours[row], fours[row + 4], 4, 5, 6, 7, 12, 13, 14, 15));
    }
}

// Edge tiles overlap their neighbours, so there is no scalar tail.
template <class Value>
void transposeRows(Rows<const Value> source, int64_t rows, int64_t columns, Rows<float> target) {
    if (rows < lanes || columns < lanes) {
        for (int64_t index = 0; index < rows * columns; ++index)
            target[index % columns][index / columns] = source[index / columns][index % columns];
        return;
    }
    for (int64_t top = 0; top < rows; top += lanes) {
        for (int64_t left = 0; left < columns; left += lanes) {
            const int64_t down = std::min(top, rows - lanes);
            const int64_t across = std::min(left, columns - lanes);
            for (int64_t next = top + lanes; left % (4 * lanes) == 0 && next < std::min(top + 2 * lanes, rows); ++next)
                __builtin_prefetch(source[next] + across);
            transposeSquare(source.from(down, across), target.from(across, down));
        }
    }
}

template <class Action>
void withType(StoredRows source, const Action& action) {
    if (source.type == at::kHalf)
        action(Rows{static_cast<const at::Half*>(source.first), source.step});
    else if (source.type == at::kBFloat16)
        action(Rows{static_cast<const at::BFloat16*>(source.first), source.step});
    else
        action(Rows{static_cast<const float*>(source.first), source.step});
}

} // namespace

void multiplyBlock(LeftOperand left, Rows<const float> right, Rows<float> result, Extent extent, Write write) {
    int64_t column = 0;
    for (; hasAvx512() && column + 4 * lanes <= extent.columns; column += 4 * lanes)
        multiplyWideStrip(left, right.from(0, column), result.from(0, column), extent, write);
    for (; column + 2 * lanes <= extent.columns; column += 2 * lanes)
        multiplyStrip<Vector, 2>(left, right.from(0, column), result.from(0, column), extent, write);
    if (column < extent.columns)
        multiplyStrip<Vector, 1>(left, right.from(0, column), result.from(0, column), extent, write);
}

// Flattened, or the compiler drops a call that does nothing but prefetch.
[[gnu::flatten]] void prefetchBlock(StoredRows source, int64_t rows, int64_t columns) {
    withType(source, [&](auto typed) {
        for (int64_t row = 0; row < rows; ++row)
            for (int64_t column = 0; column < columns; column += 64 / static_cast<int64_t>(sizeof *typed.first))
                __builtin_prefetch(typed[row] + column);
    });
}

void copyBlock(StoredRows source, int64_t rows, int64_t columns, Rows<float> target) {
    withType(source, [&](auto typed) { copyRows(typed, rows, columns, target); });
}

void transposeBlock(StoredRows source, int64_t rows, int64_t columns, Rows<float> target) {
    withType(source, [&](auto typed) { transposeRows(typed, rows, columns, target); });
}

void packBlock(const at::Tensor& matrix, int64_t row, int64_t column, int64_t rows, int64_t columns,
               Rows<float> target) {
    const int64_t offset = row * matrix.stride(0) + column * matrix.stride(1);
    if (matrix.stride(1) == 1)
        copyBlock({matrix, offset, matrix.stride(0)}, rows, columns, target);
    else // NOLINTNEXTLINE(readability-suspicious-call-argument)
        transposeBlock({matrix, offset, matrix.stride(1)}, columns, rows, target);
}

} // namespace burnish::cpu
