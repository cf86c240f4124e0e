#include "recipe/keys.h"

#include "core/hub_cache.h"
#include "recipe/group_edits.h"
#include "recipe/methods.h"

#include <charconv>
#include <cmath>
#include <limits>
#include <set>

namespace burnish {
namespace {

// What is spelt as a hub id is one, unless there is such a path.
std::string placeOf(const Value& value) {
    const fs::path path = value.path();
    return value.text() == starterModel || (isHubId(value.text()) && !isFolder(path) && !isFile(path)) ? value.text()
                                                                                                       : path.string();
}

Codec<std::string> modelName() {
    return simple<std::string>("`starter`, a path or a hub id", [](const Value& value) {
        if (value.text().empty())
            throw value.mustBe("`starter`, a path or a hub id");
        return placeOf(value);
    });
}

Codec<std::string> componentName() {
    return simple<std::string>("a path or a hub id", placeOf);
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

// A run's length is in steps or in epochs, so setting one clears the other.
Key<Recipe> lengthKey(std::string name, int64_t Recipe::* member, int64_t Recipe::* other, std::string help) {
    Key<Recipe> length = key(std::move(name), member, integer(0, maxSteps), std::move(help));
    length.codec.read = [=, read = length.codec.read](Recipe& recipe, const Value& value) {
        read(recipe, value);
        if (recipe.*member > 0) {
            recipe.*other = 0;
            recipe.chosen.erase(other == &Recipe::steps ? "steps" : "epochs");
        }
    };
    return length;
}

// Reading a key also marks it as chosen.
KeyTable<Recipe> notingChoices(KeyTable<Recipe> table) {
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

} // namespace

// clang-format off
const KeyTable<DataSource>& dataKeys() {
    static const KeyTable<DataSource> table{
        key("path", &DataSource::path, path(), "A folder, an image, an archive, a table of captions or a kohya dataset TOML."),
        key("repeats", &DataSource::repeats, integer(1, 10'000),
            "How often each image comes up in an epoch, times any repeats that its folder's name gives."),
        key("trigger", &DataSource::trigger, text(), "Put before each caption that lacks them, or in place of `[trigger]`."),
        key("caption", &DataSource::caption, text(), "The caption of images that have none."),
        key("caption_column", &DataSource::captionColumn, text(),
            "The column of a table that holds the captions, where its name does not show it."),
        key("caption_lines", &DataSource::captionLines,
            oneOf<CaptionLines>({{"auto", CaptionLines::Auto}, {"joined", CaptionLines::Joined}, {"alternatives", CaptionLines::Alternatives}}),
            "Whether the lines of a caption file are one caption, or alternatives of which each step takes one. `auto` joins paragraphs, JSON and lists of tags."),
        key("wildcards", &DataSource::wildcards, flag(), "Whether `{red|crimson}` in a caption stands for one of its words, as in kohya's scripts."),
        key("keep_tokens_separator", &DataSource::keepSeparator, text(), "Sets off the tags that a shuffle leaves in place."),
        key("secondary_separator", &DataSource::secondarySeparator, text(), "Stands for a comma between tags that a shuffle keeps together."),
        key("subfolders", &DataSource::subfolders, flag(), "For a folder: whether the images in its inner folders are trained on too."),
        key("kohya_folders", &DataSource::kohyaFolders, flag(), "Whether a folder named like `10_sks dog` gives repeats and a caption."),
        key("flip", &DataSource::flip, flag(), "Whether an image is mirrored half of the time."),
        key("random_crop", &DataSource::randomCrop, flag(), "Whether the crop is at one of five places, or always in the middle."),
        key("leave_out", &DataSource::leaveOut, texts(), "Images not to train on, named as `burnish data` names them."),
        key("prior", &DataSource::prior, flag(),
            "Whether these are regularisation images, for prior preservation. If the folder is missing or empty, the base model first draws them from the lines of `caption`."),
        key("masks", &DataSource::masks,
            oneOf<MaskSource>({{"none", MaskSource::None}, {"files", MaskSource::Files}, {"alpha", MaskSource::Alpha}}),
            "What says which parts of an image count in the loss: the white of a file such as `a-masklabel.png`, or what is opaque."),
        key("mask_folder", &DataSource::maskFolder, path(), "With `masks: files`, a folder whose masks are named as their images are."),
    };
    return table;
}

const KeyTable<Group>& groupKeys() {
    static const KeyTable<Group> table{
        key("name", &Group::name, text(), "What the group is known by. Required, and unique."),
        key("method", &Group::method,
            oneOf<Method>({{"full", Method::Full}, {"lora", Method::Lora}, {"dora", Method::Dora}, {"loha", Method::Loha}, {"lokr", Method::Lokr}, {"embedding", Method::Embedding}}),
            "Train the layers' own tensors, an adapter of that kind on each linear and convolution layer, or a new word (textual inversion)."),
        key("match", &Group::match, texts(), "Globs over layer names, in which `*` crosses dots. Required, except for an embedding."),
        key("rank", &Group::rank, integer(1, maxRank), "The adapter's rank."),
        key("alpha", &Group::alpha, autoOr(number(0.001, 4096)),
            "The adapter's effect is scaled by alpha / rank. `auto` is the rank."),
        key("lr", &Group::learningRate, number(0, 1), "The learning rate at its peak."),
        key("from_step", &Group::fromStep, integer(0, maxSteps), "The group joins once this many steps are done."),
        key("until_step", &Group::untilStep, integer(0, maxSteps), "The group leaves after this step; 0 is never."),
        key("dora_axis", &Group::doraAxis, oneOf<DoraAxis>({{"inputs", DoraAxis::Inputs}, {"outputs", DoraAxis::Outputs}}),
            "DoRA: whether there is a magnitude for each input, which ComfyUI and A1111 apply, or for each output, which PEFT does."),
        key("factor", &Group::factor, autoOr(integer(1, 4096)),
            "LoKr: the most rows and columns of the small matrix. A lower one makes a larger adapter, and `auto` the smallest."),
        key("dropout", &Group::dropout, number(0, 0.9), "LoRA: the share of the values between its halves that a step leaves out."),
        key("rank_dropout", &Group::rankDropout, number(0, 0.9), "The share of an adapter's ranks that a step leaves out."),
        key("module_dropout", &Group::moduleDropout, number(0, 0.9), "The share of the adapters that a step leaves out."),
        key("lora_plus", &Group::loraPlus, number(0.01, 1000),
            "LoRA+: how many times `lr` the half that starts at zero learns at, such as 16."),
        key("token", &Group::token, text(), "An embedding's new word, which the captions must hold. Required."),
        key("starts_as", &Group::startsAs, text(), "Known words that an embedding starts from, such as `dog`. Without any, it starts as the token is spelt."),
        key("vectors", &Group::vectors, integer(1, 75), "How many tokens an embedding takes in a caption."),
    };
    return table;
}

const KeyTable<Recipe>& recipeKeys() {
    static const KeyTable<Recipe> table = notingChoices({
        key("model.base", &Recipe::model, &ModelSettings::base, modelName(),
            "The model to start from. `model: M` is short for this."),
        key("model.unet", &Recipe::model, &ModelSettings::unet, componentName(), "A folder or file with another UNet."),
        key("model.transformer", &Recipe::model, &ModelSettings::transformer, componentName(), "A folder or file with another transformer, for FLUX."),
        key("model.vae", &Recipe::model, &ModelSettings::vae, componentName(), "A folder or file with another VAE."),
        key("model.text_encoder", &Recipe::model, &ModelSettings::textEncoder, componentName(),
            "A folder or file with another text encoder."),
        key("model.text_encoder_2", &Recipe::model, &ModelSettings::secondTextEncoder, componentName(),
            "A folder or file with another second text encoder, for SDXL and FLUX.1."),
        key("model.tokenizer", &Recipe::model, &ModelSettings::tokenizer, componentName(),
            "A folder or file with the tokenizer of FLUX's T5 or Qwen3 encoder."),
        key("model.family", &Recipe::model, &ModelSettings::family,
            oneOf<Architecture>({{"auto", Architecture::Auto}, {"sd1", Architecture::Sd1}, {"sd2", Architecture::Sd2}, {"sdxl", Architecture::Sdxl}}),
            "What a single file holds. `auto` tells it from the shapes."),
        key("model.prediction", &Recipe::model, &ModelSettings::prediction,
            oneOf<Prediction>({{"auto", Prediction::Auto}, {"epsilon", Prediction::Epsilon}, {"v", Prediction::Velocity}, {"flow", Prediction::Flow}}),
            "What the model predicts. `auto` is what its files say, or else what its output shows."),
        key("model.convert_prediction", &Recipe::model, &ModelSettings::convertsPrediction, flag(),
            "Whether the run is meant to teach the model another `model.prediction` than it has."),
        key("model.distilled", &Recipe::model, &ModelSettings::distilled, autoOr(flag()),
            "Whether a FLUX.2 klein is the four-step model, and not base. `auto` is what its config or its published file name says."),
        key("model.clip_skip", &Recipe::model, &ModelSettings::clipSkip, autoOr(integer(1, 32)),
            "1 reads the text encoder's last layer, 2 the one before. SDXL takes 1 as 2. `auto` is what the model's file states, or else 1."),
        key("model.exclamation_pads", &Recipe::model, &ModelSettings::exclamationPads, flag(),
            "Whether SD 2 and SDXL's second encoder read a `!` as padding, as diffusers does and ComfyUI does not."),
        key("model.random", &Recipe::model, &ModelSettings::random, texts(),
            "Which of `unet`, `transformer` and the text encoders start from random weights. They need only their configs."),
        key("model.zero_terminal_snr", &Recipe::model, &ModelSettings::zeroTerminalSnr, autoOr(flag()),
            "Whether the last timestep is pure noise, so that the model can learn very dark and very bright images. It needs v-prediction. `auto` is what the model says."),
        key("model.text_tokens", &Recipe::model, &ModelSettings::textTokens, autoOr(integer(16, 4096)),
            "The tokens that FLUX cuts or pads every text to. `auto` is 256 for schnell and 512 for the others, unless Burnish exported the model with another. Fewer are faster, but the model is used to more."),
        key("model.training_guidance", &Recipe::model, &ModelSettings::trainingGuidance, number(0, 100),
            "The guidance that FLUX.1 dev is told of while it trains. At 1, an adapter leaves its built-in guidance working."),

        key("goal", &Recipe::goal,
            oneOf<Goal>({{"auto", Goal::Auto}, {"subject", Goal::Subject}, {"style", Goal::Style}, {"full", Goal::Full}}),
            "What the run is for, which chooses the defaults of other keys. `auto` keeps those of the model."),
        listKey("data", &Recipe::data, dataKeys(), "The images to train on."),
        key("captions.dropout", &Recipe::captions, &CaptionSettings::dropout, number(0, 1),
            "The share of captions replaced by an empty one, which keeps guidance working."),
        key("captions.shuffle", &Recipe::captions, &CaptionSettings::shuffle, flag(),
            "Whether the tags between a caption's commas come in one of eight orders."),
        key("captions.keep_tags", &Recipe::captions, &CaptionSettings::keepTags, integer(0, 1000),
            "How many leading tags a shuffle leaves in place, after the trigger."),
        key("resolution", &Recipe::resolution, autoOr(integer(8, 4096)),
            "The side of the square bucket, whose area no other exceeds. `auto` is the model's own."),
        key("buckets.enabled", &Recipe::buckets, &BucketSettings::enabled, flag(),
            "Whether each image gets the bucket nearest to its shape, or all are cropped to the square."),
        key("buckets.step", &Recipe::buckets, &BucketSettings::step, autoOr(integer(1, 1024)),
            "Buckets' sides are multiples of this. `auto` is 64, or less for a resolution under 512."),
        key("buckets.min_side", &Recipe::buckets, &BucketSettings::minSide, autoOr(integer(1, 4096)),
            "The shortest side of a bucket. `auto` is half of the resolution."),
        key("buckets.max_side", &Recipe::buckets, &BucketSettings::maxSide, autoOr(integer(8, 8192)),
            "The longest side of a bucket. `auto` is twice the resolution."),

        lengthKey("steps", &Recipe::steps, &Recipe::epochs, "The run's length in optimiser steps."),
        lengthKey("epochs", &Recipe::epochs, &Recipe::steps, "The run's length in passes over the data, in place of `steps`."),
        key("batch_size", &Recipe::batchSize, integer(1, 65'536),
            "Images per optimiser step. An epoch's last batch may be short."),
        key("micro_batch", &Recipe::microBatch, autoOr(integer(1, 65'536)),
            "Images taken at once; their gradients add up to the batch. `auto` takes as many as fit and are any faster."),
        key("seed", &Recipe::seed, integer(0, std::numeric_limits<uint32_t>::max()),
            "Decides the data order, the noise, the adapters' start and the previews' seeds."),
        key("precision", &Recipe::precision,
            oneOf<Precision>({{"auto", Precision::Auto}, {"fp32", Precision::Fp32}, {"bf16", Precision::Bf16}, {"fp16", Precision::Fp16}}),
            "Of the forward and backward passes; fp16 adds a loss scaler. Trained tensors stay in fp32. `auto` is bf16 on a GPU that has it, fp16 on an older one, and fp32 on the CPU."),
        key("tf32", &Recipe::tf32, flag(),
            "Lets a GPU that has TF32 use it for products in fp32, which is faster and keeps three digits."),
        key("deterministic", &Recipe::deterministic, autoOr(flag()),
            "Holds a GPU to kernels that give the same bits each time. `auto` does so on the cards where that costs little. Saved state is restored exactly either way."),
        key("memory.budget", &Recipe::memory, &MemorySettings::budgetBytes, autoOr(byteSize()),
            "The most memory that the run may take of each device. `auto` is what the device has free."),
        key("memory.recompute", &Recipe::memory, &MemorySettings::recompute, autoOr(flag()),
            "Whether each block runs again in the backward pass, and keeps only its input. A step takes about 40 % longer."),
        key("memory.unload_encoders", &Recipe::memory, &MemorySettings::unloadEncoders, autoOr(flag()),
            "Whether the VAE and the text encoders leave memory once the cache is full, before the denoiser comes in."),
        key("memory.ema_on_host", &Recipe::memory, &MemorySettings::emaOnHost, autoOr(flag()),
            "Whether the moving average is kept off the GPU."),
        key("memory.offload_blocks", &Recipe::memory, &MemorySettings::offloadBlocks, autoOr(integer(0, 10'000)),
            "How many of the denoiser's blocks keep their frozen weights off the GPU, largest first."),
        key("memory.tile_vae", &Recipe::memory, &MemorySettings::tileVae,
            oneOf<Tiling>({{"auto", Tiling::Auto}, {"never", Tiling::Never}, {"previews", Tiling::Previews}, {"always", Tiling::Always}}),
            "When the VAE takes an image in tiles. `always` changes the numbers, since it encodes the training images so."),
        key("memory.base", &Recipe::memory, &MemorySettings::base,
            oneOf<BaseFormat>({{"auto", BaseFormat::Auto}, {"stored", BaseFormat::Stored}, {"int8", BaseFormat::Int8}, {"nf4", BaseFormat::Nf4}}),
            "How the denoiser's frozen weights are kept. `int8` and `nf4` change the numbers."),
        listKey("groups", &Recipe::groups, groupKeys(), "What is trained."),

        key("optimizer.name", &Recipe::optimizer, &OptimizerSettings::kind,
            oneOf<OptimizerKind>({{"auto", OptimizerKind::Auto}, {"adamw", OptimizerKind::AdamW}, {"adamw8bit", OptimizerKind::AdamW8Bit}, {"adafactor", OptimizerKind::Adafactor},
                {"prodigy", OptimizerKind::Prodigy}, {"schedule_free", OptimizerKind::ScheduleFree}, {"lion", OptimizerKind::Lion}, {"sgd", OptimizerKind::Sgd}}),
            "`auto` is AdamW, with its moments in 8 bits if nothing else fits. Prodigy finds its own rate, and takes an `lr` of 1. Lion takes a tenth of AdamW's. Adafactor and SGD ignore the betas and `epsilon`."),
        key("optimizer.weight_decay", &Recipe::optimizer, &OptimizerSettings::weightDecay, number(0, 10),
            "Decoupled weight decay, on every trained tensor. SGD adds it to the gradient."),
        key("optimizer.beta1", &Recipe::optimizer, &OptimizerSettings::beta1, number(0, 0.999999),
            "The decay of the gradients' running mean."),
        key("optimizer.beta2", &Recipe::optimizer, &OptimizerSettings::beta2, number(0, 0.999999),
            "The decay of the squared gradients' running mean. In Lion, that of the momentum, usually 0.99."),
        key("optimizer.epsilon", &Recipe::optimizer, &OptimizerSettings::epsilon, number(1e-30, 1),
            "Added to the update's denominator."),
        key("optimizer.clip", &Recipe::optimizer, &OptimizerSettings::clip, number(0, 10'000),
            "The largest norm of all gradients together; 0 turns clipping off."),
        key("optimizer.momentum", &Recipe::optimizer, &OptimizerSettings::momentum, number(0, 0.999999), "SGD's momentum."),
        key("optimizer.nesterov", &Recipe::optimizer, &OptimizerSettings::nesterov, flag(), "Whether SGD's momentum is Nesterov's."),
        key("optimizer.d0", &Recipe::optimizer, &OptimizerSettings::d0, number(1e-12, 1), "Prodigy's first rate."),
        key("optimizer.d_coef", &Recipe::optimizer, &OptimizerSettings::dCoefficient, number(0.001, 100),
            "Scales the rate that Prodigy finds; usually from 0.5 to 2."),
        key("optimizer.growth_rate", &Recipe::optimizer, &OptimizerSettings::growthRate, number(0, 1000),
            "The most that Prodigy's rate is multiplied by in a step, such as 1.02; 0 is no limit."),
        key("optimizer.bias_correction", &Recipe::optimizer, &OptimizerSettings::biasCorrection, flag(),
            "Whether Prodigy corrects its moments for their start at zero, as Adam does."),
        key("optimizer.safeguard_warmup", &Recipe::optimizer, &OptimizerSettings::safeguardWarmup, flag(),
            "Keeps a warm-up from making Prodigy find too high a rate."),
        key("schedule.name", &Recipe::schedule, &ScheduleSettings::kind,
            oneOf<ScheduleKind>({{"constant", ScheduleKind::Constant}, {"cosine", ScheduleKind::Cosine}, {"cosine_restarts", ScheduleKind::CosineRestarts},
                {"linear", ScheduleKind::Linear}, {"polynomial", ScheduleKind::Polynomial}, {"exponential", ScheduleKind::Exponential}, {"wsd", ScheduleKind::Wsd}}),
            "What the learning rate does after the warm-up. `wsd` holds it, and then lets it fall along a cosine."),
        key("schedule.from_step", &Recipe::schedule, &ScheduleSettings::fromStep, integer(0, maxSteps),
            "The schedule ends at this step and starts again from its peak; 0 is never. Training more sets it, once the learning rate has decayed."),
        key("schedule.warmup", &Recipe::schedule, &ScheduleSettings::warmup, autoOr(integer(0, maxSteps)),
            "Steps over which the rate rises from 0. `auto` is a fortieth of the run, and at most 100."),
        key("schedule.floor", &Recipe::schedule, &ScheduleSettings::floor, autoOr(number(0, 1)),
            "The share of its peak that the rate falls to. `auto` is 0, or 0.01 for `exponential`."),
        key("schedule.cycles", &Recipe::schedule, &ScheduleSettings::cycles, integer(1, 100'000), "How often `cosine_restarts` falls from the peak."),
        key("schedule.power", &Recipe::schedule, &ScheduleSettings::power, number(0.01, 100), "The power of `polynomial`."),
        key("schedule.decay", &Recipe::schedule, &ScheduleSettings::decay, autoOr(integer(1, maxSteps)),
            "The last steps, over which `wsd` falls. `auto` is a fifth of the run."),
        key("ema", &Recipe::ema, number(0, 0.999999), "The decay of a moving average of the weights, after its warm-up; 0 is none."),
        key("loss.kind", &Recipe::loss, &LossSettings::kind, oneOf<LossKind>({{"mse", LossKind::Mse}, {"huber", LossKind::Huber}}),
            "How the prediction is compared with its target."),
        key("loss.huber_c", &Recipe::loss, &LossSettings::huberC, number(1e-4, 100),
            "The error at which Huber's loss turns from a square into a line."),
        key("loss.min_snr", &Recipe::loss, &LossSettings::minSnr, number(0, 1000),
            "The gamma of Min-SNR weighting, usually 5; 0 is none."),
        key("loss.noise_offset", &Recipe::loss, &LossSettings::noiseOffset, number(0, 1),
            "How much noise moves each channel as a whole, such as 0.1."),
        key("loss.perceptual", &Recipe::loss, &LossSettings::perceptual, number(0, 100),
            "The weight of LPIPS on the decoded prediction, such as 0.05."),
        key("loss.unmasked", &Recipe::loss, &LossSettings::unmasked, number(0, 1),
            "The weight of what a mask leaves out. At 0, nothing holds the model to a sensible background."),
        key("timesteps.min", &Recipe::timesteps, &TimestepSettings::min, number(0, TimestepSettings::span),
            "The least noisy timestep that is trained, where 0 is clean and 1000 is noise."),
        key("timesteps.max", &Recipe::timesteps, &TimestepSettings::max, number(0, TimestepSettings::span), "Every trained timestep is below this."),
        key("timesteps.distribution", &Recipe::timesteps, &TimestepSettings::distribution,
            oneOf<TimeDistribution>({{"uniform", TimeDistribution::Uniform}, {"logit_normal", TimeDistribution::LogitNormal}, {"mode", TimeDistribution::Mode}}),
            "How timesteps are drawn between those two. The last two favour the middle, and `mode` neglects the ends less."),
        key("timesteps.mean", &Recipe::timesteps, &TimestepSettings::mean, number(-10, 10), "The mean of `logit_normal`. Above 0 it favours noisy timesteps."),
        key("timesteps.spread", &Recipe::timesteps, &TimestepSettings::spread, number(0.01, 10), "The standard deviation of `logit_normal`."),
        key("timesteps.mode_scale", &Recipe::timesteps, &TimestepSettings::modeScale, number(-1, 1.75), "How much `mode` favours the middle; 0 is uniform."),
        key("timesteps.shift", &Recipe::timesteps, &TimestepSettings::shift, autoOr(number(0.01, 100)),
            "Above 1, moves every drawn timestep towards noise. `auto` is the shift of a flow model's scheduler at each image's size, and 1 for the others."),
        key("prior.weight", &Recipe::prior, &PriorSettings::weight, number(0.001, 100), "The weight of a regularisation image's loss, beside another's 1."),
        key("prior.pictures", &Recipe::prior, &PriorSettings::images, integer(1, 100'000),
            "How many regularisation images are drawn where there are none, with the previews' sampler, steps and guidance."),

        key("save.every_steps", &Recipe::save, &SaveSettings::everySteps, integer(0, maxSteps),
            "Steps between checkpoints; 0 turns this trigger off."),
        key("save.every_epochs", &Recipe::save, &SaveSettings::everyEpochs, integer(0, maxSteps),
            "Epochs between checkpoints; 0 turns this trigger off."),
        key("save.every_minutes", &Recipe::save, &SaveSettings::everyMinutes, number(0, 10'080),
            "Minutes between checkpoints; 0 turns this trigger off."),
        key("save.with_samples", &Recipe::save, &SaveSettings::withSamples, flag(),
            "Whether each step with samples gets a checkpoint, unless `save.keep` sets a limit. A full fine-tune does so as far as its disk allows."),
        key("save.best", &Recipe::save, &SaveSettings::best, flag(),
            "Whether a checkpoint is also saved when `val_loss` reaches a new low, on held-out images or with early stopping."),
        key("save.keep", &Recipe::save, &SaveSettings::keep, autoOr(integer(0, maxSteps)),
            "How many of the newest checkpoints are kept; 0 is all. `auto` keeps those with samples, and a few others."),

        key("preview.every_steps", &Recipe::preview, &PreviewSettings::everySteps, integer(0, maxSteps),
            "Steps between previews, which are also drawn at step 0 and at the end; 0 turns them off."),
        key("preview.pictures", &Recipe::preview, &PreviewSettings::images, integer(0, 64),
            "How many of the dataset's captions are drawn beside their targets."),
        key("preview.prompts", &Recipe::preview, &PreviewSettings::prompts, texts(), "Further prompts to draw."),
        key("preview.sampler", &Recipe::preview, &PreviewSettings::sampler, text(), 
            "`ddim`, `ddpm`, `euler`, `euler_a` or `dpmpp_2m`. The last three may end in `_karras`, for that spacing. FLUX takes only `euler`."),
        key("preview.steps", &Recipe::preview, &PreviewSettings::steps, integer(1, 999), "Sampling steps."),
        key("preview.guidance", &Recipe::preview, &PreviewSettings::guidance, number(0, 100),
            "Classifier-free guidance; 1 or less turns it off. FLUX.1 dev has it built in."),
        key("preview.negative", &Recipe::preview, &PreviewSettings::negative, text(), "What guidance steers away from."),
        key("preview.size", &Recipe::preview, &PreviewSettings::size, autoOr(integer(8, 4096)),
            "The side of a preview. `auto` is the resolution, at which one with a target has that image's bucket."),
        key("preview.lpips", &Recipe::preview, &PreviewSettings::lpips, autoOr(flag()),
            "Whether samples are also scored with LPIPS. `true` fetches its weights, and `auto` uses them if they are here."),

        key("validate.every_steps", &Recipe::validate, &ValidateSettings::everySteps, integer(0, maxSteps),
            "Steps between measurements of `val_loss`, which is also measured at step 0 and at the end; 0 turns it off."),
        key("validate.hold_out", &Recipe::validate, &ValidateSettings::holdOut, number(0, 0.9),
            "The share of images that is never trained on, and that `val_loss` is measured on."),
        key("validate.draws", &Recipe::validate, &ValidateSettings::draws, integer(1, 4096),
            "How many pairs of an image and a timestep `val_loss` is the mean of; at least one for each held-out image."),
        key("validate.patience", &Recipe::validate, &ValidateSettings::patience, integer(0, 100'000),
            "Early stopping: the run ends after this many measurements in a row without a gain in `val_loss`; 0 is never."),
        key("validate.min_gain", &Recipe::validate, &ValidateSettings::minGain, number(0, 0.9),
            "The share by which `val_loss` must fall below its last gain, to count as one."),
    });
    return table;
}
// clang-format on

bool bearsOn(Method method, const std::string& groupKey) {
    using enum Method;
    const std::set adapters{Lora, Dora, Loha, Lokr};
    static const std::map<std::string, std::set<Method>> users{{"match", {Full, Lora, Dora, Loha, Lokr}},
                                                               {"rank", adapters},
                                                               {"alpha", adapters},
                                                               {"rank_dropout", adapters},
                                                               {"module_dropout", adapters},
                                                               {"dora_axis", {Dora}},
                                                               {"factor", {Lokr}},
                                                               {"dropout", {Lora}},
                                                               {"lora_plus", {Lora, Dora}},
                                                               {"token", {Embedding}},
                                                               {"starts_as", {Embedding}},
                                                               {"vectors", {Embedding}}};
    return !users.contains(groupKey) || users.at(groupKey).contains(method);
}

std::vector<std::string> idleKeysOf(const Group& group) {
    // These three are left over from a preset whose method has been changed.
    const Group plain{.match = group.match, .rank = group.rank, .alpha = group.alpha};
    std::vector<std::string> idle;
    for (const Key<Group>& each : groupKeys())
        if (!bearsOn(group.method, each.name) && each.codec.write(group) != each.codec.write(plain))
            idle.push_back(each.name);
    return idle;
}

} // namespace burnish
