#pragma once

#include "formats/lazy_tensor.h"

namespace burnish {

using Metadata = std::map<std::string, std::string>;

// An open safetensors file whose header has been checked against its size.
class SafetensorsFile {
public:
    struct Entry {
        at::ScalarType type = at::kFloat;
        Shape shape;
        uint64_t offset = 0; // From the start of the file.
        uint64_t bytes = 0;
        std::string
            unsupportedType; // As the header spells it, such as F4. Such a tensor is listed, but cannot be read.
    };

    explicit SafetensorsFile(const fs::path& path);

    const fs::path& path() const { return m_file->path(); }
    const std::map<std::string, Entry>& entries() const { return m_entries; }
    const Metadata& metadata() const { return m_metadata; }
    // Copies rather than mmaps, so later changes to the file cannot affect the tensor.
    at::Tensor read(const std::string& name) const;
    NamedTensors readAll() const;
    LazyTensors lazy() const;

private:
    std::shared_ptr<const File> m_file;
    std::map<std::string, Entry> m_entries;
    Metadata m_metadata;
};

// Writes and syncs the file, and returns its checksum. Equal tensors give equal bytes, from any device.
std::string writeSafetensors(const fs::path& path, const NamedTensors& tensors, Metadata metadata = {});
std::string streamSafetensors(const fs::path& path, const LazyTensors& tensors, Metadata metadata = {});

// As a header spells it, such as "F32".
std::string_view nameOfType(at::ScalarType type);

} // namespace burnish
