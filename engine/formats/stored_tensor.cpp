#include "formats/stored_tensor.h"

#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {

StoredBytes StoredBytes::of(std::shared_ptr<const File> file, uint64_t start, uint64_t size) {
    return {size, [file = std::move(file), start](uint64_t offset, std::span<char> into) {
                file->read(start + offset, into);
            }};
}

Error damagedFile(const fs::path& path, std::string_view format, std::string_view cause) {
    return badInput(concat(path, " is not a whole ", format, " file: ", cause, "."),
                    "Download or copy the file again.");
}

Error gitLfsPointer(const fs::path& path) {
    return badInput(concat(path, " is a Git LFS pointer, not the weights."), "Run `git lfs pull` in that folder.");
}

Error unsupportedType(const fs::path& path, const std::string& tensor, const std::string& type,
                      const std::string& published) {
    return badInput(concat(path, ": `", tensor, "` is stored as ", type, ", which Burnish cannot read."),
                    concat("Get ", published.empty() ? "" : published + ", or ",
                           "this model's file in bf16, fp16, fp8, int8 or GGUF (Q2_K to Q8_0)."));
}

LazyTensor unreadableTensor(const fs::path& path, const std::string& name, const std::string& type, Shape shape) {
    return {at::kBFloat16, std::move(shape),
            path,          [=]() -> at::Tensor { throw unsupportedType(path, name, type); },
            nullptr,       type};
}

std::optional<uint64_t> bytesOfShape(const Shape& shape, at::ScalarType type) {
    constexpr size_t maxDimensions = 32;
    constexpr int64_t maxValues = int64_t{1} << 40;
    if (shape.size() > maxDimensions)
        return {};
    int64_t values = 1; // A size of 0 counts as 1, since even an empty tensor has strides.
    for (const int64_t dimension : shape) {
        if (dimension < 0 || dimension > maxValues / values)
            return {};
        values *= std::max<int64_t>(dimension, 1);
    }
    return c10::multiply_integers(shape) * c10::elementSize(type);
}

std::optional<uint64_t> TensorLayout::byteSpanIfFits(uint64_t storedBytes) const {
    const std::optional<uint64_t> bytes = bytesOfShape(shape, type);
    if (!bytes || strides.size() != shape.size() || offset < 0)
        return {};
    if (*bytes == 0)
        return 0;
    const auto available = static_cast<int64_t>(storedBytes / c10::elementSize(type)) - offset;
    if (available < 1)
        return {};
    int64_t extent = 1;
    for (size_t dimension = 0; dimension < shape.size(); ++dimension) {
        const int64_t lastIndex = shape[dimension] - 1;
        if (strides[dimension] < 0 || (lastIndex > 0 && strides[dimension] > (available - extent) / lastIndex))
            return {};
        extent += lastIndex * strides[dimension];
    }
    return extent * c10::elementSize(type);
}

at::Tensor TensorLayout::read(const StoredBytes& stored) const {
    const uint64_t extent = byteSpanIfFits(stored.size).value();
    if (extent == 0)
        return at::empty(shape, type);
    const size_t elementSize = c10::elementSize(type);
    const at::Tensor storage = at::empty({static_cast<int64_t>(extent / elementSize)}, type);
    stored.read(offset * elementSize, {static_cast<char*>(storage.data_ptr()), extent});
    Shape viewStrides = rowMajorStrides(shape); // A dimension of size 1 may have any stride.
    for (size_t dimension = 0; dimension < shape.size(); ++dimension)
        if (shape[dimension] > 1)
            viewStrides[dimension] = strides[dimension];
    return storage.as_strided(shape, viewStrides).contiguous();
}

Shape rowMajorStrides(const Shape& shape) {
    Shape strides(shape.size(), 1);
    for (size_t dimension = shape.size(); dimension > 1; --dimension)
        strides[dimension - 2] = strides[dimension - 1] * std::max<int64_t>(shape[dimension - 1], 1);
    return strides;
}

} // namespace burnish
