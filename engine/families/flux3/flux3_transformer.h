#pragma once

#include "models/flow_family.h"
#include "nn/networks/position_embeddings.h"

#include <span>

namespace burnish {

// In the conditioning: the timestep that a step of sampling ends at, [batch].
inline constexpr const char* targetTimesKey = "target_times";

// Of diffusers' Flux3Transformer2DModel.
struct Flux3Config {
    explicit Flux3Config(const ConfigFile& file);

    int64_t width() const { return heads * headDim; }

    int64_t channels; // Per image token.
    int64_t modeBlocks;
    int64_t jointBlocks;
    int64_t heads;
    int64_t headDim;
    int64_t hiddenWidth;
    int64_t textWidth;
    int64_t timeWidth;
    std::vector<int64_t> axisDims; // RoPE's dimensions for the axes: frame, row, column, and text or reference.
    double ropeTheta;
    double normEpsilon;
    bool isFlowMap; // The distilled model predicts the mean velocity up to a target time.
};

// The denoiser of FLUX.3 klein. Text, image and references are its modes. Each has a few blocks and a modulation of
// its own, and then they share the rest.
class Flux3Transformer {
public:
    Flux3Transformer(const Weights& weights, const Flux3Config& config);

    // The conditioning holds "text" [batch, length, textWidth].
    at::Tensor operator()(const FlowInputs& inputs) const;

private:
    // Attention and an MLP in parallel, under one adaLN and one gate.
    class Block {
    public:
        Block(const Weights& weights, const Flux3Config& config);

        // The tokens are spans of these `lengths`, each with its modulation: [batch, 1, 3 * width].
        at::Tensor run(const at::Tensor& tokens, const at::Tensor& rope, const Shape& lengths,
                       const Tensors& modulations) const;

    private:
        at::Tensor forward(const at::Tensor& tokens, const at::Tensor& rope, const Shape& lengths,
                           std::span<const at::Tensor> modulations) const;

        JointLinear m_projections; // The query, the key, the value and the MLP's input.
        QkNormRope m_queryNorm;
        QkNormRope m_keyNorm;
        Linear m_attentionOut;
        Linear m_mlpOut;
        int64_t m_heads;
        double m_epsilon;
    };

    struct Mode {
        Linear in;
        Linear ownModulation;
        Linear jointModulation;
        std::vector<Block> blocks;
    };

    static Mode readMode(const Weights& weights, const Flux3Config& config, const std::string& name);

    Flux3Config m_config;
    EmbeddingMlp m_time;
    std::optional<EmbeddingMlp> m_targetTime;
    Mode m_text;
    Mode m_image;
    Mode m_references;
    std::vector<Block> m_jointBlocks;
    Linear m_lastModulation;
    Linear m_out;
};

} // namespace burnish
