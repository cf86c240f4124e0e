#include "train/disk_forecast.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "interop/export_delta.h"
#include "optim/optimizer.h"
#include "runs/checkpoint_retention.h"

#include <numeric>

namespace burnish {
namespace {

int64_t multiplesBetween(int64_t first, int64_t last, int64_t every) {
    return every > 0 ? last / every - first / every : 0;
}

uint64_t sampleBytes(const RunPlan& plan) {
    constexpr int64_t bytesPerPixel = 4; // A photograph as PNG, plus its copy in TensorBoard's file.
    const PreviewSettings& preview = plan.recipe.preview;
    if (preview.everySteps == 0)
        return 0;
    const int64_t images = std::min(preview.images, std::ssize(plan.dataset->images)) + preview.promptCount();
    const int64_t rounds = 3 + multiplesBetween(plan.startStep, plan.schedule.totalSteps - 1, preview.everySteps);
    const int64_t references = std::ssize(plan.recipe.largestExample.referenceAreas);
    const int64_t tiles = references > 0 ? 2 + references : 1; // An edit's sheet, which TensorBoard has no copy of.
    return rounds * images * tiles * preview.largestSize().area() * bytesPerPixel;
}

} // namespace

PlannedSaves plannedSaves(const Recipe& recipe, int64_t itemsPerEpoch, int64_t stepsDone, int64_t totalSteps) {
    if (stepsDone >= totalSteps)
        return {};
    const PreviewSettings& preview = recipe.preview;
    const bool hasSamples = preview.images + preview.promptCount() > 0;
    const int64_t bySamples = hasSamples && savesWithSamples(recipe.save) ? preview.everySteps : 0;
    const int64_t bySteps = recipe.save.everySteps;
    const int64_t byEpochs = std::min(totalSteps, recipe.save.everyEpochs * stepsFor(itemsPerEpoch, recipe.batchSize));
    const auto every = [&](int64_t steps) { return multiplesBetween(stepsDone, totalSteps - 1, steps); };
    const auto lcmOf = [&](int64_t a, int64_t b) { return std::min(totalSteps, std::lcm(a, b)); };
    const int64_t shared = every(lcmOf(bySteps, byEpochs)) + every(lcmOf(bySteps, bySamples)) +
                           every(lcmOf(byEpochs, bySamples)) - every(lcmOf(lcmOf(bySteps, byEpochs), bySamples));
    return {1 + every(bySteps) + every(byEpochs) + every(bySamples) - shared, bySamples > 0 ? 1 + every(bySamples) : 0};
}

uint64_t checkpointBytes(const Shapes& trained, const Recipe& recipe) {
    constexpr uint64_t headerBytesPerTensor = 170;
    const uint64_t copies = recipe.ema > 0 ? 2 : 1;
    return copies * sizeof(float) * countValues(trained) + optimizerBytes(recipe.optimizer, trained) +
           (copies + 3) * headerBytesPerTensor * trained.size();
}

DiskForecast forecastDisk(const RunPlan& plan, const LoadedModel& model, const NamedTensors& restored,
                          const fs::path& folder) {
    Shapes trained = shapesOf(restored);
    trained.merge(shapesOf(model.groups));

    DiskForecast forecast{.checkpointBytes = checkpointBytes(trained, plan.recipe), .freeBytes = freeDiskBytes(folder)};
    for (const fs::path& entry : entriesOf(RunFolder{folder}.checkpointsFolder()))
        if (isPartial(entry) && forecast.freeBytes != UINT64_MAX) // A crash left it, and the resume removes it.
            forecast.freeBytes += bytesInFolder(entry);
    const bool adaptersOnly = hasOnlyAddedTensors(trained);

    const Retention retention{plan.recipe.save, static_cast<int64_t>(forecast.freeBytes / forecast.checkpointBytes)};
    const PlannedSaves saves = plannedSaves(plan.recipe, plan.itemsPerEpoch, plan.startStep, plan.schedule.totalSteps);
    // One extra, since pruning follows the save, and one more for the best checkpoint.
    const int64_t beyondKept = plan.recipe.validate.holdOut > 0 ? 2 : 1;
    const int64_t planned =
        std::min(saves.all, retention.keptCount(saves.all, saves.withSamples, adaptersOnly) + beyondKept);
    const int64_t maxKept = retention.keptCount(maxSteps, saves.withSamples, adaptersOnly) + beyondKept;
    const uint64_t bytesPerSave =
        forecast.checkpointBytes + (adaptersOnly ? exportBytes(model.groups, model.family->pipeline()) : 0);
    forecast.plannedBytes = planned * bytesPerSave + sampleBytes(plan);
    if (plan.recipe.save.keep != 0 && plan.recipe.save.everyMinutes > 0)
        forecast.timedBytes = (maxKept - planned) * bytesPerSave;
    return forecast;
}

std::string checkDiskSpace(const DiskForecast& forecast, const Recipe& recipe, const fs::path& folder,
                           Channel& channel) {
    const std::string each = formatBytes(forecast.checkpointBytes);
    const std::string free = formatBytes(forecast.freeBytes);
    if (forecast.freeBytes < forecast.checkpointBytes)
        throw failure(concat("A checkpoint needs about ", each, ", but ", folder, " has only ", free, " free."),
                      "Free some space or choose another drive.");
    if (forecast.freeBytes < forecast.plannedBytes + forecast.timedBytes)
        channel.notify(notices::DiskMayFill{forecast.plannedBytes + forecast.timedBytes, forecast.freeBytes});

    std::string timed;
    if (forecast.timedBytes > 0)
        timed = concat(", or up to ", formatBytes(forecast.plannedBytes + forecast.timedBytes),
                       " with the timed saves of a long run");
    else if (recipe.save.everyMinutes > 0 && recipe.save.keep == 0)
        timed = concat(", and a checkpoint more every ", recipe.save.everyMinutes, " min");
    return concat("A checkpoint takes about ", each, ". On disk the run needs about ",
                  formatBytes(forecast.plannedBytes), timed,
                  forecast.freeBytes == UINT64_MAX ? "" : concat("; ", free, " is free"), ".");
}

} // namespace burnish
