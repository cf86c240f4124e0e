#pragma once

#include "formats/config_file.h"
#include "formats/weight_files.h"
#include "nn/tokenizers/tokenizer_files.h"
#include "recipe/recipe.h"

namespace burnish {

inline constexpr const char* unetName = "unet";
inline constexpr const char* transformerName = "transformer";
inline constexpr const char* vaeName = "vae";
inline constexpr const char* textName = "text_encoder";
inline constexpr const char* secondTextName = "text_encoder_2";

inline constexpr const char* zeroSnrKey = "rescale_betas_zero_snr"; // Of a scheduler's config.

// A model's files in diffusers' terms, whatever format they are in. Every format is read into this, and written from
// it.
struct Pipeline {
    struct Part {
        ConfigFile config;
        std::function<WeightFiles()> open; // Under today's names, and without the component's own.
    };

    fs::path source;
    Architecture architecture = Architecture::Sd1;
    ConfigFile index;
    ConfigFile scheduler;
    std::map<std::string, Part> parts;
    std::map<std::string, TokenizerFiles> tokenizers; // By the name of their encoder.
    std::vector<std::string> warnings;
    // As it was opened, and with what was found out meanwhile, so that a run keeps to that.
    ModelSettings settings;
    // Where neither the files nor the settings tell, these are taken to be epsilon and base.
    bool knowsPrediction = true;
    bool knowsDistillation = true;

    LazyTensors tensorsOf(const std::string& part) const { return parts.at(part).open().tensors; }
};

std::vector<std::string> partNamesOf(Architecture architecture); // The denoiser comes first.
bool isTextEncoder(const std::string& part);
bool isFlux(Architecture architecture);
bool isClip(const std::string& part, Architecture architecture);
// As transformers stores a CLIP encoder's: all but the projection lie in `text_model`.
std::string storedTextName(const std::string& name);

// Reads configs and headers, but no weights. Every part that its architecture needs is there.
Pipeline openPipeline(const ModelSettings& settings);

} // namespace burnish
