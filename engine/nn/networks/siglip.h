#pragma once

#include "formats/config_file.h"
#include "nn/networks/vit.h"

namespace burnish {

// SigLIP's vision tower (Zhai et al. 2023), without its pooling head.
class Siglip {
public:
    Siglip(const Weights& weights, const ConfigFile& file);

    const VitConfig& config() const { return m_config; }
    // [batch, 3, side, side], at the side that it was trained on -> [batch, patches, width]
    at::Tensor operator()(const at::Tensor& pixels) const;

private:
    VitConfig m_config;
    Conv m_patches;
    at::Tensor m_positions;
    std::vector<VitBlock> m_blocks;
    LayerNorm m_finalNorm;
};

} // namespace burnish
