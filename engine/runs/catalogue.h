#pragma once

#include "core/files.h"

#include <chrono>
#include <vector>

// What there is to browse. Reads manifests, but no tensors.
namespace burnish {

struct CheckpointSummary {
    fs::path folder;
    int64_t step = 0;
    int64_t trainedValues = 0;
    uint64_t bytes = 0;
    std::chrono::system_clock::time_point savedAt;
    std::string problem; // Empty unless a file is missing or of the wrong size.
};

struct RunSummary {
    fs::path folder;
    std::chrono::system_clock::time_point startedAt;
    std::vector<CheckpointSummary> checkpoints; // The newest first.
};

// The runs directly inside `parent`, and `others`; the newest first.
std::vector<RunSummary> listRuns(const fs::path& parent, const std::vector<fs::path>& others);

} // namespace burnish
