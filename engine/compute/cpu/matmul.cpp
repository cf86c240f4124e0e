#include "compute/cpu/simd.h"

namespace burnish::cpu {
namespace {

constexpr int64_t maxDepth = 256;
constexpr int64_t maxColumns = 160; // With that depth, a block fills a third of L2.
constexpr int64_t maxRows = 1056;
constexpr int64_t rowsPerBlock = 48;

at::Tensor withUnitStride(const at::Tensor& matrix) {
    return matrix.stride(0) == 1 || matrix.stride(1) == 1 ? matrix : matrix.contiguous();
}

} // namespace

at::Tensor matmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias) {
    const at::Tensor a = withUnitStride(left);
    const at::Tensor b = withUnitStride(right);
    if (isLarge(a, b))
        return largeMatmul(a, b, bias);
    const Extent total{a.size(0), a.size(1), b.size(1)};
    const at::Tensor result = at::empty({total.rows, total.columns}, at::kFloat);
    const LeftOperand operand{a.const_data_ptr<float>(), a.stride(0), a.stride(1)};
    const Rows<float> sums{result.data_ptr<float>(), total.columns};

    const int64_t depth = balancedBlockSize(total.depth, maxDepth, lanes);
    const int64_t columns = balancedBlockSize(total.columns, maxColumns, 4 * lanes);
    const int64_t columnBlocks = ceilDiv(total.columns, columns);
    const int64_t rows = balancedBlockSize(
        total.rows, std::clamp(total.rows * columnBlocks / (2 * threadCount()), rowsPerBlock, maxRows), 6);
    const int64_t step = columns + 2 * lanes; // An odd number of cache lines, to avoid set conflicts.

    runTasks(columnBlocks * ceilDiv(total.rows, rows), result.numel() * total.depth / 16, [&](int64_t task) {
        const int64_t top = task / columnBlocks * rows;
        const int64_t bottom = std::min(top + rows, total.rows);
        const int64_t column = task % columnBlocks * columns;
        const int64_t width = std::min(columns, total.columns - column);
        if (bias.defined())
            copyBlock({bias, column, 0}, bottom - top, width, sums.from(top, column));
        const Scratch block(depth * step);
        for (int64_t done = 0; done < total.depth; done += depth) {
            const int64_t blockDepth = std::min(depth, total.depth - done);
            packBlock(b, done, column, blockDepth, width, block.rows(step));
            for (int64_t row = top; row < bottom; row += rowsPerBlock)
                multiplyBlock(operand.from(row, done), block.rows(step), sums.from(row, column),
                              {std::min(rowsPerBlock, bottom - row), blockDepth, width},
                              done > 0 || bias.defined() ? Write::Add : Write::Replace);
        }
    });
    return result;
}

} // namespace burnish::cpu
