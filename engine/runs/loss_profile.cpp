#include "runs/loss_profile.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

// These three count examples.
constexpr double knotHorizon = 16;
constexpr double earlyWeight = 4;
constexpr double imageHorizon = 24;

} // namespace

void LossProfile::DecayingMean::add(double value, double share, double horizon) {
    const double decay = 1 - share / horizon;
    sum = decay * sum + share * value;
    weight = decay * weight + share;
}

std::array<std::pair<size_t, double>, 2> LossProfile::neighboursOf(double timestep) {
    const double position = std::clamp(timestep / timestepSpan, 1e-6, 1 - 1e-6) * intervals;
    const auto below = static_cast<size_t>(position);
    const double above = std::max(1e-6, position - std::floor(position));
    return {{{below, 1 - above}, {below + 1, above}}};
}

double LossProfile::expectedErrorAt(double timestep) const {
    double expected = 0;
    for (const auto& [knot, share] : neighboursOf(timestep))
        expected += share * m_knots.at(knot).recent.value();
    return expected;
}

double LossProfile::expectedError() const {
    DecayingMean overall;
    for (size_t knot = 0; knot <= intervals; ++knot)
        if (const DecayingMean& recent = m_knots.at(knot).recent; recent.weight > 0)
            overall.add(recent.value(), knot % intervals == 0 ? 0.5 : 1, INFINITY); // The trapezoid rule.
    return overall.value();
}

double LossProfile::add(const StepMetrics& metrics) {
    if (metrics.examples.empty())
        return NAN;
    for (const ExampleMetrics& example : metrics.examples) {
        for (const auto& [index, share] : neighboursOf(example.timestep)) {
            Knot& knot = m_knots.at(index);
            knot.recent.add(example.error, share, knotHorizon);
            if (knot.early.weight < earlyWeight)
                knot.early.add(example.error, share, INFINITY);
        }
    }
    double ratios = 0;
    for (const ExampleMetrics& example : metrics.examples) {
        const double expected = expectedErrorAt(example.timestep);
        const double ratio = expected > 0 ? example.error / expected : 1;
        // An image's ratio starts at 1, so that one unlucky timestep does not make it the hardest.
        m_images.try_emplace(example.image, DecayingMean{1, 1}).first->second.add(ratio, 1, imageHorizon);
        ratios += ratio;
    }
    return expectedError() * ratios / static_cast<double>(metrics.examples.size());
}

std::vector<LossProfile::Point> LossProfile::byTimestep() const {
    std::vector<Point> points;
    for (size_t index = 0; index <= intervals; ++index)
        if (const Knot& knot = m_knots.at(index); knot.recent.weight > 0)
            points.push_back(
                {timestepSpan * static_cast<double>(index) / intervals, knot.early.value(), knot.recent.value()});
    return points;
}

std::vector<LossProfile::ImageDifficulty> LossProfile::hardest(size_t count) const {
    std::vector<ImageDifficulty> all;
    all.reserve(m_images.size());
    DecayingMean average; // Not 1 while the loss falls, since the expected errors lag behind it.
    for (const auto& [image, ratio] : m_images)
        average.add(ratio.value(), 1, INFINITY);
    for (const auto& [image, ratio] : m_images)
        all.push_back({image, average.sum > 0 ? ratio.value() / average.value() : 1});
    const auto end = all.begin() + static_cast<std::ptrdiff_t>(std::min(count, all.size()));
    std::ranges::partial_sort(all, end, std::greater(),
                              [](ImageDifficulty each) { return std::pair(each.ratio, each.image); });
    return {all.begin(), end};
}

} // namespace burnish
