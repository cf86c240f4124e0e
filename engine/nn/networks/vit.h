#pragma once

#include "formats/config_file.h"
#include "nn/layers.h"

namespace burnish {

struct VitConfig {
    explicit VitConfig(const ConfigFile& file);

    int64_t patchSide;
    int64_t gridSide; // In patches, of the images that the position embeddings were trained on.
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    double normEpsilon;
};

// A pre-norm vision transformer with a class token and LayerScale: transformers' Dinov2Model.
class VisionTransformer {
public:
    VisionTransformer(const Weights& weights, const VitConfig& config);

    // [batch, 3, height, width] -> [batch, 1 + patches, width], the class token first
    at::Tensor operator()(const at::Tensor& pixels) const;

private:
    class Block {
    public:
        Block(const Weights& weights, const VitConfig& config);
        at::Tensor operator()(const at::Tensor& input) const;

    private:
        LayerNorm m_norm1;
        JointLinear m_queryKeyValue;
        Linear m_out;
        at::Tensor m_attentionScale;
        LayerNorm m_norm2;
        Linear m_mlpIn;
        Linear m_mlpOut;
        at::Tensor m_mlpScale;
        int64_t m_heads;
    };

    at::Tensor positionsFor(at::IntArrayRef grid) const;

    int64_t m_gridSide;
    Conv m_patches;
    at::Tensor m_classToken;
    at::Tensor m_positions;
    std::vector<Block> m_blocks;
    LayerNorm m_finalNorm;
};

} // namespace burnish
