#include "models/networks/positions.h"

namespace burnish {

at::Tensor wavesOf(const at::Tensor& numbers, int64_t width, bool cosinesFirst, double frequencyShift) {
    const int64_t half = width / 2;
    const at::Tensor exponents = -std::log(10000.0) * at::arange(half, numbers.options());
    const at::Tensor angles = numbers.unsqueeze(-1) * at::exp(exponents / (static_cast<double>(half) - frequencyShift));
    return cosinesFirst ? at::cat({angles.cos(), angles.sin()}, -1) : at::cat({angles.sin(), angles.cos()}, -1);
}

at::Tensor HeadNorm::operator()(const at::Tensor& tokens, const at::Tensor& rotation) const {
    const at::Tensor& weight = m_layer->weight.tensor;
    const at::Tensor heads = tokens.unflatten(2, {-1, weight.size(0)});
    return LayerTrace::pass(m_layer->name, normAndRotate(heads, weight, m_epsilon, rotation, m_pairing).flatten(2));
}

at::Tensor toPatches(const at::Tensor& image) {
    return image.unflatten(3, {-1, 2}).unflatten(2, {-1, 2}).permute({0, 1, 3, 5, 2, 4}).flatten(1, 3);
}

at::Tensor fromPatches(const at::Tensor& patches) {
    return patches.unflatten(1, {-1, 2, 2}).permute({0, 1, 4, 2, 5, 3}).flatten(4, 5).flatten(2, 3);
}

} // namespace burnish
