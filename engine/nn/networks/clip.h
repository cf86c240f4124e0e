#pragma once

#include "formats/config_file.h"
#include "nn/layers.h"

namespace burnish {

struct ClipConfig {
    explicit ClipConfig(const ConfigFile& file, bool pools = false);

    int64_t vocabularySize;
    int64_t positions;
    int64_t width;
    int64_t hiddenWidth;
    int64_t layers;
    int64_t heads;
    double normEpsilon;
    bool quickGelu;
    int64_t pooledWidth; // 0 for an encoder without a projection.
    decltype(LayerHandle::tokenize) tokenize;
};

// CLIP's text transformer: transformers' CLIPTextModel, or CLIPTextModelWithProjection.
class ClipTextEncoder {
public:
    ClipTextEncoder(const Weights& weights, const ClipConfig& config);

    // [batch, length] -> [batch, length, width]: the output of the `clipSkip`-th layer from the end
    at::Tensor operator()(const at::Tensor& ids, int64_t clipSkip) const;
    const NamedTensors& embeddings() const { return m_tokens.embeddings(); }

    at::Tensor normed(const at::Tensor& states) const { return m_finalNorm(states); }
    // Runs the layers that were skipped, and gives the state at each text's end, through any projection.
    at::Tensor pooled(at::Tensor states, int64_t clipSkip, const at::Tensor& ends) const;

private:
    class Block {
    public:
        Block(const Weights& weights, const ClipConfig& config);
        at::Tensor operator()(const at::Tensor& input) const;

    private:
        LayerNorm m_norm1;
        JointLinear m_queryKeyValue;
        Linear m_out;
        LayerNorm m_norm2;
        Linear m_mlpIn;
        Linear m_mlpOut;
        int64_t m_heads;
        bool m_quickGelu;
    };

    Embedding m_tokens;
    Embedding m_positions;
    std::vector<Block> m_blocks;
    LayerNorm m_finalNorm;
    std::optional<Linear> m_projection;
};

} // namespace burnish
