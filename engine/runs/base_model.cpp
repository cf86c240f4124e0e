#include "runs/base_model.h"

#include "core/error.h"
#include "core/hub_cache.h"
#include "core/text.h"
#include "hub/hub_environment.h"
#include "hub/model_download.h"
#include "models/model_location.h"
#include "models/prediction_check.h"

namespace burnish {

namespace {

// The user may never have typed the id, so offline there is no spelling to check. The remedy's last line is for the
// command line, where only `path` is set, so that the adapter keeps its `during`.
Error adapterNotFetched(const std::string& id, size_t index, const Error& error) {
    const Error cause =
        isHubOffline() ? badInput(concat("HF_HUB_OFFLINE forbids the download of ", id, "."), "Unset HF_HUB_OFFLINE.")
                       : error;
    const std::string key = concat("model.adapters.", index, ".path");
    return Error(cause.kind(), "A frozen adapter is missing. " + cause.problem(),
                 concat(cause.remedy(), "\nOr name a copy of it with `--set ", key,
                        "=FILE`. `--set model.adapters=[]` goes without."),
                 {{key, id}})
        .about({"model.adapters"});
}

} // namespace

void fetchMissing(const ModelSettings& settings, const Notify& notify, const StageProgress& onProgress) {
    for (const std::string& name : settings.sources())
        if (isHubId(name))
            fetchAsStage(name, notify, onProgress);
}

void fetchFrozenAdapters(const ModelSettings& settings, AdapterUse use, const Notify& notify,
                         const StageProgress& onProgress) {
    for (size_t index = 0; index < settings.adapters.size(); ++index) {
        const FrozenAdapterSettings& adapter = settings.adapters[index];
        try {
            if (isHubFileId(adapter.path) && adapter.actsDuring(use))
                fetchAsStage(adapter.path, notify, onProgress);
        } catch (const Error& error) {
            throw adapterNotFetched(adapter.path, index, error);
        }
    }
}

void loadComponents(Family& model, const std::string& stage, const StageProgress& onProgress,
                    const WeightPlacements& placements) {
    int64_t loaded = 0;
    for (const Role role : allRoles) {
        onProgress(stage, loaded++, std::ssize(allRoles));
        model.load(role, placements);
    }
}

ModelSettings withMeasuredPrediction(ModelSettings settings, const Notify& notify, const StageProgress& onProgress) {
    const std::unique_ptr<Family> model = openModel(settings, at::kCPU);
    if (model->pipeline().knowsPrediction)
        return settings;
    WeightPlacements inFiles;
    for (const auto& [name, layer] : model->metaLayers())
        inFiles[name] = {Place::File};
    for (const Role role : {Role::TextEncoder, Role::Denoiser}) {
        onProgress("Detecting the prediction type", 0, 0);
        model->load(role, inFiles);
    }
    if (measurePrediction(*model, Precision::Fp32).shown == Prediction::Velocity) {
        settings.prediction = Prediction::Velocity;
        notify(notices::PredictionMeasured{.model = settings.base, .isVelocity = true});
    }
    return settings;
}

void requireBaseExists(const std::string& base) {
    if (isGone(base))
        throw badInput(concat("The checkpoint's base model is no longer at ", base, "."),
                       "Point to its new place (--model on the command line).");
}

void compareBases(const Checkpoint& checkpoint, const Fingerprints& base, bool askedFor, const Notify& notify) {
    const std::string component = differingComponent(checkpoint.manifest.baseFingerprints, base);
    if (component.empty())
        return;
    const notices::BaseDiffers differs{notices::BaseCheck::Checkpoint, component, checkpoint.folder};
    if (!askedFor)
        throw badInput(describe(differs),
                       "Give the original with --model, or name this one there to use it all the same.");
    notify(differs);
}

} // namespace burnish
