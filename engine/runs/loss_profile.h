#pragma once

#include "runs/step_metrics.h"

#include <array>
#include <unordered_map>

namespace burnish {

// A step's loss depends more on its random timesteps than on the model. This tracks the mean error by timestep, as a
// piecewise linear curve, and normalises steps and images by it.
class LossProfile {
public:
    struct Point {
        double timestep = 0;
        double earlyError = 0; // Over the first examples near this timestep.
        double recentError = 0;
    };

    struct ImageDifficulty {
        uint32_t image = 0;
        double ratio = 1; // Its recent errors over the expected ones at their timesteps.
    };

    // Returns the step's error normalised to uniform timesteps; NaN if the step has no examples.
    double add(const StepMetrics& metrics);

    std::vector<Point> byTimestep() const;
    std::vector<ImageDifficulty> hardest(size_t count) const; // The hardest first.

private:
    struct DecayingMean {
        double sum = 0;
        double weight = 0;

        void add(double value, double share, double horizon);
        double value() const { return sum / weight; }
    };

    struct Knot {
        DecayingMean early;
        DecayingMean recent;
    };

    static constexpr size_t intervals = 20;

    // The two knots around a timestep, with their interpolation weights.
    static std::array<std::pair<size_t, double>, 2> neighboursOf(double timestep);
    double expectedErrorAt(double timestep) const;
    double expectedError() const;

    std::array<Knot, intervals + 1> m_knots;
    std::unordered_map<uint32_t, DecayingMean> m_images;
};

} // namespace burnish
