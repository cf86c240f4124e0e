#include "recipe/importers/kohya.h"

namespace burnish {
namespace {

void renameAll(ForeignSettings& theirs, const std::string& prefix, const std::string& keys) {
    for (const std::string& key : splitArguments(keys))
        theirs.rename(key, prefix + key);
}

void dropIfOff(ForeignSettings& theirs, const std::string& keys) {
    for (const std::string& key : splitArguments(keys))
        if (!theirs.isOn(key))
            theirs.drop(key);
}

void dropAll(ForeignSettings& theirs, const std::string& globs) {
    for (const std::string& glob : splitArguments(globs))
        for (const std::string& key : theirs.keysLike(glob))
            theirs.drop(key);
}

// The GUI saves every field, and hands on those that the type of network uses.
void translateNetwork(ForeignSettings& theirs) {
    const std::string type = theirs.text("LoRA_type");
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
        throw theirs.unsupported(concat("the method ", type), supportedMethodsRemedy);
    const auto& [algorithm, fields] = types.at(type);
    if (algorithm.empty()) {
        const bool isLora = type == "Standard" || type == "Kohya LoCon";
        theirs.assume("network_module",
                      isLora ? "networks.lora" : "networks." + asciiLower(splitArguments(type).back()));
    } else {
        theirs.assume("network_module", "lycoris.kohya");
        theirs.assume("network_args.algo", algorithm);
        theirs.rename("LyCORIS_preset", "network_args.preset");
    }
    renameAll(theirs, "network_args.",
              fields + " rank_dropout module_dropout loraplus_lr_ratio loraplus_unet_lr_ratio "
                       "loraplus_text_encoder_lr_ratio");
    dropAll(theirs, concat(blocks, lycoris, convolutions, lokr, "LyCORIS_preset stop_text_encoder_training*"));

    dropIfOff(theirs, "unet_lr text_encoder_lr");
    if (theirs.has("unet_lr") != theirs.has("text_encoder_lr"))
        theirs.assume(theirs.has("unet_lr") ? "network_train_unet_only" : "network_train_text_encoder_only", "true");
}

// The GUI's fine-tuning tab builds its metadata file from the files beside the images.
void translateFineTune(ForeignSettings& theirs) {
    theirs.rename("image_folder", "train_data_dir");
    theirs.assume("fine_tune", "true");
    theirs.assume("enable_bucket", "true");
    dropAll(theirs, "batch_size train_dir create_* generate_* *_metadata_filename full_path use_latent_files");
}

void translateLength(ForeignSettings& theirs) {
    dropIfOff(theirs, "max_train_steps max_train_epochs lr_warmup_steps");
    if (!theirs.has("lr_scheduler_num_cycles"))
        theirs.assume("lr_scheduler_num_cycles", theirs.peek("epoch"));
    if (!theirs.has("max_train_steps") && !theirs.has("max_train_epochs") && !theirs.has("dataset_config")) {
        theirs.assume("max_train_epochs", "1");
        theirs.rename("epoch", "max_train_epochs");
    }
    if (theirs.has("lr_warmup_steps"))
        theirs.drop("lr_warmup");
}

// Options for the script's command line, which win over the fields.
void addParameters(ForeignSettings& theirs) {
    std::vector<std::pair<std::string, std::vector<std::string>>> options;
    for (const std::string& word : splitArguments(theirs.text("additional_parameters"))) {
        const size_t equals = word.find('=');
        if (word.starts_with("--"))
            options.push_back({word.substr(2, equals - 2), {}});
        if (options.empty())
            throw theirs.mustBe("additional_parameters", "options that start with `--`");
        if (!word.starts_with("--"))
            options.back().second.push_back(word);
        else if (equals != std::string::npos)
            options.back().second.push_back(word.substr(equals + 1));
    }
    for (const auto& [key, values] : options) {
        dropAll(theirs, key + ".*");
        theirs.add(key, values.empty() ? "true" : join(values, "\n"), "--" + key);
    }
}

} // namespace

void translateKohyaGui(ForeignSettings& theirs) {
    for (const auto& [key, family] : FlatSettings{{"flux1_checkbox", "FLUX.1"},
                                                  {"sd3_checkbox", "Stable Diffusion 3"},
                                                  {"hunyuan_image_checkbox", "HunyuanImage"},
                                                  {"anima_checkbox", "Anima"},
                                                  {"lumina_checkbox", "Lumina"}})
        if (theirs.isOn(key))
            throw theirs.unsupported(concat("a converter for the model family ", family), supportedFamiliesRemedy);
    // The fields of those families, and of methods that are refused.
    dropAll(theirs, "flux* sd3_* hunyuan_* anima_* lumina_* ae clip_[lg] clip_g_* *t5* model_type img_*_dim txt_*_dim "
                    "single_* double_* in_dims train_*block* *ggpo* split_* enable_all_linear show_timesteps* "
                    "pos_emb_* discrete_flow_shift guidance_scale model_prediction_type timestep_sampling save_clip "
                    "constrain rescaled unit train_on_input");
    for (const auto& [from, to] : FlatSettings{{"optimizer", "optimizer_type"},
                                               {"max_resolution", "resolution"},
                                               {"lora_network_weights", "network_weights"},
                                               {"sdxl_checkbox", "sdxl"}})
        theirs.rename(from, to);
    if (!theirs.has("sdxl"))
        theirs.assume("sdxl", "false");
    dropIfOff(theirs, "seed clip_skip max_timestep stop_text_encoder_training");
    if (theirs.has("optimizer_type"))
        theirs.drop("use_8bit_adam");
    dropAll(theirs, theirs.peek("noise_offset_type") == "Multires"
                        ? "noise_offset noise_offset_random_strength adaptive_noise_scale"
                        : "multires_noise_*");
    theirs.rename("sample_prompts", "sample_prompt_lines");
    if (const std::string kind = theirs.text("template"); kind.ends_with(" template"))
        theirs.rename("template", concat("use_", splitArguments(kind).front(), "_template"));

    if (theirs.has("LoRA_type"))
        translateNetwork(theirs);
    else if (!theirs.keysLike("image_folder").empty() || !theirs.keysLike("dataset_repeats").empty())
        translateFineTune(theirs);
    else
        theirs.assume("train_text_encoder",
                      theirs.isOn("learning_rate_te1") || theirs.isOn("learning_rate_te2") ? "true" : "false");
    translateLength(theirs);
    addParameters(theirs);
}

} // namespace burnish
