#include "recipe/importers/kohya.h"

namespace burnish {
namespace {

// The GUI saves every field, and hands on those that the type of network uses.
void translateNetwork(ForeignSettings& foreign) {
    const std::string type = foreign.text("LoRA_type");
    const std::string blocks = "block_dims block_alphas conv_block_dims conv_block_alphas down_lr_weight "
                               "mid_lr_weight up_lr_weight block_lr_zero_threshold ";
    const std::string lycoris = "use_tucker use_scalar rank_dropout_scale dora_wd train_norm bypass_mode ";
    const std::string convolutions = "conv_dim conv_alpha ";
    const std::string lokr = "factor use_cp decompose_both ";
    const std::string flux =
        "img_attn_dim img_mlp_dim img_mod_dim single_dim txt_attn_dim txt_mlp_dim txt_mod_dim "
        "single_mod_dim in_dims train_double_block_indices train_single_block_indices train_t5xxl ";
    const std::map<std::string, std::pair<std::string, std::string>> types{
        {"Standard", {"", blocks}},
        {"Flux1", {"", flux}},
        {"Anima", {"", "train_llm_adapter"}},
        {"Lumina", {}},
        {"HunyuanImage-2.1", {}},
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
        const bool isLora = type != "Kohya LoHa" && type != "Kohya LoKr";
        foreign.assume("network_module",
                       isLora ? "networks.lora" : "networks." + asciiLower(splitArguments(type).back()));
    } else {
        foreign.assume("network_module", "lycoris.kohya");
        foreign.assume("network_args.algo", algorithm);
        foreign.rename("LyCORIS_preset", "network_args.preset");
    }
    for (const std::string& key : splitArguments(fields + " rank_dropout module_dropout loraplus_lr_ratio "
                                                          "loraplus_unet_lr_ratio loraplus_text_encoder_lr_ratio"))
        foreign.rename(key, "network_args." + key);
    if (type == "Flux1" && foreign.flag("split_mode"))
        foreign.assume("network_args.train_blocks", "single");
    foreign.dropAll(concat(blocks, lycoris, convolutions, lokr, flux, "LyCORIS_preset stop_text_encoder_training*"));

    foreign.dropIfOff("unet_lr text_encoder_lr");
    if (foreign.has("unet_lr") != foreign.has("text_encoder_lr"))
        foreign.assume(foreign.has("unet_lr") ? "network_train_unet_only" : "network_train_text_encoder_only", "true");
}

// The GUI's fine-tuning tab builds its metadata file from the files beside the images.
void translateFineTune(ForeignSettings& foreign) {
    foreign.rename("image_folder", "train_data_dir");
    foreign.assume("fine_tune", "true");
    foreign.assume("enable_bucket", "true");
    foreign.dropAll("batch_size train_dir create_* generate_* *_metadata_filename full_path use_latent_files");
}

void translateLength(ForeignSettings& foreign) {
    foreign.dropIfOff("max_train_steps max_train_epochs lr_warmup_steps");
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
    for (const auto& [key, text] : parseOptions(splitArguments(foreign.text("additional_parameters")))) {
        if (key.empty())
            throw foreign.mustBe("additional_parameters", "options that start with `--`");
        foreign.dropAll(key + ".*");
        foreign.add(key, text, "--" + key);
    }
}

// The GUI saves the fields of every family, and a box says which count.
void translateFamily(ForeignSettings& foreign) {
    for (const std::string& family : splitArguments("flux1 sd3 hunyuan_image anima lumina"))
        if (foreign.flag(family + "_checkbox"))
            foreign.assume("script", family + "_train");
    foreign.dropAll("flux* sd3_* hunyuan_* lumina_* clip_g clip_g_* save_clip save_t5xxl t5xxl_d* clip_l_* t5_dropout* "
                    "pos_emb_* enable_scaled_pos_embed train_blocks constrain rescaled unit train_on_input "
                    "enable_all_linear single_blocks_to_swap double_blocks_to_swap");
    if (!foreign.isOn("train_lora_ggpo"))
        foreign.dropAll("*ggpo*");
    if (foreign.peek("script") != "flux1_train")
        foreign.dropAll("ae clip_l *t5xxl* apply_t5_attn_mask model_type discrete_flow_shift guidance_scale "
                        "model_prediction_type timestep_sampling train_*block*");
    foreign.dropAll("split_qkv");
    if (foreign.peek("script") == "anima_train")
        for (const std::string& key : foreign.keysLike("anima_*"))
            foreign.rename(key, key.substr(key.find('_') + 1));
    foreign.dropAll("anima_* checkbox qwen_image_vae_2d");
}

} // namespace

void convertKohyaGui(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    foreign.addAll("", readFlatSettings(foreign.file()));
    translateFamily(foreign);
    foreign.renameAll("optimizer>optimizer_type max_resolution>resolution lora_network_weights>network_weights "
                      "sdxl_checkbox>sdxl");
    if (!foreign.has("sdxl"))
        foreign.assume("sdxl", "false");
    foreign.dropIfOff("seed clip_skip max_timestep stop_text_encoder_training");
    if (foreign.has("optimizer_type"))
        foreign.drop("use_8bit_adam");
    foreign.dropAll(foreign.peek("noise_offset_type") == "Multires"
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
    if (foreign.isOn("t5xxl_lr") && foreign.isOn("network_args.train_t5xxl"))
        foreign.markUnsupported("t5xxl_lr", "Both text encoders use `text_encoder_lr`.");
    foreign.ignore("t5xxl_lr");
    addParameters(foreign);
    importKohyaSettings(conversion);
}

} // namespace burnish
