#include "recipe/importers/kohya.h"

#include "core/text_file.h"

#include <array>
#include <utility>

namespace burnish {
namespace {

constexpr const char* kohyaRuntimeKeys =
    "output_* config_file save_model_as save_precision save_state* save_last_n_*_state save_as_bool use_safetensors "
    "no_metadata metadata_* training_comment log* wandb_* use_wandb huggingface_* async_upload model_list file_path "
    "cache_* *_cache_* skip_cache_check vae_batch_size text_encoder_batch_size *data_loader* *xformers sdpa mem_eff_* "
    "gradient_checkpointing cpu_offload_checkpointing blocks_to_swap *fused_* lowram lowvram highvram *no_half_vae "
    "disable_mmap_* torch_compile dynamo_* ddp_* deepspeed zero_stage zero3_* offload_* multi_gpu gpu_ids "
    "num_machines num_processes=1 num_cpu_threads_per_process main_process_port extra_accelerate_launch_args "
    "debug_dataset sample_at_first";
// Keys that matter only with another setting or family, or that have their neutral value.
constexpr const char* inactiveKohyaKeys =
    "epoch max_train_steps noise_offset_type multires_noise_discount huber_* prior_loss_weight dataset_repeats "
    "lr_scheduler* lr_warmup* lr_decay_steps loraplus_* *bucket* weighting_scheme logit_* mode_scale "
    "sample_every_n_steps sample_sampler v2 sdxl clip_skip *caption_separator=, *token_warmup_min "
    "optimizer_args.warmup_init";

void refuseUnsupported(const ForeignSettings& foreign) {
    const std::string module = foreign.peek("network_module");
    for (const auto& [ending, key, family] :
         std::initializer_list<std::array<const char*, 3>>{{"_sd3", "clip_g", "Stable Diffusion 3"},
                                                           {"_lumina", "gemma2", "Lumina"},
                                                           {"_hunyuan_image", "byt5", "HunyuanImage"},
                                                           {"_anima", "qwen3", "Anima"},
                                                           {"_flux", "ae", "FLUX.1"},
                                                           {"_cascade", "effnet_checkpoint_path", "Stable Cascade"}})
        if (module.ends_with(ending) || foreign.isOn(key))
            throw foreign.unsupported(concat("a converter for the model family ", family), supportedFamiliesRemedy);
    if (foreign.isOn("train_inpainting"))
        throw foreign.unsupported("inpainting models", supportedFamiliesRemedy);
    for (const auto& [key, method] : FlatSettings{{"cond_emb_dim", "ControlNet-LLLite"},
                                                  {"controlnet_model_name_or_path", "ControlNet"},
                                                  {"prompts_file", "LECO"}})
        if (!foreign.keysLike(key).empty())
            throw foreign.unsupported(concat("the method ", method), supportedMethodsRemedy);
}

// A list of "name=value".
void expandArguments(ForeignSettings& foreign, const std::string& list) {
    std::string text = foreign.peek(list);
    std::erase(text, '"');
    std::vector<std::string> arguments;
    for (const std::string& word : splitArguments(text)) {
        if (word.find('=') != std::string::npos)
            arguments.push_back(word);
        else if (!arguments.empty())
            arguments.back() += word; // As in "betas=0.9, 0.99".
        else
            throw foreign.mustBe(list, "a list of name=value");
    }
    foreign.text(list);
    for (const std::string& argument : arguments) {
        const std::string key = concat(list, ".", argument.substr(0, argument.find('=')));
        foreign.add(key, argument.substr(argument.find('=') + 1), key);
    }
}

// A TOML does not say which script it is for. The model shows it, or else a key that only some scripts have.
bool isForSdxl(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (foreign.has("sdxl"))
        return foreign.flag("sdxl");
    const std::optional<std::string> family = conversion.familyIdOf("pretrained_model_name_or_path");
    if (family.value_or(autoFamily) != autoFamily)
        return family == "sdxl";
    if (foreign.has("learning_rate_te1") || foreign.has("learning_rate_te2") ||
        foreign.isOn("cache_text_encoder_outputs"))
        return true;
    if (foreign.isOn("v2") || foreign.has("learning_rate_te"))
        return false;
    if (!family) { // No model is named, so guess from the resolution. The report asks for a check.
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

void importKohyaModel(Conversion& conversion, bool isXl) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string sdFamily = foreign.isOn("v2") ? "sd2" : "sd1";
    conversion.importModel("pretrained_model_name_or_path", isXl ? "sdxl" : sdFamily);
    conversion.importComponent("vae", "model.vae");
    if (!isXl && foreign.integer("clip_skip") > 1)
        conversion.copyNumber("clip_skip", "model.clip_skip");
    if (foreign.flag("v_parameterization")) {
        conversion.put("model.prediction", "v");
        conversion.put("model.zero_terminal_snr", foreign.flag("zero_terminal_snr") ? "true" : "false");
    }
    foreign.markUnsupportedIfOn("zero_terminal_snr", "It needs v-prediction.");
    const std::string precision = foreign.text("mixed_precision", "no");
    conversion.put("precision", precision == "no" ? "fp32" : precision, "mixed_precision");
}

void importKohyaSchedule(Conversion& conversion) {
    static const FlatSettings same{
        {"constant", "constant"},     {"constant_with_warmup", "constant"}, {"linear", "linear"},
        {"cosine", "cosine"},         {"cosine_with_min_lr", "cosine"},     {"cosine_with_restarts", "cosine_restarts"},
        {"polynomial", "polynomial"}, {"warmup_stable_decay", "wsd"}};
    ForeignSettings& foreign = conversion.foreign;
    const std::string key = foreign.has("lr_scheduler_type") ? "lr_scheduler_type" : "lr_scheduler";
    const std::string name = foreign.text(key, "constant");
    const std::string nearest = name.find("Cosine") != std::string::npos ? "cosine" : "constant";
    conversion.put("schedule.name", same.contains(name) ? same.at(name) : nearest);
    if (!same.contains(name))
        foreign.markChanged(key, concat("Burnish lacks it, so the schedule is `", nearest, "` over the whole run."));
    foreign.markUnsupportedIfOn("lr_scheduler_args.*", "The schedule takes no such argument.");

    if (name == "constant" || key == "lr_scheduler_type")
        conversion.put("schedule.warmup", 0);
    else if (foreign.isOn("lr_warmup") && !foreign.has("lr_warmup_steps")) // The GUI's percentage.
        conversion.putSteps("schedule.warmup", std::min(foreign.number("lr_warmup") / 100, 0.9999), "lr_warmup");
    else
        conversion.putSteps("schedule.warmup", foreign.number("lr_warmup_steps"), "lr_warmup_steps");
    if (name == "cosine_with_restarts")
        conversion.copyNumber("lr_scheduler_num_cycles", "schedule.cycles", 1);
    if (name == "polynomial")
        conversion.copyNumber("lr_scheduler_power", "schedule.power", 1);
    if (name == "cosine_with_min_lr" || name == "warmup_stable_decay") {
        conversion.copyNumber("lr_scheduler_min_lr_ratio", "schedule.floor");
        if (foreign.number("lr_scheduler_num_cycles", 1) != 1)
            foreign.markUnsupported("lr_scheduler_num_cycles", "The learning rate falls once.");
    }
    if (name == "warmup_stable_decay")
        conversion.putSteps("schedule.decay", foreign.isOn("lr_decay_steps") ? foreign.number("lr_decay_steps") : 1,
                            "lr_decay_steps");
}

void importKohyaOptimizer(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    for (const auto& [key, name] : FlatSettings{{"use_8bit_adam", "AdamW8bit"}, {"use_lion_optimizer", "Lion"}})
        if (foreign.flag(key))
            foreign.assume("optimizer_type", name);
    for (const char* key : {"optimizer_args.relative_step", "optimizer_args.scale_parameter"})
        if (asciiLower(foreign.peek("optimizer_type")) == "adafactor" && !foreign.has(key))
            foreign.assume(key, "true");
    const bool isScheduleFree = conversion.importOptimizer("optimizer_type", "optimizer_args.") == "schedule_free";
    conversion.copyNumber("max_grad_norm", "optimizer.clip", 1);
    if (isScheduleFree) {
        conversion.put("schedule.name", "constant");
        conversion.copyNumber("optimizer_args.warmup_steps", "schedule.warmup", 0);
    } else {
        importKohyaSchedule(conversion);
    }
}

void importKohyaLoss(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    conversion.copyNumber("min_snr_gamma", "loss.min_snr");
    conversion.copyNumber("noise_offset", "loss.noise_offset");
    conversion.copyNumber("min_timestep", "timesteps.min");
    if (foreign.number("max_timestep", 1000) != 1000)
        conversion.copyNumber("max_timestep", "timesteps.max");
    const std::string kind = foreign.text("loss_type", "l2");
    if (kind == "l2")
        return;
    conversion.put("loss.kind", "huber");
    conversion.copyNumber("huber_c", "loss.huber_c", 0.1);
    if (kind != "huber")
        foreign.markChanged("loss_type", "Burnish lacks it. The nearest is `huber`.");
    if (foreign.text("huber_schedule", "snr") != "constant")
        foreign.markChanged("huber_schedule", "`loss.huber_c` is the same at every timestep.");
    if (foreign.number("huber_scale", 1) != 1)
        foreign.markUnsupported("huber_scale", "Scale `loss.huber_c` in its place.");
}

void importKohyaSaves(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    conversion.copyNumber("validate_every_n_steps", "validate.every_steps");
    conversion.copyNumber("save_every_n_steps", "save.every_steps");
    if (foreign.isOn("save_every_n_epochs"))
        conversion.saveEveryEpochs("save_every_n_epochs", foreign.integer("save_every_n_epochs"));
    if (foreign.isOn("save_every_n_steps") || foreign.isOn("save_every_n_epochs")) {
        conversion.put("save.every_minutes", 0);
        conversion.copyNumber("save_last_n_epochs", "save.keep", 0);
    }
}

// A prompt on each line, with options such as `--n blurry --w 768` after it.
void expandPrompts(ForeignSettings& foreign, const std::string& lines) {
    static const FlatSettings names{{"n", "negative_prompt"}, {"w", "width"},     {"h", "height"},
                                    {"s", "diffusion_steps"}, {"l", "cfg_scale"}, {"d", "seed"}};
    int64_t count = 0;
    for (const std::string& line : split(lines, '\n')) {
        if (trimmed(line).empty() || line.starts_with('#'))
            continue;
        const std::string item = concat("sample_prompts.", count++, ".");
        size_t end = line.find(" --");
        foreign.assume(item + "prompt", std::string(trimmed(line.substr(0, end))));
        while (end != std::string::npos) {
            const size_t start = std::exchange(end, line.find(" --", end + 1)) + 3;
            const std::string option = line.substr(start, end - start);
            const std::string letter = option.substr(0, option.find(' '));
            const std::string key = item + (names.contains(letter) ? names.at(letter) : letter);
            foreign.add(key, std::string(trimmed(option.substr(letter.size()))), key);
        }
    }
}

void importKohyaSamples(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    std::string lines = foreign.text("sample_prompt_lines");
    if (foreign.has("sample_prompts")) {
        const fs::path file = conversion.locate("sample_prompts");
        if (isFile(file) && asciiLower(file.extension()) == ".txt")
            lines = readTextFile(file, 1024UL * 1024);
        else
            foreign.markUnsupported("sample_prompts", "Only a .txt file that is here is read. Set `preview.prompts`.");
    }
    expandPrompts(foreign, lines);
    conversion.importSamples(foreign.itemsOf("sample_prompts"));
    if (foreign.isOn("sample_every_n_epochs"))
        conversion.sampleEveryEpochs("sample_every_n_epochs", foreign.integer("sample_every_n_epochs"));
    else
        conversion.copyNumber("sample_every_n_steps", "preview.every_steps");
    conversion.importSampler("sample_sampler");
}

void reportRemainingKeys(ForeignSettings& foreign) {
    foreign.ignore(concat(kohyaRuntimeKeys, " ", inactiveKohyaKeys));
    if (foreign.has("max_token_length"))
        foreign.markChanged("max_token_length", "A longer caption is not cut.");
    foreign.markUnsupportedIfOn("full_fp16 full_bf16", "Trained tensors stay in fp32.");
    foreign.markUnsupportedIfOn("fp8_base*", "There is no fp8. `memory.base` keeps frozen weights in int8 or NF4.");
    foreign.markUnsupportedIfOn("multires_noise_iterations",
                                "There is no pyramid noise. `loss.noise_offset` has the same aim.");
    foreign.markUnsupportedIfOn("adaptive_noise_scale noise_offset_random_strength",
                                "The noise offset has one strength.");
    foreign.markUnsupportedIfOn("debiased_estimation_loss v_pred_like_loss scale_v_pred_loss_like_noise_pred",
                                "The only weighting of timesteps is `loss.min_snr`.");
    foreign.markUnsupportedIfOn("scale_weight_norms", "An adapter's norm is not limited.");
    foreign.markUnsupportedIfOn("num_processes", "The batch is not multiplied by the number of devices.");
}

} // namespace

void convertKohya(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    refuseUnsupported(foreign);
    for (const char* list : {"network_args", "optimizer_args", "lr_scheduler_args"})
        expandArguments(foreign, list);
    importKohyaData(conversion);
    const bool isXl = isForSdxl(conversion);
    importKohyaModel(conversion, isXl);
    importKohyaBuckets(conversion);
    importKohyaLength(conversion);
    importKohyaGroups(conversion, isXl);
    importKohyaOptimizer(conversion);
    importKohyaLoss(conversion);
    importKohyaSaves(conversion);
    importKohyaSamples(conversion);
    reportRemainingKeys(foreign);
}

} // namespace burnish
