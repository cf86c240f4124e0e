#pragma once

#include "nn/layers.h"

#include <variant>

// The attention blocks of the UNet and the VAE. Tokens are [batch, length, width].
namespace burnish {

class SelfAttention {
public:
    SelfAttention(const Weights& weights, int64_t width, int64_t heads, Bias inputBias);

    at::Tensor operator()(const at::Tensor& tokens) const;

private:
    JointLinear m_queryKeyValue;
    Linear m_out;
    int64_t m_heads;
};

class CrossAttention {
public:
    CrossAttention(const Weights& weights, int64_t width, int64_t contextWidth, int64_t heads);

    at::Tensor operator()(const at::Tensor& tokens, const at::Tensor& context) const;

private:
    Linear m_query;
    JointLinear m_keyValue;
    Linear m_out;
    int64_t m_heads;
};

// Self-attention over an image's pixels, with a residual connection.
class PixelAttention {
public:
    PixelAttention(const Weights& weights, int64_t channels, int64_t heads, GroupNormConfig normConfig);

    at::Tensor operator()(const at::Tensor& image) const;

private:
    GroupNorm m_norm;
    SelfAttention m_attention;
};

struct TransformerConfig {
    int64_t width = 0;
    int64_t textWidth = 0;
    int64_t heads = 0;
    int64_t depth = 1;
    int64_t normGroups = 32;
    bool linearProjection = false;
};

class TransformerBlock {
public:
    TransformerBlock(const Weights& weights, const TransformerConfig& config);

    at::Tensor operator()(const at::Tensor& input, const at::Tensor& text) const;

private:
    LayerNorm m_norm1;
    SelfAttention m_selfAttention;
    LayerNorm m_norm2;
    CrossAttention m_crossAttention;
    LayerNorm m_norm3;
    Linear m_mlpIn;
    Linear m_mlpOut;
};

// diffusers' Transformer2DModel: transformer blocks over an image's pixels, with a residual connection.
class SpatialTransformer {
public:
    SpatialTransformer(const Weights& weights, const TransformerConfig& config);

    // [batch, width, rows, columns], [batch, length, textWidth] -> the shape of the image
    at::Tensor operator()(const at::Tensor& image, const at::Tensor& text) const;

private:
    // SD 1 projects the image with a 1 x 1 convolution, SD 2 the tokens with a linear layer.
    template <class Layer>
    struct Projections {
        Layer in;
        Layer out;
    };
    using AnyProjections = std::variant<Projections<Conv>, Projections<Linear>>;

    static AnyProjections readProjections(const Weights& weights, const TransformerConfig& config);
    at::Tensor transform(at::Tensor tokens, const at::Tensor& text) const;

    GroupNorm m_norm;
    AnyProjections m_projections;
    std::vector<TransformerBlock> m_blocks;
};

} // namespace burnish
