#pragma once

#include "core/files.h"

#include <nlohmann/json_fwd.hpp>

// The file that lists the components of a diffusers folder.
namespace burnish {

inline constexpr const char* indexName = "model_index.json";
inline constexpr const char* modularIndexName = "modular_model_index.json";

// Either of those. Empty if the folder has neither.
fs::path indexIn(const fs::path& folder);
inline bool hasIndex(const fs::path& folder) {
    return !indexIn(folder).empty();
}

// Where a component lies. A modular index may name another subfolder than the component's own.
std::string subfolderOf(const nlohmann::json& index, const std::string& component);

} // namespace burnish
