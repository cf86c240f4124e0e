#include "interop/export_metadata.h"

#include "core/installation.h"
#include "core/text.h"
#include "models/files/metadata_settings.h"
#include "recipe/recipe_writer.h"
#include "runs/manifest.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

void addTriggers(Metadata& metadata, const std::vector<DataSource>& data) {
    std::vector<std::string> triggers;
    nlohmann::json counts;
    for (const DataSource& source : data) {
        if (source.prior)
            continue;
        if (!source.trigger.empty() && !counts.contains(source.trigger))
            triggers.push_back(source.trigger);
        counts[source.trigger] = 1;
    }
    if (triggers.empty())
        return;
    counts.erase("");
    metadata["modelspec.trigger_phrase"] = join(triggers, ", ");
    metadata["ss_tag_frequency"] = compactJson(nlohmann::json{{"triggers", counts}});
}

void addTrainingSettings(Metadata& metadata, const Provenance& provenance, double epochs) {
    const Recipe& recipe = provenance.recipe;
    const nlohmann::json settings = toJson(recipe);
    for (const Group& group : recipe.groups) {
        const bool isText = std::ranges::all_of(
            group.match, [](const std::string& pattern) { return pattern.starts_with("text_encoder"); });
        metadata.emplace(isText ? "ss_text_encoder_lr" : "ss_unet_lr", toText(group.learningRate));
    }
    metadata.insert({
        {"ss_learning_rate", metadata[metadata.contains("ss_unet_lr") ? "ss_unet_lr" : "ss_text_encoder_lr"]},
        {"ss_optimizer", recipe.optimizer.spec().title},
        {"ss_lr_scheduler", settings.at("schedule").at("name").get<std::string>()},
        {"ss_lr_warmup_steps", toText(recipe.schedule.warmup.value_or(0))},
        {"ss_epoch", toText(static_cast<int64_t>(std::ceil(epochs)))},
        {"ss_total_batch_size", toText(recipe.batchSize)},
        {"ss_seed", toText(recipe.seed)},
        {"ss_sd_model_name", fs::path(recipe.model.base).filename()},
    });
}

nlohmann::json lycorisArguments(const PartShapes& parts) {
    if (const std::optional<DoraAxis> axis = axisOf(parts))
        return {{"algo", "lora"}, {"dora_wd", "True"}, {"wd_on_output", axis == DoraAxis::Outputs ? "True" : "False"}};
    return {{"algo", methodOf(parts)->key}};
}

} // namespace

Provenance Provenance::of(std::string title, const Manifest& manifest) {
    return {std::move(title), manifest.draft().resolveStored(), manifest.step,
            manifest.isImported() ? std::nullopt : std::optional(manifest.epochs())};
}

Metadata describeExport(const Provenance& provenance, const Family& model, const WeightDelta* adapters) {
    const Recipe& recipe = provenance.recipe;
    const bool predictsVelocity = model.info().prediction == Prediction::Velocity;
    const ExportNames names = model.pipeline().family->exportNames(model.pipeline(), model.info().prediction);
    const int64_t side = recipe.resolution.value_or(model.info().resolution);
    Metadata metadata{
        {"modelspec.sai_model_spec", "1.0.1"},
        {"modelspec.architecture", names.modelSpec + (adapters != nullptr ? "/lora" : "")},
        {"modelspec.implementation", concat("Burnish ", version())},
        {"modelspec.title", provenance.title},
        {"modelspec.resolution", concat(side, "x", side)},
        {"ss_resolution", concat("(", side, ", ", side, ")")},
        {"ss_output_name", provenance.title},
        {"ss_base_model_version", names.kohya},
        {"ss_v2", names.isV2 ? "True" : "False"},
    };
    metadata.merge(settingsMetadata(model.pipeline(), recipe.chosen.contains("model.prediction")));
    if (!provenance.hints.empty())
        metadata["modelspec.usage_hint"] = describe(provenance.hints);
    if (model.info().prediction != Prediction::Flow) // The specification has no word for it.
        metadata["modelspec.prediction_type"] = predictsVelocity ? "v" : "epsilon";
    if (provenance.step > 0)
        metadata["ss_steps"] = toText(provenance.step);
    if (provenance.epochs)
        addTrainingSettings(metadata, provenance, *provenance.epochs);
    addTriggers(metadata, recipe.data);
    // Describes one layer; the tensors or PEFT's config hold the per-layer values.
    if (adapters != nullptr && !adapters->alphas.empty()) {
        const auto isNoLora = [&](const auto& each) { return adapters->methodOf(each.first) != methods::lora(); };
        const auto other = std::ranges::find_if(adapters->alphas, isNoLora); // A LoRA beside it may only be padding.
        const auto& [layer, alpha] = other != adapters->alphas.end() ? *other : *adapters->alphas.rbegin();
        const Method method = adapters->methodOf(layer);
        if (method != methods::lora())
            metadata["ss_network_args"] = lycorisArguments(adapters->shapesOf(layer)).dump();
        metadata.insert({{"ss_network_module", method == methods::lora() ? names.networkModule : "lycoris.kohya"},
                         {"ss_network_dim", toText(adapters->rankOf(layer))},
                         {"ss_network_alpha", toText(alpha)}});
    }
    return metadata;
}

} // namespace burnish
