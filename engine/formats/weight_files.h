#pragma once

#include "formats/safetensors.h"

#include <memory>

namespace burnish {

// The weights in one component's folder of a diffusers model: one file or several shards, of any variant.
class WeightFiles {
public:
    explicit WeightFiles(const fs::path& folder);

    const fs::path& path() const { return m_path; } // The file, or the index of the shards.
    // The file that holds this tensor, or null.
    const SafetensorsFile* holderOf(const std::string& name) const;
    std::vector<std::string> names() const;

private:
    fs::path m_path;
    std::vector<std::unique_ptr<SafetensorsFile>> m_files;
};

} // namespace burnish
