#include "models/files/metadata_settings.h"

#include "core/hub_cache.h"
#include "core/text.h"
#include "formats/tensor_file.h"
#include "models/family.h"
#include "models/files/adapter_files.h"
#include "models/files/diffusers_folder.h"

namespace burnish {
namespace {

constexpr const char* baseNameKey = "ss_sd_model_name";
constexpr const char* clipSkipKey = "ss_clip_skip";
constexpr const char* terminalSnrKey = "ss_zero_terminal_snr";
constexpr const char* recipePrefix = "burnish."; // Prefixes recipe keys that apply only to the run's own base.

std::string baseNameOf(const ModelSettings& settings) {
    return isHubId(settings.base) ? settings.base : fs::path(settings.base).filename().string();
}

// For a folder, reads the first file in which an export would have stored the metadata.
Metadata metadataAt(const fs::path& path) {
    if (isFile(path))
        return TensorFile(path).metadata;
    const std::vector<std::string> stems =
        hasIndex(path) ? std::vector<std::string>{"model"}
                       : std::vector<std::string>{diffusersLoraStem, peftStem, "learned_embeds"};
    for (const char* folder : {"", textEncoderName, textEncoder2Name})
        for (const std::string& stem : stems)
            if (const fs::path file = path / folder / (stem + ".safetensors"); isFile(file))
                return SafetensorsFile(file).metadata();
    return {};
}

// kohya writes `None` when clip skip is unset.
AutoNumber clipSkipIn(const Metadata& metadata) {
    for (int64_t skip = 1; skip <= 32 && metadata.contains(clipSkipKey); ++skip)
        if (metadata.at(clipSkipKey) == toText(skip))
            return skip;
    return std::nullopt;
}

} // namespace

Metadata settingsMetadata(const Pipeline& pipeline, bool isPredictionChosen) {
    const ModelSettings& settings = pipeline.settings;
    Metadata metadata{{baseNameKey, baseNameOf(settings)}, {clipSkipKey, toText(settings.clipSkip.value_or(1))}};
    if (settings.textTokens)
        metadata[concat(recipePrefix, "model.text_tokens")] = toText(*settings.textTokens);
    if (!pipeline.family->uses("model.prediction"))
        return metadata;
    metadata[terminalSnrKey] = pipeline.scheduler.flag(zeroSnrKey, false) ? "True" : "False";
    if (settings.zeroTerminalSnr)
        metadata[concat(recipePrefix, "model.zero_terminal_snr")] = *settings.zeroTerminalSnr ? "true" : "false";
    if (settings.exclamationPads)
        metadata[concat(recipePrefix, "model.exclamation_pads")] = "true";
    if (settings.convertsPrediction)
        metadata[concat(recipePrefix, "model.convert_prediction")] = "true";
    if (isPredictionChosen) // Otherwise it is detected again from the base model.
        metadata[concat(recipePrefix, "model.prediction")] =
            pipeline.scheduler.text("prediction_type", "") == "v_prediction" ? "v" : "epsilon";
    return metadata;
}

int64_t clipSkipOf(const Pipeline& pipeline) {
    const ModelSettings& settings = pipeline.settings;
    if (settings.clipSkip || !pipeline.family->uses("model.clip_skip") || !settings.textEncoder.empty())
        return settings.clipSkip.value_or(1);
    return clipSkipIn(metadataAt(pipeline.source)).value_or(1);
}

RecipeDraft withMetadataSettings(const RecipeDraft& draft, const fs::path& fineTune) {
    Metadata metadata = metadataAt(fineTune);
    const ModelSettings settings = draft.model();
    RecipeDraft stated;
    if (const AutoNumber skip = clipSkipIn(metadata))
        stated.addLiteral("model.clip_skip", toText(*skip), fineTune);
    if (metadata[terminalSnrKey] == "True" && openModel(settings, at::kMeta)->info().prediction == Prediction::Velocity)
        stated.addLiteral("model.zero_terminal_snr", "true", fineTune);
    if (metadata[baseNameKey] == baseNameOf(settings)) // These apply only to the same base model.
        for (const char* key : {"model.prediction", "model.convert_prediction", "model.exclamation_pads",
                                "model.zero_terminal_snr", "model.text_tokens"})
            if (const auto value = metadata.find(concat(recipePrefix, key)); value != metadata.end())
                stated.addLiteral(key, value->second, fineTune);
    stated.addLayersOf(draft);
    return stated;
}

} // namespace burnish
