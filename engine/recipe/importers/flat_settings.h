#pragma once

#include "core/files.h"

#include <map>

// Another tool's config, as a text for each key.
namespace burnish {

inline constexpr uint64_t maxConfigBytes = 1024UL * 1024;

// By dotted key, as in "concepts.0.path". A list of plain values has one on each line.
using FlatSettings = std::map<std::string, std::string>;

// A JSON, TOML or YAML file, or else a shell script.
FlatSettings readFlatSettings(const fs::path& file);
bool isToml(const fs::path& file);

} // namespace burnish
