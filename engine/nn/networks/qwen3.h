#pragma once

#include "formats/config_file.h"
#include "nn/networks/positions.h"

namespace burnish {

struct Qwen3Config {
    explicit Qwen3Config(const ConfigFile& file);

    static constexpr int64_t statesRead = 3;
    static constexpr int64_t publishedStride = 9;

    // FLUX.2 klein reads the states after layers 9, 18 and 27. A miniature with no more is read at its quarters.
    int64_t stride() const { return layers > statesRead * publishedStride ? publishedStride : layers / 4; }

    int64_t vocabularySize;
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    int64_t keyHeads;
    int64_t headWidth;
    double normEpsilon;
    double longestPeriod;
};

// As much of Qwen3 (Yang et al. 2025) as FLUX.2 klein reads. The later layers stay in their file.
class Qwen3Encoder {
public:
    Qwen3Encoder(const Weights& weights, const Qwen3Config& config);

    // [batch, length], and [batch] on the host -> [batch, length, statesRead * width]. What lies past a text's own
    // length is padding, which nothing attends to.
    at::Tensor operator()(const at::Tensor& ids, const at::Tensor& lengths) const;

private:
    class Block {
    public:
        Block(const Weights& weights, const Qwen3Config& config);
        at::Tensor operator()(const at::Tensor& input, const at::Tensor& rotation, const at::Tensor& mask) const;

    private:
        RmsNorm m_attentionNorm;
        Linear m_query;
        Linear m_key;
        Linear m_value;
        Linear m_out;
        HeadNorm m_queryNorm;
        HeadNorm m_keyNorm;
        RmsNorm m_feedNorm;
        Linear m_gate;
        Linear m_widen;
        Linear m_narrow;
        int64_t m_heads;
        int64_t m_headWidth;
    };

    Qwen3Config m_config;
    Embedding m_tokens;
    std::vector<Block> m_blocks;
};

} // namespace burnish
