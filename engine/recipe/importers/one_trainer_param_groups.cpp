#include "recipe/importers/one_trainer.h"

#include <cmath>

namespace burnish {
namespace {

using namespace one_trainer;

// Text encoders stop after 30 epochs unless told otherwise.
int64_t lastStepOf(Conversion& conversion, const std::string& part) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string key = part + "stop_training_after";
    const std::string unit = foreign.text(key + "_unit", part.starts_with("text_encoder") ? "EPOCH" : "NEVER");
    if (unit == "STEP")
        return stepsOf(foreign, key);
    const int64_t epochs = unit == "EPOCH" ? foreign.integer(key, 30) : 0;
    if (unit == "NEVER" || epochs >= foreign.integer("epochs", 100))
        return 0;
    if (epochs > 0 && conversion.stepsPerEpoch() > 0)
        return epochs * conversion.stepsPerEpoch();
    foreign.markUnsupported(key, concat("It trains to the end",
                                        epochs > 0 ? concat(", not for ", counted(epochs, "epoch")) : "",
                                        ", since that is no number of steps yet. Set its group's `until_step`."));
    return 0;
}

// The filter holds parts of names. Its preset counts only where a file has none.
std::vector<std::string> filteredLayers(Conversion& conversion, const std::string& denoiser) {
    static const FlatSettings presets{{"attn-mlp", "attentions"}, {"attn-only", "attn"}};
    static const FlatSettings zImagePresets{
        {"^(?=.*attention)(?!.*refiner).*", "transformer.layers.*.attention.*"},
        {"^(?=.*feed_forward)(?!.*refiner).*", "transformer.layers.*.feed_forward.*"}};
    ForeignSettings& foreign = conversion.foreign;
    const std::string preset = foreign.text("layer_filter_preset", "full");
    const std::string filter =
        foreign.text("layer_filter", presets.contains(preset) && !conversion.isFlow() ? presets.at(preset) : "");
    std::vector<std::string> patterns;
    for (const std::string& each : split(filter, ',')) {
        const std::string part(trimmed(each));
        if (part.empty())
            continue;
        if (!foreign.flag("layer_filter_regex")) {
            patterns.push_back(concat(denoiser, ".*", part, "*"));
        } else if (conversion.family == "z-image" && zImagePresets.contains(part)) {
            patterns.push_back(zImagePresets.at(part));
        } else {
            foreign.markChanged("layer_filter",
                                "A `match` takes globs, so the layers are the transformer blocks'. Rewrite it.");
            return conversion.isFlow() ? blocksOf(conversion.family) : std::vector<std::string>{"unet.*attentions*"};
        }
    }
    return patterns.empty() ? std::vector{denoiser + ".*"} : patterns;
}

Group adapterOf(ForeignSettings& foreign) {
    const std::string type = foreign.text("peft_type", "LORA");
    Group group{.rank = foreign.integer(type == "LOKR" ? "lokr_dim" : "lora_rank", 16),
                .alpha = foreign.number("lora_alpha", 1)};
    if (type == "LORA") {
        group.method = foreign.flag("lora_decompose") ? methods::dora() : methods::lora();
    } else if (type == "LOHA") {
        group.method = methodSpec("loha");
    } else if (type == "LOKR") {
        group.method = methodSpec("lokr");
        if (foreign.integer("lokr_decompose_factor") > 0)
            group.factor = foreign.integer("lokr_decompose_factor");
        if (foreign.flag("lokr_full_matrix") || group.rank > 1024)
            useFullMatrix(group);
        foreign.markUnsupportedIfOn("lokr_decompose_both lokr_use_tucker lokr_weight_decompose",
                                    "Burnish has only plain LoKr.");
    } else {
        throw foreign.unsupported(concat("the method ", type), supportedMethodsRemedy);
    }
    if (group.method == methods::lora())
        group.dropout = foreign.number("dropout_probability");
    if (group.method == methods::dora() && foreign.flag("lora_decompose_output_axis"))
        group.doraAxis = DoraAxis::Outputs;
    foreign.markUnsupportedIfOn("dropout_probability", "Only LoRA has it. Use `rank_dropout` or `module_dropout`.");
    foreign.markUnsupportedIfOn("lora_model_name", importWeightsRemedy);
    return group;
}

double rateOf(ForeignSettings& foreign, const std::string& key) {
    const std::string scaler = foreign.text("learning_rate_scaler", "NONE");
    const bool byBoth = scaler.ends_with("BOTH");
    const int64_t scale = (byBoth || scaler.ends_with("BATCH") ? foreign.integer("batch_size", 1) : 1) *
                          (byBoth || scaler == "GRADIENT_ACCUMULATION" ? accumulationOf(foreign) : 1);
    return foreign.number(foreign.has(key) ? key : "learning_rate", 3e-6) * std::sqrt(std::max<int64_t>(scale, 1));
}

void addEmbedding(Conversion& conversion, const std::string& item) {
    ForeignSettings& foreign = conversion.foreign;
    foreign.markUnsupportedIfOn(item + "model_name", importWeightsRemedy);
    foreign.markUnsupportedIfOn(item + "is_output_embedding", "An embedding always goes in before the text encoder.");
    if (!foreign.flag(item + "train", true))
        return;
    const std::string token = foreign.text(item + "placeholder", "<embedding>");
    conversion.groups.push_back(
        {.name = concat("word_", std::ranges::count(conversion.groups, methods::embedding(), &Group::method) + 1),
         .method = methods::embedding(),
         .learningRate = rateOf(foreign, "embedding_learning_rate"),
         .untilStep = lastStepOf(conversion, item),
         .token = token,
         .initText = foreign.text(item + "initial_embedding_text", "*"),
         .vectors = foreign.integer(item + "token_count", 1)});
}

void addNetworks(Conversion& conversion, Group group) {
    ForeignSettings& foreign = conversion.foreign;
    const FamilySpec& family = familySpec(conversion.family);
    const bool trainsText = !conversion.isFlow() || conversion.family == "flux1";
    for (const std::string& part : {family.denoiser().name, concat("text_encoder"), concat("text_encoder_2")}) {
        const bool isDenoiser = part == family.denoiser().name;
        if (!(isDenoiser || trainsText) || family.findComponent(part) == nullptr ||
            !foreign.flag(part + ".train", true))
            continue;
        group.name = part;
        group.match = isDenoiser ? filteredLayers(conversion, part) : std::vector{part + ".*"};
        group.learningRate = rateOf(foreign, part + ".learning_rate");
        group.untilStep = lastStepOf(conversion, part + ".");
        conversion.groups.push_back(group);
    }
}

} // namespace

void importOneTrainerGroups(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string method = foreign.text("training_method", "FINE_TUNE");
    if (method == "EMBEDDING")
        addEmbedding(conversion, "embedding.");
    else if (method == "LORA" || method == "FINE_TUNE")
        addNetworks(conversion, method == "LORA" ? adapterOf(foreign) : Group{.method = methods::full()});
    else
        throw foreign.unsupported(concat("the method ", method), supportedMethodsRemedy);
    for (const std::string& item : foreign.itemsOf("additional_embeddings"))
        addEmbedding(conversion, item);
    conversion.requireGroups("Turn on `train` for the UNet or the transformer.");
    if (conversion.family == "sdxl" || conversion.family == "flux1")
        foreign.firstOfAgreeing({"text_encoder.dropout_probability", "text_encoder_2.dropout_probability"});
}

} // namespace burnish
