#pragma once

#include "formats/config_file.h"
#include "nn/networks/vit.h"

namespace burnish {

// timm's VisionTransformer as the WD taggers have it: with no class token, and a head on the mean of the patches.
class TimmVit {
public:
    TimmVit(const Weights& weights, const ConfigFile& file);

    int64_t imageSide() const { return m_config.gridSide * m_config.patchSide; }
    int64_t classes() const { return m_classes; }
    // [batch, 3, side, side] -> logits [batch, classes]
    at::Tensor operator()(const at::Tensor& pixels) const;

private:
    VitConfig m_config;
    int64_t m_classes;
    bool m_normsAfterPooling;
    Conv m_patches;
    at::Tensor m_positions;
    std::vector<VitBlock> m_blocks;
    LayerNorm m_finalNorm;
    Linear m_head;
};

} // namespace burnish
