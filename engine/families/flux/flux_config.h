#pragma once

#include "formats/config_file.h"
#include "nn/weights.h"

namespace burnish {

// Where the versions of FLUX's transformer differ.
struct FluxVersion {
    const char* defaults; // JSON: what diffusers assumes for the keys that a config leaves out.
    Bias bias;
    bool hasPooledText;
    bool hasGatedMlp;         // SwiGLU in place of GELU.
    bool sharesModulation;    // One for all blocks of a kind, in place of one in each.
    bool fusesSingleBlocks;   // One projection gives q, k, v and the MLP's hidden values.
    const char* timeEmbedder; // diffusers' names for these modules.
    const char* mlpIn;
    const char* mlpOut;
    const char* singleOut;
    double referenceStride; // Between the target and each reference image, along RoPE's first axis.
};

// Of diffusers' FluxTransformer2DModel or Flux2Transformer2DModel.
struct FluxConfig {
    FluxConfig(const ConfigFile& stored, const FluxVersion& fluxVersion);

    int64_t width() const { return heads * headDim; }
    Bias bias() const { return version.bias; }

    FluxVersion version;
    int64_t channels; // Per image token.
    int64_t doubleBlocks;
    int64_t singleBlocks;
    int64_t heads;
    int64_t headDim;
    int64_t hiddenWidth;
    int64_t textWidth;
    int64_t pooledWidth; // 0 without a pooled text.
    int64_t timeWidth;
    bool embedsGuidance;
    std::vector<int64_t> axisDims; // RoPE's dimensions for the axes: image, row, column, and in FLUX.2 text.
    double ropeTheta;
    double normEpsilon;

private:
    FluxConfig(const ConfigFile& file, const ConfigFile& defaults, const FluxVersion& fluxVersion);
};

} // namespace burnish
