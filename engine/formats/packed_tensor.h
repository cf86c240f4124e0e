#pragma once

#include "formats/ggml_blocks.h"
#include "formats/lazy_tensor.h"

#include <optional>

// Tensors that a file holds quantised, as rows of codes.
namespace burnish {

struct Packing {
    std::optional<GgmlType> blocks; // Without it, the codes are int8, with a scale for each row.
    int64_t rotation = 0;           // ConvRot: each so many columns were multiplied by hadamardMatrix(). Or 0.

    bool isInt8() const { return !blocks; }
    std::string name() const; // Such as "Q4_K" or "int8_convrot".
    uint64_t bytesFor(const Shape& shape) const;
    bool operator==(const Packing&) const = default;
};

struct PackedValues {
    Packing packing;
    at::Tensor codes;  // [rows, bytes], on the host.
    at::Tensor scales; // [rows, 1] in fp32, for int8.

    at::Tensor decode() const; // [rows, columns], in fp32.
    bool isFinite() const;
};

struct PackedTensor {
    Packing packing;
    std::function<PackedValues()> read;
};

// A tensor of that type which decodes these codes, and offers them as they are. Its rows are theirs.
LazyTensor unpacking(PackedTensor packed, Shape shape, fs::path file, at::ScalarType type = at::kBFloat16);

// Every type that can be decoded, by the name that ggml gives it.
const std::map<std::string, GgmlType>& ggmlTypes();

// The regular Hadamard matrix of ConvRot (Huang et al. 2025), which is symmetric and its own inverse.
// `size` is a power of 4.
at::Tensor hadamardMatrix(int64_t size);

} // namespace burnish
