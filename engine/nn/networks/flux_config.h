#pragma once

#include "formats/config_file.h"
#include "nn/weights.h"

namespace burnish {

// Of diffusers' FluxTransformer2DModel or Flux2Transformer2DModel. FLUX.2 has no biases and no pooled text, gates its
// feed-forward layers, and computes one modulation for all blocks of a kind.
struct FluxConfig {
    explicit FluxConfig(const ConfigFile& file);

    int64_t width() const { return heads * headWidth; }
    Bias bias() const { return isFlux2 ? Bias::Absent : Bias::Present; }

    bool isFlux2;
    int64_t channels; // Of a token of the image.
    int64_t doubleBlocks;
    int64_t singleBlocks;
    int64_t heads;
    int64_t headWidth;
    int64_t hiddenWidth;
    int64_t textWidth;
    int64_t pooledWidth; // 0 in FLUX.2.
    int64_t timeWidth;
    bool embedsGuidance;
    std::vector<int64_t> axisWidths; // A head's shares for the axes: image, row, column, and in FLUX.2 text.
    double longestPeriod;
    double normEpsilon;
};

} // namespace burnish
