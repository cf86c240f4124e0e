#pragma once

#include "core/files.h"
#include "formats/named_tensors.h"

#include <functional>
#include <memory>

namespace burnish {

struct PackedTensor;

// A tensor that stays in its file until it is read, so that a model can be renamed, reshaped and written out with
// one tensor in memory at a time. It keeps its file open.
struct LazyTensor {
    at::ScalarType type = at::kFloat;
    Shape shape;
    fs::path file;                    // For messages.
    std::function<at::Tensor()> read; // Returns a contiguous CPU copy.
    // Set if the file holds it quantised. `read` then decodes it, and this gives the codes.
    std::shared_ptr<const PackedTensor> packed;
    std::string unsupportedType; // If the file's type for it is one that `read` refuses, such as F4.

    static LazyTensor of(const at::Tensor& tensor, fs::path file = {});
    static LazyTensor zeros(const Shape& shape, at::ScalarType type);

    int64_t values() const { return c10::multiply_integers(shape); }
    uint64_t bytes() const { return values() * c10::elementSize(type); }
    uint64_t storedBytes() const; // Of its codes, if it is packed.

    // Each throws if the shape does not allow it. What keeps its rows whole stays packed.
    LazyTensor reshaped(Shape newShape) const;
    LazyTensor transposed() const;
    LazyTensor rows(int64_t first, int64_t count) const;
    LazyTensor part(int64_t index, int64_t parts) const; // Like torch.chunk(parts)[index].
    LazyTensor lastFrame() const; // Of a 3-D convolution's weight: [out, in, frames, height, width] without `frames`.
    // Casts floats, and leaves integers. Reading throws if a value overflows fp16.
    LazyTensor as(at::ScalarType newType) const;
};

using LazyTensors = std::map<std::string, LazyTensor>;

// torch.cat along dimension 0, and torch.block_diag. Like `zeros` and `as`, they start none of LibTorch's threads.
LazyTensor catRows(const std::vector<LazyTensor>& parts);
LazyTensor blockDiagonal(const std::vector<LazyTensor>& blocks);

// Wraps live tensors for writing, without copying those on the host. What is read must not be changed.
LazyTensors uncopied(const NamedTensors& tensors);

// The tensors whose names begin with `prefix`, with the prefix removed.
LazyTensors under(const std::string& prefix, const LazyTensors& tensors);
LazyTensors prefixed(const std::string& prefix, const LazyTensors& tensors);

} // namespace burnish
