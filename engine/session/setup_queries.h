#pragma once

#include "core/cuda_libraries.h"
#include "recipe/importers/config_import.h"
#include "train/events.h"

// Questions that the window asks before a run. Each reads the disk, so ask from a background thread.
namespace burnish {

struct AvailableDevices {
    DeviceChosen best;
    std::vector<std::string> gpus;       // "NVIDIA GeForce RTX 4090, 24 GiB"
    std::optional<CudaLibraries> wanted; // If a GPU lacks only these.
};

AvailableDevices findDevices();

// The recipe that a resume from this run or checkpoint starts out with.
Recipe storedRecipe(const fs::path& runOrCheckpoint);

// Whether a resume from it has no step left to make.
bool isAtItsEnd(const fs::path& runOrCheckpoint);

// One that the run has been trained on; empty if it has no captions.
std::string firstPrompt(const RunFolder& run);

bool isRecipeFile(const fs::path& path);

// It may throw to abandon the work.
using ScanProgress = std::function<void(int64_t done, int64_t total)>;

// Imports another tool's config, and scans its images if a number of steps depends on them.
ImportedConfig importConfigWithData(ConfigRequest request, const ScanProgress& onProgress);

// Paths that the user has given, sorted by what they are. What is not plainly something else counts as images, whose
// scan then says what is wrong.
struct OpenedPaths {
    std::vector<fs::path> data;
    fs::path model;
    fs::path fineTune; // From elsewhere, to be imported.
    fs::path recipe;
    std::optional<ImportedConfig> imported; // If `recipe` is another tool's config. It holds `data` and `model`.
    fs::path run;
};

OpenedPaths openPaths(const std::vector<fs::path>& paths, const ScanProgress& onProgress);

} // namespace burnish
