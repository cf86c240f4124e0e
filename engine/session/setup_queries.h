#pragma once

#include "core/cuda_libraries.h"
#include "recipe/importers/config_import.h"
#include "train/events.h"

// Questions that the window asks before a run. Each reads the disk, so ask from a background thread.
namespace burnish {

struct AvailableDevices {
    DeviceChosen best;
    std::vector<std::string> gpus;       // "NVIDIA GeForce RTX 4090, 24 GiB"
    std::optional<CudaLibraries> wanted; // Set if a GPU is unusable only because these are missing.
};

AvailableDevices findDevices();

// The recipe that a resume from this run or checkpoint starts out with.
Recipe storedRecipe(const fs::path& runOrCheckpoint);

// Whether a resume from it has no step left to make.
bool isAtLastStep(const fs::path& runOrCheckpoint);

struct SuggestedPrompt {
    SamplePrompt prompt;
    bool quotesDataset = false;
};

// The user's sample prompts, or else the scenes, or else a caption from the run's dataset. Never empty. Those of a
// run that teaches editing have references.
std::vector<SuggestedPrompt> suggestedPrompts(const RunFolder& run);

bool isRecipeFile(const fs::path& path);

// It may throw to abandon the work.
using ScanProgress = std::function<void(int64_t done, int64_t total)>;

// Imports another tool's config, and scans its images if a number of steps depends on them.
ImportedConfig importConfigWithData(ConfigRequest request, const ScanProgress& onProgress);

// The user's paths, classified by kind. An unrecognised path counts as data, and the dataset scan reports any problem.
struct OpenedPaths {
    std::vector<fs::path> data;
    std::vector<DataSource> datasets; // Those of `data` that came from dataset files, with their settings.
    fs::path model;
    fs::path fineTune; // An external fine-tune, to be imported.
    fs::path recipe;
    std::optional<ImportedConfig> imported; // If `recipe` is another tool's config. It holds `data` and `model`.
    fs::path run;
    std::string report; // What became of other tools' files. May be empty.
};

OpenedPaths openPaths(const std::vector<fs::path>& paths, const ScanProgress& onProgress);

} // namespace burnish
