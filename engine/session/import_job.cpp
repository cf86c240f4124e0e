#include "session/import_job.h"

#include "core/hash.h"
#include "core/text.h"
#include "interop/imported_groups.h"
#include "models/files/embedding_files.h"
#include "models/files/metadata_settings.h"
#include "models/files/weights_source.h"
#include "models/layer_groups.h"
#include "recipe/stored_recipe.h"
#include "runs/locked_run.h"
#include "train/sanity_checks.h"

#include <nlohmann/json.hpp>
#include <ranges>

namespace burnish {
namespace {

constexpr double defaultEmaDecay = 0.999; // There is no standard way to store the decay in a file.

TensorFile openSource(const ImportRequest& request) {
    const fs::path path = resolvePath(request.source);
    if (isRun(path) || isCheckpoint(path))
        throw badInput(concat(path, " is Burnish's own."),
                       "To start a new run from it, use `burnish resume --weights-only`.");
    TensorFile file = openWeights(path);
    if (!request.averages.empty()) {
        const TensorFile second = openWeights(resolvePath(request.averages));
        file.averages = second.averages.empty() ? second.weights : second.averages;
        if (file.averages.empty())
            throw badInput(concat(second.path, " holds no weights. ", join(second.notes, " ")), "Import without it.");
    }
    return file;
}

// An LR scheduler's state dict does not hold its curve. Only CosineAnnealingLR can be recognised from it.
void importSchedule(Recipe& recipe, const TensorFile& file, int64_t step, const Notify& notify) {
    const std::optional<int64_t> cosineSteps = file.schedule ? file.schedule->cosineSteps : std::nullopt;
    if (cosineSteps && *cosineSteps > step && *cosineSteps <= maxSteps && file.schedule->stepsDone == step) {
        recipe.schedule = {.kind = ScheduleKind::Cosine, .warmup = 0};
        recipe.steps = *cosineSteps;
        return;
    }
    recipe.schedule = {.kind = ScheduleKind::Constant, .warmup = 0};
    recipe.steps += step;
    if (!file.optimizer || file.optimizer->groups.empty())
        return;
    const SavedOptimizer::Group& first = file.optimizer->groups.front();
    if (first.currentRate == first.rate)
        return;
    notify(notices::ImportCaveat::ScheduleUnknown);
    if (first.currentRate > 0 && first.rate > 0 && !file.optimizer->moments.empty())
        for (Group& group : recipe.groups)
            group.learningRate *= first.currentRate / first.rate;
}

void importOptimizerSettings(OptimizerSettings& settings, const std::vector<SavedOptimizer::Group>& groups,
                             const Notify& notify) {
    const auto settingsOf = [](const SavedOptimizer::Group& group) {
        return std::tie(group.weightDecay, group.beta1, group.beta2, group.epsilon);
    };
    std::tie(settings.weightDecay, settings.beta1, settings.beta2, settings.epsilon) = settingsOf(groups.front());
    if (std::ranges::any_of(groups, [&](const auto& group) { return settingsOf(group) != settingsOf(groups.front()); }))
        notify(notices::ImportCaveat::GroupsDiffer);
    if (!groups.front().isDecayDecoupled && settings.weightDecay > 0)
        notify(notices::ImportCaveat::CoupledWeightDecay);
}

Recipe recipeFor(const RecipeDraft& requested, const TensorFile& file, const ImportedState& imported,
                 const Family& model, const Notify& notify) {
    Recipe recipe = requested.defaults(model.info().preset);
    recipe.groups = groupsFor(imported, model.metaLayers(), recipe.groups);
    if (imported.step > 0)
        importSchedule(recipe, file, imported.step, notify);
    if (!imported.state.optimizer.empty())
        importOptimizerSettings(recipe.optimizer, file.optimizer.value().groups, notify);
    if (file.scaler)
        recipe.precision = Precision::Fp16;
    if (!imported.state.averages.empty())
        recipe.ema = defaultEmaDecay;

    recipe.chosen.insert("groups");
    RecipeDraft draft;
    draft.addText(toStoredYaml(recipe), concat("The settings of ", file.path));
    draft.addLayersOf(requested);
    recipe = settleRecipe(draft, model);
    recipe.schedule.warmup = recipe.schedule.warmup.value_or(0);
    return recipe;
}

// A group's alpha overrules the file's, which may be unknown.
void applyGroupAlphas(ImportedState& imported, const std::vector<MatchedGroup>& groups) {
    for (const auto& [group, layers] : groups)
        for (const auto& [name, layer] : layers)
            if (const auto adapter = imported.adapters.find(name); adapter != imported.adapters.end()) {
                if (trainedShapes(group, *layer) != trainedShapes(adapter->second, *layer))
                    throw badInput(concat("Group `", group.name, "` does not continue the rank-", adapter->second.rank,
                                          " adapter of `", name, "`."),
                                   "Import it as it is, and then change it with `burnish resume --weights-only`.");
                adapter->second.alpha = group.settledAlpha();
            }
}

std::string describe(const ImportedState& imported, const TensorFile& file, const Recipe& recipe) {
    std::vector<std::string> carried;
    const auto names = imported.state.weights | std::views::keys;
    const int64_t own = std::ssize(names) - std::ranges::count_if(names, isAddedTensor);
    if (own > 0)
        carried.push_back(counted(own, "changed tensor"));
    std::map<std::string, int64_t> layersByMethod;
    for (const Group& adapter : imported.adapters | std::views::values)
        ++layersByMethod[adapter.method->title];
    for (const auto& [method, layers] : layersByMethod)
        carried.push_back(concat("a ", method, " on ", counted(layers, "layer")));
    if (std::ranges::any_of(names, isEmbeddingTensor))
        carried.push_back(counted(std::ssize(embeddingsByToken(imported.state.weights)), "embedding"));
    if (!imported.state.averages.empty())
        carried.push_back(concat("the EMA (to go on with `ema` ", recipe.ema, ")"));
    if (!imported.state.optimizer.empty())
        carried.emplace_back("the optimiser's moments");
    if (recipe.schedule.kind == ScheduleKind::Cosine && imported.step > 0)
        carried.emplace_back("the cosine schedule");
    if (file.scaler)
        carried.emplace_back("the loss scale");
    return concat("Imported at step ", imported.step, ": ", join(carried, ", "), ".",
                  imported.step == 0 ? " Steps are counted afresh, as there is no optimiser or schedule to go on with."
                                     : "",
                  own > 0 && !imported.adapters.empty()
                      ? " Because of its changed tensors, the run exports only as a whole model."
                      : "");
}

} // namespace

std::string importRun(const ImportRequest& request, const Notify& notify, const StageProgress& onProgress) {
    const TensorFile file = openSource(request);
    fetchMissing(request.draft.model(), notify, onProgress);
    const RecipeDraft draft = withMetadataSettings(request.draft, file.path);
    const std::unique_ptr<Family> model =
        openModel(withMeasuredPrediction(draft.model(), notify, onProgress), at::kMeta);
    if (const fs::path optimizerFile = (isFolder(file.path) ? file.path : file.path.parent_path()) / "optimizer.bin";
        !file.optimizer && isFile(optimizerFile))
        notify(notices::OptimizerFileIgnored{optimizerFile});
    requireKnownPreset(request.draft, *model);
    LockedRun locked(request.out, LockedRun::Kind::New);
    loadComponents(*model, "Reading the base model", onProgress);
    ImportedState imported = importState(file, *model, request.trustsOrder, notify, onProgress);
    const Recipe recipe = recipeFor(draft, file, imported, *model, notify);
    applyGroupAlphas(imported, matchGroups(recipe.groups, model->metaLayers()));
    if (const auto trigger = file.metadata.find("modelspec.trigger_phrase"); trigger != file.metadata.end())
        notify(notices::TriggerFound{trigger->second});
    onProgress("Writing the checkpoint", 0, 0);
    adopt(locked, imported, recipe, *model, notify);
    return describe(imported, file, recipe);
}

} // namespace burnish
