#include "train/run_plan.h"

#include "compute/determinism.h"
#include "compute/precision.h"
#include "core/text.h"
#include "data/dataset_report.h"
#include "data/references.h"
#include "models/frozen_adapters.h"
#include "nn/networks/lpips.h"
#include "recipe/embedding_token.h"
#include "recipe/recipe_writer.h"
#include "recipe/stored_recipe.h"
#include "runs/base_model.h"
#include "sample/sampler.h"
#include "train/memory/plan_search.h"
#include "train/plan_summary.h"
#include "train/run_dataset.h"
#include "train/sanity_checks.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

void resolveSizes(Recipe& recipe, const ModelInfo& info) {
    const int64_t resolution = recipe.resolution.value_or(info.resolution);
    const int64_t sampleSide = recipe.preview.size.value_or(resolution);
    recipe.resolution = resolution;
    for (const int64_t side : resolutionsOf(recipe))
        info.requireSide(side, "resolution");
    info.requireSide(sampleSide, "preview.size");
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        for (const AutoNumber& side : {prompt.width, prompt.height})
            info.requireSide(side.value_or(sampleSide), "preview.prompts");

    settleBuckets(recipe, info.sizeMultiple);
    recipe.preview.size = sampleSide;
    recipe.model.prediction = info.prediction;
    if (recipe.microBatch)
        recipe.microBatch = std::min(*recipe.microBatch, recipe.imagesPerStep());
    for (Group& group : recipe.groups) {
        group.isAlphaSettled |= !group.alpha;
        group.alpha = group.settledAlpha();
    }
}

void resolveComponents(ModelSettings& settings, const ModelSettings& found) {
    for (const auto& [name, part] : ModelSettings::partKeys())
        if (name != unetName && name != transformerName)
            settings.*part = found.*part;
    settings.clipSkip = found.clipSkip;
    settings.textTokens = found.textTokens;
    settings.distilled = found.distilled;
}

// A position in one data order means nothing in another.
Position resumePosition(const Manifest& resumed, const std::string& orderFingerprint, Channel& channel) {
    if (resumed.position.index == 0 || orderFingerprint == resumed.orderFingerprint)
        return resumed.position;
    channel.notify(notices::Restart::OtherDataOrder);
    return {resumed.position.epoch, 0};
}

void requireBucketsFitLpips(const Dataset& dataset, const Buckets& buckets) {
    for (const auto& [bucket, count] : countByBucket(dataset, buckets))
        if (std::min(bucket.width, bucket.height) < Lpips::minSide)
            throw badInput(concat("`loss.perceptual` needs images of at least ", Lpips::minSide,
                                  " px, but a bucket is ", bucket.width, " x ", bucket.height, "."),
                           "Raise `resolution` or `buckets.min_side`, and leave `buckets.upscale` on.");
}

void addDataAndSchedule(RunPlan& plan, const RunSource& source, Channel& channel) {
    plan.dataset = std::make_shared<Dataset>(loadDataset(plan.recipe, source, plan.device, channel));
    const DataOrder order(*plan.dataset, plan.recipe);
    plan.itemsPerEpoch = order.itemsPerEpoch();
    plan.orderFingerprint = order.fingerprint();
    if (const Manifest* resumed = source.resumed()) {
        plan.startStep = resumed->step;
        plan.startPosition = resumePosition(*resumed, plan.orderFingerprint, channel);
    }
    plan.schedule = planSchedule(plan.recipe, plan.itemsPerEpoch, source.resumed(), plan.startPosition);
    if (plan.recipe.loss.perceptual > 0)
        requireBucketsFitLpips(*plan.dataset, Buckets(plan.recipe));
}

// 8-bit matmuls and the base's format imply each other. What a resume only inherits gives way to what it is told.
void reconcileMatmul(Recipe& recipe, const MetaModel& model, Channel& channel) {
    if (!recipe.multipliesIn8Bits())
        return;
    Recipe matching = recipe;
    if (model.matmulFor(recipe.memory.base) != recipe.matmul)
        matching.memory.base = model.baseFor(recipe.matmul);
    const bool isMismatch = recipe.memory.base != BaseFormat::Auto && recipe.memory.base != matching.memory.base;
    if (isMismatch && recipe.chosen.contains("matmul") && recipe.chosen.contains("memory.base")) {
        const auto values = toJson(recipe);
        const std::string format = values.at("matmul");
        throw badInput(concat("`matmul: ", format, "` needs `memory.base: ", format, "`, but that is `",
                              values.at("memory").at("base").get<std::string>(), "`."),
                       "Set one of the two to `auto`.", {{"memory.base", "auto"}})
            .about({"matmul", "memory.base"});
    }
    const auto isIn8Bits = [](const auto& entry) { return entry.second.multipliesIn8Bits; };
    const bool hasEffect = std::ranges::any_of(placementFor(matching, model).whileTraining, isIn8Bits);
    if (!hasEffect)
        channel.notify(notices::SettingHasNoEffect{notices::Ineffective::EightBitMatmul});
    if (!hasEffect || (isMismatch && !recipe.chosen.contains("matmul")))
        recipe.matmul = Matmul::Plain;
    else
        recipe.memory.base = matching.memory.base;
}

void checkDeviceForMatmul(const RunPlan& plan, Channel& channel) {
    const at::Device device = plan.device.device;
    if (!plan.recipe.multipliesIn8Bits() || hasFastMatmul(device, plan.recipe.matmul))
        return;
    if (device.is_cpu())
        channel.notify(notices::MatmulEmulated());
    else if (plan.recipe.matmul == Matmul::Fp8)
        throw badInput(concat("The ", plan.numerics.device, " cannot multiply in fp8, which came with RTX 40."),
                       "Set `matmul` to int8.", {{"matmul", "int8"}});
}

std::optional<StepCost> costWithOtherMatmul(const RunPlan& plan, CostModel& costs) {
    Recipe other = plan.openChoices;
    other.matmul = plan.recipe.multipliesIn8Bits() ? Matmul::Plain : Matmul::Int8;
    other.memory.base = other.multipliesIn8Bits() ? costs.metaModel().baseFor(Matmul::Int8) : BaseFormat::Auto;
    if (other.multipliesIn8Bits() && !plan.budget.fastMatmuls.contains(Matmul::Int8))
        return std::nullopt;
    const std::optional<Recipe> found = PlanSearch(costs, plan.budget).fastestWithin(plan.memory.availableBytes, other);
    return found ? std::optional(costs.stepCost(*found)) : std::nullopt;
}

// Without the fused kernels, the host would decode a GPU's GGUF weights in every pass, which no forecast counts.
void requireKernelsForGguf(const RunPlan& plan, const MetaModel& metaModel) {
    if (plan.device.usesFusedKernels || plan.recipe.memory.base != BaseFormat::Stored)
        return;
    const ModelSettings& settings = plan.recipe.model;
    for (const auto& [name, layer] : metaModel.model->layersOf(Role::Denoiser)) {
        const std::optional<LazyTensor>& stored = layer->stored;
        if (stored && stored->packed && stored->packed->packing.blocks && !metaModel.fullyTrained.contains(name))
            throw badInput(concat(settings.transformer.empty() ? settings.base : settings.transformer,
                                  " is a GGUF file, which a GPU decodes only with Burnish's fused "
                                  "kernels, and those are off on this device."),
                           "Set `memory.base` to int8, which converts it once, or use the model's .safetensors file.",
                           {{"memory.base", "int8"}});
    }
}

void addMemoryPlan(RunPlan& plan, const Manifest* resumed, const PlanOptions& options, Channel& channel) {
    channel.reportProgress("Planning memory");
    Recipe& recipe = plan.recipe;
    const std::optional<Recipe> stored =
        resumed != nullptr ? std::optional(resumed->draft().resolveStored()) : std::nullopt;
    const Recipe* earlier = stored ? &*stored : nullptr;
    const bool isOnCpu = !options.vramBytes && plan.device.device.is_cpu();
    if (recipe.memory.recomputeBlocks > 0 && recipe.chosen.contains("memory.recompute_blocks") &&
        (!recipe.memory.recompute || !recipe.chosen.contains("memory.recompute")))
        recipe.memory.recompute = true;

    CostModel costs(recipe, isOnCpu, plan.device.workers);
    reconcileMatmul(recipe, costs.metaModel(), channel);
    if (!options.vramBytes)
        checkDeviceForMatmul(plan, channel);
    const size_t lossySavingsAsked = countLossySavings(recipe);
    const bool leavesMatmulOpen = recipe.matmul == Matmul::Auto;
    plan.budget = options.vramBytes ? MemoryBudget::ofGpu(DeviceMemory::beforeContext(*options.vramBytes, 0))
                                    : MemoryBudget::on(plan.device);
    plan.budget.ceilings = options.ceilings;
    plan.openChoices = openChoicesOf(recipe, plan.budget, earlier);
    plan.memory = planMemory(recipe, costs, plan.budget, earlier);
    requireKernelsForGguf(plan, costs.metaModel());
    plan.placement = placementFor(recipe, costs.metaModel(), plan.memory.streamedBytes);
    if (options.skipsDataset) {
        plan.overheadCosts = costs.overheadCosts(recipe);
        plan.otherMatmulCost = costWithOtherMatmul(plan, costs);
    }
    plan.trainedShapes = shapesOf(costs.metaModel().groups);

    if (leavesMatmulOpen && recipe.multipliesIn8Bits()) // These are said now, before the long work of encoding.
        channel.notify(notices::EightBitMatmulsTaken{describeLossySavings(recipe)});
    else if (countLossySavings(recipe) > lossySavingsAsked)
        channel.notify(notices::NoExactPlanFits{plan.memory.availableBytes, describeLossySavings(recipe)});
    if (isOnCpu && (recipe.memory.offloadBlocks > 0 || recipe.memory.emaOnHost.value_or(false)))
        channel.notify(notices::SettingHasNoEffect{notices::Ineffective::OffloadOnCpu});
    const auto isQuantised = [](const auto& entry) { return entry.second.format != BaseFormat::Stored; };
    if (recipe.memory.base != BaseFormat::Stored && std::ranges::none_of(plan.placement.whileTraining, isQuantised))
        channel.notify(notices::SettingHasNoEffect{notices::Ineffective::QuantisedBase});
}

} // namespace

RunPlan planRun(const RunSource& source, const Family& model, const PlanOptions& options, Channel& channel) {
    requireKnownPreset(source.draft, model);
    RunPlan plan{settleRecipe(source.draft, model), options.device, numericsOf(options.device)};
    if (!options.vramBytes)
        requirePrecision(options.device.device, plan.recipe.precision);
    else if (source.draft.resolve(model.info().preset).precision == Precision::Auto)
        plan.recipe.precision = Precision::Bf16;

    const Recipe unplanned = plan.recipe;
    plan.recipe.largestExample = options.largestExample;
    requireReferencesFit(plan.recipe, {}, model.info().maxReferences);
    for (const SamplePrompt& prompt : plan.recipe.preview.prompts)
        std::ranges::for_each(prompt.references, openReference);
    if (!options.skipsDataset) {
        fetchFrozenAdapters(plan.recipe.model, AdapterUse::Both, channel.notifyCallback(), channel.progressCallback());
        checkFrozenAdapters(model, plan.recipe.model.adapters);
        addDataAndSchedule(plan, source, channel);
        requireReferencesFit(plan.recipe, *plan.dataset, model.info().maxReferences);
        plan.recipe.largestExample = largestExampleOf(*plan.dataset, plan.recipe);
    }
    addMemoryPlan(plan, source.resumed(), options, channel);
    markSettled(plan.recipe, unplanned);
    return plan;
}

Recipe settleRecipe(const RecipeDraft& draft, const Family& model) {
    const Recipe requested = draft.resolve(model.info().preset);
    Recipe recipe = requested;
    requireTrainable(recipe);
    resolveSizes(recipe, model.info());
    resolveComponents(recipe.model, model.pipeline().settings);
    if (recipe.precision == Precision::Auto)
        recipe.precision = bestPrecision(model.device(), model.info().resolution);
    recipe.deterministic = isDeterministic(model.device(), recipe);
    model.schedule().plan(recipe.preview.sampler, recipe.preview.steps, {}); // Refuses a bad sampler or step count.
    markSettled(recipe, requested);
    return recipe;
}

LrSchedule planSchedule(Recipe& recipe, int64_t itemsPerEpoch, const Manifest* resumed, Position start) {
    const int64_t startStep = resumed != nullptr ? resumed->step : 0;
    LrSchedule schedule = resolveLrSchedule(recipe, plannedSteps(recipe, itemsPerEpoch, startStep, start));
    if (resumed != nullptr && !resumed->isImported())
        restartIfDecayed(schedule, recipe, startStep, resumed->totalSteps);
    requireAGroupInEveryStep(recipe.groups, startStep, schedule.totalSteps);
    return schedule;
}

void requireReferencesFit(const Recipe& recipe, const Dataset& dataset, int64_t maxReferences) {
    const auto require = [&](size_t count, const std::string& owner, const char* key) {
        if (const std::optional<Error> refusal = refusalOfReferences(count, maxReferences, owner, recipe.model.base))
            throw Error(*refusal).about({key});
    };
    for (const DataSource& source : recipe.data)
        require(source.references.size(), concat("Each image of ", source.path), "data");
    for (const DatasetImage& image : dataset.images)
        require(image.leftOut ? 0 : image.references.size(), image.file.path, "data");
    require(recipe.largestExample.referenceAreas.size(), "An image", "data");
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        require(prompt.references.size(), concat("The sample prompt \"", prompt.text, "\""), "preview.prompts");
}

void requireTokensInCaptions(const Recipe& recipe, const Dataset& dataset) {
    for (const Group& group : recipe.groups) {
        const auto mentionsIt = [&](const DatasetImage& image) {
            return !findToken(group.token, join(image.captions(), "\n")).empty();
        };
        if (group.method == methods::embedding() && std::ranges::none_of(dataset.images, mentionsIt))
            throw badInput(concat("No caption holds `", group.token, "`, the embedding token of group `", group.name,
                                  "`, so it would learn nothing."),
                           concat("Make it the images' trigger, as in --set 'data.0.trigger=", group.token, "'."));
    }
}

} // namespace burnish
