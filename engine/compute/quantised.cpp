#include "compute/quantised.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

constexpr int64_t nf4BlockSize = 64;
constexpr double largestCode = 127;

const at::Tensor& quantiles() {
    static const at::Tensor values =
        at::tensor({-1.0F, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0.0F,
                    0.07958030F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F, 1.0F});
    return values;
}

const at::Tensor& quantilePairs() {
    static const at::Tensor pairs = at::cartesian_prod({quantiles(), quantiles()});
    return pairs;
}

} // namespace

bool Quantised::isWorthIt(at::IntArrayRef shape) {
    return std::min(shape[0], shape[1]) > 16 && c10::multiply_integers(shape) % nf4BlockSize == 0;
}

uint64_t Quantised::bytesFor(at::IntArrayRef shape, BaseFormat format) {
    const auto values = static_cast<uint64_t>(c10::multiply_integers(shape));
    return format == BaseFormat::Int8 ? values + shape[0] * sizeof(float)
                                      : values / 2 + values / nf4BlockSize * sizeof(float);
}

Quantised::Quantised(const at::Tensor& weight, BaseFormat format) : m_shape(weight.sizes().vec()) {
    const bool isInt8 = format == BaseFormat::Int8;
    const at::Tensor rows =
        weight.to(at::kFloat).reshape({-1, isInt8 ? weight.numel() / weight.size(0) : nf4BlockSize});
    m_scales = rows.abs().amax(1, true).div_(isInt8 ? largestCode : 1).clamp_min_(1e-30);
    if (isInt8) {
        m_codes = (rows / m_scales).round_().to(at::kChar);
        return;
    }
    const at::Tensor bounds = (quantiles().slice(0, 1) + quantiles().slice(0, 0, -1)) / 2;
    const at::Tensor nibbles = at::bucketize(rows / m_scales, bounds, true).to(at::kByte).unflatten(1, {-1, 2});
    m_codes = nibbles.select(2, 1).add(nibbles.select(2, 0), 16);
    m_pairs = quantilePairs();
}

Quantised Quantised::moved(const std::function<at::Tensor(const at::Tensor&)>& move) const {
    Quantised copy = *this;
    for (at::Tensor* tensor : {&copy.m_codes, &copy.m_scales, &copy.m_pairs})
        if (tensor->defined())
            *tensor = move(*tensor);
    return copy;
}

// A pair is looked up as one double, which is several times as fast as a row of two.
at::Tensor Quantised::values() const {
    const at::Tensor unscaled =
        m_pairs.defined()
            ? m_pairs.view(at::kDouble).view(-1).index_select(0, m_codes.view(-1).to(at::kInt)).view(at::kFloat)
            : m_codes.to(at::kFloat);
    return unscaled.view({m_scales.size(0), -1}).mul_(m_scales).view(m_shape);
}

} // namespace burnish
