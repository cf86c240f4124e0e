#include "session/plan_views.h"

#include "compute/matmul_throughput.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "data/data_order.h"
#include "data/references.h"
#include "data/validation_split.h"
#include "interop/export_delta.h"
#include "models/files/single_file.h"
#include "models/frozen_adapters.h"
#include "models/model_location.h"
#include "recipe/consistency.h"
#include "runs/checkpoint_retention.h"
#include "train/disk_forecast.h"
#include "train/plan_summary.h"
#include "train/plan_warnings.h"
#include "train/sanity_checks.h"

#include <cmath>

namespace burnish {
namespace {

// The pixels of an image at all its resolutions, over those at the largest, for which the costs were traced.
double relativeAreaOf(const Recipe& recipe) {
    double area = 0;
    for (const int64_t side : resolutionsOf(recipe))
        area += std::pow(static_cast<double>(side) / static_cast<double>(settled(recipe.resolution)), 2);
    return area;
}

double stepSeconds(const RunPlan& plan, StepCost cost, double flopsPerSecond) {
    cost.dispatchSeconds *= plan.memory.graphBytes > 0 ? 0.2 : 1;
    cost.flops *= relativeAreaOf(plan.recipe) / static_cast<double>(resolutionsOf(plan.recipe).size());
    return cost.seconds(flopsPerSecond);
}

TimeForecast timeOf(const RunPlan& plan, uint64_t checkpointBytes, double flops) {
    constexpr double writtenBytesPerSecond = 4e8;
    const OverheadCosts& costs = plan.overheadCosts;
    const double step = stepSeconds(plan, plan.memory.stepCost, flops);
    return {step,
            static_cast<double>(costs.modelBytes) / diskBytesPerSecond + 2 * step,
            costs.encoding.seconds(flops) * relativeAreaOf(plan.recipe),
            costs.sample.seconds(flops),
            costs.validationDraw.seconds(flops),
            static_cast<double>(checkpointBytes) / writtenBytesPerSecond};
}

std::optional<double> eightBitSpeedupOf(const RunPlan& plan, double flops) {
    if (!plan.otherMatmulCost)
        return std::nullopt;
    const double ratio =
        stepSeconds(plan, plan.memory.stepCost, flops) / stepSeconds(plan, *plan.otherMatmulCost, flops);
    return plan.recipe.multipliesIn8Bits() ? 1 / ratio : ratio;
}

std::string describeModel(const Family& model) {
    static const std::map<Prediction, std::string> predictions{{Prediction::Epsilon, "epsilon prediction"},
                                                               {Prediction::Velocity, "v-prediction"},
                                                               {Prediction::Flow, "flow matching"}};
    const ModelInfo& info = model.info();
    const Pipeline& pipeline = model.pipeline();
    return concat(pipeline.family->title, model.isDistilled() ? " (distilled), " : ", ",
                  pipeline.knowsPrediction ? predictions.at(info.prediction) : "prediction type to be measured", ", ",
                  info.resolution, " px", info.maxReferences > 0 ? ", also edits" : "");
}

// Null for a folder.
const FamilySpec* familyOfFile(const std::string& base) {
    const fs::path path = requireModel(base);
    return isFile(path) ? &detectFamily(TensorFile(path)) : nullptr;
}

// planRun without the images, as plain values. The steps are timed only on a device of this machine.
RunForecast forecastWith(const RecipeDraft& draft, PlanOptions options) {
    options.skipsDataset = true;
    const at::Device device = options.device.device;
    const auto numericsText = [&](const Recipe& recipe) -> std::string {
        return options.vramBytes ? describePrecision(recipe) + "." : describeNumerics(recipe, device);
    };
    Channel channel;
    try {
        const RunPlan plan = planRun({draft}, *openModel(draft.model(), device), options, channel);
        const Recipe& recipe = plan.recipe;
        RunForecast forecast{.peakBytes = plan.memory.peakBytes,
                             .availableBytes = plan.memory.availableBytes,
                             .savings = describeSavings(recipe, plan.memory.streamedBytes),
                             .lossySavings = describeLossySavings(recipe),
                             .checkpointBytes = checkpointBytes(plan.trainedShapes, recipe),
                             .hostBytes = plan.memory.hostBytes,
                             .microBatch = settled(recipe.microBatch),
                             .precision = recipe.precision,
                             .matmul = recipe.matmul};
        constexpr double typicalGpuFlops = 7e13;
        const double flops = options.vramBytes ? typicalGpuFlops : matmulFlopsPerSecond(device, recipe.precision);
        forecast.eightBitSpeedup = eightBitSpeedupOf(plan, flops);
        if (!options.vramBytes)
            forecast.time = timeOf(plan, forecast.checkpointBytes, flops);
        forecast.numerics = numericsText(recipe) + describeGraphs(plan.memory);
        return forecast;
    } catch (const NoPlanFits& refusal) {
        RunForecast forecast{.peakBytes = refusal.leanest.peakBytes,
                             .availableBytes = refusal.leanest.availableBytes,
                             .refusal = Error(refusal)};
        forecast.numerics = numericsText(refusal.recipe);
        return forecast;
    }
}

} // namespace

double TimeForecast::overhead(const Recipe& recipe, int64_t steps, int64_t images) const {
    const auto rounds = [steps](int64_t every) { return every > 0 ? 1 + (steps + every - 1) / every : 0; };
    const PreviewSettings& preview = recipe.preview;
    const int64_t samples = rounds(preview.everySteps) * (std::min(preview.images, images) + preview.promptCount());
    const int64_t draws = rounds(recipe.validate.everySteps) * recipe.validate.draws;
    return start + perEncodedImage * static_cast<double>(std::min(images, steps * recipe.imagesPerStep())) +
           perSample * static_cast<double>(samples) + perValidationDraw * static_cast<double>(draws) +
           perCheckpoint * static_cast<double>(plannedSaves(recipe, images, 0, steps).all);
}

ModelPlan planModel(const RecipeDraft& draft) {
    std::shared_ptr<const Family> model;
    try {
        model = openModel(draft.model(), at::kCPU);
    } catch (const Error& error) {
        const FamilySpec* family = error.wanted().empty() ? nullptr : familyOfFile(draft.model().base);
        if (family == nullptr)
            throw;
        return {.defaults = draft.defaults(family->preset), .unusedKeys = family->unusedKeys(), .problem = error};
    }
    const LayerTable layers = model->metaLayers();
    ModelPlan plan{.defaults = draft.defaults(model->info().preset),
                   .detected = describeModel(*model),
                   .unusedKeys = model->info().unusedKeys};
    for (const auto& [name, layer] : layers) {
        const at::Tensor& weight = layer->weight.tensor;
        plan.takesEmbeddings |= layer->tokenize != nullptr;
        plan.layers.push_back(
            {name, countValues(layer->ownTensors()), layer->isAdaptable() ? weight.sizes().vec() : Shape()});
    }
    try {
        const ResolvedRecipe resolved = resolveWithTokenizer(draft, model);
        checkFrozenAdapters(*model, resolved.recipe.model.adapters);
        const std::vector<MatchedGroup> groups = matchGroups(resolved.recipe.groups, layers);
        const Shapes trained = shapesOf(groups);
        plan.trainedParameters = countValues(trained);
        plan.checkpointBytes = checkpointBytes(trained, resolved.recipe);
        plan.exportBytes = exportBytes(groups, model->pipeline());
        plan.resolved = resolved;
        if (model->info().needsTrainingAdapter && !hasTrainingAdapter(resolved.recipe))
            plan.warnings.push_back(describe(notices::TrainingAdapterMissing{model->isDistilled()}));
        requireKnownPreset(draft, *model);
    } catch (const Error& error) {
        plan.problem = error;
    }
    return plan;
}

RunForecast forecastRun(const RecipeDraft& draft, const std::string& devices, const LargestExample& largest) {
    DeviceChoice choice;
    try {
        choice = chooseDevices(devices);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::OutOfGpuMemory)
            throw;
        RunForecast forecast = forecastOnGpu(draft, 0, largest);
        forecast.numerics.clear();
        forecast.refusal = error;
        return forecast;
    }
    RunForecast forecast = forecastWith(draft, {.device = choice, .largestExample = largest});
    forecast.devices = choice.name;
    releaseCachedMemory(choice.device); // Left by the matmul benchmark.
    return forecast;
}

RunForecast forecastOnGpu(const RecipeDraft& draft, uint64_t vramBytes, const LargestExample& largest) {
    RunForecast forecast = forecastWith(draft, {.vramBytes = vramBytes, .largestExample = largest});
    forecast.devices = concat("an empty GPU of ", formatBytes(vramBytes));
    return forecast;
}

LengthPlan planLength(Recipe recipe, const Dataset& dataset) {
    Dataset slim; // Only the fields that holdOut() and Epoch read, since there may be 100,000 images.
    if (recipe.validate.holdOut > 0) {
        for (const DatasetImage& image : dataset.images)
            if (!image.leftOut)
                slim.images.push_back(
                    {.info = image.info, .imageSettings = image.imageSettings, .source = image.source});
        holdOut(slim, recipe.validate.holdOut);
    }
    const Epoch epoch(recipe.validate.holdOut > 0 ? slim : dataset, recipe);
    const LrSchedule schedule = planSchedule(recipe, epoch.size());
    const auto stepsPerEpoch = static_cast<double>(stepsFor(epoch.size(), recipe.batchSize));
    return {epoch.size(),
            static_cast<double>(schedule.totalSteps) / stepsPerEpoch,
            schedule,
            epoch.shares(),
            largestExampleOf(dataset, recipe),
            describeInstructionFlaws(recipe, dataset)};
}

int64_t checkpointsKept(const ModelPlan& plan, int64_t steps, int64_t itemsPerEpoch, uint64_t freeDiskBytes) {
    const Recipe& recipe = plan.resolved.recipe;
    const PlannedSaves saves = plannedSaves(recipe, itemsPerEpoch, 0, steps);
    const Retention retention{recipe.save, static_cast<int64_t>(freeDiskBytes / plan.checkpointBytes)};
    return retention.keptCount(saves.all, saves.withSamples, plan.exportBytes > 0);
}

std::string describeDiskShortage(const ModelPlan& plan, int64_t steps, int64_t itemsPerEpoch, uint64_t freeDiskBytes) {
    const int64_t kept = checkpointsKept(plan, steps, itemsPerEpoch, freeDiskBytes);
    const int64_t wanted = checkpointsKept(plan, steps, itemsPerEpoch, UINT64_MAX);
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
