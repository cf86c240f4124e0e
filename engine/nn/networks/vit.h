#pragma once

#include "nn/layers.h"

// What vision transformers (Dosovitskiy et al. 2021) share.
namespace burnish {

struct VitConfig {
    int64_t patchSide = 0;
    int64_t gridSide = 0; // In patches, of the images that the position embeddings were trained on.
    int64_t width = 0;
    int64_t hiddenWidth = 0;
    int64_t layers = 0;
    int64_t heads = 0;
    double normEpsilon = 1e-6;
    bool hasTanhGelu = false;

    Kernel patchKernel() const { return {.size = patchSide, .stride = patchSide, .padding = 0}; }
};

// What one library calls the layers of a block.
struct VitBlockNames {
    const char* norm1 = "norm1";
    std::vector<const char*> queryKeyValue{"attn.qkv"}; // One fused layer, or three.
    const char* out = "attn.proj";
    const char* norm2 = "norm2";
    const char* mlpIn = "mlp.fc1";
    const char* mlpOut = "mlp.fc2";
    const char* attentionScale = nullptr; // These two are LayerScale's, and null without it.
    const char* mlpScale = nullptr;
};

// A pre-norm block.
class VitBlock {
public:
    VitBlock(const Weights& weights, const VitConfig& config, const VitBlockNames& names);

    // [batch, length, width] -> the same. `rope` may be undefined.
    at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope = {}) const;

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
    bool m_hasTanhGelu;
};

// The children of `list`.
std::vector<VitBlock> readVitBlocks(const Weights& list, const VitConfig& config, const VitBlockNames& names);

// Joins each square of `side` × `side` tokens into one, in the order (dy, dx, channel).
// [batch, rows * columns, width] -> [batch, rows * columns / side², side² * width]
at::Tensor mergePatches(const at::Tensor& tokens, int64_t columns, int64_t side);

} // namespace burnish
