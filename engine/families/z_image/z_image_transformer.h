#pragma once

#include "models/flow_family.h"
#include "nn/networks/position_embeddings.h"

#include <ATen/ceil_div.h>

namespace burnish {

// Of diffusers' ZImageTransformer2DModel.
struct ZImageConfig {
    explicit ZImageConfig(const ConfigFile& file);

    // The image's tokens and the text's are each filled to a multiple of this, with a learnt token.
    static constexpr int64_t tokenMultiple = 32;
    static int64_t filled(int64_t tokens) { return at::round_up(tokens, tokenMultiple); }

    int64_t hiddenWidth() const { return width * 8 / 3; }
    int64_t timeWidth() const { return std::min<int64_t>(width, 256); }

    int64_t channels; // Per image token.
    int64_t width;
    int64_t blocks;
    int64_t refinerBlocks;
    int64_t heads;
    int64_t textWidth;
    std::vector<int64_t> axisDims; // RoPE's dimensions for the axes: text, row and column.
    double ropeTheta;
    double normEpsilon;
};

// The single-stream DiT of Z-Image (Z-Image Team 2025). Image and text first pass through refiner blocks of their own.
class ZImageTransformer {
public:
    ZImageTransformer(const Weights& weights, const ZImageConfig& config);

    // The conditioning holds "text" [batch, length, textWidth], and "text_mask" [batch, length, 1], which is 0 on
    // padding.
    at::Tensor operator()(const FlowInputs& inputs) const;

private:
    // Attention and an MLP, each with an RMSNorm before and after it. The timestep scales the first and gates the
    // second.
    class Block {
    public:
        enum class Modulation : std::uint8_t { None, ByTime };

        Block(const Weights& weights, const ZImageConfig& config, Modulation modulation);
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& rope,
                              const at::Tensor& timeEmbedding = {}) const;

    private:
        std::optional<Linear> m_modulation;
        RmsNorm m_attentionPreNorm;
        JointLinear m_queryKeyValue;
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_out;
        RmsNorm m_attentionPostNorm;
        RmsNorm m_mlpPreNorm;
        JointLinear m_mlpIn;
        Linear m_mlpOut;
        RmsNorm m_mlpPostNorm;
        int64_t m_heads;
    };

    ZImageConfig m_config;
    Linear m_timeIn;
    Linear m_timeOut;
    Linear m_imageIn;
    RmsNorm m_textNorm;
    Linear m_textIn;
    at::Tensor m_imagePadding; // These two are [1, width].
    at::Tensor m_textPadding;
    std::vector<Block> m_imageRefiner;
    std::vector<Block> m_textRefiner;
    std::vector<Block> m_blocks;
    Linear m_lastModulation;
    Linear m_out;
};

} // namespace burnish
