#pragma once

#include "models/flow_family.h"
#include "nn/networks/position_embeddings.h"

namespace burnish {

// Of diffusers' QwenImage21Transformer2DModel.
struct QwenImage21Config {
    explicit QwenImage21Config(const ConfigFile& file);

    int64_t width() const { return heads * headDim; }

    int64_t channels; // Per image token.
    int64_t blocks;
    int64_t heads;
    int64_t headDim;
    int64_t hiddenWidth;
    int64_t textWidth;
    std::vector<int64_t> axisDims; // RoPE's dimensions for the axes: place in the sequence, row and column.
    double normEpsilon;
};

// The conditioning's entry for the states of the text that comes before a reference, counted from 0.
std::string textBeforeKey(size_t reference);

// Qwen-Image 2.1's single-stream DiT. Its sequence is a prefix of text and references in turn, and then the noisy
// image. Attention is causal along it, but unrestricted inside each image. The prefix is modulated as at time 0.
class QwenImage21Transformer {
public:
    QwenImage21Transformer(const Weights& weights, const QwenImage21Config& config);

    // The conditioning holds "text" [batch, length, textWidth], without padding, and likewise each textBeforeKey.
    at::Tensor operator()(const FlowInputs& inputs) const;

private:
    struct Span {
        int64_t start;
        int64_t length;
        bool isImage;
    };

    class Block {
    public:
        Block(const Weights& weights, const QwenImage21Config& config);
        // The last span is the noisy image. `modulation` is [batch, 2, 4 * width]: the prefix's, and the image's.
        at::Tensor operator()(const std::vector<Span>& spans, const at::Tensor& input, const at::Tensor& rope,
                              const at::Tensor& modulation) const;

    private:
        at::Tensor selfAttention(const at::Tensor& normed, const at::Tensor& rope,
                                 const std::vector<Span>& spans) const;

        JointLinear m_queryKeyValue;
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_out;
        JointLinear m_mlpIn;
        Linear m_mlpOut;
        int64_t m_heads;
        double m_epsilon;
    };

    QwenImage21Config m_config;
    EmbeddingMlp m_time;
    Linear m_modulation;
    RmsNorm m_textNorm;
    Linear m_textIn;
    Linear m_textOut;
    Linear m_imageIn;
    std::vector<Block> m_blocks;
    Linear m_lastScale;
    Linear m_out;
};

} // namespace burnish
