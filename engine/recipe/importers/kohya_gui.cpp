#include "recipe/importers/kohya.h"

namespace burnish {
namespace {

void renameAll(ForeignSettings& foreign, const std::string& prefix, const std::string& keys) {
    for (const std::string& key : splitArguments(keys))
        foreign.rename(key, prefix + key);
}

void dropIfOff(ForeignSettings& foreign, const std::string& keys) {
    for (const std::string& key : splitArguments(keys))
        if (!foreign.isOn(key))
            foreign.drop(key);
}

void dropAll(ForeignSettings& foreign, const std::string& globs) {
    for (const std::string& glob : splitArguments(globs))
        for (const std::string& key : foreign.keysLike(glob))
            foreign.drop(key);
}

// The GUI saves every field, and hands on those that the type of network uses.
void translateNetwork(ForeignSettings& foreign) {
    const std::string type = foreign.text("LoRA_type");
    const std::string blocks = "block_dims block_alphas conv_block_dims conv_block_alphas down_lr_weight "
                               "mid_lr_weight up_lr_weight block_lr_zero_threshold ";
    const std::string lycoris = "use_tucker use_scalar rank_dropout_scale dora_wd train_norm bypass_mode ";
    const std::string convolutions = "conv_dim conv_alpha ";
    const std::string lokr = "factor use_cp decompose_both ";
    const std::map<std::string, std::pair<std::string, std::string>> types{
        {"Standard", {"", blocks}},
        {"Kohya LoCon", {"", blocks + convolutions}},
        {"LoCon", {"locon", lycoris + convolutions}},
        {"LyCORIS/LoCon", {"locon", lycoris + convolutions}},
        {"LyCORIS/LoHa", {"loha", lycoris + convolutions}},
        {"LyCORIS/LoKr", {"lokr", lycoris + convolutions + lokr}},
        {"LyCORIS/Native Fine-Tuning", {"full", "train_norm"}},
        {"Kohya LoHa", {"", convolutions + "use_tucker"}},
        {"Kohya LoKr", {"", convolutions + "use_tucker factor"}}};
    if (!types.contains(type))
        throw foreign.unsupported(concat("the method ", type), supportedMethodsRemedy);
    const auto& [algorithm, fields] = types.at(type);
    if (algorithm.empty()) {
        const bool isLora = type == "Standard" || type == "Kohya LoCon";
        foreign.assume("network_module",
                       isLora ? "networks.lora" : "networks." + asciiLower(splitArguments(type).back()));
    } else {
        foreign.assume("network_module", "lycoris.kohya");
        foreign.assume("network_args.algo", algorithm);
        foreign.rename("LyCORIS_preset", "network_args.preset");
    }
    renameAll(foreign, "network_args.",
              fields + " rank_dropout module_dropout loraplus_lr_ratio loraplus_unet_lr_ratio "
                       "loraplus_text_encoder_lr_ratio");
    dropAll(foreign, concat(blocks, lycoris, convolutions, lokr, "LyCORIS_preset stop_text_encoder_training*"));

    dropIfOff(foreign, "unet_lr text_encoder_lr");
    if (foreign.has("unet_lr") != foreign.has("text_encoder_lr"))
        foreign.assume(foreign.has("unet_lr") ? "network_train_unet_only" : "network_train_text_encoder_only", "true");
}

// The GUI's fine-tuning tab builds its metadata file from the files beside the images.
void translateFineTune(ForeignSettings& foreign) {
    foreign.rename("image_folder", "train_data_dir");
    foreign.assume("fine_tune", "true");
    foreign.assume("enable_bucket", "true");
    dropAll(foreign, "batch_size train_dir create_* generate_* *_metadata_filename full_path use_latent_files");
}

void translateLength(ForeignSettings& foreign) {
    dropIfOff(foreign, "max_train_steps max_train_epochs lr_warmup_steps");
    if (!foreign.has("lr_scheduler_num_cycles"))
        foreign.assume("lr_scheduler_num_cycles", foreign.peek("epoch"));
    if (!foreign.has("max_train_steps") && !foreign.has("max_train_epochs") && !foreign.has("dataset_config")) {
        foreign.assume("max_train_epochs", "1");
        foreign.rename("epoch", "max_train_epochs");
    }
    if (foreign.has("lr_warmup_steps"))
        foreign.drop("lr_warmup");
}

// Options for the script's command line, which win over the fields.
void addParameters(ForeignSettings& foreign) {
    std::vector<std::pair<std::string, std::vector<std::string>>> options;
    for (const std::string& word : splitArguments(foreign.text("additional_parameters"))) {
        const size_t equals = word.find('=');
        if (word.starts_with("--"))
            options.push_back({word.substr(2, equals - 2), {}});
        if (options.empty())
            throw foreign.mustBe("additional_parameters", "options that start with `--`");
        if (!word.starts_with("--"))
            options.back().second.push_back(word);
        else if (equals != std::string::npos)
            options.back().second.push_back(word.substr(equals + 1));
    }
    for (const auto& [key, values] : options) {
        dropAll(foreign, key + ".*");
        foreign.add(key, values.empty() ? "true" : join(values, "\n"), "--" + key);
    }
}

} // namespace

void translateKohyaGui(ForeignSettings& foreign) {
    for (const auto& [key, family] : FlatSettings{{"flux1_checkbox", "FLUX.1"},
                                                  {"sd3_checkbox", "Stable Diffusion 3"},
                                                  {"hunyuan_image_checkbox", "HunyuanImage"},
                                                  {"anima_checkbox", "Anima"},
                                                  {"lumina_checkbox", "Lumina"}})
        if (foreign.isOn(key))
            throw foreign.unsupported(concat("a converter for the model family ", family), supportedFamiliesRemedy);
    // The fields of those families, and of methods that are refused.
    dropAll(foreign, "flux* sd3_* hunyuan_* anima_* lumina_* ae clip_[lg] clip_g_* *t5* model_type img_*_dim txt_*_dim "
                     "single_* double_* in_dims train_*block* *ggpo* split_* enable_all_linear show_timesteps* "
                     "pos_emb_* discrete_flow_shift guidance_scale model_prediction_type timestep_sampling save_clip "
                     "constrain rescaled unit train_on_input");
    for (const auto& [from, to] : FlatSettings{{"optimizer", "optimizer_type"},
                                               {"max_resolution", "resolution"},
                                               {"lora_network_weights", "network_weights"},
                                               {"sdxl_checkbox", "sdxl"}})
        foreign.rename(from, to);
    if (!foreign.has("sdxl"))
        foreign.assume("sdxl", "false");
    dropIfOff(foreign, "seed clip_skip max_timestep stop_text_encoder_training");
    if (foreign.has("optimizer_type"))
        foreign.drop("use_8bit_adam");
    dropAll(foreign, foreign.peek("noise_offset_type") == "Multires"
                         ? "noise_offset noise_offset_random_strength adaptive_noise_scale"
                         : "multires_noise_*");
    foreign.rename("sample_prompts", "sample_prompt_lines");
    if (const std::string kind = foreign.text("template"); kind.ends_with(" template"))
        foreign.rename("template", concat("use_", splitArguments(kind).front(), "_template"));

    if (foreign.has("LoRA_type"))
        translateNetwork(foreign);
    else if (!foreign.keysLike("image_folder").empty() || !foreign.keysLike("dataset_repeats").empty())
        translateFineTune(foreign);
    else
        foreign.assume("train_text_encoder",
                       foreign.isOn("learning_rate_te1") || foreign.isOn("learning_rate_te2") ? "true" : "false");
    translateLength(foreign);
    addParameters(foreign);
}

} // namespace burnish
