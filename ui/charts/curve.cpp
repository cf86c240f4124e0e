#include "ui/charts/curve.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

// Unlike std::minmax_element, it takes no branch that noise would make unpredictable.
std::pair<size_t, size_t> extremesOf(std::span<const double> values) {
    std::pair<size_t, size_t> places;
    double lowest = values.front();
    double highest = lowest;
    for (size_t place = 1; place < values.size(); ++place) {
        const double value = values[place];
        if (value < lowest || value > highest) [[unlikely]] {
            (value < lowest ? places.first : places.second) = place;
            lowest = std::min(lowest, value);
            highest = std::max(highest, value);
        }
    }
    return places;
}

} // namespace

void Curve::add(double step, double value) {
    if (!m_steps.empty() && step < m_steps.back())
        return;
    if (!std::isfinite(value)) {
        m_faults.push_back(step);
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
    for (size_t place = m_smoothed.size(); place < m_values.size(); ++place) {
        m_emaSum = smoothing * m_emaSum + m_values[place];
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

std::vector<size_t> bucketed(std::span<const double> steps, std::span<const double> values,
                             std::span<const double> edges) {
    if (steps.empty())
        return {};
    const auto placeOf = [&](double step) -> size_t { return std::ranges::lower_bound(steps, step) - steps.begin(); };
    size_t first = placeOf(edges.front());
    std::vector<size_t> places{std::max<size_t>(first, 1) - 1};
    const auto keep = [&](size_t place) {
        if (place > places.back() && place < steps.size())
            places.push_back(place);
    };
    keep(first);
    for (const double edge : edges.subspan(1)) {
        const size_t end = placeOf(edge);
        if (end > first) {
            const auto [lowest, highest] = extremesOf(values.subspan(first, end - first));
            keep(first + std::min(lowest, highest));
            keep(first + std::max(lowest, highest));
        }
        first = end;
    }
    keep(std::min(first, steps.size() - 1));
    return places;
}

} // namespace burnish
