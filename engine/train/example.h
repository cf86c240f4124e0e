#pragma once

#include "core/rng_key.h"
#include "models/family.h"

#include <span>
#include <variant>

namespace burnish {

// One image's part in a step, with everything random about it already drawn.
struct Example {
    at::Tensor latents; // [1, channels, height, width], on the host
    at::Tensor noise;
    double time = 0;
    std::string caption;
    std::optional<Conditioning> text; // On the host. Without it, the caption is encoded in the step, with gradients.
    uint32_t image = 0;               // Its id in the metrics.
    CropInfo frame;
    at::Tensor mask; // [1, 1, height, width]: how much each latent counts. Undefined if all count in full.
    bool isClass = false;
    RngKey draw;
};

// `noiseOffset` scales a further draw that moves each channel as a whole (Guttenberg 2023).
Example drawExample(const Family& model, const at::Tensor& latents, std::string caption, RngKey draw,
                    double noiseOffset = 0, TimestepSettings timesteps = {});

// Where a uniform number in [0, 1) falls among the timesteps, as a share of them all.
double placeAmong(const TimestepSettings& timesteps, double uniform);

using Subject = std::variant<Image, std::string>;

// An image's "latents", or a caption's conditioning. A result would depend slightly on the rest of a batch.
NamedTensors encodeAlone(const Family& model, const Recipe& recipe, const Subject& subject);

// Examples that pass through the model together, and their places in the batch.
struct MicroBatch {
    std::vector<Example> examples;
    std::vector<size_t> places;
};

// Only examples of one size and with as many chunks of text can pass together. Padding a caption to another's length
// would make its loss depend on its company.
std::vector<MicroBatch> microBatchesOf(const Family& model, std::span<const Example> batch, size_t most);

} // namespace burnish
