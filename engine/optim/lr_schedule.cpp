#include "optim/lr_schedule.h"

#include "core/error.h"
#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

namespace burnish {

double LrSchedule::factorAt(int64_t step) const {
    if (step <= settings.fromStep) {
        LrSchedule before{settings, settings.fromStep};
        before.settings.fromStep = 0;
        return before.factorAt(step);
    }
    const int64_t start = std::max(warmupSteps(), settings.fromStep);
    const int64_t done = step - 1 - start;
    if (done < 0)
        return static_cast<double>(step - 1) / static_cast<double>(warmupSteps());
    const int64_t length = std::max<int64_t>(1, totalSteps - start);
    const auto shareOf = [](int64_t part, int64_t whole) {
        return std::clamp(static_cast<double>(part) / static_cast<double>(whole), 0.0, 1.0);
    };
    const double progress = shareOf(done, length);
    const double floor = settings.settledFloor();
    const auto cosine = [&](double share) { return std::lerp(floor, 1, (1 + std::cos(std::numbers::pi * share)) / 2); };
    const int64_t decay =
        std::min(length, settings.decay.value_or(std::max<int64_t>(1, (totalSteps - settings.fromStep) / 5)));
    switch (settings.kind) {
    case ScheduleKind::Cosine:
        return cosine(progress);
    case ScheduleKind::CosineRestarts:
        return cosine(shareOf(done * settings.cycles % length, length));
    case ScheduleKind::Linear:
        return std::lerp(1, floor, progress);
    case ScheduleKind::Polynomial:
        return std::lerp(floor, 1, std::pow(1 - progress, settings.power));
    case ScheduleKind::Exponential:
        return std::pow(floor, progress);
    case ScheduleKind::Wsd:
        return cosine(shareOf(done - (length - decay), decay));
    case ScheduleKind::Constant:
        break;
    }
    return 1;
}

double LrSchedule::rateAt(int64_t step, const std::vector<Group>& groups) const {
    double peak = 0;
    for (const Group& group : groups)
        if (group.trainsIn(step))
            peak = std::max(peak, group.learningRate);
    return peak * factorAt(step);
}

LrSchedule resolveLrSchedule(Recipe& recipe, int64_t totalSteps) {
    if (totalSteps > maxSteps)
        throw badInput(concat("The run would have more than the limit of ", counted(maxSteps, "step"), "."),
                       "Lower `epochs`.");
    const int64_t warmupSteps = recipe.schedule.warmup.value_or(std::min<int64_t>(totalSteps / 40, 100));
    if (totalSteps == 1 && warmupSteps > 0)
        throw badInput("The run's only step is the first of a warm-up, whose learning rate is 0.",
                       "Set `schedule.warmup` to 0, or train for more steps.");
    recipe.schedule.warmup = warmupSteps;
    return {recipe.schedule, totalSteps};
}

void restartIfDecayed(LrSchedule& schedule, Recipe& recipe, int64_t stepsDone, int64_t plannedSteps) {
    const int64_t addedSteps = schedule.totalSteps - plannedSteps;
    const bool isStated = recipe.chosen.erase("schedule.from_step") > 0; // That holds for this resume alone.
    if (!isStated && addedSteps > 0 && addedSteps >= plannedSteps - stepsDone && stepsDone >= schedule.warmupSteps() &&
        schedule.factorAt(stepsDone + 1) < 0.5)
        schedule.settings.fromStep = recipe.schedule.fromStep = stepsDone;
}

void requireAGroupInEveryStep(const std::vector<Group>& groups, int64_t stepsDone, int64_t totalSteps) {
    std::set<int64_t> ends{stepsDone};
    for (const Group& group : groups)
        ends.insert(group.lastStep());
    for (const int64_t end : ends)
        if (end >= stepsDone && end < totalSteps &&
            std::ranges::none_of(groups, [&](const Group& group) { return group.trainsIn(end + 1); }))
            throw badInput(concat("No group trains in step ", end + 1, ", so the run would learn nothing there."),
                           "Change a group's `from_step` or `until_step`, or the run's length.");
}

} // namespace burnish
