#pragma once

#include "core/files.h"
#include "core/image.h"
#include "recipe/method_spec.h"
#include "recipe/optimizer_spec.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

// A recipe as plain values. The initialisers are the defaults under every preset; keys.cpp describes each key.
namespace burnish {

inline constexpr std::string_view starterModel = "starter";
inline constexpr const char* autoFamily = "auto";

inline constexpr int64_t maxSteps = 99'999'999; // Folder names have eight digits.
inline constexpr int64_t maxRank = 1024;
inline constexpr int64_t minImageSide = 8;
inline constexpr int64_t maxImageSide = 4096;
inline constexpr int64_t maxSeed = UINT32_MAX;

// A number that a recipe may leave as `auto`, to be settled before step 1.
using AutoNumber = std::optional<int64_t>;

inline int64_t settled(const AutoNumber& number) {
    return number ? *number : throw std::logic_error("an `auto` is used before it is settled");
}

enum class Prediction : std::uint8_t { Auto, Epsilon, Velocity, Flow };
enum class Precision : std::uint8_t { Auto, Fp32, Bf16, Fp16 };
enum class Goal : std::uint8_t { Auto, Subject, Style, Full };
enum class DoraAxis : std::uint8_t { Inputs, Outputs };
enum class CaptionLines : std::uint8_t { Auto, Joined, Alternatives };
enum class ScheduleKind : std::uint8_t { Constant, Cosine, CosineRestarts, Linear, Polynomial, Exponential, Wsd };
enum class TimeDistribution : std::uint8_t { Uniform, LogitNormal, Mode };
enum class MaskSource : std::uint8_t { None, Files, Alpha };
enum class LossKind : std::uint8_t { Mse, Huber };
enum class BaseFormat : std::uint8_t { Auto, Stored, Int8, Nf4, Fp8 };
enum class Matmul : std::uint8_t { Auto, Plain, Int8, Fp8 };
enum class Tiling : std::uint8_t { Auto, Never, Previews, Always };

// The matmuls that take weights of that format as they are.
inline Matmul matmulFor(BaseFormat format) {
    if (format == BaseFormat::Int8)
        return Matmul::Int8;
    return format == BaseFormat::Fp8 ? Matmul::Fp8 : Matmul::Plain;
}

enum class AdapterUse : std::uint8_t { Training, Previews, Both };

// An adapter from a file, which acts on the model and is never trained or saved.
struct FrozenAdapterSettings {
    std::string path; // An absolute path or a hub id.
    double strength = 1;
    AdapterUse during = AdapterUse::Both;

    bool actsDuring(AdapterUse use) const {
        return during == use || during == AdapterUse::Both || use == AdapterUse::Both;
    }
    bool operator==(const FrozenAdapterSettings&) const = default;
};

struct ModelSettings {
    std::string base{starterModel}; // The starter, an absolute path or a hub id.
    std::string unet;               // These six are empty unless they replace a part of the base.
    std::string transformer;
    std::string vae;
    std::string textEncoder;
    std::string secondTextEncoder;
    std::string tokenizer;
    std::string family{autoFamily}; // Or the id of a FamilySpec.
    Prediction prediction = Prediction::Auto;
    AutoNumber clipSkip;
    bool exclamationPads = false;
    std::vector<std::string> random; // The components that are randomly initialised, and not read.
    std::optional<bool> zeroTerminalSnr;
    AutoNumber textTokens;
    double trainingGuidance = 1;
    bool convertsPrediction = false;
    std::optional<bool> distilled;
    bool isOfFormat1 = false; // Stored by a run of format 1, so `auto` keeps its old meaning.
    std::vector<FrozenAdapterSettings> adapters;

    // Each key `model.<name>` that replaces a part of the base, with its member.
    static std::vector<std::pair<std::string, std::string ModelSettings::*>> partKeys() {
        return {{"unet", &ModelSettings::unet},
                {"transformer", &ModelSettings::transformer},
                {"vae", &ModelSettings::vae},
                {"text_encoder", &ModelSettings::textEncoder},
                {"text_encoder_2", &ModelSettings::secondTextEncoder},
                {"tokenizer", &ModelSettings::tokenizer}};
    }

    // By component name. Excludes the tokenizer.
    std::map<std::string, std::string> replacements() const {
        std::map<std::string, std::string> all;
        for (const auto& [name, part] : partKeys())
            if (part != &ModelSettings::tokenizer && !(this->*part).empty())
                all[name] = this->*part;
        return all;
    }

    // Every path and hub id, but those of frozen adapters.
    std::vector<std::string> sources() const {
        std::vector all{base};
        for (const auto& [name, part] : partKeys())
            all.push_back(this->*part);
        std::erase(all, "");
        return all;
    }

    bool operator==(const ModelSettings&) const = default;
};

inline constexpr const char* defaultKeepSeparator = "|||";
inline constexpr const char* defaultSecondarySeparator = ";;;";

struct DataSource {
    fs::path path;
    int64_t repeats = 1;
    double share = 0; // Of the steps, in place of `repeats`; 0 for none.
    std::string trigger;
    std::string caption;
    std::string captionColumn; // Empty to detect it by name.
    CaptionLines captionLines = CaptionLines::Auto;
    bool wildcards = true;
    std::string keepSeparator = defaultKeepSeparator;
    std::string secondarySeparator = defaultSecondarySeparator;
    bool subfolders = true;
    bool kohyaFolders = true;
    bool flip = false;
    bool randomCrop = false;
    std::vector<std::string> leaveOut;
    bool prior = false;
    MaskSource masks = MaskSource::None;
    fs::path maskFolder;
    std::vector<fs::path> references; // For editing: folders of source images, which are paired by file name.

    bool operator==(const DataSource&) const = default;
};

struct CaptionSettings {
    double dropout = 0;
    bool shuffle = false;
    int64_t keepTags = 0;
    double tagDropout = 0;
};

struct BucketSettings {
    bool enabled = true;
    AutoNumber step;
    AutoNumber minSide;
    AutoNumber maxSide;
    bool upscale = true;
};

struct Group {
    std::string name;
    Method method = methods::lora();
    std::vector<std::string> match;
    int64_t rank = 16;
    std::optional<double> alpha;
    bool isAlphaSettled = false; // `alpha` was resolved from `auto`.
    double learningRate = 1e-4;
    int64_t fromStep = 0;  // Joins once this many steps are done.
    int64_t untilStep = 0; // The last step that trains it; 0 for no limit.
    DoraAxis doraAxis = DoraAxis::Inputs;
    AutoNumber factor;
    double dropout = 0;
    double rankDropout = 0;
    double moduleDropout = 0;
    double loraPlus = 1;
    std::string token;
    std::string initText;
    int64_t vectors = 1;

    bool isAdapter() const { return method->isAdapter(); }
    bool hasDropout() const { return dropout + rankDropout + moduleDropout > 0; }
    double settledAlpha() const { return alpha.value_or(static_cast<double>(rank)); }
    int64_t lastStep() const { return untilStep > 0 ? untilStep : INT64_MAX; }
    bool trainsIn(int64_t step) const { return fromStep < step && step <= lastStep(); }
    bool operator==(const Group&) const = default;
};

// Whatever is empty or `Auto` is left to the memory plan.
struct MemorySettings {
    std::optional<uint64_t> budgetBytes; // Stays `auto`, which is whatever the device has.
    std::optional<bool> recompute;
    std::optional<bool> unloadEncoders;
    std::optional<bool> emaOnHost;
    AutoNumber offloadBlocks;
    Tiling tileVae = Tiling::Auto;
    BaseFormat base = BaseFormat::Auto;
    AutoNumber recomputeBlocks; // 0 for all, and then attention is recomputed too.

    int64_t checkpointedBlocks() const {
        if (!recompute.value_or(false))
            return 0;
        return recomputeBlocks > 0 ? *recomputeBlocks : INT64_MAX;
    }
    bool operator==(const MemorySettings&) const = default;
};

struct OptimizerSettings {
    const OptimizerSpec* kind = nullptr; // `auto`: AdamW, in as many bits as the memory plan chooses.
    double weightDecay = 0.01;
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    double clip = 1;
    double maxNorm = 0; // Of what an adapter adds to its layer's weight; 0 for no limit.
    double momentum = 0.9;
    bool nesterov = false;
    double d0 = 1e-6; // Prodigy's.
    double dCoefficient = 1;
    double growthRate = 0;
    bool biasCorrection = true;
    bool safeguardWarmup = true;

    const OptimizerSpec& spec() const { return kind != nullptr ? *kind : *optimizers::adamW(); }
};

struct ScheduleSettings {
    ScheduleKind kind = ScheduleKind::Cosine;
    int64_t fromStep = 0; // The curve starts once this many steps are done.
    AutoNumber warmup;
    std::optional<double> floor;
    int64_t cycles = 3;
    double power = 2;
    AutoNumber decay; // Stays `auto`, which follows the run's length.

    double settledFloor() const { return floor.value_or(kind == ScheduleKind::Exponential ? 0.01 : 0); }
};

struct TimestepSettings {
    static constexpr double span = 1000; // Regardless of the model's own timestep range.

    double min = 0;
    double max = span;
    TimeDistribution distribution = TimeDistribution::Uniform;
    double mean = 0;
    double spread = 1;
    double modeScale = 1.29;
    std::optional<double> shift = 1; // Stays `auto`, which follows the size of each image.
};

struct PriorSettings {
    double weight = 1;
    int64_t images = 100;
};

struct LossSettings {
    LossKind kind = LossKind::Mse;
    double huberC = 0.1;
    double minSnr = 0;
    bool debiased = false;
    double noiseOffset = 0;
    int64_t multiresIterations = 0;
    double multiresDiscount = 0.3;
    double inputPerturbation = 0;
    double perceptual = 0;
    double unmasked = 0.1;
};

struct SaveSettings {
    int64_t everySteps = 0;
    int64_t everyEpochs = 0;
    double everyMinutes = 30;
    bool withSamples = true;
    bool best = true;
    AutoNumber keep; // Stays `auto`, which is a pruning policy.
};

// What is empty follows the other `preview` settings.
struct SamplePrompt {
    std::string text;
    AutoNumber width;
    AutoNumber height;
    AutoNumber seed;
    std::optional<std::string> negative;
    std::vector<fs::path> references; // The images that it edits.

    bool operator==(const SamplePrompt&) const = default;
};

struct PreviewSettings {
    int64_t everySteps = 100;
    int64_t images = 4;
    std::vector<SamplePrompt> prompts;
    std::vector<std::string> scenes;
    std::string sampler = "ddim";
    int64_t steps = 20;
    double guidance = 7.5;
    std::string negative;
    AutoNumber size;
    std::optional<bool> lpips;    // Stays `auto`, since it changes nothing that is trained.
    std::optional<bool> likeness; // Likewise.

    int64_t promptCount() const { return std::ssize(prompts) + std::ssize(scenes); } // Without the dataset's captions.
    Size sizeOf(const SamplePrompt& prompt) const {
        return {prompt.width.value_or(settled(size)), prompt.height.value_or(settled(size))};
    }
    Size largestSize() const {
        Size largest = sizeOf({});
        for (const SamplePrompt& prompt : prompts)
            largest = std::max(largest, sizeOf(prompt), [](Size a, Size b) { return a.area() < b.area(); });
        return largest;
    }
};

struct ValidateSettings {
    int64_t everySteps = 100;
    double holdOut = 0;
    int64_t draws = 16;
    int64_t patience = 0;
    double minGain = 0.001;
};

// What decides the cost of a run's largest example, besides the resolution. It comes from the dataset, and is no key.
struct LargestExample {
    std::string caption;
    std::vector<double> referenceAreas; // Each as a share of the resolution's square.

    bool operator==(const LargestExample&) const = default;
};

// The user's changes to a preset's groups: by a group's position and one of its keys, the value as JSON.
using GroupEdits = std::map<std::pair<size_t, std::string>, std::string>;

struct Recipe {
    std::string name;
    ModelSettings model;
    Goal goal = Goal::Auto;
    std::vector<DataSource> data;
    CaptionSettings captions;
    AutoNumber resolution;
    std::vector<int64_t> lowerResolutions; // Ascending. `resolution` is the largest.
    BucketSettings buckets;
    int64_t steps = 1000;
    int64_t epochs = 0;
    int64_t batchSize = 1;
    AutoNumber microBatch;
    int64_t seed = 1;
    Precision precision = Precision::Auto;
    Matmul matmul = Matmul::Auto;
    bool tf32 = true;
    std::optional<bool> deterministic;
    MemorySettings memory;
    std::vector<Group> groups;
    OptimizerSettings optimizer;
    ScheduleSettings schedule;
    double ema = 0;
    LossSettings loss;
    TimestepSettings timesteps;
    PriorSettings prior;
    SaveSettings save;
    PreviewSettings preview;
    ValidateSettings validate;
    std::set<std::string> chosen; // The keys that the user set. The rest come from a preset, or were settled.
    GroupEdits groupEdits;        // Unless `groups` is chosen as a whole.
    LargestExample largestExample;

    // Whether all that it learns from are pairs of references and a target.
    bool teachesEditing() const {
        return !data.empty() &&
               std::ranges::all_of(data, [](const DataSource& each) { return each.prior || !each.references.empty(); });
    }
    bool multipliesIn8Bits() const { return matmul == Matmul::Int8 || matmul == Matmul::Fp8; }
    // Prior preservation pairs each image with a regularisation image.
    int64_t imagesPerStep() const { return std::ranges::any_of(data, &DataSource::prior) ? 2 * batchSize : batchSize; }
};

} // namespace burnish
