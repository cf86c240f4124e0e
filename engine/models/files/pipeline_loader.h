#pragma once

#include "core/notice.h"
#include "formats/config_file.h"
#include "formats/weight_files.h"
#include "nn/tokenizers/tokenizer_files.h"
#include "recipe/family_spec.h"

namespace burnish {

inline constexpr const char* unetName = "unet";
inline constexpr const char* transformerName = "transformer";
inline constexpr const char* vaeName = "vae";
inline constexpr const char* textEncoderName = "text_encoder";
inline constexpr const char* textEncoder2Name = "text_encoder_2";

inline constexpr const char* zeroSnrKey = "rescale_betas_zero_snr"; // Of a scheduler's config.

// A model's files in diffusers' terms. Every format is read into this, and written from it.
struct Pipeline {
    struct Part {
        ConfigFile config;
        std::function<WeightFiles()> open; // With diffusers' current names, without the component's prefix.
    };

    fs::path source;
    const FamilySpec* family = nullptr;
    ConfigFile index;
    ConfigFile scheduler;
    std::map<std::string, Part> parts;
    std::map<std::string, TokenizerFiles> tokenizers; // By the name of their encoder.
    std::vector<Notice> warnings;
    ModelSettings settings;      // With what opening it has resolved, so that a run keeps to that.
    bool knowsPrediction = true; // If neither the files nor the settings say, it is assumed to be epsilon.
    // Set if nothing says whether the model is distilled. It is then assumed not to be.
    std::optional<Error> unknownDistillation;

    const ComponentSpec& spec(const std::string& component) const;
    const ConfigFile& denoiserConfig() const { return parts.at(family->denoiser().name).config; }
    LazyTensors tensorsOf(const std::string& component) const { return parts.at(component).open().tensors; }
    // "<component>.<path>" -> the path as diffusers or transformers stores it.
    std::string storedPath(const std::string& name) const;
};

bool isTextEncoder(const std::string& component);

// The one loader. Reads configs and headers, but no weights. Every component of the model's family is there.
Pipeline openPipeline(const ModelSettings& settings);

// For Pipeline::unknownDistillation. The distilled one of the `kinds` takes this many steps.
Error unknownDistillationError(const Pipeline& pipeline, const char* kinds, int64_t steps);

// Refuses a model that may be base or distilled, since the two take different presets and CFG scales.
void requireKnownDistillation(const Pipeline& pipeline);

} // namespace burnish
