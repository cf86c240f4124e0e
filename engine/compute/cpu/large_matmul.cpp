#include "compute/cpu/simd.h"

// GEMM for matrices far larger than the caches (Goto and van de Geijn 2008). A block of the right operand is packed
// into strips in L2. A panel of the left one stays in L1, and passes along all strips. Sums are taken in
// multiplyBlock's order, so the results are bit-identical.
namespace burnish::cpu {
namespace {

constexpr int64_t maxDepth = 384;
constexpr int64_t panelStep = maxDepth + 2 * lanes; // An odd number of cache lines.

// The accumulators stay in registers: 8 rows of 3 vectors take 24 of AVX-512's 32, and 6 rows of 2 take 12 of AVX2's
// 16.
template <class V, int rows, int vectors>
struct Tile {
    static constexpr int64_t lanesOfV = sizeof(V) / sizeof(float);
    static constexpr int64_t width = vectors * lanesOfV;

    // Also prefetches the next tile's accumulators, and the row `ahead` of the next panel.
    [[gnu::always_inline]] static void multiply(const float* panel, const float* strip, Rows<float> result,
                                                int64_t depth, Write write, const float* ahead) {
        V sums[rows * vectors]{}; // NOLINT(modernize-avoid-c-arrays): std::array would lose the vectors' attribute.
        const auto addressOf = [&](uint64_t index) {
            return result[index / vectors % rows] + index % vectors * lanesOfV;
        };
        if (write == Write::Add) {
#pragma GCC unroll 32
            for (int index = 0; index < rows * vectors; ++index)
                std::memcpy(&sums[index], addressOf(index), sizeof(V));
        }
        for (int64_t first = 0; first < depth; first += lanes) {
            __builtin_prefetch(ahead + first, 0, 2);
            __builtin_prefetch(addressOf(first / lanes) + width);
#pragma GCC unroll 8
            for (int64_t step = 0; step < lanes; ++step) {
#pragma GCC unroll 32
                for (int index = 0; index < rows * vectors; ++index) {
                    V values;
                    std::memcpy(&values, strip + (first + step) * width + index % vectors * lanesOfV, sizeof(V));
                    sums[index] += panel[index / vectors * panelStep + first + step] * values;
                }
            }
        }
#pragma GCC unroll 32
        for (int index = 0; index < rows * vectors; ++index)
            std::memcpy(addressOf(index), &sums[index], sizeof(V));
    }

    // The edge tiles at the bottom and on the right go through multiplyBlock.
    [[gnu::always_inline]] static void multiplyAll(Rows<const float> left, const float* strips, Rows<float> result,
                                                   Extent extent, Write write) {
        const Scratch panel(rows * panelStep);
        for (int64_t top = 0; top < extent.rows; top += rows) {
            const int64_t height = std::min<int64_t>(rows, extent.rows - top);
            copyBlock(left.from(top, 0), height, extent.depth, panel.rows(panelStep));
            for (int64_t column = 0; column < extent.columns; column += width) {
                const float* strip = strips + column * extent.depth;
                if (height == rows && column + width <= extent.columns)
                    multiply(panel.values(), strip, result.from(top, column), extent.depth, write,
                             left[std::min(top + rows + column / width % rows, extent.rows - 1)]);
                else
                    multiplyBlock({panel.values(), panelStep}, {strip, width}, result.from(top, column),
                                  {height, extent.depth, std::min(width, extent.columns - column)}, write);
            }
        }
    }
};

using NarrowTile = Tile<Vector, 6, 2>;
using WideTile = Tile<WideVector, 8, 3>;

#ifdef BURNISH_X86_KERNELS
[[gnu::target("avx512f")]]
#endif
void multiplyWideTiles(Rows<const float> left, const float* strips, Rows<float> result, Extent extent, Write write) {
    WideTile::multiplyAll(left, strips, result, extent, write);
}

} // namespace

bool isLarge(const at::Tensor& left, const at::Tensor& right) {
    return left.stride(1) == 1 && left.size(0) >= 192 && left.size(1) >= 1024 && left.size(1) % lanes == 0 &&
           right.size(1) >= 1024;
}

at::Tensor largeMatmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
    const Extent total{left.size(0), left.size(1), right.size(1)};
    const at::Tensor result = at::empty({total.rows, total.columns}, at::kFloat);
    const Rows<const float> operand{left.const_data_ptr<float>(), left.stride(0)};
    const Rows<float> sums{result.data_ptr<float>(), total.columns};

    const int64_t stripWidth = hasAvx512() ? WideTile::width : NarrowTile::width;
    const int64_t depth = balancedBlockSize(total.depth, maxDepth, lanes);
    // A block of strips fills half of such a CPU's usual L2.
    const int64_t columns = balancedBlockSize(total.columns, hasAvx512() ? 384 : 192, stripWidth);
    const int64_t columnBlocks = ceilDiv(total.columns, columns);
    const int64_t rows =
        balancedBlockSize(total.rows, std::max<int64_t>(96, total.rows * columnBlocks / (4 * threadCount())), 24);

    runTasks(columnBlocks * ceilDiv(total.rows, rows), result.numel() * total.depth / 16, [&](int64_t task) {
        const int64_t top = task / columnBlocks * rows;
        const int64_t column = task % columnBlocks * columns;
        Extent part{std::min(rows, total.rows - top), depth, std::min(columns, total.columns - column)};
        if (bias.defined())
            copyBlock({bias, column, 0}, part.rows, part.columns, sums.from(top, column));
        const Scratch strips(depth * columns);
        for (int64_t done = 0; done < total.depth; done += depth) {
            part.depth = std::min(depth, total.depth - done);
            for (int64_t strip = 0; strip < part.columns; strip += stripWidth)
                packBlock(right, done, column + strip, part.depth, std::min(stripWidth, part.columns - strip),
                          {strips.values() + strip * part.depth, stripWidth});
            const Write write = done > 0 || bias.defined() ? Write::Add : Write::Replace;
            if (hasAvx512())
                multiplyWideTiles(operand.from(top, done), strips.values(), sums.from(top, column), part, write);
            else
                NarrowTile::multiplyAll(operand.from(top, done), strips.values(), sums.from(top, column), part, write);
        }
    });
    return result;
}

} // namespace burnish::cpu
