#include "ui/charts/curve.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

// Unlike std::minmax_element, it takes no branch that noise would make unpredictable.
std::pair<size_t, size_t> argMinMax(std::span<const double> values) {
    std::pair<size_t, size_t> indices;
    double lowest = values.front();
    double highest = lowest;
    for (size_t index = 1; index < values.size(); ++index) {
        const double value = values[index];
        if (value < lowest || value > highest) [[unlikely]] {
            (value < lowest ? indices.first : indices.second) = index;
            lowest = std::min(lowest, value);
            highest = std::max(highest, value);
        }
    }
    return indices;
}

} // namespace

void Curve::add(double step, double value) {
    if (!m_steps.empty() && step < m_steps.back())
        return;
    if (!std::isfinite(value)) {
        m_nonFiniteSteps.push_back(step);
    } else if (!m_steps.empty() && step == m_steps.back()) {
        m_values.back() = value;
        m_smoothing = -1;
    } else {
        m_steps.push_back(step);
        m_values.push_back(value);
    }
}

std::span<const double> Curve::smoothed(double smoothing) const {
    if (std::exchange(m_smoothing, smoothing) != smoothing) {
        m_emaSum = m_emaWeight = 0;
        m_smoothed.clear();
    }
    for (size_t index = m_smoothed.size(); index < m_values.size(); ++index) {
        m_emaSum = smoothing * m_emaSum + m_values[index];
        m_emaWeight = smoothing * m_emaWeight + 1;
        m_smoothed.push_back(m_emaSum / m_emaWeight);
    }
    return m_smoothed;
}

size_t Curve::nearest(double step) const {
    const size_t after =
        std::min<size_t>(std::ranges::lower_bound(m_steps, step) - m_steps.begin(), m_steps.size() - 1);
    return after > 0 && step - m_steps[after - 1] < m_steps[after] - step ? after - 1 : after;
}

std::vector<size_t> downsampleMinMax(std::span<const double> steps, std::span<const double> values,
                                     std::span<const double> edges) {
    if (steps.empty())
        return {};
    const auto indexOf = [&](double step) -> size_t { return std::ranges::lower_bound(steps, step) - steps.begin(); };
    size_t first = indexOf(edges.front());
    std::vector<size_t> indices{std::max<size_t>(first, 1) - 1};
    const auto keep = [&](size_t index) {
        if (index > indices.back() && index < steps.size())
            indices.push_back(index);
    };
    keep(first);
    for (const double edge : edges.subspan(1)) {
        const size_t end = indexOf(edge);
        if (end > first) {
            const auto [lowest, highest] = argMinMax(values.subspan(first, end - first));
            keep(first + std::min(lowest, highest));
            keep(first + std::max(lowest, highest));
        }
        first = end;
    }
    keep(std::min(first, steps.size() - 1));
    return indices;
}

} // namespace burnish
