#pragma once

#include "recipe/recipe.h"

namespace burnish {

struct LrSchedule {
    ScheduleSettings settings{.kind = ScheduleKind::Constant, .warmup = 0};
    int64_t totalSteps = 1;

    int64_t warmupSteps() const { return settled(settings.warmup); }

    // The share of its peak that every group's learning rate has in `step`, counted from 1. These are the values of
    // diffusers' get_scheduler, so a warm-up's first step has a rate of 0.
    double factorAt(int64_t step) const;
    // The largest learning rate of the groups that train in `step`.
    double rateAt(int64_t step, const std::vector<Group>& groups) const;
};

// Resolves an `auto` warm-up, and refuses a length that cannot be trained.
LrSchedule resolveLrSchedule(Recipe& recipe, int64_t totalSteps);
// Restarts the schedule when a run is extended near its end, where the learning rate would have decayed to near 0.
void restartIfDecayed(LrSchedule& schedule, Recipe& recipe, int64_t stepsDone, int64_t plannedSteps);
void requireAGroupInEveryStep(const std::vector<Group>& groups, int64_t stepsDone, int64_t totalSteps);

} // namespace burnish
