#include "core/text_file.h"
#include "recipe/importers/conversion.h"

#include <array>
#include <cmath>
#include <utility>

namespace burnish {
namespace {

constexpr const char* aboutKohyaItself =
    "output_* config_file save_model_as save_precision save_state* save_last_n_*_state save_as_bool use_safetensors "
    "no_metadata metadata_* training_comment log* wandb_* use_wandb huggingface_* async_upload model_list file_path "
    "cache_* *_cache_* skip_cache_check vae_batch_size text_encoder_batch_size *data_loader* *xformers sdpa mem_eff_* "
    "gradient_checkpointing cpu_offload_checkpointing blocks_to_swap *fused_* lowram lowvram highvram *no_half_vae "
    "disable_mmap_* torch_compile dynamo_* ddp_* deepspeed zero_stage zero3_* offload_* multi_gpu gpu_ids "
    "num_machines num_processes=1 num_cpu_threads_per_process main_process_port extra_accelerate_launch_args "
    "debug_dataset sample_at_first";
// What counts only beside another setting, or on another family, and what has its neutral value.
constexpr const char* withoutEffect =
    "epoch max_train_steps noise_offset_type multires_noise_discount huber_* prior_loss_weight dataset_repeats "
    "lr_scheduler* lr_warmup* lr_decay_steps loraplus_* *bucket* weighting_scheme logit_* mode_scale "
    "sample_every_n_steps sample_sampler v2 sdxl clip_skip *caption_separator=, *token_warmup_min "
    "optimizer_args.warmup_init";

void refuseWhatWeLack(const ForeignSettings& theirs) {
    const std::string module = theirs.peek("network_module");
    for (const auto& [ending, key, family] :
         std::initializer_list<std::array<const char*, 3>>{{"_sd3", "clip_g", "Stable Diffusion 3"},
                                                           {"_lumina", "gemma2", "Lumina"},
                                                           {"_hunyuan_image", "byt5", "HunyuanImage"},
                                                           {"_anima", "qwen3", "Anima"},
                                                           {"_flux", "ae", "FLUX.1"},
                                                           {"_cascade", "effnet_checkpoint_path", "Stable Cascade"}})
        if (module.ends_with(ending) || theirs.isOn(key))
            throw theirs.lacking(concat("a converter for the model family ", family), familiesAtHand);
    if (theirs.isOn("train_inpainting"))
        throw theirs.lacking("inpainting models", familiesAtHand);
    for (const auto& [key, method] : FlatSettings{{"cond_emb_dim", "ControlNet-LLLite"},
                                                  {"controlnet_model_name_or_path", "ControlNet"},
                                                  {"prompts_file", "LECO"}})
        if (!theirs.keysLike(key).empty())
            throw theirs.lacking(concat("the method ", method), methodsAtHand);
}

// A list of "name=value".
void spreadArguments(ForeignSettings& theirs, const std::string& list) {
    std::string text = theirs.peek(list);
    std::erase(text, '"');
    std::vector<std::string> arguments;
    for (const std::string& word : wordsOf(text)) {
        if (word.find('=') != std::string::npos)
            arguments.push_back(word);
        else if (!arguments.empty())
            arguments.back() += word; // As in "betas=0.9, 0.99".
        else
            throw theirs.mustBe(list, "a list of name=value");
    }
    theirs.text(list);
    for (const std::string& argument : arguments) {
        const std::string key = concat(list, ".", argument.substr(0, argument.find('=')));
        theirs.add(key, argument.substr(argument.find('=') + 1), key);
    }
}

// The dataset's TOML stays the recipe's `data`, but some of its keys are the whole recipe's here.
void takeDatasetConfig(ForeignSettings& theirs, const fs::path& file) {
    theirs.addAll("dataset_config.", readFlatSettings(file));
    const auto keysOf = [&](const std::string& key) { // The innermost of the first subset comes first.
        std::vector<std::string> keys;
        for (const char* level : {"datasets.0.subsets.0.", "datasets.0.", "general.", "*."})
            std::ranges::copy(theirs.keysLike(concat("dataset_config.", level, key)), std::back_inserter(keys));
        return keys;
    };
    for (const std::string& key : wordsOf("resolution batch_size enable_bucket min_bucket_reso max_bucket_reso "
                                          "bucket_reso_steps bucket_no_upscale caption_dropout_rate shuffle_caption "
                                          "keep_tokens"))
        theirs.rename(theirs.agreed(keysOf(key)), key == "batch_size" ? "train_batch_size" : key);
    for (const std::string& name : wordsOf("image_dir metadata_file num_repeats class_tokens caption_extension "
                                           "caption_prefix caption_suffix flip_aug random_crop is_reg alpha_mask "
                                           "conditioning_data_dir"))
        for (const std::string& key : keysOf(name))
            theirs.text(key);
}

bool isOnAnywhere(const ForeignSettings& theirs, const std::string& name) {
    return std::ranges::any_of(theirs.keysLike("*" + name), [&](const std::string& key) { return theirs.isOn(key); });
}

DataSource treatmentOf(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    DataSource source{.trigger = theirs.text("caption_prefix"),
                      .flip = theirs.flag("flip_aug"),
                      .randomCrop = theirs.flag("random_crop")};
    if (theirs.has("caption_prefix"))
        theirs.change("caption_prefix", "It is the `trigger`, which a comma follows.");
    for (const char* key : {"use_object_template", "use_style_template"}) {
        if (theirs.isOn(key)) {
            source.trigger = theirs.peek("token_string");
            theirs.change(key, "There are no templates. The token is the `trigger`, before any caption.");
        }
    }
    if (theirs.has("in_json") || theirs.isOn("fine_tune"))
        source.repeats = theirs.whole("dataset_repeats", 1);
    if (theirs.flag("alpha_mask")) {
        source.masks = MaskSource::Alpha;
    } else if (theirs.flag("masked_loss") && theirs.has("conditioning_data_dir")) {
        source.masks = MaskSource::Files;
        source.maskFolder = conversion.locate("conditioning_data_dir");
    }
    return source;
}

void takeClassPictures(Conversion& conversion, const DataSource& like) {
    if (!conversion.theirs.has("reg_data_dir"))
        return;
    const fs::path folder = conversion.locate("reg_data_dir");
    if (isFolder(folder) &&
        std::ranges::all_of(entriesOf(folder), [](const fs::path& entry) { return entriesOf(entry).empty(); }))
        conversion.theirs.lose("reg_data_dir",
                               "None of its folders holds a picture, so there is no prior preservation.");
    else
        conversion.data.push_back({.path = folder, .flip = like.flip, .randomCrop = like.randomCrop, .prior = true});
}

void takeData(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    DataSource source = treatmentOf(conversion);
    std::string key = theirs.has("in_json") ? "in_json" : "train_data_dir";
    if (theirs.has("dataset_config")) {
        key = "dataset_config";
        for (const char* overruled : {"train_data_dir", "reg_data_dir", "in_json"})
            theirs.drop(overruled);
    }
    if (theirs.has("in_json"))
        theirs.loseIfOn("train_data_dir", "The pictures are looked for from the folder of `in_json`.");
    if (theirs.has(key) && (!conversion.isDataGiven() || key == "dataset_config"))
        source.path = conversion.locate(key);
    if (key == "dataset_config" && isFile(source.path))
        takeDatasetConfig(theirs, source.path);
    if (theirs.has(key) && conversion.isDataGiven()) {
        theirs.change(key, "Its pictures are replaced by those that were given.");
        for (const std::string& classFlag : theirs.keysLike("dataset_config.*.is_reg"))
            theirs.drop(classFlag);
    } else if (theirs.has(key)) {
        conversion.data.push_back(source);
    }
    takeClassPictures(conversion, source);
    conversion.settleData(source, "flip_aug random_crop caption_prefix alpha_mask conditioning_data_dir reg_data_dir");

    if (theirs.isOn("masked_loss") || isOnAnywhere(theirs, "alpha_mask"))
        conversion.put("loss.unmasked", 0);
    if (const std::string ending = theirs.text("caption_extension", "txt");
        !ending.ends_with("txt") && !ending.ends_with("caption"))
        theirs.lose("caption_extension", "Captions are read from .txt and .caption files.");
    conversion.carry("caption_dropout_rate", "captions.dropout");
    if (theirs.flag("shuffle_caption"))
        conversion.put("captions.shuffle", "true");
    conversion.carry("keep_tokens", "captions.keep_tags");
    conversion.carry("validation_split", "validate.hold_out");
}

// A TOML does not say which script it is for.
bool isForSdxl(ForeignSettings& theirs) {
    if (theirs.has("sdxl"))
        return theirs.flag("sdxl");
    const std::string model = asciiLower(fs::path(theirs.peek("pretrained_model_name_or_path")).filename());
    const std::vector<double> sides = theirs.numbers("resolution");
    return model.find("xl") != std::string::npos || theirs.has("learning_rate_te1") ||
           theirs.isOn("cache_text_encoder_outputs") || (!sides.empty() && sides.front() >= 1024);
}

void takeModel(Conversion& conversion, bool isXl) {
    ForeignSettings& theirs = conversion.theirs;
    const Architecture earlier = theirs.isOn("v2") ? Architecture::Sd2 : Architecture::Sd1;
    conversion.takeModel("pretrained_model_name_or_path", isXl ? Architecture::Sdxl : earlier);
    conversion.takeComponent("vae", "model.vae");
    if (!isXl && theirs.whole("clip_skip") > 1)
        conversion.carry("clip_skip", "model.clip_skip");
    if (theirs.flag("v_parameterization")) {
        conversion.put("model.prediction", "v");
        conversion.put("model.zero_terminal_snr", theirs.flag("zero_terminal_snr") ? "true" : "false");
    }
    theirs.loseIfOn("zero_terminal_snr", "It needs v-prediction.");
    const std::string precision = theirs.text("mixed_precision", "no");
    conversion.put("precision", precision == "no" ? "fp32" : precision, "mixed_precision");
}

void takeBuckets(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    const std::vector<double> sides = theirs.numbers("resolution");
    const int64_t side = sides.empty() ? 0 : conversion.takeResolution("resolution", sides.front(), sides.back());
    if (!theirs.flag("enable_bucket")) {
        conversion.put("buckets.enabled", "false");
        return;
    }
    if (theirs.whole("bucket_reso_steps", 64) % 64 == 0)
        conversion.carry("bucket_reso_steps", "buckets.step", 64);
    else
        theirs.change("bucket_reso_steps", "`buckets.step` is `auto`, since it must suit the model.");
    if (theirs.flag("bucket_no_upscale")) { // kohya then ignores the limits.
        theirs.lose("bucket_no_upscale", "A small picture is scaled up to its bucket.");
        return;
    }
    const int64_t least = theirs.whole("min_bucket_reso", 256);
    const int64_t most = theirs.whole("max_bucket_reso", 1024);
    conversion.put("buckets.min_side", side > 0 ? std::min(least, side) : least, "min_bucket_reso");
    conversion.put("buckets.max_side", std::max(most, side), "max_bucket_reso");
    if (side > 0 && (least > side || most < side))
        theirs.change(least > side ? "min_bucket_reso" : "max_bucket_reso", "It is moved to the resolution.");
}

void halveCountsOfSteps(ForeignSettings& theirs) {
    for (const std::string& key :
         wordsOf("lr_warmup_steps lr_decay_steps optimizer_args.warmup_steps save_every_n_steps "
                 "sample_every_n_steps validate_every_n_steps stop_text_encoder_training")) {
        if (!theirs.isOn(key) || theirs.number(key) <= 1) // Below 1 it is a share.
            continue;
        const double half = std::ceil(theirs.number(key) / 2);
        theirs.change(key, concat("It is ", half, ", since a step takes twice the pictures."));
        theirs.assume(key, toText(half));
    }
}

// Half of kohya's pictures are class pictures, which come on top of the batch here.
void takeLength(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    int64_t batchSize = theirs.whole("train_batch_size", 1) * theirs.whole("gradient_accumulation_steps", 1);
    const int64_t epochs = theirs.whole("max_train_epochs");
    int64_t steps = epochs > 0 ? 0 : theirs.whole("max_train_steps", 1600);
    if (std::ranges::any_of(conversion.data, &DataSource::prior) || isOnAnywhere(theirs, ".is_reg")) {
        conversion.carry("prior_loss_weight", "prior.weight", 1);
        const bool isEven = batchSize % 2 == 0;
        batchSize = isEven ? batchSize / 2 : batchSize;
        steps = isEven ? steps : (steps + 1) / 2;
        if (!isEven)
            halveCountsOfSteps(theirs);
        theirs.change("train_batch_size",
                      concat("Each picture brings a class picture along, so ",
                             isEven ? "the batch is half as large." : "the same pictures take half as many steps."));
    }
    conversion.setLength(steps, epochs, batchSize);
    if (theirs.has("seed"))
        conversion.carry("seed", "seed", 0);
    theirs.loseIfOn("resume", "kohya's saved state is not read. Give its weights to `burnish import`.");
}

void takeSchedule(Conversion& conversion) {
    static const FlatSettings same{
        {"constant", "constant"},     {"constant_with_warmup", "constant"}, {"linear", "linear"},
        {"cosine", "cosine"},         {"cosine_with_min_lr", "cosine"},     {"cosine_with_restarts", "cosine_restarts"},
        {"polynomial", "polynomial"}, {"warmup_stable_decay", "wsd"}};
    ForeignSettings& theirs = conversion.theirs;
    const std::string key = theirs.has("lr_scheduler_type") ? "lr_scheduler_type" : "lr_scheduler";
    const std::string name = theirs.text(key, "constant");
    const std::string nearest = name.find("Cosine") != std::string::npos ? "cosine" : "constant";
    conversion.put("schedule.name", same.contains(name) ? same.at(name) : nearest);
    if (!same.contains(name))
        theirs.change(key, concat("Burnish lacks it, so the schedule is `", nearest, "` over the whole run."));
    theirs.loseIfOn("lr_scheduler_args.*", "The schedule takes no such argument.");

    if (name == "constant" || key == "lr_scheduler_type")
        conversion.put("schedule.warmup", 0);
    else if (theirs.isOn("lr_warmup") && !theirs.has("lr_warmup_steps")) // The GUI's percentage.
        conversion.putSteps("schedule.warmup", std::min(theirs.number("lr_warmup") / 100, 0.9999), "lr_warmup");
    else
        conversion.putSteps("schedule.warmup", theirs.number("lr_warmup_steps"), "lr_warmup_steps");
    if (name == "cosine_with_restarts")
        conversion.carry("lr_scheduler_num_cycles", "schedule.cycles", 1);
    if (name == "polynomial")
        conversion.carry("lr_scheduler_power", "schedule.power", 1);
    if (name == "cosine_with_min_lr" || name == "warmup_stable_decay") {
        conversion.carry("lr_scheduler_min_lr_ratio", "schedule.floor");
        if (theirs.number("lr_scheduler_num_cycles", 1) != 1)
            theirs.lose("lr_scheduler_num_cycles", "The rate falls once.");
    }
    if (name == "warmup_stable_decay")
        conversion.putSteps("schedule.decay", theirs.isOn("lr_decay_steps") ? theirs.number("lr_decay_steps") : 1,
                            "lr_decay_steps");
}

void takeOptimizer(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    for (const auto& [key, name] : FlatSettings{{"use_8bit_adam", "AdamW8bit"}, {"use_lion_optimizer", "Lion"}})
        if (theirs.flag(key))
            theirs.assume("optimizer_type", name);
    for (const char* key : {"optimizer_args.relative_step", "optimizer_args.scale_parameter"})
        if (asciiLower(theirs.peek("optimizer_type")) == "adafactor" && !theirs.has(key))
            theirs.assume(key, "true");
    const bool isScheduleFree = conversion.takeOptimizer("optimizer_type", "optimizer_args.") == "schedule_free";
    conversion.carry("max_grad_norm", "optimizer.clip", 1);
    if (isScheduleFree) {
        conversion.put("schedule.name", "constant");
        conversion.carry("optimizer_args.warmup_steps", "schedule.warmup", 0);
    } else {
        takeSchedule(conversion);
    }
}

void takeLoss(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    conversion.carry("min_snr_gamma", "loss.min_snr");
    conversion.carry("noise_offset", "loss.noise_offset");
    conversion.carry("min_timestep", "timesteps.min");
    if (theirs.number("max_timestep", 1000) != 1000)
        conversion.carry("max_timestep", "timesteps.max");
    const std::string kind = theirs.text("loss_type", "l2");
    if (kind == "l2")
        return;
    conversion.put("loss.kind", "huber");
    conversion.carry("huber_c", "loss.huber_c", 0.1);
    if (kind != "huber")
        theirs.change("loss_type", "Burnish lacks it. The nearest is `huber`.");
    if (theirs.text("huber_schedule", "snr") != "constant")
        theirs.change("huber_schedule", "`loss.huber_c` is the same at every timestep.");
    if (theirs.number("huber_scale", 1) != 1)
        theirs.lose("huber_scale", "Scale `loss.huber_c` in its place.");
}

void takeSaves(Conversion& conversion) {
    const ForeignSettings& theirs = conversion.theirs;
    conversion.carry("validate_every_n_steps", "validate.every_steps");
    conversion.carry("save_every_n_steps", "save.every_steps");
    conversion.carry("save_every_n_epochs", "save.every_epochs");
    if (theirs.isOn("save_every_n_steps") || theirs.isOn("save_every_n_epochs")) {
        conversion.put("save.every_minutes", 0);
        conversion.carry("save_last_n_epochs", "save.keep", 0);
    }
}

// A prompt on each line, with options such as `--n blurry --w 768` after it.
void spreadPrompts(ForeignSettings& theirs, const std::string& lines) {
    static const FlatSettings names{{"n", "negative_prompt"}, {"w", "width"},     {"h", "height"},
                                    {"s", "diffusion_steps"}, {"l", "cfg_scale"}, {"d", "seed"}};
    int64_t count = 0;
    for (const std::string& line : split(lines, '\n')) {
        if (trimmed(line).empty() || line.starts_with('#'))
            continue;
        const std::string item = concat("sample_prompts.", count++, ".");
        size_t end = line.find(" --");
        theirs.assume(item + "prompt", std::string(trimmed(line.substr(0, end))));
        while (end != std::string::npos) {
            const size_t start = std::exchange(end, line.find(" --", end + 1)) + 3;
            const std::string option = line.substr(start, end - start);
            const std::string letter = option.substr(0, option.find(' '));
            const std::string key = item + (names.contains(letter) ? names.at(letter) : letter);
            theirs.add(key, std::string(trimmed(option.substr(letter.size()))), key);
        }
    }
}

void takePreviews(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    std::string lines = theirs.text("sample_prompt_lines");
    if (theirs.has("sample_prompts")) {
        const fs::path file = conversion.locate("sample_prompts");
        if (isFile(file) && asciiLower(file.extension()) == ".txt")
            lines = readTextFile(file, 1024UL * 1024);
        else
            theirs.lose("sample_prompts", "Only a .txt file that is here is read. Set `preview.prompts`.");
    }
    spreadPrompts(theirs, lines);
    conversion.takeSamples(theirs.itemsOf("sample_prompts"));
    if (theirs.isOn("sample_every_n_epochs"))
        conversion.previewEveryEpochs("sample_every_n_epochs", theirs.whole("sample_every_n_epochs"));
    else
        conversion.carry("sample_every_n_steps", "preview.every_steps");
    conversion.takeSampler("sample_sampler");
}

void explainTheRest(ForeignSettings& theirs) {
    theirs.ignore(concat(aboutKohyaItself, " ", withoutEffect));
    if (theirs.has("max_token_length"))
        theirs.change("max_token_length", "A longer caption is not cut.");
    theirs.loseIfOn("full_fp16 full_bf16", "Trained tensors stay in fp32.");
    theirs.loseIfOn("fp8_base*", "There is no fp8. `memory.base` keeps frozen weights in int8 or NF4.");
    theirs.loseIfOn("multires_noise_iterations", "There is no pyramid noise. `loss.noise_offset` has the same aim.");
    theirs.loseIfOn("adaptive_noise_scale noise_offset_random_strength", "The noise offset has one strength.");
    theirs.loseIfOn("debiased_estimation_loss v_pred_like_loss scale_v_pred_loss_like_noise_pred",
                    "The only weighting of timesteps is `loss.min_snr`.");
    theirs.loseIfOn("scale_weight_norms", "An adapter's norm is not limited.");
    theirs.loseIfOn("num_processes", "The batch is not multiplied by the number of devices.");
}

} // namespace

void convertKohya(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    refuseWhatWeLack(theirs);
    for (const char* list : {"network_args", "optimizer_args", "lr_scheduler_args"})
        spreadArguments(theirs, list);
    takeData(conversion);
    const bool isXl = isForSdxl(theirs);
    takeModel(conversion, isXl);
    takeBuckets(conversion);
    takeLength(conversion);
    takeKohyaGroups(conversion, isXl);
    takeOptimizer(conversion);
    takeLoss(conversion);
    takeSaves(conversion);
    takePreviews(conversion);
    explainTheRest(theirs);
}

} // namespace burnish
