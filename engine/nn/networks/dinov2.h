#pragma once

#include "formats/config_file.h"
#include "nn/networks/vit.h"

namespace burnish {

// A vision transformer with a class token and LayerScale: transformers' Dinov2Model.
class Dinov2 {
public:
    Dinov2(const Weights& weights, const ConfigFile& file);

    // [batch, 3, height, width] -> [batch, 1 + patches, width], the class token first
    at::Tensor operator()(const at::Tensor& pixels) const;

private:
    at::Tensor positionsFor(at::IntArrayRef grid) const;

    VitConfig m_config;
    Conv m_patches;
    at::Tensor m_classToken;
    at::Tensor m_positions;
    std::vector<VitBlock> m_blocks;
    LayerNorm m_finalNorm;
};

} // namespace burnish
