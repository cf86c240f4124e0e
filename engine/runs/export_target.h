#pragma once

#include "core/files.h"

#include <functional>

namespace burnish {

// Where an export goes. It is built beside that place and renamed into it, so it is there whole or not at all.
struct ExportTarget {
    fs::path path;
    bool asFolder = false;
    bool overwrites = false;

    // Beside it.
    ExportTarget forEmbedding(const std::string& token) const;

    // Refuses a place that is taken, or that holds or lies in any of `inputs`.
    void requireUsable(const std::vector<fs::path>& inputs) const;
    // Refuses a place that another command is filling. None can start on it until `finish` has returned.
    void fill(const std::function<void(const fs::path&)>& write, const std::function<void()>& finish = [] {}) const;
};

} // namespace burnish
