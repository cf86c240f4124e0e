#pragma once

#include "models/flow_family.h"
#include "nn/networks/position_embeddings.h"

namespace burnish {

// Of diffusers' Krea2Transformer2DModel.
struct Krea2Config {
    struct Block {
        int64_t width;
        int64_t heads;
        int64_t kvHeads;
        int64_t hiddenWidth;
        double normEpsilon;
    };

    explicit Krea2Config(const ConfigFile& file);

    int64_t channels; // Per image token.
    Block block{};
    Block textBlock{};
    int64_t blocks;
    int64_t layerwiseBlocks;
    int64_t refinerBlocks;
    int64_t textStates; // For each token, from as many of the encoder's layers.
    int64_t timeWidth;
    std::vector<int64_t> axisDims; // RoPE's dimensions for the axes: frame, row and column.
    double ropeTheta;
};

// Krea 2's single-stream DiT. Small blocks first fuse each token's text states, and then mix the tokens.
class Krea2Transformer {
public:
    Krea2Transformer(const Weights& weights, const Krea2Config& config);

    // The conditioning holds "text" [batch, length, textStates * textBlock.width], without padding.
    at::Tensor operator()(const FlowInputs& inputs) const;

private:
    // Grouped-query attention with a sigmoid gate, and a SwiGLU MLP.
    class Block {
    public:
        enum class Modulation : std::uint8_t { None, ByTime };

        Block(const Weights& weights, const Krea2Config::Block& config, Modulation modulation);
        at::Tensor operator()(const at::Tensor& input) const;
        // `modulation` is [batch, 1, 6 * width], and the same for all blocks.
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope, const at::Tensor& modulation) const;

    private:
        at::Tensor selfAttention(const at::Tensor& normed, const at::Tensor& rope) const;
        at::Tensor mlp(const at::Tensor& normed) const;

        at::Tensor m_modulationBias; // Undefined without modulation.
        RmsNorm m_attentionNorm;
        JointLinear m_projections; // Query, key, value and gate.
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_out;
        RmsNorm m_mlpNorm;
        JointLinear m_mlpIn;
        Linear m_mlpOut;
        int64_t m_heads;
    };

    at::Tensor fuseText(const at::Tensor& states) const;

    Krea2Config m_config;
    Linear m_imageIn;
    Linear m_timeIn;
    Linear m_timeOut;
    Linear m_modulation;
    std::vector<Block> m_layerwiseBlocks;
    Linear m_projector;
    std::vector<Block> m_refinerBlocks;
    RmsNorm m_textNorm;
    Linear m_textIn;
    Linear m_textOut;
    std::vector<Block> m_blocks;
    at::Tensor m_lastModulationBias; // [2, width]
    RmsNorm m_lastNorm;
    Linear m_out;
};

} // namespace burnish
