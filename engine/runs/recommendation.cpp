#include "runs/recommendation.h"

#include "core/text.h"
#include "runs/samples.h"

#include <cmath>
#include <numeric>
#include <ranges>

namespace burnish {
namespace {

// The samples that can be judged: those that are not meant to copy, of a dataset with more than one image.
ScoreHistory judgedScores(const RunFolder& run) {
    ScoreHistory history;
    for (const auto& [step, round] : readScoreHistory(run))
        for (const auto& [slot, scores] : round)
            if (scores.likeness && scores.copyLimit.value_or(1) < 1)
                history[step][slot] = scores;
    return history;
}

struct Onset {
    int64_t step = 0;
    std::string sign; // A clause.
};

// The first step at which a quarter of the samples are past the copy limit, not counting those that were at step 0.
std::optional<Onset> findOvertraining(const ScoreHistory& history) {
    const StepScores untrained = history.contains(0) ? history.at(0) : StepScores();
    for (const auto& [step, round] : history) {
        const auto countPastLimit = [&](std::optional<double> Scores::* cosine) {
            const auto isPast = [&](const Scores& scores) { return scores.*cosine > scores.copyLimit; };
            return std::ranges::count_if(round, [&](const auto& sample) {
                return isPast(sample.second) &&
                       !(untrained.contains(sample.first) && isPast(untrained.at(sample.first)));
            });
        };
        // A stop can cut a step's samples short.
        const auto all = static_cast<int64_t>(std::max(round.size(), history.begin()->second.size()));
        if (const int64_t copies = countPastLimit(&Scores::nearness); 4 * copies >= all)
            return Onset{step, concat(copies, " of ", counted(all, "sample"), copies == 1 ? " copies" : " copy",
                                      " a training image")};
        if (4 * countPastLimit(&Scores::sameness) >= all)
            return Onset{step, "different prompts give nearly the same image"};
    }
    return std::nullopt;
}

struct LikenessGain {
    double mean = 0;
    double standardError = 0;
};

// Slot by slot, since prompts differ more than steps do, and a run can gain prompts.
LikenessGain gainBetween(const StepScores& from, const StepScores& to) {
    std::vector<double> gains;
    for (const auto& [slot, scores] : to)
        if (from.contains(slot))
            gains.push_back(*scores.likeness - *from.at(slot).likeness);
    if (gains.size() < 2)
        return {gains.empty() ? 0 : gains.front()};
    const auto count = static_cast<double>(gains.size());
    const double mean = std::reduce(gains.begin(), gains.end()) / count;
    double squares = 0;
    for (const double gain : gains)
        squares += (gain - mean) * (gain - mean);
    return {mean, std::sqrt(squares / (count - 1) / count)};
}

// Of steps whose likeness is within the samples' noise of the highest, the last, which has learnt the most.
int64_t mostLike(const ScoreHistory& history, const std::vector<int64_t>& steps) {
    int64_t best = steps.front();
    for (const int64_t step : steps)
        if (gainBetween(history.at(best), history.at(step)).mean > 0)
            best = step;
    return *std::ranges::find_if(steps.rbegin(), steps.rend(), [&](int64_t step) {
        const LikenessGain gain = gainBetween(history.at(best), history.at(step));
        return gain.mean >= -gain.standardError;
    });
}

} // namespace

std::optional<Recommendation> recommendCheckpoint(const RunFolder& run) {
    const ScoreHistory history = judgedScores(run);
    std::vector<int64_t> steps;
    for (const int64_t step : run.checkpoints() | std::views::keys)
        if (history.contains(step))
            steps.push_back(step);
    if (steps.empty())
        return std::nullopt;

    const std::optional<Onset> onset = findOvertraining(history);
    if (onset && onset->step <= steps.front())
        return Recommendation{steps.front(), concat("It is the earliest checkpoint with samples, and already at step ",
                                                    onset->step, ", ", onset->sign, ".")};
    if (onset)
        steps.erase(std::ranges::lower_bound(steps, onset->step), steps.end());
    const int64_t step = mostLike(history, steps);
    return Recommendation{step, concat("Its samples are as like the dataset as any (",
                                       formatFixed(*meanOf(history.at(step)).likeness, 2), ")",
                                       onset ? concat(" before step ", onset->step, ", where ", onset->sign, ".")
                                             : ", and the run shows no sign of copying.")};
}

} // namespace burnish
