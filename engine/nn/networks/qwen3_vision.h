#pragma once

#include "formats/config_file.h"
#include "nn/networks/vit.h"

namespace burnish {

int64_t visionPixelsPerToken(const ConfigFile& visionConfig); // Along a side.

// Qwen3-VL's vision tower (Bai et al. 2025), for still images of any shape.
class Qwen3Vision {
public:
    Qwen3Vision(const Weights& weights, const ConfigFile& file);

    int64_t pixelsPerToken() const { return m_config.patchSide * m_mergeSide; } // Along a side.

    // [1, 3, height, width], in multiples of pixelsPerToken -> several [1, tokens, the language model's width], row by
    // row. The first stands for the image in the prompt. The others are DeepStack's, one for each early layer.
    Tensors operator()(const at::Tensor& pixels) const;

private:
    class Merger {
    public:
        enum class Norm : std::uint8_t { BeforeMerge, AfterMerge };

        Merger(const Weights& weights, int64_t width, int64_t side, int64_t outWidth, Norm norm);
        at::Tensor operator()(const at::Tensor& tokens, int64_t columns) const;

    private:
        int64_t m_side;
        Norm m_place;
        LayerNorm m_norm;
        Linear m_in;
        Linear m_out;
    };

    VitConfig m_config;
    int64_t m_mergeSide;
    at::Tensor m_patchWeight; // [width, 3, patch, patch]
    at::Tensor m_patchBias;
    at::Tensor m_positions;
    std::vector<VitBlock> m_blocks;
    Merger m_merger;
    std::map<int64_t, Merger> m_deepStack; // By the block whose output it takes.
};

} // namespace burnish
