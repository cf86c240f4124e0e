#include "recipe/importers/kohya.h"

#include <array>

namespace burnish {
namespace {

void refuseUnsupported(const ForeignSettings& foreign) {
    if (foreign.isOn("train_inpainting"))
        throw foreign.unsupported("inpainting models", "Choose the plain model of that family.");
    const std::string script = foreign.peek("script");
    for (const auto& [key, inScript, method] :
         std::initializer_list<std::array<const char*, 3>>{{"cond_emb_dim", "lllite", "ControlNet-LLLite"},
                                                           {"controlnet_model_name_or_path", "control", "ControlNet"},
                                                           {"prompts_file", "leco", "LECO"}})
        if (!foreign.keysLike(key).empty() || script.find(inScript) != std::string::npos)
            throw foreign.unsupported(concat("the method ", method), supportedMethodsRemedy);
}

// What the script, the network's module or an option of one family's says. Empty if none does.
std::string statedFamily(ForeignSettings& foreign) {
    static const FlatSettings titles{{"sd3", "Stable Diffusion 3"},           {"lumina", "Lumina"},
                                     {"hunyuan_image", "HunyuanImage"},       {"hv", "HunyuanVideo"},
                                     {"qwen_image", "Qwen-Image before 2.1"}, {"wan", "Wan"}};
    constexpr std::string_view prefix = "networks.lora_";
    if (foreign.peek("model_type") == "chroma")
        return "Chroma";
    const std::string script = foreign.text("script");
    const std::string module = foreign.peek("network_module");
    std::string name = script.substr(0, script.find("_train") != std::string::npos ? script.find("_train") : 0);
    if (name.empty() && module.starts_with(prefix) && module != "networks.lora_fa")
        name = module.substr(prefix.size());
    for (const auto& [key, family] :
         std::initializer_list<std::array<const char*, 2>>{{"clip_g", "sd3"},
                                                           {"gemma2", "lumina"},
                                                           {"byt5", "hunyuan_image"},
                                                           {"qwen3", "anima"},
                                                           {"ae", "flux"},
                                                           {"t5xxl", "flux"},
                                                           {"effnet_checkpoint_path", "Stable Cascade"}})
        if (name.empty() && foreign.isOn(key))
            name = family;
    if (name.empty() && !script.empty())
        return foreign.isOn("v2") ? "sd2" : "sd1";
    if (name.empty() && foreign.peek("model_version").starts_with("klein"))
        return "flux2";
    return titles.contains(name) ? titles.at(name) : foreign.text("family", name);
}

// A TOML does not say which script it is for. The model shows it, or else a key that only some scripts have.
bool isForSdxl(ForeignSettings& foreign, const std::optional<std::string>& ofModel) {
    if (foreign.has("sdxl"))
        return foreign.flag("sdxl");
    if (ofModel.value_or(autoFamily) != autoFamily)
        return ofModel == "sdxl";
    if (foreign.has("learning_rate_te1") || foreign.has("learning_rate_te2") ||
        foreign.isOn("cache_text_encoder_outputs"))
        return true;
    if (foreign.isOn("v2") || foreign.has("learning_rate_te"))
        return false;
    if (!ofModel) { // No model is named, so guess from the resolution. The report asks for a check.
        const std::vector<double> sides = foreign.numbers(kohyaResolutionKeys(foreign).front());
        return !sides.empty() && sides.front() >= 1024;
    }
    const bool isFull =
        !foreign.has("network_module") && !foreign.has("network_dim") && foreign.keysLike("token_string").empty();
    if (isFull || foreign.integer("clip_skip") > 2) // SDXL always uses 2, so 2 suits both.
        throw badInput(concat(foreign.file(), " does not say whether it is for SDXL, which decides ",
                              isFull ? "the text encoders that are trained" : "whether `clip_skip` counts",
                              ", and its model is not on this machine to show it."),
                       "Give the model's file with --model, or add `sdxl = true` or `sdxl = false` to the config.");
    return false;
}

std::string kohyaFamilyName(Conversion& conversion, const std::string& modelKey) {
    ForeignSettings& foreign = conversion.foreign;
    if (std::string stated = statedFamily(foreign); !stated.empty())
        return stated;
    const std::optional<std::string> ofModel = conversion.familyIdOf(modelKey);
    if (isFlowFamily(ofModel.value_or(autoFamily)) && !foreign.has("sdxl"))
        return ofModel.value_or("");
    if (isMusubi(foreign))
        throw badInput(concat(foreign.file(), " does not say which of musubi-tuner's models it is for, and its `dit` "
                                              "is not a model on this machine that Burnish trains."),
                       "Give the model with --model.");
    if (isForSdxl(foreign, ofModel))
        return "sdxl";
    return foreign.isOn("v2") ? "sd2" : "sd1";
}

void importDiffusionSettings(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (conversion.family != "sdxl" && foreign.integer("clip_skip") > 1)
        conversion.copyNumber("clip_skip", "model.clip_skip");
    if (foreign.flag("v_parameterization")) {
        conversion.put("model.prediction", "v");
        conversion.put("model.zero_terminal_snr", foreign.flag("zero_terminal_snr") ? "true" : "false");
    }
    foreign.markUnsupportedIfOn("zero_terminal_snr", "It needs v-prediction.");
}

void importFlowSettings(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const bool isFlux1 = conversion.family == "flux1";
    if (const std::string version = foreign.text("model_version", "dev");
        conversion.family == "flux2" && isMusubi(foreign)) {
        if (version == "dev" && conversion.familyIdOf("dit") != "flux2")
            throw foreign.unsupported("the model FLUX.2 dev", "Choose FLUX.2 klein with `model_version`.");
        if (version != "dev")
            conversion.put("model.distilled", version.find("base") == std::string::npos ? "true" : "false");
    }
    foreign.renameAll(isFlux1 ? "ae>vae clip_l>text_encoder t5xxl>text_encoder_2 text_encoder2>text_encoder "
                                "text_encoder1>text_encoder_2 t5xxl_max_token_length>text_tokens"
                              : "qwen3>text_encoder qwen3_max_token_length>text_tokens");
    conversion.importComponent("text_encoder", "model.text_encoder");
    conversion.importComponent("text_encoder_2", "model.text_encoder_2");
    conversion.copyNumber("text_tokens", "model.text_tokens");
    foreign.dropAll("max_token_length");
    if (!isFlux1 || isMusubi(foreign))
        return;
    conversion.copyNumber("guidance_scale", "model.training_guidance", 3.5);
    if (foreign.text("model_prediction_type", "sigma_scaled") != "raw")
        foreign.markChanged("model_prediction_type", "The model predicts its flow, as with `raw`.");
}

void importBaseWeights(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::vector<double> strengths = foreign.numbers("base_weights_multiplier");
    const std::string paths = foreign.text("base_weights");
    for (size_t index = 0; const std::string& path : paths.empty() ? std::vector<std::string>() : split(paths, '\n')) {
        const std::string key = concat("base_weights.", index);
        foreign.add(key, path, key);
        conversion.addFrozenAdapter({conversion.locate(key), index < strengths.size() ? strengths[index] : 1});
        ++index;
    }
}

// Without `timestep_sampling`, an index into timesteps that fall is sampled, so the mean counts the other way.
void importWeightingScheme(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string scheme = foreign.text("weighting_scheme");
    conversion.put("timesteps.distribution", scheme == "logit_normal" || scheme == "mode" ? scheme : "uniform");
    if (scheme == "mode")
        conversion.copyNumber("mode_scale", "timesteps.mode_scale");
    if (scheme == "logit_normal") {
        conversion.put("timesteps.mean", 0 - foreign.number("logit_mean"), "logit_mean");
        conversion.copyNumber("logit_std", "timesteps.spread");
    }
}

void importFlowShift(Conversion& conversion, const std::string& sampling) {
    const bool isOfFluxScripts = conversion.family != "anima" && !isMusubi(conversion.foreign);
    if (sampling == "sigma" || sampling == "shift")
        conversion.copyNumber("discrete_flow_shift", "timesteps.shift", isOfFluxScripts ? 3 : 1);
    else
        conversion.put("timesteps.shift", sampling == "uniform" || sampling == "sigmoid" ? "1" : "auto");
    if (sampling.ends_with("_shift") && (sampling != "flux_shift" || conversion.family != "flux1"))
        conversion.foreign.markChanged("timestep_sampling", "The shift is the model's own at each size.");
}

} // namespace

void importKohyaModel(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string key = isMusubi(foreign) ? "dit" : "pretrained_model_name_or_path";
    refuseUnsupported(foreign);
    conversion.chooseFamily(kohyaFamilyName(conversion, key), key);
    conversion.importModel(key);
    if (conversion.isFlow())
        importFlowSettings(conversion);
    else
        importDiffusionSettings(conversion);
    conversion.importComponent("vae", "model.vae");
    importBaseWeights(conversion);
    // The launcher may give it, and a flow model in fp32 fits no card.
    const std::string precision = foreign.text("mixed_precision", conversion.isFlow() ? "auto" : "no");
    conversion.put("precision", precision == "no" ? "fp32" : precision, "mixed_precision");
}

void importKohyaTimesteps(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (!conversion.isFlow() || isMusubi(foreign)) {
        conversion.copyNumber("min_timestep", "timesteps.min");
        if (foreign.number("max_timestep", 1000) != 1000)
            conversion.copyNumber("max_timestep", "timesteps.max");
    }
    if (!conversion.isFlow())
        return;
    const std::string sampling = foreign.text("timestep_sampling", conversion.family == "anima" ? "sigmoid" : "sigma");
    importFlowShift(conversion, sampling);
    if (sampling == "sigma")
        importWeightingScheme(conversion);
    else
        conversion.put("timesteps.distribution", sampling == "uniform" ? "uniform" : "logit_normal");
    if (sampling == "sigmoid" || sampling.ends_with("shift"))
        conversion.copyNumber("sigmoid_scale", "timesteps.spread");
    else if (sampling != "sigma" && sampling != "uniform")
        foreign.markChanged("timestep_sampling", "Burnish lacks it. The nearest is `logit_normal`.");
    if (const std::string scheme = foreign.peek("weighting_scheme"); scheme == "sigma_sqrt" || scheme == "cosmap")
        foreign.markUnsupported("weighting_scheme", "All timesteps weigh the same.");
}

} // namespace burnish
