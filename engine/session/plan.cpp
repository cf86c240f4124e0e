#include "session/plan.h"

#include "compute/matmul_throughput.h"
#include "compute/precision.h"
#include "core/machine.h"
#include "core/text.h"
#include "data/hold_out.h"
#include "data/order.h"
#include "interop/export_delta.h"
#include "recipe/writing.h"
#include "runs/pruning.h"
#include "train/disk_forecast.h"
#include "train/preflight.h"
#include "train/summary.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

// The steps are timed only on a `device`.
RunForecast forecastIn(const MemoryBudget& room, Recipe recipe, std::optional<at::Device> device) {
    CostModel costs(recipe, room.isOnCpu, room.workers);
    try {
        const MemoryPlan fit = planMemory(recipe, costs, room);
        return {fit.peakBytes,
                fit.roomBytes,
                device ? std::optional(costs.stepSeconds(recipe, productRate(*device, recipe.precision)))
                       : std::nullopt,
                describeSavings(recipe),
                describeLosses(recipe),
                checkpointBytes(shapesOf(costs.metaModel().groups), recipe),
                room.isOnCpu ? 0 : costs.hostBytes(recipe),
                settled(recipe.microBatch)};
    } catch (const NoPlanFits& refusal) {
        return {.peakBytes = refusal.leanest.peakBytes,
                .roomBytes = refusal.leanest.roomBytes,
                .checkpointBytes = checkpointBytes(shapesOf(costs.metaModel().groups), recipe),
                .refusal = Error(refusal)};
    }
}

} // namespace

ModelPlan planModel(const RecipeDraft& draft) {
    const std::shared_ptr<const Family> model = openModel(draft.model(), at::kCPU);
    const LayerTable layers = model->outline();
    ModelPlan plan{.defaults = draft.defaults(model->facts().preset), .idleKeys = model->facts().idleKeys};
    for (const auto& [name, layer] : layers) {
        const at::Tensor& weight = layer->weight.tensor;
        plan.takesWords |= layer->spell != nullptr;
        plan.layers.push_back(
            {name, countValues(layer->ownTensors()), layer->isAdaptable() ? weight.sizes().vec() : Shape()});
    }
    try {
        const ResolvedRecipe resolved = resolveRecipe(draft, model);
        const std::vector<MatchedGroup> groups = matchGroups(resolved.recipe.groups, layers);
        const Shapes trained = shapesOf(groups);
        plan.trainedValues = countValues(trained);
        plan.checkpointBytes = checkpointBytes(trained, resolved.recipe);
        plan.exportBytes = exportBytes(groups, model->pipeline());
        plan.resolved = resolved;
        requireKnownPreset(draft, *model);
    } catch (const Error& error) {
        plan.problem = error;
    }
    return plan;
}

RunForecast forecastRun(const RecipeDraft& draft, const std::string& devices) {
    DeviceChoice choice;
    try {
        choice = chooseDevices(devices);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::OutOfGpuMemory)
            throw;
        RunForecast forecast = forecastOnCard(draft, 0);
        forecast.numerics.clear();
        forecast.refusal = error;
        return forecast;
    }
    const Recipe recipe = settleRecipe(draft, *openModel(draft.model(), choice.device));
    requirePrecision(choice.device, recipe.precision);
    RunForecast forecast = forecastIn(MemoryBudget::on(choice), recipe, choice.device);
    forecast.devices = choice.name;
    if (!choice.device.is_cpu())
        forecast.numerics = describeArithmetic(recipe);
    releaseCachedMemory(choice.device); // Of the products that were timed.
    return forecast;
}

RunForecast forecastOnCard(const RecipeDraft& draft, uint64_t cardBytes) {
    const std::unique_ptr<Family> model = openModel(draft.model(), at::kCPU);
    Recipe recipe = settleRecipe(draft, *model);
    if (draft.resolve(model->facts().preset).precision == Precision::Auto)
        recipe.precision = Precision::Bf16;
    RunForecast forecast =
        forecastIn(MemoryBudget::ofGpu(DeviceMemory::beforeContext(cardBytes, 0)), recipe, std::nullopt);
    forecast.devices = concat("an empty GPU of ", formatBytes(cardBytes));
    forecast.numerics = concat("It computes in ", toJson(recipe).at("precision").get<std::string>(), ".");
    return forecast;
}

LengthPlan planLength(Recipe recipe, const Dataset& dataset) {
    int64_t items = dataset.itemsPerEpoch();
    if (recipe.validate.holdOut > 0) {
        Dataset parted; // Only what decides it, since there may be a hundred thousand.
        for (const DatasetImage& image : dataset.images)
            if (!image.leftOut)
                parted.images.push_back({.facts = image.facts, .treatment = image.treatment});
        holdOut(parted, recipe.validate.holdOut);
        items = parted.itemsPerEpoch();
    }
    const int64_t steps = plannedSteps(recipe, items);
    requireAGroupInEveryStep(recipe.groups, 0, steps);
    return {items, static_cast<double>(steps) / static_cast<double>(stepsFor(items, recipe.batchSize)),
            settleLength(recipe, steps)};
}

int64_t checkpointsLeft(const ModelPlan& plan, int64_t steps, int64_t itemsPerEpoch, uint64_t freeDiskBytes) {
    const Recipe& recipe = plan.resolved.recipe;
    const PlannedSaves saves = plannedSaves(recipe, itemsPerEpoch, 0, steps);
    const Retention retention{recipe.save, static_cast<int64_t>(freeDiskBytes / plan.checkpointBytes)};
    return retention.keptOf(saves.all, saves.withSamples, plan.exportBytes > 0);
}

std::string describeDiskShortage(const ModelPlan& plan, int64_t steps, int64_t itemsPerEpoch, uint64_t freeDiskBytes) {
    const int64_t kept = checkpointsLeft(plan, steps, itemsPerEpoch, freeDiskBytes);
    const int64_t wanted = checkpointsLeft(plan, steps, itemsPerEpoch, UINT64_MAX);
    const std::string free = concat("The drive has ", formatBytes(freeDiskBytes), " free");
    if (const uint64_t bytes = kept * (plan.checkpointBytes + plan.exportBytes); bytes > freeDiskBytes)
        return concat(free, ", but the checkpoints need ", formatBytes(bytes),
                      ". Free some space, raise `preview.every_steps` or set `save.keep`.");
    return kept < wanted ? concat(free, ", so the run keeps ", kept, " of its ", wanted, " checkpoints.") : "";
}

uint64_t freeBytesFor(fs::path folder) {
    while (!isFolder(folder) && folder.has_relative_path())
        folder = folder.parent_path();
    return freeDiskBytes(folder);
}

} // namespace burnish
