#pragma once

#include "formats/lazy_tensor.h"

#include <optional>

namespace burnish {

// A byte range of a file.
struct StoredBytes {
    uint64_t size = 0;
    std::function<void(uint64_t offset, std::span<char> into)> read;
    bool isCompressed = false; // Then every read decompresses from the start.

    static StoredBytes of(std::shared_ptr<const File> file, uint64_t start, uint64_t size);
};

// `format` is such as "safetensors", and `cause` is a clause.
Error damagedFile(const fs::path& path, std::string_view format, std::string_view cause);
Error gitLfsPointer(const fs::path& path);
// `type` is such as "nvfp4". `published` is the hub id of a file that would do, if one is known.
Error unsupportedType(const fs::path& path, const std::string& tensor, const std::string& type,
                      const std::string& published = "");
// Stands for a tensor of a type that cannot be decoded, so that only reading it is refused.
LazyTensor unreadableTensor(const fs::path& path, const std::string& name, const std::string& type, Shape shape);

// The size of a tensor whose shape comes from a file. Nothing if no tensor could have that shape.
std::optional<uint64_t> bytesOfShape(const Shape& shape, at::ScalarType type);

// A strided view of a storage. The offset and the strides count elements.
struct TensorLayout {
    at::ScalarType type = at::kFloat;
    Shape shape;
    Shape strides;
    int64_t offset = 0;

    // From the first value to the last, in bytes. Nothing if they do not all lie within `storedBytes`.
    std::optional<uint64_t> byteSpanIfFits(uint64_t storedBytes) const;
    at::Tensor read(const StoredBytes& stored) const; // Check byteSpanIfFits() first.
};

Shape rowMajorStrides(const Shape& shape);

} // namespace burnish
