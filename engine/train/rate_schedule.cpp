#include "train/rate_schedule.h"

#include <cmath>
#include <numbers>

namespace burnish {

double RateSchedule::factorAt(int64_t step) const {
    const int64_t done = step - 1;
    if (done < warmupSteps)
        return static_cast<double>(done) / static_cast<double>(warmupSteps);
    if (kind == ScheduleKind::Constant)
        return 1;
    const double progress = static_cast<double>(done - warmupSteps) / static_cast<double>(totalSteps - warmupSteps);
    return (1 + std::cos(std::numbers::pi * progress)) / 2;
}

double RateSchedule::rateAt(int64_t step, const std::vector<Group>& groups) const {
    double peak = 0;
    for (const Group& group : groups)
        if (group.trainsIn(step))
            peak = std::max(peak, group.learningRate);
    return peak * factorAt(step);
}

} // namespace burnish
