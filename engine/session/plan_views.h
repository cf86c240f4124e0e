#pragma once

#include "core/error.h"
#include "optim/lr_schedule.h"
#include "session/dataset_preview.h"

// Tensor-free views of a RunPlan, for the window and `burnish plan`. Each is computed on its own, so the window can
// show one before the others are ready.
namespace burnish {

struct LayerInfo {
    std::string name;
    int64_t values = 0;
    std::vector<int64_t> adaptableShape; // Of its weight; empty if it cannot take an adapter.

    bool operator==(const LayerInfo&) const = default;
};

// What a draft would train, as far as the model's configs tell.
struct ModelPlan {
    Recipe defaults;
    std::string detected; // "SDXL, v-prediction, 1024 px"
    std::vector<LayerInfo> layers;
    std::set<std::string> unusedKeys;
    bool takesEmbeddings = false;
    std::optional<Error> problem; // Why the run would be refused. The fields below are then empty.
    ResolvedRecipe resolved;
    int64_t trainedParameters = 0;
    uint64_t checkpointBytes = 0;
    uint64_t exportBytes = 0; // 0 unless only adapters and embeddings are trained.
    std::vector<std::string> warnings;
};

// Reads no weights, and throws only if the model cannot be opened. For a file that only waits for settings, such as its
// VAE, it gives the problem and the family's defaults, with no layers.
ModelPlan planModel(const RecipeDraft& draft);

// In seconds.
struct TimeForecast {
    double step = 0;
    double start = 0; // Loading, and the checks before step 1.
    double perEncodedImage = 0;
    double perSample = 0;
    double perValidationDraw = 0;
    double perCheckpoint = 0;

    // All of a new run but its steps.
    double overhead(const Recipe& recipe, int64_t steps, int64_t images) const;
};

// A run's estimated memory and time.
struct RunForecast {
    uint64_t peakBytes = 0;
    uint64_t availableBytes = 0;
    std::optional<TimeForecast> time; // Only on a device of this machine.
    std::string savings;              // These two are sentences, or empty. Only lossy savings change the results.
    std::string lossySavings;
    uint64_t checkpointBytes = 0; // With the optimiser that the memory plan chose.
    uint64_t hostBytes = 0;       // The RAM that block swap takes.
    int64_t microBatch = 0;
    Precision precision = Precision::Auto;
    Matmul matmul = Matmul::Plain;
    // How many times as fast a step is with 8-bit matmuls as without, if the device and the memory allow both.
    std::optional<double> eightBitSpeedup;
    std::string devices;
    std::string numerics;         // A sentence, for a GPU.
    std::optional<Error> refusal; // If no plan fits. The peak is then the leanest plan's, and little else is known.
};

// `devices` is as for --devices.
RunForecast forecastRun(const RecipeDraft& draft, const std::string& devices, const LargestExample& largest = {});
// For a GPU of that size that has bf16, and that nothing else uses.
RunForecast forecastOnGpu(const RecipeDraft& draft, uint64_t vramBytes, const LargestExample& largest = {});

// How long a run would be on these images.
struct LengthPlan {
    int64_t itemsPerEpoch = 0; // Without those that are held out.
    double epochs = 0;
    LrSchedule schedule;
    std::vector<double> shares; // Of the steps, for each item of `data`.
    LargestExample largestExample;
    std::vector<std::string> warnings;
};

// Throws on the same errors as the trainer.
LengthPlan planLength(Recipe recipe, const Dataset& dataset);

// The most checkpoints that a new run keeps, not counting timed saves or the best by validation loss. Without a
// dataset, `itemsPerEpoch` is 0, and per-epoch saves are not counted.
int64_t checkpointsKept(const ModelPlan& plan, int64_t steps, int64_t itemsPerEpoch, uint64_t freeDiskBytes);
// A sentence if the drive is too small for all of them, and otherwise nothing.
std::string describeDiskShortage(const ModelPlan& plan, int64_t steps, int64_t itemsPerEpoch, uint64_t freeDiskBytes);
// Free space on the folder's drive. The folder need not exist yet.
uint64_t freeBytesFor(fs::path folder);

} // namespace burnish
