#pragma once

#include "formats/config_file.h"
#include "models/layers.h"

namespace burnish {

struct ClipConfig {
    explicit ClipConfig(const ConfigFile& file);

    int64_t vocabularySize;
    int64_t positions;
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    double normEpsilon;
    bool quickGelu;
};

// CLIP's text transformer: transformers' CLIPTextModel.
class ClipTextEncoder {
public:
    ClipTextEncoder(const Weights& weights, const ClipConfig& config);

    static std::string olderName(const std::string& name) { return "text_model." + name; }

    // [batch, length] -> [batch, length, width]: the output of the `clipSkip`-th layer from the end, normed
    at::Tensor operator()(const at::Tensor& ids, int64_t clipSkip) const;

private:
    class Block {
    public:
        Block(const Weights& weights, const ClipConfig& config);
        at::Tensor operator()(const at::Tensor& input) const;

    private:
        LayerNorm m_norm1;
        Linear m_query;
        Linear m_key;
        Linear m_value;
        Linear m_out;
        LayerNorm m_norm2;
        Linear m_widen;
        Linear m_narrow;
        int64_t m_heads;
        bool m_quickGelu;
    };

    Embedding m_tokens;
    Embedding m_positions;
    std::vector<Block> m_blocks;
    LayerNorm m_finalNorm;
};

} // namespace burnish
