#include "train/loaded_model.h"

#include "core/text.h"
#include "hub/lpips_download.h"
#include "models/frozen_adapters.h"
#include "models/lpips_loader.h"
#include "train/plan_warnings.h"

namespace burnish {
namespace {

std::unique_ptr<Lpips> loadLpipsIfUsed(const Recipe& recipe, at::Device device, Channel& channel) {
    const bool isRequired = recipe.loss.perceptual > 0 || recipe.preview.lpips.value_or(false);
    if (!isRequired && (recipe.preview.lpips || recipe.preview.everySteps == 0 || !hasLpipsWeights()))
        return nullptr;
    try {
        return fetchAndLoadLpips(device, channel.progressCallback());
    } catch (const Error& error) {
        if (isRequired)
            throw;
        channel.notify(notices::TaskFailed{notices::Task::LoadLpips, error});
        return nullptr;
    }
}

} // namespace

LoadedModel::LoadedModel(std::unique_ptr<Family> opened, const Recipe& recipe, const PlacementPlan& placement,
                         bool allowsFusedKernels, const StageProgress& onProgress)
    : arenaBudget(hostBudgetOf(recipe, opened->device())),
      lease(opened->device(), DeviceLease::Holder::Run,
            {recipe.deterministic.value(), recipe.tf32, allowsFusedKernels}),
      family(std::move(opened)) {
    loadComponents(*family, "Loading the model", onProgress, placement.whileEncoding);
    warnings = attachFrozenAdapters(*family, recipe.model.adapters, AdapterUse::Both, recipe.precision);
    groups = matchGroups(recipe.groups, family->trainableLayers());
}

CacheTrimGuard::~CacheTrimGuard() {
    cache.trim();
    trimArena();
}

std::unique_ptr<Family> openBaseModel(const ModelSettings& settings, at::Device device, Channel& channel) {
    fetchMissing(settings, channel.notifyCallback(), channel.progressCallback());
    channel.reportProgress("Opening the model");
    return openModel(settings, device);
}

std::unique_ptr<const LoadedModel> loadModel(std::unique_ptr<Family> opened, const RunPlan& plan, Channel& channel) {
    auto model = std::make_unique<LoadedModel>(std::move(opened), plan.recipe, plan.placement,
                                               plan.numerics.usesFusedKernels, channel.progressCallback());
    std::ranges::for_each(model->warnings, channel.notifyCallback());
    warnAboutPlan(plan, *model->family, channel);
    model->lpips = loadLpipsIfUsed(plan.recipe, plan.device.device, channel);
    return model;
}

std::unique_ptr<Lpips> fetchAndLoadLpips(at::Device device, const StageProgress& onProgress) {
    if (!hasLpipsWeights())
        fetchLpipsWeights(lpipsTrunkFile(), downloadStage("LPIPS", onProgress));
    return std::make_unique<Lpips>(loadLpips(device));
}

} // namespace burnish
