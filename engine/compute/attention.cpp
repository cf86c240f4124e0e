#include "compute/attention.h"

#include "compute/cpu/kernels.h"
#include "compute/gradient_checkpointing.h"
#include "compute/meta_trace.h"
#include "compute/precision.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// The backward pass has five matmuls, and the forward pass two. A CPU makes them in fp32, at half the speed.
at::Tensor traceAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
    const at::ScalarType type = Autocast::typeOn(at::kMeta);
    const bool widens = MetaTrace::isOnCpu() && type != at::kFloat;
    const double matmulFlops = (widens ? 4 : 2) * static_cast<double>(query.numel()) * static_cast<double>(key.size(1));
    const Tensors inputs{query.to(type), key.to(type), value.to(type)};
    const at::Tensor output = at::empty(query.sizes(), inputs[0].options());
    return MetaTrace::record(output, {inputs,
                                      {inputs[0], inputs[1], inputs[2], output.detach()},
                                      {2 * matmulFlops},
                                      {5 * matmulFlops / 3},
                                      widens ? 16 * (query.numel() + key.numel()) : 0});
}

// It computes in fp32. Without AMX, that is twice as fast as LibTorch's kernel for 16 bits.
bool takesCpuKernel(const at::Tensor& query, int64_t heads) {
    return query.is_cpu() && cpu::isEnabled() && query.size(2) / heads % cpu::lanes == 0 &&
           (query.scalar_type() != at::kBFloat16 || !hasCpuFeature("amx_bf16"));
}

at::Tensor cpuAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t heads) {
    const auto byHead = [heads](const at::Tensor& tokens) {
        return tokens.to(at::kFloat).contiguous().unflatten(2, {heads, -1});
    };
    const Tensors inputs{query, key, value};
    const auto allByHead = [=] { return cpu::Heads{byHead(inputs[0]), byHead(inputs[1]), byHead(inputs[2])}; };
    cpu::AttentionOutput forward;
    at::Tensor output;
    {
        const NoGradGuard noGrad;
        forward = cpu::attention(allByHead());
        forward.output = forward.output.to(value.scalar_type());
        output = forward.output.flatten(2);
    }
    return withBackward(output, {query, key, value}, [=](const at::Tensor& gradient) {
        const NoGradGuard noGrad;
        const cpu::Heads gradients =
            cpu::attentionBackward(allByHead(), {forward.output.to(at::kFloat), forward.logSumExp}, byHead(gradient));
        return Tensors{gradients.query.flatten(2), gradients.key.flatten(2), gradients.value.flatten(2)};
    });
}

at::Tensor splitHeads(const at::Tensor& tokens, int64_t heads) {
    return tokens.unflatten(2, {heads, -1}).transpose(1, 2);
}

at::Tensor mergeHeads(const at::Tensor& output) {
    return output.transpose(1, 2).flatten(2);
}

} // namespace

at::Tensor attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t heads,
                     Mask mask) {
    if (query.is_meta())
        return GradientCheckpointing::keepOutput(
            [](const Tensors& qkv) { return traceAttention(qkv[0], qkv[1], qkv[2]); }, {query, key, value});
    if (mask == Mask::None && takesCpuKernel(query, heads))
        return GradientCheckpointing::keepOutput(
            [=](const Tensors& qkv) { return cpuAttention(qkv[0], qkv[1], qkv[2], heads); }, {query, key, value});
    return mergeHeads(GradientCheckpointing::keepOutput(
        [=](const Tensors& qkv) {
            return at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, mask == Mask::Causal);
        },
        {splitHeads(query, heads), splitHeads(key, heads), splitHeads(value, heads)}));
}

at::Tensor repeatKvHeads(const at::Tensor& tokens, int64_t heads, int64_t headDim) {
    const at::Tensor shared = tokens.unflatten(2, {-1, 1, headDim});
    return shared.expand({-1, -1, -1, heads / shared.size(2), -1}).flatten(2);
}

at::Tensor attentionWithBias(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, int64_t heads,
                             const at::Tensor& bias, double scale) {
    if (query.is_meta())
        return traceAttention(query, key, value);
    return mergeHeads(at::scaled_dot_product_attention(splitHeads(query, heads), splitHeads(key, heads),
                                                       splitHeads(value, heads), bias.to(value.scalar_type()), 0, false,
                                                       scale));
}

} // namespace burnish
