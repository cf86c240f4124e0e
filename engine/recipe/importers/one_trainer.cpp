#include "recipe/importers/one_trainer.h"

#include <cmath>

namespace burnish {
namespace {

using namespace one_trainer;

constexpr const char* oneTrainerRuntimeKeys =
    "*__version debug_* workspace_dir *cache* latent_caching offline_mode tensorboard* prevent_overwrites "
    "include_train_config device_indexes *gradient_reduce* output_* *offload* *gradient_checkpointing compile "
    "dataloader_threads *_device fallback_train_dtype attention_mechanism cloud.* secrets.* *weight_dtype "
    "bundle_additional_embeddings sample_*_format samples_to_tensorboard non_ema_sampling backup_before_save "
    "save_filename_prefix *uuid concepts.*.name concepts.*.seed concepts.*.concept_stats.* concepts.*_variations "
    "optimizer.foreach optimizer.fused* optimizer.stochastic_rounding optimizer.compile optimizer.is_paged "
    "optimizer.optim_bits optimizer.min_8bit_size optimizer.block_wise optimizer.use_triton optimizer.log_every";
// Keys that matter only with another setting or family, or that have their neutral value.
constexpr const char* inactiveOneTrainerKeys =
    "prior.* *transformer.* quantization.* text_encoder* unet.* vae.* effnet_encoder.* decoder* frames embedding* "
    "additional_embeddings.* lora_* lokr_* oft_* peft_type layer_filter* dropout_probability vb_loss_strength "
    "timestep_shift dynamic_timestep_shifting huber_delta loss_weight_strength noising_* ema_* learning_rate "
    "learning_rate_cycles learning_rate_min_factor "
    "learning_rate_scheduler custom_learning_rate_scheduler scheduler_params* *mask* validate_after* *_after_unit "
    "save_every* backup_after rolling_backup* sample_after *_file_name optimizer_defaults.* concepts.*_max_* "
    "concepts.*.resolution_override concepts.*.tag_dropout_[mps]* concepts.*.caps_randomize_[mp]* "
    "concepts.*.tag_delimiter=, concepts.*.keep_tags_count concepts.*.prompt_path concepts.*.loss_weight=1 "
    "samples.*.frames samples.*.length samples.*_sequence_length samples.*_image_path optimizer.weight_decay_by_lr "
    "optimizer.split_groups* optimizer.factored* optimizer.use_stableadamw optimizer.d_limiter "
    "optimizer.use_schedulefree optimizer.rms_rescaling optimizer.percentile_clipping=100 optimizer.weight_lr_power=2 "
    "optimizer.eps=1e-30 optimizer.eps2 optimizer.clip_threshold=1 optimizer.decay_rate=-0.8 optimizer.slice_p=1";

// Keys that earlier versions spelt otherwise.
void renameOldKeys(ForeignSettings& foreign) {
    foreign.renameAll("lora_layers>layer_filter lora_layer_preset>layer_filter_preset "
                      "lora_layers_regex>layer_filter_regex save_after>save_every save_after_unit>save_every_unit "
                      "optimizer>optimizer.optimizer train_unet>unet.train train_text_encoder>text_encoder.train "
                      "train_text_encoder_2>text_encoder_2.train text_encoder_learning_rate>text_encoder.learning_rate "
                      "text_encoder_2_learning_rate>text_encoder_2.learning_rate");
    if (foreign.keysLike("transformer.*").empty())
        foreign.renameAll("prior.>transformer.");
}

void importOneTrainerDiffusion(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const bool isXl = conversion.family == "sdxl";
    if (const int64_t skipped = foreign.integer("text_encoder_layer_skip"); skipped > 0)
        conversion.put("model.clip_skip", skipped + (isXl ? 2 : 1), "text_encoder_layer_skip");
    if (isXl)
        foreign.firstOfAgreeing({"text_encoder_layer_skip", "text_encoder_2_layer_skip"});
    const bool isRescaled = foreign.flag("rescale_noise_scheduler_to_zero_terminal_snr");
    if (isRescaled)
        conversion.put("model.zero_terminal_snr", "true");
    if (foreign.flag("force_v_prediction") || isRescaled)
        conversion.put("model.prediction", "v");
    else if (foreign.flag("force_epsilon_prediction"))
        conversion.put("model.prediction", "epsilon");
}

void importOneTrainerFlow(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    conversion.importComponent("transformer.model_name", "model.transformer");
    if (conversion.family == "flux1") {
        conversion.copyNumber("text_encoder_2_sequence_length", "model.text_tokens", 77);
        conversion.copyNumber("transformer.guidance_scale", "model.training_guidance", 1);
    } else if (conversion.family == "flux2") {
        conversion.copyNumber("text_encoder_sequence_length", "model.text_tokens");
    }
    foreign.markUnsupportedIfOn("transformer.attention_mask", "Padding is masked only where the model expects that.");
}

void importOneTrainerModel(Conversion& conversion) {
    static const FlatSettings precisions{
        {"FLOAT_32", "fp32"}, {"TFLOAT_32", "fp32"}, {"FLOAT_16", "fp16"}, {"BFLOAT_16", "bf16"}};
    ForeignSettings& foreign = conversion.foreign;
    const std::string model = foreign.text("model_type", "STABLE_DIFFUSION_15");
    if (model.ends_with("_INPAINTING") || model.ends_with("_DEPTH") || model.starts_with("FLUX_FILL"))
        throw foreign.unsupported(concat(model.ends_with("_DEPTH") ? "depth" : "inpainting", " models (", model, ")"),
                                  "Choose the plain model of that family.");
    conversion.chooseFamily(model == "QWEN" ? "Qwen-Image before 2.1" : model, "base_model_name");
    conversion.importModel("base_model_name");
    conversion.importComponent("vae.model_name", "model.vae");
    if (conversion.isFlow())
        importOneTrainerFlow(conversion);
    else
        importOneTrainerDiffusion(conversion);
    const std::string type = foreign.text("train_dtype", "FLOAT_16");
    conversion.put("precision", precisions.contains(type) ? precisions.at(type) : type, "train_dtype");
}

void importOneTrainerOptimizer(Conversion& conversion) {
    static const FlatSettings same{{"CONSTANT", "constant"},
                                   {"LINEAR", "linear"},
                                   {"COSINE", "cosine"},
                                   {"COSINE_WITH_HARD_RESTARTS", "cosine_restarts"}};
    static const FlatSettings near{{"COSINE_WITH_RESTARTS", "cosine_restarts"}, {"REX", "wsd"}};
    ForeignSettings& foreign = conversion.foreign;
    const bool isScheduleFree = conversion.importOptimizer("optimizer.optimizer", "optimizer.") == "schedule_free";
    conversion.copyNumber("clip_grad_norm", "optimizer.clip", foreign.keysLike("clip_grad_norm").empty() ? 1 : 0);

    const std::string name = isScheduleFree ? "CONSTANT" : foreign.text("learning_rate_scheduler", "CONSTANT");
    const std::string nearest = near.contains(name) ? near.at(name) : "constant";
    const std::string schedule = same.contains(name) ? same.at(name) : nearest;
    conversion.put("schedule.name", schedule);
    if (!same.contains(name))
        foreign.markChanged("learning_rate_scheduler", concat("Burnish lacks it. The nearest is `", schedule, "`."));
    if (schedule != "constant")
        conversion.copyNumber("learning_rate_min_factor", "schedule.floor");
    if (schedule == "cosine_restarts")
        conversion.copyNumber("learning_rate_cycles", "schedule.cycles", 1);
    const double warmup = foreign.number("learning_rate_warmup_steps", 200); // Up to 1, a fraction.
    conversion.putSteps("schedule.warmup",
                        warmup > 1 ? std::floor(warmup / static_cast<double>(accumulationOf(foreign)))
                                   : std::min(warmup, 0.9999),
                        "learning_rate_warmup_steps");
    if (foreign.text("ema", "OFF") != "OFF") {
        const double interval = std::max(foreign.number("ema_update_step_interval", 5), 1.0);
        conversion.put("ema", formatFixed(std::pow(foreign.number("ema_decay", 0.999), 1 / interval), 6), "ema_decay");
        if (interval > 1)
            foreign.markChanged("ema_update_step_interval", "The EMA is updated at every step, with a decay to match.");
    }
}

void importOneTrainerLoss(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (foreign.number("mse_strength", 1) == 0) {
        conversion.put("loss.kind", "huber");
        conversion.copyNumber("huber_delta", "loss.huber_c", 1);
        foreign.markChanged("mse_strength", "The loss is a smooth Huber loss, the only other that Burnish has.");
    } else if (foreign.number("mse_strength", 1) != 1) {
        foreign.markUnsupported("mse_strength", "The loss is not scaled.");
    }
    foreign.markUnsupportedIfOn("mae_strength log_cosh_strength huber_strength", "Losses are not mixed.");
    if (const std::string weighting = foreign.text("loss_weight_fn", "CONSTANT"); weighting == "MIN_SNR_GAMMA")
        conversion.copyNumber("loss_weight_strength", "loss.min_snr", 5);
    else if (weighting == "DEBIASED_ESTIMATION")
        conversion.put("loss.debiased", "true");
    else if (weighting != "CONSTANT")
        foreign.markUnsupported("loss_weight_fn", "Timesteps are weighted only by `loss.min_snr` and `loss.debiased`.");
    if (foreign.peek("loss_weight_fn") == "DEBIASED_ESTIMATION" &&
        (conversion.family == "sd2" || conversion.draft.keys().contains("model.prediction")))
        foreign.markChanged("loss_weight_fn", "With v-prediction, the weights are kohya's: the squares of these.");
    conversion.copyNumber("perturbation_noise_weight", "loss.input_perturbation");
    if (foreign.isOn("perturbation_noise_weight"))
        foreign.markChanged("perturbation_noise_weight", "It is added to the input only, and not to the target too.");
    conversion.copyNumber("min_snr_gamma", "loss.min_snr");
    conversion.copyNumber("offset_noise_weight", "loss.noise_offset");
    if (foreign.flag("masked_training")) {
        conversion.copyNumber("unmasked_weight", "loss.unmasked", 0.1);
        if (foreign.number("unmasked_probability", 0.1) > 0)
            foreign.markUnsupported("unmasked_probability", "A mask counts at every step.");
        foreign.markUnsupportedIfOn("normalize_masked_area_loss", "The loss is not scaled by the mask's area.");
        foreign.markUnsupportedIfOn("masked_prior_preservation_weight",
                                    "What a mask leaves out is not held to the base.");
    }
    foreign.markUnsupportedIfOn("concepts.*.enable_random_*mask*", "Masks are not changed at random.");
}

void importTimesteps(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    for (const std::string& end : splitArguments("min max"))
        if (const double neutral = end == "max" ? 1 : 0; foreign.number(end + "_noising_strength", neutral) != neutral)
            conversion.put("timesteps." + end, std::round(1000 * foreign.number(end + "_noising_strength")),
                           end + "_noising_strength");
    if (conversion.isFlow() && foreign.flag("dynamic_timestep_shifting"))
        conversion.put("timesteps.shift", "auto");
    else if (conversion.isFlow() || foreign.number("timestep_shift", 1) != 1)
        conversion.copyNumber("timestep_shift", "timesteps.shift", 1);
    if (conversion.isFlow()) // Its preset has another.
        conversion.put("timesteps.distribution", "uniform");
    const std::string distribution = foreign.text("timestep_distribution", "UNIFORM");
    if (distribution == "LOGIT_NORMAL") {
        conversion.put("timesteps.distribution", "logit_normal");
        conversion.copyNumber("noising_bias", "timesteps.mean");
        conversion.put("timesteps.spread", foreign.number("noising_weight") + 1, "noising_weight");
    } else if (distribution == "HEAVY_TAIL") {
        conversion.put("timesteps.distribution", "mode");
        conversion.copyNumber("noising_weight", "timesteps.mode_scale", 0);
    } else if (distribution != "UNIFORM") {
        foreign.markUnsupported("timestep_distribution", "Burnish lacks it, so timesteps are sampled uniformly.");
    }
}

// Returns whether the trigger is on.
bool importSaveTrigger(Conversion& conversion, const std::string& key, const std::string& unit, double fallback) {
    static const std::map<std::string, double> seconds{{"SECOND", 1}, {"MINUTE", 60}, {"HOUR", 3600}};
    ForeignSettings& foreign = conversion.foreign;
    if (unit == "NEVER" || (unit != "ALWAYS" && foreign.number(key, fallback) == 0))
        return false;
    if (seconds.contains(unit))
        conversion.put("save.every_minutes", foreign.number(key, fallback) * seconds.at(unit) / 60, key);
    else if (unit == "EPOCH")
        conversion.saveEveryEpochs(key, std::llround(foreign.number(key, fallback)));
    else
        conversion.put("save.every_steps", unit == "STEP" ? stepsOf(foreign, key) : 1, key);
    return true;
}

// OneTrainer's backups and saves both become checkpoints.
void importOneTrainerSaves(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string backupUnit = foreign.text("backup_after_unit", "MINUTE");
    const std::string saveUnit = foreign.text("save_every_unit", "NEVER");
    conversion.put("save.every_minutes", 0);
    const bool backsUp = importSaveTrigger(conversion, "backup_after", backupUnit, 30);
    if (importSaveTrigger(conversion, "save_every", saveUnit, 0)) {
        conversion.put("save.keep", 0);
        foreign.markUnsupportedIfOn("rolling_backup", "Backups are checkpoints like the saves, and all are kept.");
        if (backsUp && backupUnit == saveUnit)
            foreign.markChanged("backup_after", "Checkpoints follow `save_every`.");
    } else if (foreign.flag("rolling_backup")) {
        conversion.copyNumber("rolling_backup_count", "save.keep", 3);
    }
}

void importOneTrainerSamples(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::vector<std::string> items = enabledItems(conversion, "samples", "sample_definition_file_name");
    conversion.importSamples(items);
    conversion.importSampler(conversion.commonKey(items, "noise_scheduler"));
    const std::string unit = foreign.text("sample_after_unit", "MINUTE");
    if (unit == "NEVER")
        conversion.put("preview.every_steps", 0);
    else if (unit == "STEP")
        conversion.put("preview.every_steps", stepsOf(foreign, "sample_after"), "sample_after");
    else if (unit == "EPOCH")
        conversion.sampleEveryEpochs("sample_after", foreign.integer("sample_after", 10));
    else
        foreign.markChanged("sample_after", "Samples come by steps and not by time, at the default interval.");
}

} // namespace

std::vector<std::string> one_trainer::enabledItems(Conversion& conversion, const std::string& list,
                                                   const std::string& fileKey) {
    ForeignSettings& foreign = conversion.foreign;
    if (foreign.itemsOf(list).empty()) {
        if (const fs::path file = conversion.locate(fileKey, concat("training_", list, "/", list, ".json"));
            isFile(file)) {
            conversion.lookBeside(file);
            foreign.addAll(list + ".", readFlatSettings(file));
        } else if (foreign.has(fileKey)) {
            foreign.markUnsupported(fileKey, "The file is missing.");
        }
    }
    std::vector<std::string> items;
    for (const std::string& item : foreign.itemsOf(list)) {
        if (foreign.flag(item + "enabled", true))
            items.push_back(item);
        else
            foreign.ignore(item + "*");
    }
    return items;
}

int64_t one_trainer::accumulationOf(ForeignSettings& foreign) {
    const int64_t batches = foreign.integer("gradient_accumulation_steps", 1);
    return batches > 0 ? batches : throw foreign.mustBe("gradient_accumulation_steps", "1 or more");
}

int64_t one_trainer::stepsOf(ForeignSettings& foreign, const std::string& key) {
    return std::max<int64_t>(foreign.integer(key) / accumulationOf(foreign), 1);
}

void convertOneTrainer(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    foreign.addAll("", readFlatSettings(foreign.file()));
    renameOldKeys(foreign);
    importOneTrainerModel(conversion);
    importOneTrainerConcepts(conversion);
    importOneTrainerResolution(conversion);
    conversion.setLength(0, "epochs", foreign.integer("epochs", 100),
                         foreign.integer("batch_size", 1) * accumulationOf(foreign));
    importOneTrainerGroups(conversion);
    importOneTrainerOptimizer(conversion);
    importOneTrainerLoss(conversion);
    importTimesteps(conversion);
    importOneTrainerSaves(conversion);
    importOneTrainerSamples(conversion);
    if (std::ranges::count(conversion.groups, methods::embedding(), &Group::method) > 0)
        for (const char* key : {"text_encoder.train_embedding", "text_encoder_2.train_embedding"})
            if (conversion.family == "sdxl" && !foreign.flag(key, true))
                foreign.markUnsupported(key, "An embedding is trained in both text encoders.");
    foreign.markUnsupportedIfOn("validation", "`validate.hold_out` sets aside a share of the training images instead.");
    foreign.markUnsupportedIfOn("multi_gpu", "The batch is not multiplied by the number of devices.");
    foreign.ignore(concat(oneTrainerRuntimeKeys, " ", inactiveOneTrainerKeys));
}

void convertOneTrainerConcepts(Conversion& conversion) {
    conversion.foreign.assume("concept_file_name", conversion.foreign.file());
    importOneTrainerConcepts(conversion);
    if (conversion.data.empty())
        throw badInput(concat(conversion.foreign.file(), " has no enabled concept to train on."), "Enable one.");
    conversion.foreign.ignore(concat(oneTrainerRuntimeKeys, " ", inactiveOneTrainerKeys));
}

} // namespace burnish
