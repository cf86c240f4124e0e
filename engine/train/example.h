#pragma once

#include "core/rng_key.h"
#include "models/family.h"

#include <span>
#include <variant>

namespace burnish {

// One training example, with its noise and timestep already sampled.
struct Example {
    at::Tensor latents; // [1, channels, height, width], on the host
    at::Tensor noise;
    double time = 0;
    std::string caption;
    std::optional<Conditioning> text; // On the host. Without it, the caption is encoded in the step, with gradients.
    uint32_t image = 0;               // Its id in the metrics.
    CropInfo cropInfo;
    at::Tensor mask; // [1, 1, height, width] loss weights. Undefined if there is no mask.
    bool isRegularisation = false;
    RngKey rngKey;
    std::vector<at::Tensor> references; // The latents of the images that it is an edit of, on the host.
    std::vector<Image> referenceImages; // Those images, if the text encoder reads them in the step.
    at::Tensor perturbation;            // Added to the noise of the input, but not of the target. May be undefined.
};

// Samples the timestep and the noise: with an offset (Guttenberg 2023), at several resolutions, and with a perturbation
// (Ning et al. 2023), as far as `loss` asks for them.
Example makeExample(const Family& model, const at::Tensor& latents, std::string caption, RngKey rngKey,
                    const LossSettings& loss = {}, TimestepSettings timesteps = {});

// Multi-resolution noise (Whitaker 2023), as kohya's `pyramid_noise_like`: adds ever coarser and fainter noise, and
// scales the sum to unit variance. Each level draws from a key of its own.
at::Tensor pyramidNoise(const at::Tensor& noise, int64_t iterations, double discount, uint64_t seed);

// Maps a uniform number in [0, 1) through the timestep distribution and its shift, to a fraction of all timesteps.
double timestepFraction(const TimestepSettings& timesteps, double uniform);

using EncoderInput = std::variant<Image, Prompt>;

// Returns an image's "latents", or a caption's conditioning. Unbatched, since batching changes the result slightly.
NamedTensors encodeAlone(const Family& model, const Recipe& recipe, const EncoderInput& input);

// Examples that pass through the model together, and their indices in the batch.
struct MicroBatch {
    std::vector<Example> examples;
    std::vector<size_t> indices;
};

// Groups examples whose latents, references and text encodings all have the same shapes. Padding one to another's size
// would make its loss depend on the rest of its batch.
std::vector<MicroBatch> microBatchesOf(const Family& model, std::span<const Example> batch, size_t maxSize);

} // namespace burnish
