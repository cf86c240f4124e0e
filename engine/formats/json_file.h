#pragma once

#include "core/files.h"

#include <nlohmann/json.hpp>

namespace burnish {

// `source` is the file that messages name.
nlohmann::json parseJson(std::string_view text, const fs::path& source);
nlohmann::json parseJsonObject(std::string_view text, const fs::path& source);
nlohmann::json readJsonObject(const fs::path& path);

// Bytes that are not UTF-8, which a path may hold, become U+FFFD.
void writeJson(const fs::path& path, const nlohmann::ordered_json& value);

} // namespace burnish
