#include "recipe/importers/kohya.h"

#include "core/hub_cache.h"
#include "recipe/run_name.h"

// ai-toolkit's jobs. What kohya has too is renamed, and imported as kohya's is.
namespace burnish {
namespace {

constexpr const char* aiToolkitRuntimeKeys =
    "job meta.* training_folder sqlite_db_path device performance_log_every log_dir logging.* save.* "
    "model.quantize* model.qtype* model.low_vram model.layer_offloading* model.*compile* model.*dtype model.*_device "
    "model.split_model_* model.is_* model.extras_name_or_path train.gradient_checkpointing train.xformers train.sdp "
    "train.attention_backend train.unload_text_encoder train.cache_* train.*_first_sample train.noise_scheduler "
    "datasets.*.cache_* datasets.*.num_workers sample.format";
// Keys that matter only with another setting or family, or that have their neutral value.
constexpr const char* inactiveAiToolkitKeys =
    "network.* train.diff_output_preservation_* train.blank_prompt_preservation_* train.differential_guidance_scale "
    "train.switch_boundary_every train.content_or_style=balanced train.timestep_type train.ema_config.ema_decay "
    "train.*_multiplier=1 train.embedding_lr lr_* prior_loss_weight max_train_steps sample_every_n_steps "
    "optimizer_args.warmup_init datasets.*.network_weight=1 datasets.*.loss_multiplier=1 datasets.*.mask_min_value "
    "datasets.*.shrink_video_to_frames datasets.*.num_frames=1 datasets.*.fps datasets.*.do_i2v "
    "datasets.*.bucket_tolerance=64 sample.*num_frames sample.*fps sample.*network_multiplier=1 "
    "embedding.save_format";

void readAiToolkitJob(Conversion& conversion) {
    constexpr std::string_view process = "config.process.0.";
    ForeignSettings& foreign = conversion.foreign;
    const FlatSettings flat = readFlatSettings(foreign.file());
    const std::string name = flat.contains("config.name") ? flat.at("config.name") : "";
    for (const auto& [key, text] : flat) {
        const std::string shorter = key.substr(key.starts_with(process) ? process.size() : 0);
        foreign.add(shorter, join(split(text, "[name]"), name.substr(0, 120)), shorter);
    }
    const std::string type = foreign.text("type");
    if (std::ranges::count(splitArguments("sd_trainer diffusion_trainer ui_trainer textual_inversion_trainer"), type) ==
        0)
        throw badInput(concat(foreign.file(), " is a config for ai-toolkit's `",
                              type.empty() ? foreign.peek("job") : type, "` job, which Burnish does not convert."),
                       "Give the config of an `sd_trainer` or a `diffusion_trainer`.");
    if (foreign.has("adapter.type"))
        throw foreign.unsupported(concat("the method ", foreign.peek("adapter.type")), supportedMethodsRemedy);
    if (isRunName(foreign.text("config.name")))
        conversion.put("name", name);
    else if (!name.empty())
        foreign.markUnsupported("config.name", concat("A run's name must be ", runNameRule, "."));
}

std::string aiToolkitFamily(ForeignSettings& foreign) {
    std::string arch = split(foreign.text("model.arch") + ":", ':').front();
    for (const std::string& old : splitArguments("v2 xl ssd vega v3 pixart pixart_sigma auraflow lumina2 flux"))
        if (arch.empty() && foreign.flag("model.is_" + old))
            arch = old;
    static const FlatSettings names{{"", "sd1"},
                                    {"v2", "sd2"},
                                    {"xl", "sdxl"},
                                    {"v3", "Stable Diffusion 3"},
                                    {"flux2", "FLUX.2 dev"},
                                    {"qwen_image", "Qwen-Image before 2.1"},
                                    {"qwen_image_edit", "Qwen-Image-Edit"},
                                    {"qwen_image_edit_plus", "Qwen-Image-Edit"}};
    return names.contains(arch) ? names.at(arch) : arch;
}

void importAiToolkitModel(Conversion& conversion) {
    static const FlatSettings precisions{
        {"float32", "fp32"}, {"float", "fp32"}, {"float16", "fp16"}, {"half", "fp16"}, {"bfloat16", "bf16"}};
    ForeignSettings& foreign = conversion.foreign;
    conversion.chooseFamily(aiToolkitFamily(foreign), "model.name_or_path");
    const bool hasOtherDenoiser = conversion.isFlow() && foreign.has("model.extras_name_or_path") &&
                                  foreign.peek("model.extras_name_or_path") != foreign.peek("model.name_or_path");
    conversion.importModel(hasOtherDenoiser ? "model.extras_name_or_path" : "model.name_or_path");
    if (hasOtherDenoiser)
        conversion.importComponent("model.name_or_path", "model.transformer");
    conversion.importComponent("model.vae_path", "model.vae");
    conversion.importComponent("model.te_name_or_path", "model.text_encoder");
    if (foreign.flag("model.is_v_pred"))
        conversion.put("model.prediction", "v");
    for (const auto& [key, use] : std::map<std::string, AdapterUse>{{"model.assistant_lora_path", AdapterUse::Training},
                                                                    {"model.inference_lora_path", AdapterUse::Previews},
                                                                    {"model.lora_path", AdapterUse::Both}}) {
        if (!foreign.has(key))
            continue;
        const std::string path = conversion.locateModel(key, true);
        const bool isRepository = isHubId(path) && !isHubFileId(path);
        conversion.addFrozenAdapter({path + (isRepository ? "/pytorch_lora_weights.safetensors" : ""), 1, use});
    }
    if (const std::string type = foreign.text("train.dtype"); !type.empty())
        conversion.put("precision", precisions.contains(type) ? precisions.at(type) : type, "train.dtype");
}

DataSource aiToolkitSource(Conversion& conversion, const std::string& item) {
    ForeignSettings& foreign = conversion.foreign;
    DataSource source{.repeats = foreign.integer(item + "num_repeats", 1),
                      .caption = foreign.text(item + "default_caption"),
                      .captionLines = CaptionLines::Joined,
                      .kohyaFolders = false,
                      .flip = foreign.flag(item + "flip_x"),
                      .randomCrop = foreign.flag(item + "random_crop"),
                      .prior = foreign.flag(item + "is_reg")};
    if (!source.prior)
        source.trigger =
            foreign.text(item + "trigger_word", foreign.text("trigger_word", foreign.peek("token_string")));
    for (const std::string& key : foreign.keysLike(item + "control_path*")) {
        const std::vector<std::string> folders =
            foreign.has(key) ? split(foreign.text(key), '\n') : std::vector<std::string>();
        for (size_t index = 0; index < folders.size(); ++index) {
            const std::string own = folders.size() > 1 ? concat(key, ".", index) : key;
            if (own != key)
                foreign.add(own, folders[index], own);
            source.references.push_back(conversion.locate(own));
        }
    }
    if (!source.references.empty() && familySpec(conversion.family).editingTitle.empty())
        throw foreign.unsupported(concat("control images for ", familySpec(conversion.family).title),
                                  concat("To teach editing, choose ", listEditingFamilies(), "."));
    if (foreign.flag(item + "alpha_mask")) {
        source.masks = MaskSource::Alpha;
    } else if (foreign.has(item + "mask_path")) {
        source.masks = MaskSource::Files;
        source.maskFolder = conversion.locate(item + "mask_path");
    }
    if (source.masks != MaskSource::None)
        conversion.copyNumber(item + "mask_min_value", "loss.unmasked", 0);
    conversion.checkCaptionExtension(item + "caption_ext");
    return source;
}

void importAiToolkitData(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::vector<std::string> items = foreign.itemsOf("datasets");
    std::optional<DataSource> first;
    for (const std::string& item : items) {
        foreign.rename(item + "dataset_path", item + "folder_path");
        const DataSource source = aiToolkitSource(conversion, item);
        if (!first && !source.prior)
            first = source;
        conversion.addDataset(source, item + "folder_path");
        const std::vector<double> sides = foreign.numbers(item + "resolution");
        for (const double side : sides.empty() ? std::vector{512.0} : sides)
            conversion.importResolution(item + "resolution", side, side);
        if (sides != foreign.numbers(items.front() + "resolution"))
            foreign.markChanged(item + "resolution", "Every dataset is trained at each of the resolutions.");
    }
    conversion.finishData(first ? *first : aiToolkitSource(conversion, "datasets.0."), "trigger_word");
    conversion.copyNumber(conversion.commonKey(items, "caption_dropout_rate"), "captions.dropout");
    conversion.copyNumber(conversion.commonKey(items, "token_dropout_rate"), "captions.tag_dropout");
    conversion.copyNumber(conversion.commonKey(items, "keep_tokens"), "captions.keep_tags");
    if (foreign.flag(conversion.commonKey(items, "shuffle_tokens")))
        conversion.put("captions.shuffle", "true");
    if (!foreign.flag(conversion.commonKey(items, "buckets"), true))
        conversion.put("buckets.enabled", "false");
}

void translateAiToolkitTraining(ForeignSettings& foreign) {
    foreign.renameAll(
        "train.steps>max_train_steps train.batch_size>train_batch_size train.lr>learning_rate train.unet_lr>unet_lr "
        "train.text_encoder_lr>text_encoder_lr train.optimizer>optimizer_type train.optimizer_params.>optimizer_args. "
        "train.lr_scheduler>lr_scheduler train.lr_scheduler_params.num_warmup_steps>lr_warmup_steps "
        "train.lr_scheduler_params.power>lr_scheduler_power train.max_grad_norm>max_grad_norm "
        "train.noise_offset>noise_offset train.min_snr_gamma>min_snr_gamma train.reg_weight>prior_loss_weight "
        "train.gradient_accumulation>gradient_accumulation_steps training_seed>seed save.save_every>save_every_n_steps "
        "save.max_step_saves_to_keep>save_last_n_epochs sample.sample_every>sample_every_n_steps "
        "embedding.trigger>token_string embedding.tokens>num_vectors_per_token embedding.init_words>init_word");
    if (foreign.peek("lr_scheduler") == "linear") {
        foreign.markChanged("lr_scheduler", "There it rises from a third of the learning rate. Here it is constant.");
        foreign.assume("lr_scheduler", "constant");
    }
    const bool warmsUp = foreign.peek("lr_scheduler") == "constant_with_warmup";
    foreign.assumeDefaults({{"max_train_steps", "1000"},
                            {"learning_rate", "1e-6"},
                            {"save_every_n_steps", "1000"},
                            {"save_last_n_epochs", "5"},
                            {"lr_warmup_steps", warmsUp ? "1000" : "0"},
                            {"num_vectors_per_token", "4"},
                            {"optimizer_args.eps", "1e-6"},
                            {"optimizer_args.relative_step", "false"},
                            {"optimizer_args.scale_parameter", "false"}});
    // Its `steps` count every batch of this kind of accumulation, and only the updates of the other.
    if (const int64_t batches = foreign.integer("train.gradient_accumulation_steps", 1); batches > 1) {
        divideCountsOfSteps(foreign, batches, "only updates count as steps here");
        foreign.assume("gradient_accumulation_steps",
                       toText(batches * foreign.integer("gradient_accumulation_steps", 1)));
    }
    if (const std::string loss = foreign.text("train.loss_type", "mse"); loss != "mse")
        foreign.markUnsupported("train.loss_type",
                                "The loss is the mean squared error. The other `loss.kind` is `huber`.");
}

void translateAiToolkitNetwork(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const std::string type = asciiLower(foreign.text("network.type", "lora"));
    foreign.renameAll("network.linear>network_dim network.rank>network_dim network.alpha>network_alpha "
                      "network.linear_alpha>network_alpha network.conv>network_args.conv_dim "
                      "network.conv_alpha>network_args.conv_alpha network.dropout>network_dropout "
                      "network.lokr_factor>network_args.factor network.pretrained_lora_path>network_weights "
                      "network.network_kwargs.>network_args.");
    foreign.assume("network_module", "lycoris.kohya");
    foreign.assume("network_args.algo", type == "dora" ? "lora" : type);
    if (type == "dora") {
        foreign.assume("network_args.dora_wd", "true");
        foreign.assume("network_args.wd_on_output", "true");
    }
    const bool isFullRank = type == "lokr" && foreign.flag("network.lokr_full_rank", true);
    if (isFullRank) {
        foreign.assume("network_args.full_matrix", "true");
        foreign.drop("network_alpha");
    }
    if (conversion.isFlow()) {
        if (foreign.has("network_alpha") && foreign.number("network_alpha") != foreign.number("network_dim", 4))
            foreign.markChanged("network_alpha", "It is the rank, as ai-toolkit makes it for such a model.");
        foreign.assume("network_alpha", "0");
    } else {
        foreign.assume("network_args.preset",
                       isFullRank || foreign.isOn("network_args.conv_dim") ? "full" : "full-lin");
        if (!foreign.has("network_args.conv_alpha"))
            foreign.assume("network_args.conv_alpha", foreign.peek("network_args.conv_dim"));
    }
    if (!foreign.flag("train.train_text_encoder"))
        foreign.assume("network_train_unet_only", "true");
}

// Its names of layers are diffusers', but for FLUX.2's and Krea 2's.
void narrowAiToolkitLayers(Conversion& conversion, Group& denoiser, const std::string& key) {
    ForeignSettings& foreign = conversion.foreign;
    if (!foreign.has(key))
        return;
    if (conversion.family == "flux2" || conversion.family == "krea2") {
        foreign.markUnsupported(key, "These layers have other names here. Narrow the group's `match`.");
        return;
    }
    const std::string start = denoiser.name + ".";
    const std::string before = denoiser.match.front();
    denoiser.match.clear();
    for (const std::string& part : split(foreign.text(key), '\n')) {
        const bool namesBlock = part.find("blocks") != std::string::npos || part.find("layers") != std::string::npos;
        if (part.starts_with(start))
            denoiser.match.push_back(part + "*");
        else
            denoiser.match.push_back(concat(conversion.isFlow() && !namesBlock ? before : start + "*", part, "*"));
    }
    if (!conversion.isFlow() && denoiser.isAdapter())
        foreign.markChanged(key, "Every layer with one of these in its name is adapted at one rank, convolutions too.");
    std::erase_if(conversion.groups, [](const Group& group) { return group.name == "convolutions"; });
}

void importAiToolkitGroups(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const bool hasNetwork = !foreign.keysLike("network.*").empty();
    const bool trainsDenoiser = foreign.flag("train.train_unet", true);
    if (hasNetwork) {
        translateAiToolkitNetwork(conversion);
    } else {
        foreign.assume("fine_tune", "true");
        foreign.rename("train.train_text_encoder", "train_text_encoder");
        if (foreign.has("token_string"))
            foreign.rename("train.embedding_lr", "learning_rate");
    }
    importKohyaGroups(conversion);
    Group& first = conversion.groups.front();
    if (first.method == methods::embedding())
        return;
    if (foreign.has("token_string"))
        foreign.markUnsupported("token_string", "Add a group with `method: embedding`.");
    if (hasNetwork && conversion.isFlow())
        first.match = foreign.flag("network.transformer_only", true) ? blocksOf(conversion.family)
                                                                     : std::vector<std::string>{"transformer.*"};
    narrowAiToolkitLayers(conversion, first, hasNetwork ? "network_args.only_if_contains" : "model.only_if_contains");
    if (!trainsDenoiser)
        std::erase_if(conversion.groups, [](const Group& group) { return !group.name.starts_with("text"); });
    conversion.requireGroups("Turn on `train_unet`.");
    foreign.markUnsupportedIfOn("network_args.ignore_if_contains model.ignore_if_contains",
                                "A `match` leaves nothing out. List the layers to train in it.");
    foreign.markUnsupportedIfOn("network.all_layers", "An adapter takes only linear and convolution layers.");
}

// Its `min_denoising_steps` count from the noisiest timestep.
void importAiToolkitTimesteps(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (const double first = foreign.number("train.min_denoising_steps"); first > 0)
        conversion.put("timesteps.max", 1000 - first, "train.min_denoising_steps");
    if (const double last = foreign.number("train.max_denoising_steps", 999); last < 999)
        conversion.put("timesteps.min", 1000 - last, "train.max_denoising_steps");
    if (!conversion.isFlow())
        return;
    const bool isLinear = foreign.flag("train.linear_timesteps") || foreign.flag("train.linear_timesteps2");
    const std::string type = isLinear ? "linear" : foreign.text("train.timestep_type", "sigmoid");
    conversion.put("timesteps.distribution", type == "sigmoid" ? "logit_normal" : "uniform");
    conversion.put("timesteps.shift", type.ends_with("shift") ? "auto" : "1");
    const std::string linearKey = concat("train.linear_timesteps", foreign.isOn("train.linear_timesteps2") ? "2" : "");
    const std::string key = isLinear ? linearKey : "train.timestep_type";
    if (isLinear || type == "weighted")
        foreign.markChanged(key, "Timesteps are uniform, as there, but all weigh the same.");
    else if (type != "sigmoid" && type != "linear" && !type.ends_with("shift"))
        foreign.markChanged(key, "Burnish lacks it, so timesteps are uniform.");
}

void importAiToolkitSamples(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (foreign.keysLike("sample.samples.*").empty() && foreign.has("sample.prompts"))
        for (int64_t count = 0; const std::string& line : split(foreign.text("sample.prompts"), '\n'))
            foreign.assume(concat("sample.samples.", count++, ".prompt"), line);
    const std::vector<std::string> items = foreign.itemsOf("sample.samples");
    for (int64_t index = 0; const std::string& item : items) {
        for (const auto& [from, to] : FlatSettings{{"neg", "negative_prompt"},
                                                   {"sample_steps", "diffusion_steps"},
                                                   {"guidance_scale", "cfg_scale"},
                                                   {"width", "width"},
                                                   {"height", "height"}}) {
            foreign.rename(item + from, item + to);
            if (!foreign.has(item + to) && foreign.isOn("sample." + from))
                foreign.assume(item + to, foreign.text("sample." + from));
        }
        const int64_t seed =
            foreign.integer("sample.seed", 0, maxSeed) + (foreign.flag("sample.walk_seed") ? index++ : 0);
        if (!foreign.has(item + "seed"))
            foreign.assume(item + "seed", toText(seed));
        for (const std::string& key : foreign.keysLike(item + "ctrl_img*"))
            foreign.rename(key, concat(item, "reference", key.substr(key.rfind("img") + 3)));
        conversion.expandPrompt(item, foreign.text(item + "prompt"));
    }
    conversion.importSamples(items);
    conversion.importSampler("sample.sampler");
    if (foreign.flag("train.disable_sampling"))
        conversion.put("preview.every_steps", 0);
    else
        conversion.copyNumber("sample_every_n_steps", "preview.every_steps");
    foreign.ignore("sample.neg sample.sample_steps sample.guidance_scale sample.width sample.height sample.*seed "
                   "sample.prompts");
}

} // namespace

void convertAiToolkit(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    readAiToolkitJob(conversion);
    importAiToolkitModel(conversion);
    translateAiToolkitTraining(foreign);
    importAiToolkitData(conversion);
    importKohyaLength(conversion);
    importAiToolkitGroups(conversion);
    importKohyaOptimizer(conversion);
    importKohyaLoss(conversion);
    importAiToolkitTimesteps(conversion);
    if (foreign.flag("train.ema_config.use_ema"))
        conversion.copyNumber("train.ema_config.ema_decay", "ema", 0.999);
    importKohyaSaves(conversion);
    importAiToolkitSamples(conversion);
    foreign.markUnsupportedIfOn("train.diff_output_preservation train.blank_prompt_preservation",
                                "Regularisation images, with `prior: true`, have the same aim.");
    foreign.ignore(concat(aiToolkitRuntimeKeys, " ", inactiveAiToolkitKeys));
}

} // namespace burnish
