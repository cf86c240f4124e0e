#pragma once

#include "runs/step_metrics.h"

#include <array>
#include <unordered_map>

namespace burnish {

// A step's loss says more about the timesteps that it drew than about the model. This learns, step by step, what error
// is usual at each timestep, and measures steps and images against that.
class LossProfile {
public:
    struct Point {
        double timestep = 0;
        double earlyError = 0; // In the first steps that drew it.
        double recentError = 0;
    };

    struct Hardness {
        uint32_t image = 0;
        double ratio = 1; // Its recent errors over the usual ones at their timesteps.
    };

    // Returns the step's error as if it had drawn all timesteps evenly; not a number if the step has none.
    double add(const StepMetrics& metrics);

    std::vector<Point> byTimestep() const;
    std::vector<Hardness> hardest(size_t count) const; // The hardest first.

private:
    struct Mean {
        double sum = 0;
        double weight = 0;

        void add(double value, double share, double memory);
        double value() const { return sum / weight; }
    };

    struct Knot {
        Mean early;
        Mean recent;
    };

    static constexpr size_t intervals = 20;

    // The two knots around a timestep, and the share of each.
    static std::array<std::pair<size_t, double>, 2> neighboursOf(double timestep);
    double usualAt(double timestep) const;
    double usualOverall() const;

    std::array<Knot, intervals + 1> m_knots;
    std::unordered_map<uint32_t, Mean> m_images;
};

} // namespace burnish
