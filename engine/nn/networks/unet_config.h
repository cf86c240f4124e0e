#pragma once

#include "formats/config_file.h"
#include "nn/networks/unet_attention.h"

namespace burnish {

// One resolution level of the UNet: a down block and its up block.
struct UnetLevel {
    int64_t channels = 0;
    int64_t resnets = 0; // In the down block; the up block has one more.
    bool hasDownAttention = false;
    bool hasUpAttention = false;
    TransformerConfig transformer;
};

struct UnetConfig {
    explicit UnetConfig(const ConfigFile& file);

    static constexpr int64_t timeIdCount = 6;

    int64_t timeWidth() const { return 4 * levels.front().channels; }

    int64_t textWidth; // cross_attention_dim; 0 for an unconditional UNet, which has only self-attention.
    int64_t inChannels;
    int64_t outChannels;
    int64_t sampleSize;
    GroupNormConfig normConfig;
    bool flipSinToCos;
    double frequencyShift;
    bool hasMiddle;
    bool hasMidAttention;
    bool padsEvenly = true;         // Otherwise a downsampler pads the right and the bottom only.
    int64_t pooledWidth = 0;        // Of SDXL's pooled text.
    int64_t cropEmbeddingWidth = 0; // Of the sinusoidal embedding of each size and crop coordinate.
    std::vector<UnetLevel> levels;  // The finest first.
};

} // namespace burnish
