#pragma once

#include "models/family.h"

#include <functional>

namespace burnish {

struct SampleSettings {
    std::string prompt;
    std::string negative;
    std::string sampler;
    int64_t steps = 0;
    double guidance = 1; // The CFG scale, or FLUX.1 dev's built-in guidance.
    uint64_t seed = 0;
    Size size;
    Precision precision = Precision::Fp32;
    int64_t tileSide = 0;          // See models/vae_tiling.h.
    std::vector<Image> references; // The images to edit. Their sides are multiples of the model's `sizeMultiple`.

    // For an image's metadata.
    std::map<std::string, std::string> asText() const;
};

// Called before each stage, and each step of the stage "denoising". It may throw to cancel the image.
using SamplingObserver = std::function<void(std::string_view stage, int64_t stepsDone)>;

using EncodedPrompts = std::map<Prompt, Conditioning>;

// The prompt of these settings, and then their negative prompt if CFG is on.
std::vector<Prompt> promptsOf(const Family& model, const SampleSettings& settings);
Conditioning encodePrompt(const Family& model, const Prompt& prompt, Precision precision);

// Empty if a model that takes `maxReferences` can be given `count`. `owner` is what has them, as a sentence's subject.
std::optional<Error> refusalOfReferences(size_t count, int64_t maxReferences, const std::string& owner,
                                         const std::string& model);

// In bf16 if that is the precision, and otherwise in fp32: SDXL's VAE overflows in fp16.
at::Tensor decodeSample(const Family& model, const at::Tensor& latents, Precision precision, int64_t tileSide);

// With the same settings, diffusers and a CPU generator give the same image. The text encoder runs only for what is
// not `encoded` yet.
Image generateImage(const Family& model, const SampleSettings& settings, const SamplingObserver& observer = {},
                    const EncodedPrompts& encoded = {});

} // namespace burnish
