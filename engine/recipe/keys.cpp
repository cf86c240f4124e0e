#include "recipe/keys.h"

#include "core/client_files.h"
#include "core/hub_cache.h"
#include "recipe/family_spec.h"
#include "recipe/group_edits.h"
#include "recipe/run_name.h"

#include <charconv>
#include <cmath>
#include <set>

namespace burnish {
namespace {

// An existing path takes precedence over a hub id.
std::string pathOrHubId(const Value& value) {
    const fs::path copy = toHostPath(value.path());
    const bool isId = value.text() == starterModel || (isHubId(value.text()) && !isFolder(copy) && !isFile(copy));
    return isId ? value.text() : value.path().string();
}

Codec<std::string> modelName() {
    return simple<std::string>("`starter`, a path or a hub id", [](const Value& value) {
        if (value.text().empty())
            throw value.mustBe("`starter`, a path or a hub id");
        return pathOrHubId(value);
    });
}

Codec<std::string> componentName() {
    return simple<std::string>("a path or a hub id", pathOrHubId);
}

Codec<uint64_t> byteSize() {
    constexpr double mebibyte = 1 << 20;
    const std::string description = "a size such as `6GiB` or `800MiB`";
    const auto read = [=](uint64_t& into, const Value& value) {
        const std::optional<uint64_t> bytes = parseBytes(value.text());
        if (!bytes)
            throw value.mustBe(description);
        into = *bytes;
    };
    const auto write = [](const uint64_t& bytes) {
        const double mebibytes = static_cast<double>(bytes) / mebibyte;
        const double tenths = std::round(mebibytes / 102.4);
        return Json(mebibytes >= 1024 && std::round(tenths * 102.4) == mebibytes ? concat(tenths / 10, "GiB")
                                                                                 : concat(bytes >> 20U, "MiB"));
    };
    return {description, read, write};
}

Codec<std::string> runName() {
    return simple<std::string>("text", [](const Value& value) {
        if (!value.text().empty() && !isRunName(value.text()))
            throw value.mustBe(runNameRule);
        return value.text();
    });
}

// A prompt with no settings of its own is plain text.
Codec<std::vector<SamplePrompt>> samplePrompts() {
    const auto read = [](std::vector<SamplePrompt>& into, const Value& value) {
        into.clear();
        for (const Value& item : value.items())
            readKey(promptKeys(), into.emplace_back(), item.node().IsMap() ? "" : "prompt", item);
    };
    const auto write = [](const std::vector<SamplePrompt>& prompts) {
        Json list = Json::array();
        for (const SamplePrompt& prompt : prompts) {
            Json item{{"prompt", prompt.text}};
            for (const Key<SamplePrompt>& each : promptKeys())
                if (each.codec.write(prompt) != each.codec.write({}))
                    item[each.name] = each.codec.write(prompt);
            list.push_back(item.size() == 1 ? Json(prompt.text) : item);
        }
        return list;
    };
    return {"text, or a list", read, write};
}

// A run's length is in steps or in epochs, so setting one clears the other.
Key<Recipe> lengthKey(std::string name, int64_t Recipe::* member, int64_t Recipe::* other, KeyInfo<Recipe> info) {
    Key<Recipe> length = key(std::move(name), member, integer(0, maxSteps), std::move(info));
    length.codec.read = [=, read = length.codec.read](Recipe& recipe, const Value& value) {
        read(recipe, value);
        if (recipe.*member > 0) {
            recipe.*other = 0;
            recipe.chosen.erase(other == &Recipe::steps ? "steps" : "epochs");
        }
    };
    return length;
}

// One resolution is written as a number, and several as a list.
Key<Recipe> resolutionKey(KeyInfo<Recipe> info) {
    const std::string description = "`auto`, 8 to 4096, or several such as `[512, 768, 1024]`";
    const auto read = [=](Recipe& recipe, const Value& value) {
        recipe.resolution.reset();
        recipe.lowerResolutions.clear();
        if (value.is("auto"))
            return;
        std::set<int64_t> sides;
        for (const Value& side : value.words())
            sides.insert(side.integer(minImageSide, maxImageSide));
        if (sides.empty())
            throw value.mustBe(description);
        recipe.resolution = *sides.rbegin();
        recipe.lowerResolutions.assign(sides.begin(), std::prev(sides.end()));
    };
    const auto write = [](const Recipe& recipe) {
        Json sides = recipe.lowerResolutions;
        sides.push_back(recipe.resolution ? Json(*recipe.resolution) : Json("auto"));
        return sides.size() > 1 ? sides : sides.front();
    };
    return {"resolution", std::move(info), {description, read, write}};
}

Key<Recipe> adaptersKey(KeyInfo<Recipe> info) {
    const Key<ModelSettings> list = listKey("model.adapters", &ModelSettings::adapters, adapterKeys(), {});
    Key<Recipe> adapters = key(list.name, &Recipe::model, list.codec, std::move(info));
    adapters.readItem = [read = list.readItem](Recipe& recipe, const std::string& item, const Value& value) {
        read(recipe.model, item, value);
    };
    adapters.itemKeys = list.itemKeys;
    return adapters;
}

// Reading a key also marks it as chosen.
KeyTable<Recipe> withChosenTracking(KeyTable<Recipe> table) {
    for (Key<Recipe>& each : table) {
        each.codec.read = [name = each.name, read = each.codec.read](Recipe& recipe, const Value& value) {
            read(recipe, value);
            recipe.chosen.insert(name);
        };
        if (each.readItem)
            each.readItem = [name = each.name, read = each.readItem](Recipe& recipe, const std::string& item,
                                                                     const Value& value) {
                read(recipe, item, value);
                if (name == "groups")
                    noteGroupEdit(recipe, item, value);
                else
                    recipe.chosen.insert(name);
            };
    }
    return table;
}

// The rows of a table, by their keys, after any other choices.
template <class Spec>
Codec<const Spec*> oneRowOf(const std::vector<const Spec*>& rows,
                            std::vector<std::pair<std::string, const Spec*>> choices = {}) {
    for (const Spec* row : rows)
        choices.emplace_back(row->key, row);
    Codec<const Spec*> codec = oneOf(choices);
    for (const Spec* row : rows)
        codec.optionTitles[row->key] = row->title;
    return codec;
}

bool usedByMethod(const Group& group, const std::string& key) {
    return group.method->recipeKeys.contains(key);
}

bool usedByOptimizer(const Recipe& recipe, const std::string& key) {
    return recipe.optimizer.spec().recipeKeys.contains(key);
}

bool usedByFamily(const FamilySpec& family, const std::string& key) {
    return family.uses(key);
}

bool hasComponent(const FamilySpec& family, const std::string& key) {
    return family.findComponent(split(key, '.').back()) != nullptr;
}

bool hasReplaceableTokenizer(const FamilySpec& family, const std::string& /*key*/) {
    return family.replaceableTokenizerOwner() != nullptr;
}

bool hasTextEncoder(const FamilySpec& family, const std::string& /*key*/) {
    return std::ranges::count(family.components, Role::TextEncoder, &ComponentSpec::role) > 0;
}

template <ScheduleKind Kind>
bool usedBySchedule(const Recipe& recipe, const std::string& /*key*/) {
    return recipe.schedule.kind == Kind;
}

template <TimeDistribution Distribution>
bool usedByDistribution(const Recipe& recipe, const std::string& /*key*/) {
    return recipe.timesteps.distribution == Distribution;
}

} // namespace

// clang-format off
const KeyTable<DataSource>& dataKeys() {
    static const KeyTable<DataSource> table{
        key("path", &DataSource::path, path(),
            {.title = "Path", .help = "A folder, an image, an archive, a table of captions or a kohya dataset TOML.",
             .level = FormLevel::None}),
        key("repeats", &DataSource::repeats, integer(1, 10'000),
            {.title = "Repeats", .help = "How often each image comes up in an epoch, times any repeats that its folder's name gives.",
             .aliases = "num_repeats dataset_repeats balancing"}),
        key("share", &DataSource::share, number(0, 1),
            {.title = "Share of steps", .help = "The share of the steps that these images get, such as 0.25, in place of repeats; 0 is none. Datasets without one divide the rest.",
             .aliases = "weight probability balancing"}),
        key("trigger", &DataSource::trigger, text(),
            {.title = "Trigger words", .help = "Put before each caption that lacks them, or in place of `[trigger]`.",
             .aliases = "trigger_word instance_prompt caption_prefix activation", .level = FormLevel::Basic}),
        key("caption", &DataSource::caption, text(),
            {.title = "Fallback caption", .help = "The caption of images that have none, as in a .txt or .caption file, and the class prompt of regularisation images.",
             .aliases = "default_caption class_tokens class_prompt caption_extension"}),
        key("caption_column", &DataSource::captionColumn, text(),
            {.title = "Caption column", .help = "The column of a table that holds the captions, where its name does not show it."}),
        key("caption_lines", &DataSource::captionLines,
            oneOf<CaptionLines>({{"auto", CaptionLines::Auto}, {"joined", CaptionLines::Joined}, {"alternatives", CaptionLines::Alternatives}}),
            {.title = "Caption lines", .help = "Whether a caption file's lines are one caption, or alternatives of which each step takes one. `auto` joins paragraphs, JSON and tag lists.",
             .aliases = "multi-line"}),
        key("wildcards", &DataSource::wildcards, flag(),
            {.title = "Wildcards", .help = "Whether `{red|crimson}` in a caption stands for one of its words.",
             .aliases = "enable_wildcard"}),
        key("keep_tokens_separator", &DataSource::keepSeparator, text(),
            {.title = "Keep tokens separator", .help = "Sets off the tags that a shuffle and tag dropout leave in place."}),
        key("secondary_separator", &DataSource::secondarySeparator, text(),
            {.title = "Secondary separator", .help = "Stands for a comma between tags that a shuffle keeps together."}),
        key("subfolders", &DataSource::subfolders, flag(),
            {.title = "Subfolders", .help = "Whether the images in inner folders are trained on too.",
             .aliases = "include_subdirectories recursive"}),
        key("kohya_folders", &DataSource::kohyaFolders, flag(),
            {.title = "kohya's folders", .help = "Whether a folder named like `10_sks dog` gives repeats and a caption.",
             .aliases = "dreambooth"}),
        key("flip", &DataSource::flip, flag(),
            {.title = "Flip", .help = "Whether an image is mirrored half of the time.",
             .aliases = "flip_aug flip_x enable_random_flip augmentation"}),
        key("random_crop", &DataSource::randomCrop, flag(),
            {.title = "Random crop", .help = "Whether an image is cropped at a random one of five offsets, in place of a centre crop.",
             .aliases = "enable_crop_jitter augmentation"}),
        key("leave_out", &DataSource::leaveOut, texts(),
            {.title = "Leave out", .help = "Images not to train on, named as `burnish data` names them.",
             .level = FormLevel::None}),
        key("prior", &DataSource::prior, flag(),
            {.title = "Regularisation", .help = "Whether this folder holds regularisation images, for prior preservation. Add it beside your training images. If it is missing or empty, the base model first generates them from the lines of its fallback caption.",
             .aliases = "is_reg reg_data_dir regularization class images dreambooth prior_prediction"}),
        key("masks", &DataSource::masks,
            oneOf<MaskSource>({{"none", MaskSource::None}, {"files", MaskSource::Files}, {"alpha", MaskSource::Alpha}}),
            {.title = "Masks", .help = "What says which parts of an image count in the loss: the white of a file such as `a-masklabel.png`, or what is opaque.",
             .aliases = "masked_loss masked_training alpha_mask"}),
        key("mask_folder", &DataSource::maskFolder, path(),
            {.title = "Mask folder", .help = "Where masks are files, a folder whose masks are named as their images are.",
             .aliases = "conditioning_data_dir mask_path"}),
        key("references", &DataSource::references, paths(),
            {.title = "References", .help = "For editing: folders of source images, named as their targets are. The caption is the instruction.",
             .aliases = "control_path control_directory kontext edit pairs"}),
    };
    return table;
}

const KeyTable<FrozenAdapterSettings>& adapterKeys() {
    static const KeyTable<FrozenAdapterSettings> table{
        key("path", &FrozenAdapterSettings::path, componentName(),
            {.title = "Path", .help = "A LoRA, DoRA, LoHa or LoKr."}),
        key("strength", &FrozenAdapterSettings::strength, number(-100, 100),
            {.title = "Strength", .help = "Multiplies its effect."}),
        key("during", &FrozenAdapterSettings::during,
            oneOf<AdapterUse>({{"training", AdapterUse::Training}, {"previews", AdapterUse::Previews}, {"both", AdapterUse::Both}}),
            {.title = "During", .help = "`training` covers validation, and `previews` every generated image."}),
    };
    return table;
}

const KeyTable<Group>& groupKeys() {
    static const KeyTable<Group> table{
        key("name", &Group::name, text(),
            {.title = "Name", .help = "What the group is known by. Required, and unique."}),
        key("method", &Group::method, oneRowOf(methodSpecs()),
            {.title = "Method", .help = "What is trained: the layers' own weights, an adapter on each linear and convolution layer, or a textual inversion embedding. Only an adapter, such as a LoRA, has a rank (network dim) and an alpha.",
             .aliases = "network_module network type algo lycoris locon peft_type training_method dora_wd lora_decompose fine-tune"}),
        key("match", &Group::match, texts(),
            {.title = "Layers", .help = "Globs over layer names, in which `*` crosses dots. Required, except for an embedding.",
             .aliases = "layer_filter only_if_contains target_modules network_train_unet_only train_text_encoder", .applies = usedByMethod}),
        key("rank", &Group::rank, integer(1, maxRank),
            {.title = "Rank", .help = "The rank of the LoRA or other adapter, on convolutions too.",
             .aliases = "network_dim conv_dim lora_rank linear dimension", .applies = usedByMethod, .level = FormLevel::Basic}),
        key("alpha", &Group::alpha, autoOr(number(0.001, 4096)),
            {.title = "Alpha", .help = "The adapter is scaled by alpha / rank. `auto` is the rank.",
             .aliases = "network_alpha conv_alpha lora_alpha linear_alpha", .applies = usedByMethod, .level = FormLevel::Basic}),
        key("lr", &Group::learningRate, number(0, 1),
            {.title = "Learning rate", .help = "The learning rate of this group's layers, at its peak.",
             .aliases = "learning_rate unet_lr text_encoder_lr", .level = FormLevel::Basic}),
        key("from_step", &Group::fromStep, integer(0, maxSteps),
            {.title = "From step", .help = "The group joins once this many steps are done."}),
        key("until_step", &Group::untilStep, integer(0, maxSteps),
            {.title = "Until step", .help = "The group leaves after this step; 0 is never.",
             .aliases = "stop_text_encoder_training stop_training_after"}),
        key("dora_axis", &Group::doraAxis, oneOf<DoraAxis>({{"inputs", DoraAxis::Inputs}, {"outputs", DoraAxis::Outputs}}),
            {.title = "DoRA axis", .help = "Whether a DoRA has a magnitude for each input, as ComfyUI and A1111 expect, or for each output, as PEFT does.",
             .aliases = "wd_on_output lora_decompose_output_axis", .applies = usedByMethod}),
        key("factor", &Group::factor, autoOr(integer(1, 4096)),
            {.title = "LoKr factor", .help = "The most rows and columns of a LoKr's small matrix. A lower one makes a larger file, and `auto` the smallest.",
             .aliases = "lokr_factor lokr_decompose_factor", .applies = usedByMethod}),
        key("dropout", &Group::dropout, number(0, 0.9),
            {.title = "Dropout", .help = "Dropout between a LoRA's down and up projections.",
             .aliases = "network_dropout dropout_probability", .applies = usedByMethod}),
        key("rank_dropout", &Group::rankDropout, number(0, 0.9),
            {.title = "Rank dropout", .help = "The share of an adapter's ranks that a step leaves out.",
             .applies = usedByMethod}),
        key("module_dropout", &Group::moduleDropout, number(0, 0.9),
            {.title = "Module dropout", .help = "The share of the adapters that a step leaves out.",
             .applies = usedByMethod}),
        key("lora_plus", &Group::loraPlus, number(0.01, 1000),
            {.title = "LoRA+", .help = "How many times the learning rate the up projection learns at, such as 16.",
             .aliases = "loraplus_lr_ratio", .applies = usedByMethod}),
        key("token", &Group::token, text(),
            {.title = "Token", .help = "The word for an embedding, which the captions must hold. Required.",
             .aliases = "token_string placeholder textual inversion", .applies = usedByMethod, .level = FormLevel::Basic}),
        key("starts_as", &Group::initText, text(),
            {.title = "Initial text", .help = "Known words that an embedding starts from, such as `dog`. Without any, it starts as the token is spelt.",
             .aliases = "init_word initial_embedding_text init_words", .applies = usedByMethod}),
        key("vectors", &Group::vectors, integer(1, 75),
            {.title = "Vectors", .help = "How many tokens an embedding takes in a caption.",
             .aliases = "num_vectors_per_token token_count tokens", .applies = usedByMethod}),
    };
    return table;
}

const KeyTable<SamplePrompt>& promptKeys() {
    static const KeyTable<SamplePrompt> table{
        key("prompt", &SamplePrompt::text, text(),
            {.title = "Prompt", .help = "The text. `[trigger]` stands for the trigger words."}),
        key("width", &SamplePrompt::width, autoOr(integer(minImageSide, maxImageSide)),
            {.title = "Width", .help = "`auto` is `preview.size`."}),
        key("height", &SamplePrompt::height, autoOr(integer(minImageSide, maxImageSide)),
            {.title = "Height", .help = "`auto` is `preview.size`."}),
        key("seed", &SamplePrompt::seed, autoOr(integer(0, maxSeed)),
            {.title = "Seed", .help = "`auto` is the run's seed plus the sample's number."}),
        key("negative", &SamplePrompt::negative, autoOr(text()),
            {.title = "Negative", .help = "`auto` is `preview.negative`.", .aliases = "negative_prompt"}),
        key("references", &SamplePrompt::references, paths(),
            {.title = "References", .help = "The images to edit. The first gives its shape to an `auto` size.", .aliases = "ctrl_img control_image_path"}),
    };
    return table;
}

const KeyTable<Recipe>& recipeKeys() {
    static const KeyTable<Recipe> table = withChosenTracking({
        key("name", &Recipe::name, runName(),
            {.title = "Name", .help = "Of the run and its exports. Without one, they take the name of the run's folder.",
             .aliases = "output_name", .level = FormLevel::Basic}),
        key("model.base", &Recipe::model, &ModelSettings::base, modelName(),
            {.title = "Model", .help = "The model to start from. `model: M` is short for this.",
             .level = FormLevel::None}),
        key("model.unet", &Recipe::model, &ModelSettings::unet, componentName(),
            {.title = "UNet", .help = "A folder or file with another UNet.",
             .family = hasComponent}),
        key("model.transformer", &Recipe::model, &ModelSettings::transformer, componentName(),
            {.title = "Transformer", .help = "A folder or file with another transformer.",
             .aliases = "dit diffusion model", .family = hasComponent}),
        key("model.vae", &Recipe::model, &ModelSettings::vae, componentName(),
            {.title = "VAE", .help = "A folder or file with another VAE.",
             .aliases = "ae vae_path autoencoder", .family = hasComponent}),
        key("model.text_encoder", &Recipe::model, &ModelSettings::textEncoder, componentName(),
            {.title = "Text encoder", .help = "A folder or file with another text encoder.",
             .aliases = "clip_l qwen3", .family = hasComponent}),
        key("model.text_encoder_2", &Recipe::model, &ModelSettings::secondTextEncoder, componentName(),
            {.title = "Text encoder 2", .help = "A folder or file with another second text encoder.",
             .aliases = "t5xxl clip_g", .family = hasComponent}),
        key("model.tokenizer", &Recipe::model, &ModelSettings::tokenizer, componentName(),
            {.title = "Tokenizer", .help = "A folder or file with the tokenizer of a T5 or Qwen encoder.",
             .family = hasReplaceableTokenizer}),
        adaptersKey(
            {.title = "Frozen adapters", .help = "LoRAs that act on the model, and never enter a checkpoint or an export.",
             .aliases = "base_weights assistant_lora_path inference_lora_path training adapter helper de-distill lightning turbo"}),
        key("model.family", &Recipe::model, &ModelSettings::family,
            oneOf(familyChoices()),
            {.title = "Family", .help = "What a single file holds. `auto` tells it from the shapes.",
             .aliases = "v2 is_xl model_type arch", .family = usedByFamily}),
        key("model.prediction", &Recipe::model, &ModelSettings::prediction,
            oneOf<Prediction>({{"auto", Prediction::Auto}, {"epsilon", Prediction::Epsilon}, {"v", Prediction::Velocity}, {"flow", Prediction::Flow}}),
            {.title = "Prediction", .help = "What the model predicts. `auto` is what its files say, or else what its output shows.",
             .aliases = "v_parameterization is_v_pred force_v_prediction", .family = usedByFamily}),
        key("model.convert_prediction", &Recipe::model, &ModelSettings::convertsPrediction, flag(),
            {.title = "Convert prediction", .help = "Whether the run is meant to teach the model another prediction type than it has.",
             .family = usedByFamily}),
        key("model.distilled", &Recipe::model, &ModelSettings::distilled, autoOr(flag()),
            {.title = "Distilled", .help = "Whether it is its family's few-step model (Turbo), and not base. `auto` is what its config or its published name says.",
             .family = usedByFamily}),
        key("model.clip_skip", &Recipe::model, &ModelSettings::clipSkip, autoOr(integer(1, 32)),
            {.title = "CLIP skip", .help = "1 reads the text encoder's last layer, 2 the one before. SDXL takes 1 as 2. `auto` is what the model's file states, or else 1.",
             .aliases = "text_encoder_layer_skip", .family = usedByFamily}),
        key("model.exclamation_pads", &Recipe::model, &ModelSettings::exclamationPads, flag(),
            {.title = "Read ! as padding", .help = "Whether SD 2 and SDXL's second encoder read a `!` as padding, as diffusers does and ComfyUI does not.",
             .family = usedByFamily}),
        key("model.random", &Recipe::model, &ModelSettings::random, texts(),
            {.title = "Random weights", .help = "Which of `unet`, `transformer` and the text encoders start from random weights. They need only their configs.",
             .aliases = "from scratch"}),
        key("model.zero_terminal_snr", &Recipe::model, &ModelSettings::zeroTerminalSnr, autoOr(flag()),
            {.title = "Zero terminal SNR", .help = "Whether the last timestep is pure noise, so that very dark and very bright images can be learnt. It needs v-prediction. `auto` is what the model says.",
             .aliases = "ztsnr rescale_noise_scheduler_to_zero_terminal_snr", .family = usedByFamily}),
        key("model.text_tokens", &Recipe::model, &ModelSettings::textTokens, autoOr(integer(16, 4096)),
            {.title = "Text tokens", .help = "The length that a flow model cuts every text to, and that FLUX.1 and FLUX.2 pad it to. `auto` is 256 for schnell, 4096 for FLUX.3 and otherwise 512, or what an export of Burnish's states. Fewer are faster, but the model is used to more.",
             .aliases = "t5xxl_max_token_length sequence_length", .family = usedByFamily}),
        key("model.training_guidance", &Recipe::model, &ModelSettings::trainingGuidance, number(0, 100),
            {.title = "Training guidance", .help = "The guidance that FLUX.1 dev is given while it trains. At 1, a LoRA leaves its built-in guidance working.",
             .aliases = "guidance_scale", .family = usedByFamily}),

        key("goal", &Recipe::goal,
            oneOf<Goal>({{"auto", Goal::Auto}, {"subject", Goal::Subject}, {"style", Goal::Style}, {"full", Goal::Full}}),
            {.title = "Goal", .help = "What the run is for, which chooses the defaults of other keys. `auto` keeps those of the model.",
             .level = FormLevel::None}),
        listKey("data", &Recipe::data, dataKeys(),
            {.title = "Images", .help = "The images to train on."}),
        key("captions.dropout", &Recipe::captions, &CaptionSettings::dropout, number(0, 1),
            {.title = "Dropout", .help = "The share of captions replaced by an empty one, which keeps CFG working.",
             .aliases = "caption_dropout_rate", .family = hasTextEncoder}),
        key("captions.shuffle", &Recipe::captions, &CaptionSettings::shuffle, flag(),
            {.title = "Shuffle", .help = "Whether the tags between a caption's commas come in one of eight orders.",
             .aliases = "shuffle_caption shuffle_tokens enable_tag_shuffling", .family = hasTextEncoder}),
        key("captions.tag_dropout", &Recipe::captions, &CaptionSettings::tagDropout, number(0, 1),
            {.title = "Tag dropout", .help = "The chance that each tag between a caption's commas is left out, in eight variants of the caption.",
             .aliases = "caption_tag_dropout_rate token_dropout_rate tag_dropout_probability", .family = hasTextEncoder}),
        key("captions.keep_tags", &Recipe::captions, &CaptionSettings::keepTags, integer(0, 1000),
            {.title = "Keep tokens", .help = "How many leading tags a shuffle and tag dropout leave in place, after the trigger.",
             .aliases = "keep_tokens keep_tags_count", .family = hasTextEncoder}),
        resolutionKey(
            {.title = "Resolution", .help = "The training size in pixels: every bucket has at most the area of this square. With several, such as 512, 768, each image is trained at each. `auto` is the model's own.",
             .aliases = "max_resolution image size multi-resolution", .level = FormLevel::Basic}),
        key("buckets.enabled", &Recipe::buckets, &BucketSettings::enabled, flag(),
            {.title = "Enabled", .help = "Whether each image gets the bucket nearest to its shape, or all are cropped to the square.",
             .aliases = "enable_bucket aspect_ratio_bucketing"}),
        key("buckets.step", &Recipe::buckets, &BucketSettings::step, autoOr(integer(1, 1024)),
            {.title = "Step", .help = "Buckets' sides are multiples of this. `auto` is 64, or less for a resolution under 512.",
             .aliases = "bucket_reso_steps bucket_tolerance"}),
        key("buckets.min_side", &Recipe::buckets, &BucketSettings::minSide, autoOr(integer(1, 4096)),
            {.title = "Min side", .help = "The shortest side of a bucket. `auto` is half of the lowest resolution.",
             .aliases = "min_bucket_reso"}),
        key("buckets.max_side", &Recipe::buckets, &BucketSettings::maxSide, autoOr(integer(8, 8192)),
            {.title = "Max side", .help = "The longest side of a bucket. `auto` is twice the largest resolution.",
             .aliases = "max_bucket_reso"}),
        key("buckets.upscale", &Recipe::buckets, &BucketSettings::upscale, flag(),
            {.title = "Upscale small images", .help = "Whether a small image is enlarged to fill its bucket, or gets a smaller one.",
             .aliases = "bucket_no_upscale"}),

        lengthKey("steps", &Recipe::steps, &Recipe::epochs,
            {.title = "Steps", .help = "The run's length in optimiser steps.",
             .aliases = "max_train_steps", .level = FormLevel::Basic}),
        lengthKey("epochs", &Recipe::epochs, &Recipe::steps,
            {.title = "Epochs", .help = "The run's length in passes over the data, in place of `steps`.",
             .aliases = "max_train_epochs", .level = FormLevel::Basic}),
        key("batch_size", &Recipe::batchSize, integer(1, 65'536),
            {.title = "Batch size", .help = "Images per optimiser step. An epoch's last batch may be short.",
             .aliases = "train_batch_size", .level = FormLevel::Basic}),
        key("micro_batch", &Recipe::microBatch, autoOr(integer(1, 65'536)),
            {.title = "Micro-batch", .help = "Images in one pass; gradient accumulation makes up the batch. `auto` takes as many as fit and are any faster.",
             .aliases = "gradient_accumulation_steps vram"}),
        key("seed", &Recipe::seed, integer(0, maxSeed),
            {.title = "Seed", .help = "Decides the data order, the noise, the adapters' start and the samples' seeds.",
             .aliases = "training_seed"}),
        key("precision", &Recipe::precision,
            oneOf<Precision>({{"auto", Precision::Auto}, {"fp32", Precision::Fp32}, {"bf16", Precision::Bf16}, {"fp16", Precision::Fp16}}),
            {.title = "Precision", .help = "Of the forward and backward passes; fp16 adds a loss scaler. Trained tensors stay in fp32. `auto` is bf16 on a GPU that has it, fp16 on an older one. On a CPU it is bf16 for a full-size model if the processor has it, and otherwise fp32.",
             .aliases = "mixed_precision train_dtype dtype amp"}),
        key("matmul", &Recipe::matmul,
            oneOf<Matmul>({{"auto", Matmul::Auto}, {"plain", Matmul::Plain}, {"int8", Matmul::Int8}, {"fp8", Matmul::Fp8}}),
            {.title = "8-bit matmuls", .help = "How the denoiser's frozen linear layers multiply. `int8` and `fp8` keep their weights in that format and quantise the activations too, which is lossy and faster. `auto` does so where the weights are in 8 bits anyway, or in place of block swap.",
             .aliases = "w8a8 int8 fp8 scaled_mm quantized_matmul products speed"}),
        key("tf32", &Recipe::tf32, flag(),
            {.title = "TF32", .help = "Lets a GPU use TF32 for fp32 matmuls, which is faster and keeps three digits.",
             .aliases = "allow_tf32"}),
        key("deterministic", &Recipe::deterministic, autoOr(flag()),
            {.title = "Deterministic", .help = "Holds a GPU to kernels that give the same bits each time. `auto` does so on the cards where that costs little. Saved state is restored exactly either way.",
             .aliases = "reproducible"}),
        key("memory.budget", &Recipe::memory, &MemorySettings::budgetBytes, autoOr(byteSize()),
            {.title = "Budget", .help = "The most memory that the run may take of each device. `auto` is what the device has free.",
             .aliases = "low_vram lowram ram gpu vram"}),
        key("memory.recompute", &Recipe::memory, &MemorySettings::recompute, autoOr(flag()),
            {.title = "Gradient checkpointing", .help = "Each block keeps only its input, and runs again in the backward pass. A step takes about 40 % longer.",
             .aliases = "activation vram"}),
        key("memory.recompute_blocks", &Recipe::memory, &MemorySettings::recomputeBlocks, autoOr(integer(0, 10'000)),
            {.title = "Checkpointed blocks", .help = "How many of the denoiser's blocks gradient checkpointing covers. They keep attention's output; 0 is all, without that. `auto` is the fewest that fit, or 0 if you turned it on yourself.",
             .aliases = "partial selective activation vram", .applies = [](const Recipe& recipe, const std::string&) { return recipe.memory.recompute.value_or(true); }}),
        key("memory.unload_encoders", &Recipe::memory, &MemorySettings::unloadEncoders, autoOr(flag()),
            {.title = "Unload encoders", .help = "Latents and text encodings are always cached. This frees the VAE and the text encoders afterwards, before the denoiser is loaded.",
             .aliases = "unload_text_encoder cache_latents cache_text_encoder_outputs cache_text_embeddings latent_caching vram"}),
        key("memory.ema_on_host", &Recipe::memory, &MemorySettings::emaOnHost, autoOr(flag()),
            {.title = "EMA on the CPU", .help = "Whether the EMA is kept out of VRAM.",
             .aliases = "vram", .applies = [](const Recipe& recipe, const std::string&) { return recipe.ema > 0; }}),
        key("memory.offload_blocks", &Recipe::memory, &MemorySettings::offloadBlocks, autoOr(integer(0, 10'000)),
            {.title = "Block swap", .help = "How many of the denoiser's blocks keep their frozen weights out of VRAM, largest first.",
             .aliases = "blocks_to_swap layer_offloading layer_offload_fraction vram"}),
        key("memory.tile_vae", &Recipe::memory, &MemorySettings::tileVae,
            oneOf<Tiling>({{"auto", Tiling::Auto}, {"never", Tiling::Never}, {"previews", Tiling::Previews}, {"always", Tiling::Always}}),
            {.title = "Tiled VAE", .help = "When the VAE takes an image in tiles. `always` is lossy, since it encodes the training images so.",
             .aliases = "vae_tiling vram"}),
        key("memory.base", &Recipe::memory, &MemorySettings::base,
            oneOf<BaseFormat>({{"auto", BaseFormat::Auto}, {"stored", BaseFormat::Stored}, {"int8", BaseFormat::Int8}, {"fp8", BaseFormat::Fp8}, {"nf4", BaseFormat::Nf4}}),
            {.title = "Quantisation", .help = "How the denoiser's frozen weights are kept. `int8`, `fp8` and `nf4` are lossy.",
             .aliases = "fp8_base quantize quantization qtype weight_dtype qlora vram"}),
        listKey("groups", &Recipe::groups, groupKeys(),
            {.title = "Groups", .help = "What is trained."}),

        key("optimizer.name", &Recipe::optimizer, &OptimizerSettings::kind, oneRowOf(optimizerSpecs(), {{"auto", nullptr}}),
            {.title = "Optimiser", .help = "`auto` is AdamW, with its moments in 8 bits if nothing else fits.",
             .aliases = "optimizer_type use_8bit_adam", .level = FormLevel::Basic}),
        key("optimizer.weight_decay", &Recipe::optimizer, &OptimizerSettings::weightDecay, number(0, 10),
            {.title = "Weight decay", .help = "Decoupled weight decay, on every trained tensor. SGD adds it to the gradient."}),
        key("optimizer.beta1", &Recipe::optimizer, &OptimizerSettings::beta1, number(0, 0.999999),
            {.title = "Beta 1", .help = "The decay of the gradients' running mean.",
             .aliases = "betas", .applies = usedByOptimizer}),
        key("optimizer.beta2", &Recipe::optimizer, &OptimizerSettings::beta2, number(0, 0.999999),
            {.title = "Beta 2", .help = "The decay of the squared gradients' running mean. In Lion, that of the momentum, usually 0.99.",
             .aliases = "betas", .applies = usedByOptimizer}),
        key("optimizer.epsilon", &Recipe::optimizer, &OptimizerSettings::epsilon, number(1e-30, 1),
            {.title = "Epsilon", .help = "Added to the update's denominator.",
             .aliases = "eps", .applies = usedByOptimizer}),
        key("optimizer.clip", &Recipe::optimizer, &OptimizerSettings::clip, number(0, 10'000),
            {.title = "Gradient clipping", .help = "The largest norm of all gradients together; 0 turns clipping off.",
             .aliases = "max_grad_norm clip_grad_norm"}),
        key("optimizer.max_norm", &Recipe::optimizer, &OptimizerSettings::maxNorm, number(0, 10'000),
            {.title = "Max norm", .help = "After each step, an adapter whose change of its layer has a larger norm is scaled down to this, such as 1; 0 is no limit.",
             .aliases = "scale_weight_norms", .applies = [](const Recipe& recipe, const std::string&) { return std::ranges::any_of(recipe.groups, &Group::isAdapter); }}),
        key("optimizer.momentum", &Recipe::optimizer, &OptimizerSettings::momentum, number(0, 0.999999),
            {.title = "Momentum", .help = "The decay of the momentum buffer.",
             .applies = usedByOptimizer}),
        key("optimizer.nesterov", &Recipe::optimizer, &OptimizerSettings::nesterov, flag(),
            {.title = "Nesterov", .help = "Whether SGD's momentum is Nesterov's. Muon's always is.",
             .applies = usedByOptimizer}),
        key("optimizer.d0", &Recipe::optimizer, &OptimizerSettings::d0, number(1e-12, 1),
            {.title = "d0", .help = "Prodigy's first learning rate.",
             .applies = usedByOptimizer}),
        key("optimizer.d_coef", &Recipe::optimizer, &OptimizerSettings::dCoefficient, number(0.001, 100),
            {.title = "d coefficient", .help = "Scales the learning rate that Prodigy finds; usually from 0.5 to 2.",
             .applies = usedByOptimizer}),
        key("optimizer.growth_rate", &Recipe::optimizer, &OptimizerSettings::growthRate, number(0, 1000),
            {.title = "Growth rate", .help = "The most that Prodigy's learning rate is multiplied by in a step, such as 1.02; 0 is no limit.",
             .applies = usedByOptimizer}),
        key("optimizer.bias_correction", &Recipe::optimizer, &OptimizerSettings::biasCorrection, flag(),
            {.title = "Bias correction", .help = "Whether Prodigy corrects its moments for their start at zero, as Adam does.",
             .aliases = "use_bias_correction", .applies = usedByOptimizer}),
        key("optimizer.safeguard_warmup", &Recipe::optimizer, &OptimizerSettings::safeguardWarmup, flag(),
            {.title = "Safeguard warm-up", .help = "Keeps a warm-up from making Prodigy find too high a learning rate.",
             .applies = usedByOptimizer}),
        key("schedule.name", &Recipe::schedule, &ScheduleSettings::kind,
            oneOf<ScheduleKind>({{"constant", ScheduleKind::Constant}, {"cosine", ScheduleKind::Cosine}, {"cosine_restarts", ScheduleKind::CosineRestarts},
                {"linear", ScheduleKind::Linear}, {"polynomial", ScheduleKind::Polynomial}, {"exponential", ScheduleKind::Exponential}, {"wsd", ScheduleKind::Wsd}}),
            {.title = "Scheduler", .help = "What the learning rate does after the warm-up. `wsd` holds it, and then lets it fall along a cosine.",
             .aliases = "lr_scheduler learning_rate_scheduler"}),
        key("schedule.from_step", &Recipe::schedule, &ScheduleSettings::fromStep, integer(0, maxSteps),
            {.title = "From step", .help = "The schedule starts again from its peak at this step; 0 is never. Training more sets it, once the learning rate has decayed.",
             .aliases = "restart"}),
        key("schedule.warmup", &Recipe::schedule, &ScheduleSettings::warmup, autoOr(integer(0, maxSteps)),
            {.title = "Warm-up", .help = "Steps over which the learning rate rises from 0. `auto` is a fortieth of the run, and at most 100.",
             .aliases = "lr_warmup_steps learning_rate_warmup_steps"}),
        key("schedule.floor", &Recipe::schedule, &ScheduleSettings::floor, autoOr(number(0, 1)),
            {.title = "Floor", .help = "The share of its peak that the learning rate falls to. `auto` is 0, or 0.01 for `exponential`.",
             .aliases = "lr_scheduler_min_lr_ratio learning_rate_min_factor"}),
        key("schedule.cycles", &Recipe::schedule, &ScheduleSettings::cycles, integer(1, 100'000),
            {.title = "Cycles", .help = "How often `cosine_restarts` falls from the peak.",
             .aliases = "lr_scheduler_num_cycles learning_rate_cycles", .applies = usedBySchedule<ScheduleKind::CosineRestarts>}),
        key("schedule.power", &Recipe::schedule, &ScheduleSettings::power, number(0.01, 100),
            {.title = "Power", .help = "The power of `polynomial`.",
             .aliases = "lr_scheduler_power", .applies = usedBySchedule<ScheduleKind::Polynomial>}),
        key("schedule.decay", &Recipe::schedule, &ScheduleSettings::decay, autoOr(integer(1, maxSteps)),
            {.title = "Decay steps", .help = "The last steps, over which `wsd` falls. `auto` is a fifth of the run.",
             .aliases = "lr_decay_steps", .applies = usedBySchedule<ScheduleKind::Wsd>}),
        key("ema", &Recipe::ema, number(0, 0.999999),
            {.title = "EMA", .help = "The decay of an EMA of the weights, after its warm-up; 0 is none.",
             .aliases = "ema_decay use_ema exponential moving average"}),
        key("loss.kind", &Recipe::loss, &LossSettings::kind, oneOf<LossKind>({{"mse", LossKind::Mse}, {"huber", LossKind::Huber}}),
            {.title = "Kind", .help = "How the prediction is compared with its target.",
             .aliases = "loss_type l2"}),
        key("loss.huber_c", &Recipe::loss, &LossSettings::huberC, number(1e-4, 100),
            {.title = "Huber c", .help = "The error at which Huber's loss turns from a square into a line.",
             .aliases = "huber_delta", .applies = [](const Recipe& recipe, const std::string&) { return recipe.loss.kind == LossKind::Huber; }}),
        key("loss.min_snr", &Recipe::loss, &LossSettings::minSnr, number(0, 1000),
            {.title = "Min-SNR", .help = "The gamma of Min-SNR weighting, usually 5; 0 is none.",
             .aliases = "min_snr_gamma loss_weight_fn"}),
        key("loss.debiased", &Recipe::loss, &LossSettings::debiased, flag(),
            {.title = "Debiased estimation", .help = "Whether noisier timesteps weigh more.",
             .aliases = "debiased_estimation_loss loss_weight_fn"}),
        key("loss.noise_offset", &Recipe::loss, &LossSettings::noiseOffset, number(0, 1),
            {.title = "Noise offset", .help = "How much noise moves each channel as a whole, such as 0.1.",
             .aliases = "offset_noise_weight"}),
        key("loss.multires_iterations", &Recipe::loss, &LossSettings::multiresIterations, integer(0, 100),
            {.title = "Multires noise iterations", .help = "Levels of ever coarser noise to add, such as 6.",
             .aliases = "multires_noise_iterations pyramid multi-resolution"}),
        key("loss.multires_discount", &Recipe::loss, &LossSettings::multiresDiscount, number(0, 1),
            {.title = "Multires noise discount", .help = "Each level's strength, relative to the level before.",
             .aliases = "multires_noise_discount pyramid", .applies = [](const Recipe& recipe, const std::string&) { return recipe.loss.multiresIterations > 0; }}),
        key("loss.input_perturbation", &Recipe::loss, &LossSettings::inputPerturbation, number(0, 1),
            {.title = "Input perturbation", .help = "Extra noise in the input only, such as 0.1.",
             .aliases = "ip_noise_gamma perturbation_noise_weight"}),
        key("loss.perceptual", &Recipe::loss, &LossSettings::perceptual, number(0, 100),
            {.title = "Perceptual", .help = "The weight of LPIPS on the decoded prediction, such as 0.05."}),
        key("loss.unmasked", &Recipe::loss, &LossSettings::unmasked, number(0, 1),
            {.title = "Unmasked weight", .help = "The weight of what a mask leaves out. At 0, nothing holds the model to a sensible background.",
             .aliases = "unmasked_weight mask_min_value"}),
        key("timesteps.min", &Recipe::timesteps, &TimestepSettings::min, number(0, TimestepSettings::span),
            {.title = "Min", .help = "The least noisy timestep that is trained, where 0 is clean and 1000 is noise.",
             .aliases = "min_timestep min_noising_strength min_denoising_steps"}),
        key("timesteps.max", &Recipe::timesteps, &TimestepSettings::max, number(0, TimestepSettings::span),
            {.title = "Max", .help = "Every trained timestep is below this.",
             .aliases = "max_timestep max_noising_strength max_denoising_steps"}),
        key("timesteps.distribution", &Recipe::timesteps, &TimestepSettings::distribution,
            oneOf<TimeDistribution>({{"uniform", TimeDistribution::Uniform}, {"logit_normal", TimeDistribution::LogitNormal}, {"mode", TimeDistribution::Mode}}),
            {.title = "Distribution", .help = "How timesteps are sampled. The last two favour the middle, and `mode` neglects the ends less.",
             .aliases = "timestep_sampling timestep_type timestep_distribution weighting_scheme sigmoid"}),
        key("timesteps.mean", &Recipe::timesteps, &TimestepSettings::mean, number(-10, 10),
            {.title = "Mean", .help = "The mean of `logit_normal`. Above 0 it favours noisy timesteps.",
             .aliases = "logit_mean noising_bias", .applies = usedByDistribution<TimeDistribution::LogitNormal>}),
        key("timesteps.spread", &Recipe::timesteps, &TimestepSettings::spread, number(0.01, 10),
            {.title = "Spread", .help = "The standard deviation of `logit_normal`.",
             .aliases = "logit_std sigmoid_scale noising_weight", .applies = usedByDistribution<TimeDistribution::LogitNormal>}),
        key("timesteps.mode_scale", &Recipe::timesteps, &TimestepSettings::modeScale, number(-1, 1.75),
            {.title = "Mode scale", .help = "How much `mode` favours the middle; 0 is uniform.",
             .applies = usedByDistribution<TimeDistribution::Mode>}),
        key("timesteps.shift", &Recipe::timesteps, &TimestepSettings::shift, autoOr(number(0.01, 100)),
            {.title = "Shift", .help = "Above 1, moves every timestep towards noise. `auto` is a flow model's own shift at each image's size, and 1 for the others.",
             .aliases = "discrete_flow_shift timestep_shift dynamic_timestep_shifting"}),
        key("prior.weight", &Recipe::prior, &PriorSettings::weight, number(0.001, 100),
            {.title = "Loss weight", .help = "The weight of a regularisation image's loss, beside another's 1.",
             .aliases = "prior_loss_weight reg_weight regularization"}),
        key("prior.pictures", &Recipe::prior, &PriorSettings::images, integer(1, 100'000),
            {.title = "Images", .help = "How many regularisation images are generated where there are none, with the samples' sampler, steps and CFG scale.",
             .aliases = "num_class_images regularization"}),

        key("save.every_steps", &Recipe::save, &SaveSettings::everySteps, integer(0, maxSteps),
            {.title = "Save every N steps", .help = "Steps between checkpoints; at 0 they are saved only with the samples.",
             .aliases = "save_every_n_steps backup_after", .level = FormLevel::Basic}),
        key("save.every_epochs", &Recipe::save, &SaveSettings::everyEpochs, integer(0, maxSteps),
            {.title = "Save every N epochs", .help = "Epochs between checkpoints; 0 is never.",
             .aliases = "save_every_n_epochs"}),
        key("save.every_minutes", &Recipe::save, &SaveSettings::everyMinutes, number(0, 10'080),
            {.title = "Save every N minutes", .help = "Minutes between checkpoints; 0 is never.",
             .aliases = "backup_after"}),
        key("save.with_samples", &Recipe::save, &SaveSettings::withSamples, flag(),
            {.title = "With every sample", .help = "Whether each step with samples gets a checkpoint, unless the number to keep is limited. A full fine-tune does so as far as its disk allows."}),
        key("save.best", &Recipe::save, &SaveSettings::best, flag(),
            {.title = "Best", .help = "Whether a checkpoint is also saved when the validation loss reaches a new low, on held-out images or with early stopping."}),
        key("save.keep", &Recipe::save, &SaveSettings::keep, autoOr(integer(0, maxSteps)),
            {.title = "Keep", .help = "How many of the newest checkpoints are kept; 0 is all. `auto` keeps those with samples, and a few others.",
             .aliases = "save_last_n_steps save_last_n_epochs max_step_saves_to_keep rolling_backup_count"}),

        key("preview.every_steps", &Recipe::preview, &PreviewSettings::everySteps, integer(0, maxSteps),
            {.title = "Sample every N steps", .help = "Steps between samples, which are also generated at step 0 and at the end; 0 turns them off.",
             .aliases = "sample_every_n_steps sample_after", .level = FormLevel::Basic}),
        key("preview.pictures", &Recipe::preview, &PreviewSettings::images, integer(0, 64),
            {.title = "Dataset captions", .help = "How many of the dataset's captions are sampled beside their images.",
             .aliases = "images"}),
        key("preview.prompts", &Recipe::preview, &PreviewSettings::prompts, samplePrompts(),
            {.title = "Sample prompts", .help = "Your own prompts. Each is text, or has the keys below.",
             .aliases = "sample_prompts", .level = FormLevel::Basic}),
        key("preview.scenes", &Recipe::preview, &PreviewSettings::scenes, texts(),
            {.title = "Scenes", .help = "Prompts for what the images do not show, which a subject's or a style's preset gives. They take the trigger words as captions do, or a short tag that starts all captions. Without either, one with `[trigger]` is left out.",
             .aliases = "default prompts", .family = hasTextEncoder}),
        key("preview.sampler", &Recipe::preview, &PreviewSettings::sampler, text(),
            {.title = "Sampler", .help = "`ddim`, `ddpm`, `euler`, `euler_a` or `dpmpp_2m`. The last three may end in `_karras`, for that spacing. Flow models take only `euler`.",
             .aliases = "sample_sampler noise_scheduler"}),
        key("preview.steps", &Recipe::preview, &PreviewSettings::steps, integer(1, 999),
            {.title = "Steps", .help = "Sampling steps.",
             .aliases = "sample_steps diffusion_steps"}),
        key("preview.guidance", &Recipe::preview, &PreviewSettings::guidance, number(0, 100),
            {.title = "CFG scale", .help = "The CFG scale; 1 or less turns it off. FLUX.1 dev has guidance built in.",
             .aliases = "cfg cfg_scale guidance_scale", .family = hasTextEncoder}),
        key("preview.negative", &Recipe::preview, &PreviewSettings::negative, text(),
            {.title = "Negative prompt", .help = "What CFG steers away from.",
             .aliases = "negative_prompt", .family = hasTextEncoder}),
        key("preview.size", &Recipe::preview, &PreviewSettings::size, autoOr(integer(minImageSide, maxImageSide)),
            {.title = "Size", .help = "The side of a sample. `auto` is the resolution, or the bucket of a caption's image.",
             .aliases = "width height"}),
        key("preview.lpips", &Recipe::preview, &PreviewSettings::lpips, autoOr(flag()),
            {.title = "LPIPS", .help = "Whether samples are also scored with LPIPS. `true` fetches its weights, and `auto` uses them if they are here."}),
        key("preview.likeness", &Recipe::preview, &PreviewSettings::likeness, autoOr(flag()),
            {.title = "Likeness", .help = "Whether samples are scored against the dataset with DINOv2. `auto` fetches its weights, unless the model is built in or the run teaches editing. `true` always does.",
             .aliases = "dino similarity nearness"}),

        key("validate.every_steps", &Recipe::validate, &ValidateSettings::everySteps, integer(0, maxSteps),
            {.title = "Every N steps", .help = "Steps between measurements of the validation loss (`val_loss`: the loss at fixed noise), which is also measured at step 0 and at the end; 0 turns it off.",
             .aliases = "validate_every_n_steps validate_after"}),
        key("validate.hold_out", &Recipe::validate, &ValidateSettings::holdOut, number(0, 0.9),
            {.title = "Hold out", .help = "The share of images that is never trained on, and that the validation loss is measured on.",
             .aliases = "validation_split"}),
        key("validate.draws", &Recipe::validate, &ValidateSettings::draws, integer(1, 4096),
            {.title = "Examples", .help = "How many pairs of an image and a timestep the validation loss is the mean of; at least one for each held-out image.",
             .aliases = "max_validation_steps"}),
        key("validate.patience", &Recipe::validate, &ValidateSettings::patience, integer(0, 100'000),
            {.title = "Patience", .help = "Early stopping: the run ends after this many measurements in a row without a gain in the validation loss; 0 is never."}),
        key("validate.min_gain", &Recipe::validate, &ValidateSettings::minGain, number(0, 0.9),
            {.title = "Min gain", .help = "The share by which the validation loss must fall below its last gain, to count as one.",
             .aliases = "min_delta early stopping", .applies = [](const Recipe& recipe, const std::string&) { return recipe.validate.patience > 0; }}),
    });
    return table;
}
// clang-format on

const std::string& sectionTitle(const std::string& section) {
    static const std::map<std::string, std::string> sections{
        {"", "Training"},         {"model", "Model"},         {"data", "Images"},
        {"captions", "Captions"}, {"buckets", "Buckets"},     {"memory", "Memory"},
        {"groups", "Group"},      {"optimizer", "Optimiser"}, {"schedule", "Learning rate schedule"},
        {"loss", "Loss"},         {"timesteps", "Timesteps"}, {"prior", "Regularisation images"},
        {"save", "Checkpoints"},  {"preview", "Samples"},     {"validate", "Validation"},
    };
    return sections.at(section);
}

std::set<std::string> FamilySpec::unusedKeys() const {
    std::set<std::string> unused;
    for (const Key<Recipe>& each : burnish::recipeKeys())
        if (each.info.family != nullptr && !each.info.family(*this, each.name))
            unused.insert(each.name);
    return unused;
}

std::vector<std::string> unusedKeysOf(const Group& group) {
    // These three are left over from a preset whose method has been changed.
    const Group plain{.match = group.match, .rank = group.rank, .alpha = group.alpha};
    std::vector<std::string> unused;
    for (const Key<Group>& each : groupKeys())
        if (!each.appliesTo(group) && each.codec.write(group) != each.codec.write(plain))
            unused.push_back(each.name);
    return unused;
}

} // namespace burnish
