#pragma once

#include "models/flow_family.h"
#include "nn/networks/position_embeddings.h"

namespace burnish {

// Of diffusers' CosmosTransformer3DModel.
struct CosmosConfig {
    explicit CosmosConfig(const ConfigFile& file);

    int64_t width() const { return heads * headDim; }

    int64_t channels; // Per image token.
    int64_t blocks;
    int64_t heads;
    int64_t headDim;
    int64_t hiddenWidth;
    int64_t textWidth;
    int64_t modulationRank;
    std::vector<int64_t> axisDims; // RoPE's dimensions for the axes: frame, row and column.
    double ropeTheta;
};

// The DiT of Cosmos-Predict2 (NVIDIA 2025) on one frame: self-attention, cross-attention and an MLP, each under adaLN.
class CosmosTransformer {
public:
    CosmosTransformer(const Weights& weights, const CosmosConfig& config);

    // The conditioning holds "text" [batch, length, textWidth].
    at::Tensor operator()(const FlowInputs& inputs) const;

private:
    class Block {
    public:
        Block(const Weights& weights, const CosmosConfig& config);
        // adaLN-LoRA: each block adds a low-rank function of `time` to the `modulation` that all share.
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& text, const at::Tensor& rope,
                              const at::Tensor& time, const at::Tensor& modulation) const;

    private:
        JointLinear m_modulationDown; // These two have a layer for each of its three parts.
        std::array<Linear, 3> m_modulationUp;
        JointLinear m_queryKeyValue;
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_out;
        Linear m_crossQuery;
        JointLinear m_crossKeyValue;
        QkNormRope m_crossQueryNorm;
        QkNormRope m_crossKeyNorm;
        Linear m_crossOut;
        Linear m_mlpIn;
        Linear m_mlpOut;
        int64_t m_heads;
    };

    CosmosConfig m_config;
    Linear m_imageIn;
    RmsNorm m_timeNorm;
    Linear m_timeIn;
    Linear m_timeOut;
    std::vector<Block> m_blocks;
    Linear m_lastModulationDown;
    Linear m_lastModulationUp;
    Linear m_out;
};

} // namespace burnish
