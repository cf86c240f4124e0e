#pragma once

#include "core/files.h"
#include "formats/named_tensors.h"

#include <functional>

namespace burnish {

// A tensor that stays in its file until it is read, so that a model can be renamed, reshaped and written out with
// one tensor in memory at a time. It keeps its file open.
struct LazyTensor {
    at::ScalarType type = at::kFloat;
    Shape shape;
    fs::path file;                    // For messages.
    std::function<at::Tensor()> read; // Contiguous, on the host, and the caller's own to change.

    static LazyTensor of(const at::Tensor& tensor, fs::path file = {});
    static LazyTensor zeros(const Shape& shape, at::ScalarType type);

    int64_t values() const { return c10::multiply_integers(shape); }
    uint64_t bytes() const { return values() * c10::elementSize(type); }

    // Each refuses a tensor whose shape does not allow it.
    LazyTensor reshaped(Shape newShape) const;
    LazyTensor transposed() const;
    LazyTensor rows(int64_t first, int64_t count) const;
    LazyTensor part(int64_t index, int64_t parts) const; // Of equal runs of rows.
    // Integers stay as they are. Reading refuses a value that the type cannot hold.
    LazyTensor as(at::ScalarType newType) const;
};

using LazyTensors = std::map<std::string, LazyTensor>;

// Like `zeros` and `as`, these two start none of LibTorch's threads. The first is the reverse of `rows`. The second is
// a matrix of zeros that holds each block below and to the right of the one before.
LazyTensor joinRows(const std::vector<LazyTensor>& parts);
LazyTensor joinDiagonally(const std::vector<LazyTensor>& blocks);

// For writing tensors that are in memory, without a copy of those on the host. What is read must not be changed.
LazyTensors uncopied(const NamedTensors& tensors);

// Those whose names begin with `prefix`, without it.
LazyTensors under(const std::string& prefix, const LazyTensors& tensors);
LazyTensors prefixed(const std::string& prefix, const LazyTensors& tensors);

} // namespace burnish
