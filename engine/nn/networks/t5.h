#pragma once

#include "formats/config_file.h"
#include "nn/layers.h"

namespace burnish {

struct T5Config {
    explicit T5Config(const ConfigFile& file);

    int64_t vocabularySize;
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    int64_t headDim;
    int64_t distanceBuckets;
    int64_t longestDistance;
    double normEpsilon;
};

// The encoder of T5 1.1 (Raffel et al. 2020): transformers' T5EncoderModel. As in FLUX, padding is attended to.
class T5Encoder {
public:
    T5Encoder(const Weights& weights, const T5Config& config);

    at::Tensor operator()(const at::Tensor& ids) const; // [batch, length] -> [batch, length, width]

private:
    class Block {
    public:
        Block(const Weights& weights, const T5Config& config);
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& bias) const;

    private:
        RmsNorm m_attentionNorm;
        Linear m_query;
        Linear m_key;
        Linear m_value;
        Linear m_out;
        RmsNorm m_mlpNorm;
        Linear m_gate;
        Linear m_mlpIn;
        Linear m_mlpOut;
        int64_t m_heads;
    };

    T5Config m_config;
    Embedding m_tokens;
    Embedding m_relativeBias;
    std::vector<Block> m_blocks;
    RmsNorm m_finalNorm;
};

} // namespace burnish
