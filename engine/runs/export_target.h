#pragma once

#include "core/files.h"

#include <functional>

namespace burnish {

// An export's destination. It is written to a temporary beside it and renamed, so it appears atomically.
struct ExportTarget {
    fs::path path;
    bool asFolder = false;
    bool overwrites = false;

    // The embedding's own file, beside this one.
    ExportTarget forEmbedding(const std::string& token) const;

    // Throws if the path is taken, or contains or lies in any of `inputs`.
    void requireUsable(const std::vector<fs::path>& inputs) const;
    // Writes under a lock, which lasts until `finish` returns. Throws if another command has it.
    void fill(const std::function<void(const fs::path&)>& write, const std::function<void()>& finish = [] {}) const;
};

} // namespace burnish
