#pragma once

#include "runs/checkpoint_tensor_stats.h"

#include <functional>

namespace burnish {

// What `burnish inspect` reports on another tool's weights file.
struct FileReport {
    std::vector<std::pair<std::string, std::string>> overview;
    std::vector<TensorInfo> tensors;   // The weights.
    std::vector<TensorStats> stats;    // One for each.
    std::vector<std::string> problems; // Whole sentences, with what to do.
    std::string baseName;              // Of the model that it was trained on, if it says.
};

// Whether this is a file, or an adapter's folder.
bool isWeights(const fs::path& path);

// Reads one tensor at a time. `onProgress` may throw to cancel.
FileReport reportOn(const fs::path& path, size_t bins, const std::function<void(int64_t, int64_t)>& onProgress);

// Reports an empty state dict, non-finite values and all-zero adapters.
std::vector<std::string> problemsOf(const std::vector<TensorInfo>& tensors, const std::vector<TensorStats>& stats);

} // namespace burnish
