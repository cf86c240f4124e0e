#include "nn/networks/position_embeddings.h"

#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {

at::Tensor sinusoidalEmbedding(const at::Tensor& numbers, int64_t width, bool flipSinToCos, double frequencyShift) {
    const int64_t half = width / 2;
    const at::Tensor exponents = -std::log(10000.0) * at::arange(half, numbers.options());
    const at::Tensor angles = numbers.unsqueeze(-1) * at::exp(exponents / (static_cast<double>(half) - frequencyShift));
    return flipSinToCos ? at::cat({angles.cos(), angles.sin()}, -1) : at::cat({angles.sin(), angles.cos()}, -1);
}

std::vector<int64_t> readAxisDims(const ConfigFile& file, const std::string& key, const std::vector<int64_t>& fallback,
                                  int64_t headDim) {
    std::vector<int64_t> dims = file.values().contains(key) ? file.counts(key, ConfigFile::Zero::Allowed) : fallback;
    if (dims.size() != fallback.size() || c10::sum_integers(dims) != headDim ||
        std::ranges::any_of(dims, [](int64_t each) { return each % 2 != 0; }))
        throw file.unsupported(key, concat(fallback.size(), " even numbers that add up to ", headDim));
    return dims;
}

at::Tensor gridPositions(const std::vector<RopeAxis>& axes, at::Device device) {
    Shape sides;
    std::ranges::transform(axes, std::back_inserter(sides), &RopeAxis::count);
    if (device.is_meta())
        return at::empty({c10::multiply_integers(sides), std::ssize(axes)}, device);
    Tensors lines;
    for (const auto& [count, first, step] : axes)
        lines.push_back(at::linspace(first, first + step * static_cast<double>(count - 1), count,
                                     at::device(device).dtype(at::kDouble)));
    return at::stack(at::meshgrid(lines, "ij"), -1).flatten(0, -2);
}

void MultimodalPositions::addText(int64_t length) {
    m_parts.push_back(gridPositions({{length, static_cast<double>(m_next)}}, m_device).expand({-1, 3}));
    m_next += length;
}

void MultimodalPositions::addImage(int64_t rows, int64_t columns) {
    const auto axisOf = [&](int64_t count) {
        const int64_t first = m_origin == Origin::Place ? m_next : count / 2 - count;
        return RopeAxis{count, static_cast<double>(first)};
    };
    m_parts.push_back(gridPositions({{.first = static_cast<double>(m_next)}, axisOf(rows), axisOf(columns)}, m_device));
    m_next += std::max(rows, columns);
}

at::Tensor QkNormRope::operator()(const at::Tensor& tokens, const at::Tensor& rope) const {
    const at::Tensor heads = tokens.unflatten(2, {-1, m_norm.m_layer->weight.tensor.size(0)});
    if (!rope.defined())
        return m_norm.scaled(heads).flatten(2);
    return NanTrace::record(m_norm.m_layer->name,
                            rmsNormRope(heads, m_norm.weight(), m_norm.m_epsilon, rope, m_pairing).flatten(2));
}

} // namespace burnish
