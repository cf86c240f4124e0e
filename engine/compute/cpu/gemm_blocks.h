#pragma once

#include <ATen/core/Tensor.h>

// GEMM micro-kernels and packing for cache-sized blocks, from which the larger kernels are made.
namespace burnish::cpu {

// Rows that lie `step` values apart.
template <class Value>
struct Rows {
    Value* first = nullptr;
    int64_t step = 0;

    Value* operator[](int64_t row) const { return first + row * step; }
    Rows from(int64_t row, int64_t column) const { return {first + row * step + column, step}; }
    operator Rows<const Value>() const { return {first, step}; }
};

// A matmul's left operand. It is broadcast one value at a time, so may have any strides.
struct LeftOperand {
    const float* first = nullptr;
    int64_t rowStep = 0;
    int64_t depthStep = 1;

    LeftOperand from(int64_t row, int64_t depth) const {
        return {first + row * rowStep + depth * depthStep, rowStep, depthStep};
    }
};

inline LeftOperand transposed(Rows<const float> rows) {
    return {rows.first, 1, rows.step};
}

struct Extent {
    int64_t rows = 0;
    int64_t depth = 0;
    int64_t columns = 0; // A multiple of the lanes.
};

enum class Write : bool { Replace, Add };

void multiplyBlock(LeftOperand left, Rows<const float> right, Rows<float> result, Extent extent, Write write);

// Rows in fp32, fp16 or bf16.
struct StoredRows {
    StoredRows(const at::Tensor& tensor, int64_t offset, int64_t rowStep)
        : type(tensor.scalar_type()),
          first(static_cast<const char*>(tensor.const_data_ptr()) + offset * tensor.element_size()), step(rowStep) {}
    StoredRows(Rows<const float> rows) : type(at::kFloat), first(rows.first), step(rows.step) {}

    at::ScalarType type;
    const void* first;
    int64_t step;
};

// `rows` and `columns` are those of the source.
void prefetchBlock(StoredRows source, int64_t rows, int64_t columns);
void copyBlock(StoredRows source, int64_t rows, int64_t columns, Rows<float> target);
void transposeBlock(StoredRows source, int64_t rows, int64_t columns, Rows<float> target);

// Packs a block of a matrix, which may be transposed, into fp32 rows.
void packBlock(const at::Tensor& matrix, int64_t row, int64_t column, int64_t rows, int64_t columns,
               Rows<float> target);

// A matmul with both operands packed, which pays only where isLarge is true.
bool isLarge(const at::Tensor& left, const at::Tensor& right);
at::Tensor largeMatmul(const at::Tensor& left, const at::Tensor& right, const at::Tensor& bias);

// Uninitialised memory for one task.
class Scratch {
public:
    explicit Scratch(int64_t values) : m_memory(c10::GetAllocator(at::kCPU)->allocate(values * sizeof(float))) {}

    float* values() const { return static_cast<float*>(m_memory.get()); }
    Rows<float> rows(int64_t step) const { return {values(), step}; }

private:
    c10::DataPtr m_memory;
};

} // namespace burnish::cpu
