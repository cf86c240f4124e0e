#include "nn/networks/resnet.h"

namespace burnish {

Resnet::Resnet(const Weights& weights, int64_t in, int64_t out, GroupNormConfig normConfig, int64_t timeWidth)
    : m_norm1(weights / "norm1", in, normConfig), m_conv1(weights / "conv1", in, out),
      m_norm2(weights / "norm2", out, normConfig), m_conv2(weights / "conv2", out, out) {
    if (timeWidth > 0)
        m_timeProjection.emplace(weights / "time_emb_proj", timeWidth, out);
    if (in != out)
        m_shortcut.emplace(weights / "conv_shortcut", in, out, pointwise);
}

at::Tensor Resnet::operator()(const at::Tensor& image, const at::Tensor& time) const {
    at::Tensor hidden = m_conv1(m_norm1(image, Activation::Silu));
    if (m_timeProjection)
        hidden = hidden + (*m_timeProjection)(at::silu(time)).unsqueeze(2).unsqueeze(3);
    hidden = m_conv2(m_norm2(hidden, Activation::Silu));
    return (m_shortcut ? (*m_shortcut)(image) : image) + hidden;
}

} // namespace burnish
