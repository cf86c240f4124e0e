#include "formats/stored_tensor.h"

#include <ATen/ATen.h>

namespace burnish {

StoredBytes StoredBytes::of(std::shared_ptr<const File> file, uint64_t start, uint64_t size) {
    return {size, [file = std::move(file), start](uint64_t offset, std::span<char> into) {
                file->read(start + offset, into);
            }};
}

std::optional<uint64_t> bytesOfShape(const Shape& shape, at::ScalarType type) {
    constexpr size_t maxSides = 32;
    constexpr int64_t maxValues = int64_t{1} << 40;
    if (shape.size() > maxSides)
        return {};
    int64_t values = 1; // With 1 for a side of 0, since even an empty tensor has strides.
    for (const int64_t side : shape) {
        if (side < 0 || side > maxValues / values)
            return {};
        values *= std::max<int64_t>(side, 1);
    }
    return c10::multiply_integers(shape) * c10::elementSize(type);
}

std::optional<uint64_t> TensorLayout::extentWithin(uint64_t storedBytes) const {
    const std::optional<uint64_t> bytes = bytesOfShape(shape, type);
    if (!bytes || strides.size() != shape.size() || offset < 0)
        return {};
    if (*bytes == 0)
        return 0;
    const auto room = static_cast<int64_t>(storedBytes / c10::elementSize(type)) - offset;
    if (room < 1)
        return {};
    int64_t extent = 1;
    for (size_t side = 0; side < shape.size(); ++side) {
        const int64_t hops = shape[side] - 1;
        if (strides[side] < 0 || (hops > 0 && strides[side] > (room - extent) / hops))
            return {};
        extent += hops * strides[side];
    }
    return extent * c10::elementSize(type);
}

at::Tensor TensorLayout::read(const StoredBytes& stored) const {
    const uint64_t extent = extentWithin(stored.size).value();
    if (extent == 0)
        return at::empty(shape, type);
    const size_t width = c10::elementSize(type);
    const at::Tensor run = at::empty({static_cast<int64_t>(extent / width)}, type);
    stored.read(offset * width, {static_cast<char*>(run.data_ptr()), extent});
    Shape steps = rowMajorStrides(shape); // A side of 1 may have been saved with any stride.
    for (size_t side = 0; side < shape.size(); ++side)
        if (shape[side] > 1)
            steps[side] = strides[side];
    return run.as_strided(shape, steps).contiguous();
}

Shape rowMajorStrides(const Shape& shape) {
    Shape strides(shape.size(), 1);
    for (size_t side = shape.size(); side > 1; --side)
        strides[side - 2] = strides[side - 1] * std::max<int64_t>(shape[side - 1], 1);
    return strides;
}

} // namespace burnish
