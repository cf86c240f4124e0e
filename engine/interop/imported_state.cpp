#include "interop/imported_state.h"

#include "core/hash.h"
#include "core/text.h"
#include "interop/adam_state_check.h"
#include "interop/export_delta.h"
#include "models/files/adapter_key_mapping.h"
#include "models/files/delta_reader.h"
#include "recipe/stored_recipe.h"

#include <ATen/ATen.h>
#include <set>

namespace burnish {
namespace {

bool isFinite(const at::Tensor& tensor) {
    return tensor.isfinite().all().item<bool>();
}

// At the file's precision, so that rounding alone is no change.
bool differs(const std::string& name, const LazyTensor& stored, const Family& model) {
    const at::Tensor tensor = stored.read();
    if (!tensor.is_floating_point() || !isFinite(tensor))
        throw badInput(concat(stored.file, ": `", name, "` holds ",
                              tensor.is_floating_point() ? "values that are not finite." : "integers."),
                       "Import an earlier checkpoint. `burnish inspect` says more about this one.");
    return isAddedTensor(name) || !tensor.equal(model.storedTensor(name).to(stored.type));
}

// Only a file with the step of its optimiser or its LR schedule can be resumed from there.
int64_t importedStepOf(const TensorFile& file) {
    int64_t step = file.schedule ? file.schedule->stepsDone : 0;
    if (file.optimizer) // A schedule may count epochs.
        for (const auto& [name, moments] : file.optimizer->moments)
            step = std::max(step, moments.steps);
    return std::clamp<int64_t>(step, 0, maxSteps / 2);
}

// Returns why the state was dropped, if it was. A fused tensor of the file gives several of ours.
std::optional<notices::MomentsDropped> importOptimizerState(const SavedOptimizer& optimizer, const WeightDelta& delta,
                                                            const Family& model, bool trustsOrder,
                                                            ImportedState& imported) {
    using enum notices::MomentsFlaw;
    if (optimizer.moments.empty())
        return {{optimizer.ambiguity.empty() ? Absent : Ambiguous, optimizer.ambiguity}};
    const ToDiffusersKeys names(&model);
    LazyTensors carried;
    std::map<std::string, double> rates;
    for (const SavedOptimizer::Group& group : optimizer.groups) {
        for (const std::string& foreignName : group.tensors) {
            const SavedOptimizer::Moments& moments = optimizer.moments.at(foreignName);
            if (!isFinite(moments.mean.read()) || !isFinite(moments.meanSquare.read()))
                return {{NotFinite, foreignName}};
            const LazyTensors squares = names({{foreignName, moments.meanSquare}}).matched;
            for (const auto& [name, mean] : names({{foreignName, moments.mean}}).matched) {
                if (!delta.tensors.contains(name) || delta.tensors.at(name).shape != mean.shape)
                    continue;
                carried[name + ".exp_avg"] = mean.as(at::kFloat);
                carried[name + ".exp_avg_sq"] = squares.at(name).as(at::kFloat);
                carried[name + ".step"] = LazyTensor::of(at::full({}, static_cast<double>(moments.steps)));
                rates.emplace(layerOf(name), group.rate);
            }
        }
    }
    if (optimizer.isMatchedByOrder && !trustsOrder)
        if (const std::optional<std::string> name = findUnverifiedMoments(carried, delta, model))
            return {{OrderUnverified, *name}};
    imported.state.optimizer = std::move(carried);
    imported.rates = std::move(rates);
    return std::nullopt;
}

} // namespace

ImportedState importState(const TensorFile& file, const Family& model, bool trustsOrder, const Notify& notify,
                          const StageProgress& onProgress) {
    std::set<size_t> kindsGiven; // The second reading finds most of them again.
    const WeightDelta live = readDelta(file, WeightsKind::Live, &model, [&](const Notice& notice) {
        kindsGiven.insert(notice.value().index());
        notify(notice);
    });
    const auto notifyIfNew = [&](const Notice& notice) {
        if (!kindsGiven.contains(notice.value().index()))
            notify(notice);
    };
    const WeightDelta averaged =
        file.averages.empty() ? WeightDelta() : readDelta(file, WeightsKind::Ema, &model, notifyIfNew);
    for (const std::string& note : file.notes)
        notify(notices::ReportLine{note});

    ImportedState imported{.step = importedStepOf(file)};
    if (file.optimizer)
        if (const auto dropped = importOptimizerState(*file.optimizer, live, model, trustsOrder, imported))
            notify(*dropped);

    StoredState& state = imported.state;
    int64_t compared = 0;
    bool changed = false;
    for (const auto& [name, tensor] : live.tensors) {
        onProgress("Comparing with the base", compared++, std::ssize(live.tensors));
        const bool hasAverage = averaged.tensors.contains(name);
        const bool averageDiffers = hasAverage && differs(name, averaged.tensors.at(name), model);
        if (differs(name, tensor, model) || averageDiffers)
            changed = true;
        else if (!state.optimizer.contains(name + ".step"))
            continue;
        state.weights[name] = tensor.as(at::kFloat);
        if (hasAverage) {
            state.averages[name] = averaged.tensors.at(name).as(at::kFloat);
            state.averageUpdates[name] = imported.step > 0 ? imported.step : maxSteps; // Past its warm-up.
        }
    }
    if (!changed)
        throw badInput(concat("No weight in ", file.path, " differs from the base, so there is nothing to import."),
                       "Its training changed nothing, or it is the base itself. Check --model.");
    imported.adapters = live.groupsOn(model.metaLayers());
    if (file.scaler)
        imported.scaler = {file.scaler->scale,
                           std::clamp<int64_t>(file.scaler->goodSteps, 0, LossScaler::growthInterval - 1)};
    return imported;
}

void adopt(LockedRun& locked, const ImportedState& imported, const Recipe& recipe, const Family& model,
           const Notify& notify) {
    Manifest manifest{
        .runId = randomId(),
        .savedAt = secondsSince1970(),
        .step = imported.step,
        .totalSteps = std::max(recipe.steps, imported.step + 1),
        .epochItems = 1,
        .adaptersOnly = hasOnlyAddedTensors(imported.state.weights),
        .recipe = toStoredJson(recipe),
        .baseFingerprints = model.fingerprints(),
        .scaler = imported.scaler,
    };
    for (const auto& [name, tensor] : imported.state.weights)
        manifest.trainedParameters += tensor.values();
    const WeightDelta delta{.tensors = imported.state.weights};
    for (const auto& [layer, form] : imported.adapters)
        manifest.adapters[layer] = {delta.rankOf(layer), form.settledAlpha(), form.method};

    const fs::path folder = locked.folder().checkpoint(manifest.step);
    const Checkpoint checkpoint{folder, writeCheckpoint(folder, manifest, imported.state)};
    const RunRecord record{manifest.runId, manifest.savedAt, manifest.totalSteps, {}, manifest.step};
    locked.adopt({record, recipe});
    if (manifest.adaptersOnly)
        autoExport(locked.folder(), checkpoint, model, notify);
}

} // namespace burnish
