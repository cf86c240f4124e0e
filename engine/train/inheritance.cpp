#include "train/inheritance.h"

#include "core/text.h"
#include "optim/optimizer.h"

#include <nlohmann/json.hpp>
#include <set>

namespace burnish {
namespace {

std::string asJson(const std::string& text) {
    return compactJson(nlohmann::json(text));
}

std::vector<RatePoint> sampleRates(const LrSchedule& schedule, const Recipe& recipe, int64_t first, int64_t next) {
    constexpr int64_t points = 200;
    std::set<int64_t> steps{std::min(next, schedule.totalSteps)};
    for (int64_t index = 0; index <= points; ++index)
        steps.insert(first + (schedule.totalSteps - first) * index / points);
    std::vector<RatePoint> rates;
    rates.reserve(steps.size());
    for (const int64_t step : steps)
        rates.push_back({step, schedule.rateAt(step, recipe.groups)});
    return rates;
}

void addRates(ChangesFound& found, const Manifest& manifest, const Recipe& planned, const PreparedRun& run) {
    const LrSchedule schedule{planned.schedule, manifest.totalSteps};
    const int64_t next = manifest.step + 1;
    std::vector<RatePoint> rates = sampleRates(run.schedule, run.recipe, next, next);
    const auto isAsPlanned = [&](const RatePoint& point) {
        return point.rate == schedule.rateAt(point.step, planned.groups);
    };
    if (schedule.totalSteps == run.schedule.totalSteps && std::ranges::all_of(rates, isAsPlanned))
        return;
    found.plannedRates = sampleRates(schedule, planned, 1, next);
    found.newRates = std::move(rates);
}

std::string editsToData(const Outset& outset, const PreparedRun& run) {
    const Dataset& dataset = run.dataset;
    const Manifest& manifest = outset.checkpoint->manifest;
    if (dataset.fingerprint() == manifest.dataFingerprint || manifest.isImported())
        return "";
    const bool known = outset.knownData.fingerprint() == manifest.dataFingerprint;
    const bool restarts = run.position != manifest.position;
    return concat(known ? describeEdits(outset.knownData, dataset) : "other images or captions than the checkpoint's",
                  restarts ? "; the epoch starts again" : "");
}

std::vector<SettingChange> changesInArithmetic(const NumericsFingerprint& before, const NumericsFingerprint& after) {
    std::vector<SettingChange> changes{
        {"device", asJson(before.device), asJson(after.device)},
        {"processor_features", asJson(before.processorFeatures), asJson(after.processorFeatures)},
        {"libtorch", asJson(before.libTorch), asJson(after.libTorch)},
        {"workers", toText(before.workers), toText(after.workers)},
        {"threads", toText(before.threads), toText(after.threads)},
        {"build", asJson(before.build), asJson(after.build)},
    };
    std::erase_if(changes, [](const SettingChange& change) { return change.before == change.after; });
    return changes;
}

bool changesWhatIsMeasured(const SettingChange& change) {
    return change.key == "resolution" || change.key.starts_with("buckets.") || change.key == "validate.hold_out" ||
           change.key == "validate.draws";
}

void requireStepsLeft(const PreparedRun& run, const TrainRequest& request, bool mayBeFinished) {
    if (run.schedule.totalSteps < run.stepsDone + (mayBeFinished ? 0 : 1))
        throw badInput(
            concat("The checkpoint is at step ", run.stepsDone, ", which leaves no step to train."),
            concat("Raise `", run.recipe.epochs > 0 ? "epochs" : "steps", "`, or resume an earlier checkpoint."));
    if (request.stopAt > 0 && request.stopAt < run.stepsDone)
        throw badInput(concat("--stop-at is ", request.stopAt, ", but the checkpoint is at step ", run.stepsDone, "."),
                       "Give a later step, or resume an earlier checkpoint.");
}

Inheritance takeWeights(const Checkpoint& checkpoint, const PreparedRun& run, Channel& channel) {
    const std::string component = differingComponent(checkpoint.manifest.baseFingerprints, run.model->fingerprints());
    if (!component.empty())
        channel.post(
            NoticeGiven{concat("The model's ", component, " is not the one that these weights were trained on.")});
    NamedTensors weights = tuningOf(checkpoint).applyTo(run.model->trainableLayers());
    if (const double kept = refitAdapters(run.groups, weights, run.recipe.seed); kept < 1)
        channel.post(NoticeGiven{concat("At the lower rank, each adapter keeps at least ",
                                        formatFixed(std::floor(100 * kept), 0), " % of its effect.")});
    return {.state = {.weights = std::move(weights)}, .readLock = checkpoint.readLock};
}

void requireSameModel(const Manifest& manifest, const Recipe& planned, const PreparedRun& run) {
    const std::string component = differingComponent(manifest.baseFingerprints, run.model->fingerprints());
    if (!component.empty())
        throw misfit(concat("The base model differs: the ", component, " of `model` ", run.recipe.model.base,
                            " is not the one that the checkpoint was trained on."));
    if (run.recipe.model.prediction != planned.model.prediction)
        throw misfit("`model.prediction` is not the one that the checkpoint was trained with.");
}

void requireSameOptimizer(const Checkpoint& checkpoint, const OptimizerSettings& planned,
                          const OptimizerSettings& now) {
    if (!now.spec().canResumeFrom(planned.spec()) && !optimizerStateOf(checkpoint).empty())
        throw misfit("`optimizer.name` has changed, and one optimiser cannot go on from another's state.");
}

// An import settles nothing, and run format 1 left some keys open that are settled now.
std::vector<SettingChange> changedSettings(const Manifest& manifest, const Recipe& planned, const Recipe& recipe) {
    std::vector<SettingChange> changes = changesBetween(planned, recipe);
    std::erase_if(changes, [&](const SettingChange& change) {
        const bool isSettled = change.key.starts_with("model.") && !recipe.chosen.contains(change.key);
        return change.before == asJson("auto") && (manifest.isImported() || isSettled);
    });
    return changes;
}

} // namespace

Inheritance inherit(const Outset& outset, const PreparedRun& run, const TrainRequest& request, Channel& channel,
                    bool isRetry) {
    if (!outset.checkpoint)
        return {};
    const Checkpoint& checkpoint = *outset.checkpoint;
    const Manifest& manifest = checkpoint.manifest;
    channel.reportProgress("Loading the checkpoint");
    if (outset.weightsOnly)
        return takeWeights(checkpoint, run, channel);

    const Recipe planned = manifest.draft().resolveStored();
    requireSameModel(manifest, planned, run);
    requireSameOptimizer(checkpoint, planned.optimizer, run.recipe.optimizer);
    NamedTensors weights = tuningOf(checkpoint).applyTo(run.model->trainableLayers());
    requireAdaptersContinue(run.groups, manifest.step);

    const ChangesFound found{manifest.step, changedSettings(manifest, planned, run.recipe), editsToData(outset, run)};
    const bool changed = !found.settings.empty() || !found.dataEdits.empty();
    requireStepsLeft(run, request, !changed && !outset.isNew);
    const NumericsFingerprint& before = manifest.isImported() ? run.numerics : manifest.numerics;
    if (!isRetry && (changed || before.device != run.numerics.device)) {
        ChangesFound shown = found;
        if (before.device != run.numerics.device) // It may be a hundred times slower.
            shown.settings.push_back({"device", asJson(before.device), asJson(run.numerics.device)});
        addRates(shown, manifest, planned, run);
        if (!request.attended)
            channel.post(shown);
        else if (!channel.ask(shown).goOn)
            throw StopRequested();
    }

    Inheritance inheritance{readAverages(checkpoint), manifest.scaler, manifest.changes, checkpoint.readLock};
    inheritance.state.optimizer = readOptimizerState(run.recipe.optimizer, optimizerStateOf(checkpoint), weights);
    inheritance.state.weights = std::move(weights);
    inheritance.changed = manifest.changed;
    inheritance.newData = !found.dataEdits.empty() || std::ranges::any_of(found.settings, changesWhatIsMeasured);
    for (const SettingChange& change : found.settings)
        inheritance.changes.push_back({manifest.step, change});
    if (!found.dataEdits.empty())
        inheritance.changes.push_back({manifest.step, {"pictures", "null", asJson(found.dataEdits)}});
    for (SettingChange& change : changesInArithmetic(before, run.numerics)) {
        channel.post(NoticeGiven{concat("The resume is no longer exact to the last bit: `", change.key, "` was ",
                                        change.before, " and is now ", change.after, ".")});
        change.key = "arithmetic." + change.key;
        inheritance.changes.push_back({manifest.step, change});
    }
    return inheritance;
}

} // namespace burnish
