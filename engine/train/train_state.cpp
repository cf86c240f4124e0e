#include "train/train_state.h"

#include "core/text.h"
#include "optim/optimizer.h"

#include <nlohmann/json.hpp>
#include <set>

namespace burnish {
namespace {

std::string asJson(const std::string& text) {
    return compactJson(nlohmann::json(text));
}

std::vector<LearningRatePoint> lrCurveOf(const LrSchedule& schedule, const Recipe& recipe, int64_t first,
                                         int64_t next) {
    constexpr int64_t points = 200;
    std::set<int64_t> steps{std::min(next, schedule.totalSteps)};
    for (int64_t index = 0; index <= points; ++index)
        steps.insert(first + (schedule.totalSteps - first) * index / points);
    std::vector<LearningRatePoint> rates;
    rates.reserve(steps.size());
    for (const int64_t step : steps)
        rates.push_back({step, schedule.rateAt(step, recipe.groups)});
    return rates;
}

void addLrCurves(ResumeChangesFound& found, const Manifest& manifest, const Recipe& planned, const RunPlan& plan) {
    const LrSchedule schedule{planned.schedule, manifest.totalSteps};
    const int64_t next = manifest.step + 1;
    std::vector<LearningRatePoint> rates = lrCurveOf(plan.schedule, plan.recipe, next, next);
    const auto isAsPlanned = [&](const LearningRatePoint& point) {
        return point.rate == schedule.rateAt(point.step, planned.groups);
    };
    if (schedule.totalSteps == plan.schedule.totalSteps && std::ranges::all_of(rates, isAsPlanned))
        return;
    found.plannedLearningRates = lrCurveOf(schedule, planned, 1, next);
    found.newLearningRates = std::move(rates);
}

std::string describeDataEdits(const RunSource& source, const RunPlan& plan) {
    const Dataset& dataset = *plan.dataset;
    const Manifest& manifest = source.checkpoint->manifest;
    if (dataset.fingerprint() == manifest.dataFingerprint || manifest.isImported())
        return "";
    const bool known = source.knownData.fingerprint() == manifest.dataFingerprint;
    const bool restarts = plan.startPosition != manifest.position;
    return concat(known ? describeEdits(source.knownData, dataset) : "other images or captions than the checkpoint's",
                  restarts ? "; the epoch starts again" : "");
}

std::vector<SettingChange> changesInNumerics(const NumericsFingerprint& before, const NumericsFingerprint& after) {
    std::vector<SettingChange> changes{
        {"device", asJson(before.device), asJson(after.device)},
        {"processor_features", asJson(before.processorFeatures), asJson(after.processorFeatures)},
        {"libtorch", asJson(before.libTorch), asJson(after.libTorch)},
        {"workers", toText(before.workers), toText(after.workers)},
        {"threads", toText(before.threads), toText(after.threads)},
        {"fused_kernels", compactJson(nlohmann::json(before.usesFusedKernels)),
         compactJson(nlohmann::json(after.usesFusedKernels))},
        {"build", asJson(before.build), asJson(after.build)},
    };
    std::erase_if(changes, [](const SettingChange& change) { return change.before == change.after; });
    return changes;
}

bool changesValidationSet(const SettingChange& change) {
    return change.key == "resolution" || change.key.starts_with("buckets.") || change.key == "validate.hold_out" ||
           change.key == "validate.draws";
}

void requireStepsLeft(const RunPlan& plan, const TrainRequest& request, bool mayBeFinished) {
    if (plan.schedule.totalSteps < plan.startStep + (mayBeFinished ? 0 : 1))
        throw badInput(
            concat("The checkpoint is at step ", plan.startStep, ", which leaves no step to train."),
            concat("Raise `", plan.recipe.epochs > 0 ? "epochs" : "steps", "`, or resume an earlier checkpoint."));
    if (request.stopAt > 0 && request.stopAt < plan.startStep)
        throw badInput(concat("--stop-at is ", request.stopAt, ", but the checkpoint is at step ", plan.startStep, "."),
                       "Give a later step, or resume an earlier checkpoint.");
}

TrainState restoreWeightsOnly(const Checkpoint& checkpoint, const RunPlan& plan, const LoadedModel& model,
                              Channel& channel) {
    NamedTensors weights = weightDeltaOf(checkpoint).applyTo(model.family->trainableLayers());
    if (const double kept = refitAdapters(model.groups, weights, plan.recipe.seed); kept < 1)
        channel.notify(notices::RankLowered{kept});
    return {.tensors = {.weights = std::move(weights)}};
}

void requireSamePrediction(const Recipe& planned, const RunPlan& plan) {
    if (plan.recipe.model.prediction != planned.model.prediction)
        throw incompatible("`model.prediction` is not the one that the checkpoint was trained with.");
}

void requireSameOptimizer(const Checkpoint& checkpoint, const OptimizerSettings& planned,
                          const OptimizerSettings& now) {
    if (!now.spec().canResumeFrom(planned.spec()) && !optimizerStateOf(checkpoint).empty())
        throw incompatible("`optimizer.name` has changed, and one optimiser cannot go on from another's state.");
}

// An import resolves no `auto`, and run format 1 left some keys at `auto` that are resolved now.
std::vector<SettingChange> changedSettings(const Manifest& manifest, const Recipe& planned, const Recipe& recipe) {
    std::vector<SettingChange> changes = changesBetween(planned, recipe);
    std::erase_if(changes, [&](const SettingChange& change) {
        const bool isSettled = change.key.starts_with("model.") && !recipe.chosen.contains(change.key);
        return change.before == asJson("auto") && (manifest.isImported() || isSettled);
    });
    return changes;
}

// An interactive run waits for the user's confirmation.
void confirmChanges(ResumeChangesFound changes, const Manifest& manifest, const Recipe& planned, const RunPlan& plan,
                    bool interactive, Channel& channel) {
    if (!manifest.isImported() && manifest.numerics.device != plan.numerics.device) // It may be a hundred times slower.
        changes.settings.push_back({"device", asJson(manifest.numerics.device), asJson(plan.numerics.device)});
    if (changes.settings.empty() && changes.dataEdits.empty())
        return;
    addLrCurves(changes, manifest, planned, plan);
    if (!interactive)
        channel.post(changes);
    else if (!channel.ask(changes).proceed)
        throw StopRequested();
}

TrainProgress restoreProgress(const Manifest& manifest, const ResumeChangesFound& found, const RunPlan& plan,
                              Channel& channel) {
    TrainProgress progress{plan.startStep, plan.startPosition, manifest.changed, manifest.changes};
    progress.hasNewData = !found.dataEdits.empty() || std::ranges::any_of(found.settings, changesValidationSet);
    for (const SettingChange& change : found.settings)
        progress.changes.push_back({manifest.step, change});
    if (!found.dataEdits.empty())
        progress.changes.push_back({manifest.step, {"pictures", "null", asJson(found.dataEdits)}});
    if (manifest.isImported())
        return progress;
    for (SettingChange& change : changesInNumerics(manifest.numerics, plan.numerics)) {
        channel.notify(notices::NumericsChanged{change.key, change.before, change.after});
        change.key = "arithmetic." + change.key;
        progress.changes.push_back({manifest.step, change});
    }
    return progress;
}

} // namespace

void checkBaseModel(const RunSource& source, const RunPlan& plan, const Family& model, Channel& channel) {
    const Fingerprints fingerprints = model.fingerprints();
    const std::string component =
        source.checkpoint ? differingComponent(source.checkpoint->manifest.baseFingerprints, fingerprints) : "";
    if (component.empty())
        return;
    const std::vector<FrozenAdapterSettings>& adapters = plan.recipe.model.adapters;
    for (size_t position = 0; position < adapters.size() && !source.weightsOnly; ++position)
        if (component == frozenAdapterName(position))
            throw incompatible(concat("The frozen adapter ", adapters[position].path,
                                      " is not the one that the checkpoint was trained with."));
    if (!source.weightsOnly)
        throw incompatible(concat("The base model differs: the ", component, " of `model` ", plan.recipe.model.base,
                                  " is not the one that the checkpoint was trained on."));
    channel.notify(notices::BaseDiffers{notices::BaseCheck::WeightsOnly, component});
}

TrainState restoreState(const OpenedRun& run, const RunPlan& plan, const LoadedModel& model,
                        const TrainRequest& request, Channel& channel) {
    if (!run.source.checkpoint)
        return {};
    const Checkpoint& checkpoint = *run.source.checkpoint;
    const Manifest& manifest = checkpoint.manifest;
    channel.reportProgress("Loading the checkpoint");
    if (run.source.weightsOnly)
        return restoreWeightsOnly(checkpoint, plan, model, channel);

    const Recipe planned = manifest.draft().resolveStored();
    requireSamePrediction(planned, plan);
    requireSameOptimizer(checkpoint, planned.optimizer, plan.recipe.optimizer);
    NamedTensors weights = weightDeltaOf(checkpoint).applyTo(model.family->trainableLayers());
    requireAdaptersContinue(model.groups, manifest.step);

    const ResumeChangesFound found{manifest.step, changedSettings(manifest, planned, plan.recipe),
                                   describeDataEdits(run.source, plan)};
    requireStepsLeft(plan, request, found.settings.empty() && found.dataEdits.empty() && !run.isNew);
    if (!plan.isFallback())
        confirmChanges(found, manifest, planned, plan, request.interactive, channel);

    SavedState tensors = readAverages(checkpoint);
    tensors.optimizer = readOptimizerState(plan.recipe.optimizer, optimizerStateOf(checkpoint), weights);
    tensors.weights = std::move(weights);
    TrainProgress progress = restoreProgress(manifest, found, plan, channel);
    if (planned.matmul == plan.recipe.matmul && manifest.numerics.device == plan.numerics.device)
        progress.plainLayers = manifest.plainLayers;
    return {std::move(progress), std::move(tensors), manifest.scaler};
}

} // namespace burnish
