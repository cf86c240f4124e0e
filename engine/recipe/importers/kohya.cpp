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
    "debug_dataset sample_at_first fp8_* split_mode split_attn attn_mode flash* sage_attn compile* cuda_* vae_dtype "
    "vae_tiling vae_chunk_size vae_spatial_* vae_disable_cache *_cpu *offload* use_pinned_memory* block_swap_* "
    "disable_numpy_memmap *cache_directory show_timesteps* text_encoder_cpu";
// Keys that matter only with another setting or family, or that have their neutral value.
constexpr const char* inactiveKohyaKeys =
    "epoch max_train_steps noise_offset_type multires_noise_discount huber_* prior_loss_weight dataset_repeats "
    "lr_scheduler* lr_warmup* lr_decay_steps loraplus_* *bucket* weighting_scheme logit_* mode_scale "
    "sample_every_n_steps sample_sampler v2 sdxl clip_skip *caption_separator=, *token_warmup_min "
    "optimizer_args.warmup_init timestep_sampling discrete_flow_shift sigmoid_scale guidance_scale "
    "t5*_max_token_length "
    "max_timestep min_timestep model_type=flux network_multiplier=1";

// kohya ignores the names of a TOML's sections.
void addKohyaToml(ForeignSettings& foreign, const fs::path& file) {
    for (const auto& [key, text] : readFlatSettings(file)) {
        const std::string name = key.substr(key.find('.') + 1);
        foreign.add(name, text, foreign.has(name) ? key : name);
    }
}

void expandArguments(ForeignSettings& foreign, const std::string& list) {
    const std::string text = foreign.text(list);
    for (const auto& [name, value] : parseArguments(text)) {
        if (name.empty() && !value.empty())
            throw foreign.mustBe(list, "a list of name=value");
        if (!name.empty())
            foreign.add(concat(list, ".", name), value, concat(list, ".", name));
        const auto endsIn = [&, own = value](const char* ending) {
            return text.find(own + ending) != std::string::npos;
        };
        if (!value.empty() && std::ranges::any_of(std::array{",", "\",", "',"}, endsIn))
            foreign.markChanged(list, "The commas after its values are dropped.");
    }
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
    for (int64_t count = 0; const std::string& line : split(lines, '\n'))
        if (!trimmed(line).empty() && !line.starts_with('#'))
            conversion.expandPrompt(concat("sample_prompts.", count++, "."), line);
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
    foreign.markUnsupportedIfOn("adaptive_noise_scale noise_offset_random_strength",
                                "The noise offset has one strength.");
    foreign.markUnsupportedIfOn("ip_noise_gamma_random_strength", "The perturbation has one strength.");
    foreign.markUnsupportedIfOn("v_pred_like_loss scale_v_pred_loss_like_noise_pred",
                                "Timesteps are weighted only by `loss.min_snr` and `loss.debiased`.");
    foreign.markUnsupportedIfOn("num_processes", "The batch is not multiplied by the number of devices.");
}

} // namespace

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
    if (std::ranges::any_of(conversion.groups, &Group::isAdapter))
        conversion.copyNumber("scale_weight_norms", "optimizer.max_norm");
    foreign.ignore("scale_weight_norms");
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
    if (foreign.isOn("multires_noise_iterations")) {
        conversion.copyNumber("multires_noise_iterations", "loss.multires_iterations");
        conversion.copyNumber("multires_noise_discount", "loss.multires_discount", 0.3);
    }
    conversion.copyNumber("ip_noise_gamma", "loss.input_perturbation");
    if (foreign.flag("debiased_estimation_loss"))
        conversion.put("loss.debiased", "true");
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

void importKohyaSettings(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    for (const char* list : {"network_args", "optimizer_args", "lr_scheduler_args"})
        expandArguments(foreign, list);
    if (!foreign.has("dataset_config") && !foreign.has("train_data_dir") && !foreign.has("in_json"))
        conversion.useDatasetFileBeside();
    importKohyaData(conversion);
    importKohyaModel(conversion);
    importKohyaBuckets(conversion);
    importKohyaLength(conversion);
    importKohyaGroups(conversion);
    importKohyaOptimizer(conversion);
    if (conversion.isFlow()) // Its scripts take these options, and do nothing with them.
        foreign.dropAll("min_snr_gamma debiased_estimation_loss *noise_offset* adaptive_noise_scale multires_noise_*");
    importKohyaLoss(conversion);
    importKohyaTimesteps(conversion);
    importKohyaSaves(conversion);
    importKohyaSamples(conversion);
    reportRemainingKeys(foreign);
}

void convertKohya(Conversion& conversion) {
    addKohyaToml(conversion.foreign, conversion.foreign.file());
    importKohyaSettings(conversion);
}

// The command's options win over those of its `--config_file`.
void convertKohyaCommand(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const FlatSettings options = readFlatSettings(foreign.file());
    if (options.contains("next_script"))
        throw badInput(concat(foreign.file(), " holds several training commands."), "Keep one of them in a file.");
    if (options.contains("script") && options.at("script") == "fine_tune.py")
        foreign.assume("fine_tune", "true");
    if (options.contains("config_file")) {
        foreign.add("config_file", options.at("config_file"), "config_file");
        const fs::path file = conversion.locate("config_file");
        if (!isFile(file))
            throw badInput(concat(foreign.file(), " takes its settings from ", file, ", which is missing."),
                           "Put that file beside it.");
        conversion.lookBeside(file);
        addKohyaToml(foreign, file);
    }
    for (const auto& [key, text] : options)
        if (key != "config_file")
            foreign.add(key, text, key);
    importKohyaSettings(conversion);
}

} // namespace burnish
