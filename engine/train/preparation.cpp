#include "train/preparation.h"

#include "compute/determinism.h"
#include "compute/precision.h"
#include "core/text.h"
#include "data/hold_out.h"
#include "data/rescan.h"
#include "data/survey.h"
#include "hub/lpips_download.h"
#include "models/lpips_weights.h"
#include "recipe/embedding_token.h"
#include "recipe/stored_recipe.h"
#include "train/notices.h"
#include "train/preflight.h"
#include "train/regularisation_images.h"
#include "train/summary.h"

namespace burnish {
namespace {

void settleSizes(Recipe& recipe, const ModelFacts& facts) {
    const int64_t resolution = recipe.resolution.value_or(facts.resolution);
    const int64_t previewSize = recipe.preview.size.value_or(resolution);
    facts.requireSide(resolution, "`resolution`");
    facts.requireSide(previewSize, "`preview.size`");

    recipe.resolution = resolution;
    settleBuckets(recipe.buckets, resolution, facts.sideStep);
    recipe.preview.size = previewSize;
    recipe.model.prediction = facts.prediction;
    if (recipe.microBatch)
        recipe.microBatch = std::min(*recipe.microBatch, recipe.imagesPerStep());
    for (Group& group : recipe.groups) {
        group.isAlphaSettled |= !group.alpha;
        group.alpha = group.settledAlpha();
    }
}

void settleParts(ModelSettings& settings, const ModelSettings& found) {
    for (const auto part : {&ModelSettings::vae, &ModelSettings::textEncoder, &ModelSettings::secondTextEncoder,
                            &ModelSettings::tokenizer})
        settings.*part = found.*part;
    settings.clipSkip = found.clipSkip;
    settings.textTokens = found.textTokens;
    settings.distilled = found.distilled;
}

// In another order, the place in the old one means nothing.
Position positionIn(const PreparedRun& run, const Manifest& resumed, Channel& channel) {
    if (resumed.position.place == 0 || run.orderFingerprint == resumed.orderFingerprint)
        return resumed.position;
    channel.post(NoticeGiven{"The images come in another order now, so the epoch in hand starts again."});
    return {resumed.position.epoch, 0};
}

std::unique_ptr<Lpips> lpipsFor(const Recipe& recipe, at::Device device, Channel& channel) {
    const bool isNeeded = recipe.loss.perceptual > 0 || recipe.preview.lpips.value_or(false);
    if (!isNeeded && (recipe.preview.lpips || recipe.preview.everySteps == 0 || !hasLpipsWeights()))
        return nullptr;
    try {
        return obtainLpips(device, std::bind_front(&Channel::reportProgress, &channel));
    } catch (const Error& error) {
        if (isNeeded)
            throw;
        channel.post(NoticeGiven{"Samples are scored without LPIPS. " + error.withRemedy()});
        return nullptr;
    }
}

void requireRoomForLpips(const PreparedRun& run) {
    for (const auto& [bucket, count] : countByBucket(run.dataset, Buckets(run.recipe)))
        if (std::min(bucket.width, bucket.height) < Lpips::leastSide)
            throw badInput(concat("`loss.perceptual` needs images of at least ", Lpips::leastSide,
                                  " px, but a bucket is ", bucket.width, " x ", bucket.height, "."),
                           "Raise `resolution` or `buckets.min_side`.");
}

void settleMemory(PreparedRun& run, const Outset& outset, const DeviceChoice& device, MemoryFallback& fallback,
                  Channel& channel) {
    channel.reportProgress("Planning memory");
    const std::optional<Recipe> earlier =
        outset.resumed() != nullptr ? std::optional(outset.resumed()->draft().resolveStored()) : std::nullopt;
    const std::string asked = describeLosses(run.recipe);
    CostModel costs(run.recipe, device.device.is_cpu(), device.workers);
    run.fit = fallback.plan(run.recipe, costs, device, earlier ? &*earlier : nullptr);
    run.placement = placementFor(run.recipe, costs.metaModel());
    run.budget = std::make_unique<ArenaBudget>(hostBudgetOf(run.recipe, device.device));
    if (const std::string losses = describeLosses(run.recipe); losses != asked) // Before the long work of encoding.
        channel.post(NoticeGiven{concat("No exact plan fits in ", formatBytes(run.fit.roomBytes), ". ", losses)});

    const MemorySettings& memory = run.recipe.memory;
    if (device.device.is_cpu() && (memory.offloadBlocks > 0 || memory.emaOnHost.value_or(false)))
        channel.post(NoticeGiven{"`memory.offload_blocks` and `memory.ema_on_host` save nothing on a CPU."});
    const auto isQuantised = [](const auto& entry) { return entry.second.format != BaseFormat::Stored; };
    if (memory.base != BaseFormat::Stored && std::ranges::none_of(run.placement.whileTraining, isQuantised))
        channel.post(NoticeGiven{"`memory.base` does nothing, since the denoiser has no large layer that is frozen."});
}

// Those that the user has given are checked before any is drawn.
Dataset gatherImages(const Recipe& recipe, const Outset& outset, const DeviceChoice& device, Channel& channel) {
    const auto onProgress = [&](int64_t done, int64_t total) {
        channel.reportProgress("Checking images", done, total);
    };
    Dataset dataset;
    for (bool isStale = true; isStale; isStale = drawMissingRegularisationImages(recipe, device, channel)) {
        dataset = outset.weightsOnly ? scanDataset(recipe.data, {onProgress})
                                     : rescanDataset(recipe.data, outset.knownData, {onProgress});
        if (const std::optional<Error> refusal = dataset.refusal())
            throw Error(*refusal);
        dataset.dropLeftOut();
        requireTokensInCaptions(recipe, dataset);
    }
    return dataset;
}

} // namespace

TidyAtEnd::~TidyAtEnd() {
    cache.trim();
    trimArena();
}

std::unique_ptr<DeviceLease> leaseDevice(at::Device device, const Recipe& recipe) {
    requirePrecision(device, recipe.precision);
    return std::make_unique<DeviceLease>(device, DeviceLease::Holder::Run,
                                         KernelChoice{recipe.deterministic.value(), recipe.tf32});
}

std::unique_ptr<Lpips> obtainLpips(at::Device device, const StageProgress& onProgress) {
    if (!hasLpipsWeights())
        fetchLpipsWeights(lpipsTrunkFile(), [&](uint64_t bytes) {
            onProgress("Downloading LPIPS, in megabytes", static_cast<int64_t>(bytes / 1'000'000),
                       lpipsDownloadBytes / 1'000'000 + 1);
        });
    return std::make_unique<Lpips>(loadLpips(device));
}

Recipe settleRecipe(const RecipeDraft& draft, const Family& model) {
    const Recipe asked = draft.resolve(model.facts().preset);
    Recipe recipe = asked;
    requireTrainable(recipe);
    settleSizes(recipe, model.facts());
    settleParts(recipe.model, model.pipeline().settings);
    if (recipe.precision == Precision::Auto)
        recipe.precision = bestPrecision(model.device());
    recipe.deterministic = isDeterministic(model.device(), recipe);
    model.schedule().plan(recipe.preview.sampler, recipe.preview.steps, {}); // Refuses what a preview could not draw.
    markSettled(recipe, asked);
    return recipe;
}

PreparedRun prepareRun(const Outset& outset, const DeviceChoice& device, MemoryFallback& memory, Channel& channel,
                       const std::function<void(const PreparedRun&)>& beforeLoading) {
    fetchMissing(
        outset.draft.model(), [&](const std::string& message) { channel.post(NoticeGiven{message}); },
        std::bind_front(&Channel::reportProgress, &channel));
    channel.reportProgress("Opening the model");
    PreparedRun run{.numerics = numericsOf(device), .model = openModel(outset.model(), device.device)};
    requireKnownPreset(outset.draft, *run.model);
    Recipe& recipe = run.recipe = settleRecipe(outset.draft, *run.model);
    const Recipe unplanned = recipe;
    run.lease = leaseDevice(device.device, recipe);
    if (recipe.data.empty())
        throw badInput("There are no images to train on.",
                       "Choose a folder of them in the settings (--data on the command line).");

    run.dataset = gatherImages(recipe, outset, device, channel);
    if (const int64_t seen = holdOut(run.dataset, recipe.validate.holdOut, outset.knownData);
        seen > 0 && outset.checkpoint)
        channel.post(NoticeGiven{concat("Earlier steps have trained on ", counted(seen, "image"),
                                        " of those now held out, so the validation loss will flatter the model.")});
    run.orderFingerprint = DataOrder(run.dataset, Buckets(recipe), recipe.seed).fingerprint();
    if (const Manifest* resumed = outset.resumed()) {
        run.stepsDone = resumed->step;
        run.position = positionIn(run, *resumed, channel);
    }
    run.schedule = settleLength(recipe, plannedSteps(recipe, run.dataset.itemsPerEpoch(), run.stepsDone, run.position));
    if (const Manifest* resumed = outset.resumed(); resumed != nullptr && !resumed->isImported())
        restartIfDecayed(run.schedule, recipe, resumed->step, resumed->totalSteps);
    requireAGroupInEveryStep(recipe.groups, run.stepsDone, run.schedule.totalSteps);
    if (recipe.loss.perceptual > 0)
        requireRoomForLpips(run);

    settleMemory(run, outset, device, memory, channel);
    markSettled(recipe, unplanned);

    if (beforeLoading)
        beforeLoading(run);
    loadComponents(*run.model, "Loading the model", std::bind_front(&Channel::reportProgress, &channel),
                   run.placement.whileEncoding);
    giveNotices(run, channel);
    run.groups = matchGroups(recipe.groups, run.model->trainableLayers());
    run.lpips = lpipsFor(recipe, device.device, channel);
    return run;
}

void requireTokensInCaptions(const Recipe& recipe, const Dataset& dataset) {
    for (const Group& group : recipe.groups) {
        const auto mentionsIt = [&](const DatasetImage& image) {
            return !findToken(group.token, join(image.captions(), "\n")).empty();
        };
        if (group.method == methods::embedding() && std::ranges::none_of(dataset.images, mentionsIt))
            throw badInput(concat("No caption holds `", group.token, "`, the new word of group `", group.name,
                                  "`, so it would learn nothing."),
                           concat("Make it the images' trigger, as in --set 'data.0.trigger=", group.token, "'."));
    }
}

} // namespace burnish
