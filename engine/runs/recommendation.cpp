#include "runs/recommendation.h"

#include "core/text.h"
#include "runs/samples.h"

#include <cmath>
#include <numeric>
#include <ranges>

namespace burnish {
namespace {

// The samples that can be judged: those that are not meant to copy, of a dataset with more than one image.
ScoreHistory judgedScores(const ScoreHistory& all) {
    ScoreHistory history;
    for (const auto& [step, round] : all)
        for (const auto& [slot, scores] : round)
            if (scores.likeness && scores.copyLimit.value_or(1) < 1)
                history[step][slot] = scores;
    return history;
}

using Signs = std::map<int64_t, std::string>; // A clause for each overtrained step.

// The steps at which a quarter of the samples are past the copy limit, not counting those that were at step 0. Those of
// the dataset's captions are the first to copy, so for that they are counted apart from the others.
Signs signsOfOvertraining(const ScoreHistory& history) {
    const StepScores untrained = history.contains(0) ? history.at(0) : StepScores();
    const auto ofCaption = [](const auto& sample) { return sample.second.psnr.has_value(); };
    Signs signs;
    for (const auto& [step, round] : history) {
        const auto pastLimit = [&, &samples = round](std::optional<double> Scores::* cosine) {
            const auto isPast = [&](const Scores& scores) { return scores.*cosine > scores.copyLimit; };
            StepScores past;
            for (const auto& sample : samples)
                if (isPast(sample.second) && !(untrained.contains(sample.first) && isPast(untrained.at(sample.first))))
                    past.insert(sample);
            return past;
        };
        // A stop can cut a step's samples short.
        const StepScores& all = round.size() < history.begin()->second.size() ? history.begin()->second : round;
        const StepScores copies = pastLimit(&Scores::nearness);
        const auto areQuarterOf = [&](const auto& isInGroup) {
            const int64_t count = std::ranges::count_if(copies, isInGroup);
            return count > 0 && 4 * count >= std::ranges::count_if(all, isInGroup);
        };
        if (areQuarterOf(ofCaption) || areQuarterOf(std::not_fn(ofCaption)))
            signs[step] = concat(copies.size(), " of ", counted(std::ssize(all), "sample"),
                                 copies.size() == 1 ? " copies" : " copy", " a training image");
        else if (4 * pastLimit(&Scores::sameness).size() >= all.size())
            signs[step] = "different prompts give nearly the same image";
    }
    return signs;
}

// The first sign that most of the steps from there on share. Early in a run, samples can pass through a phase.
std::optional<int64_t> onsetOf(const Signs& signs, const ScoreHistory& history) {
    for (auto sign = signs.begin(); sign != signs.end(); ++sign)
        if (2 * std::distance(sign, signs.end()) > std::distance(history.find(sign->first), history.end()))
            return sign->first;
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

int64_t mostLike(const ScoreHistory& history, const std::vector<int64_t>& steps) {
    int64_t best = steps.front();
    for (const int64_t step : steps)
        if (gainBetween(history.at(best), history.at(step)).mean > 0)
            best = step;
    return best;
}

// Of steps whose likeness is within the samples' noise of the highest, the last has learnt the most.
int64_t lastLevelWith(int64_t best, const ScoreHistory& history, const std::vector<int64_t>& steps) {
    return *std::ranges::find_if(steps.rbegin(), steps.rend(), [&](int64_t step) {
        const LikenessGain gain = gainBetween(history.at(best), history.at(step));
        return gain.mean >= -gain.standardError;
    });
}

std::string describeLikeness(const ScoreHistory& history, int64_t step, int64_t best) {
    const auto likenessAt = [&](int64_t sampled) { return formatFixed(*meanOf(history.at(sampled)).likeness, 2); };
    return concat("Its likeness (", likenessAt(step), ")",
                  history.contains(0) ? concat(", from ", likenessAt(0), " untrained,") : "",
                  step == best ? " is the highest" : concat(" is within the samples' noise of step ", best, "'s peak"));
}

} // namespace

std::optional<Recommendation> recommendCheckpoint(const RunFolder& run) {
    return recommendCheckpoint(run, readScoreHistory(run));
}

std::optional<Recommendation> recommendCheckpoint(const RunFolder& run, const ScoreHistory& scores) {
    const ScoreHistory history = judgedScores(scores);
    std::vector<int64_t> steps;
    for (const int64_t step : run.checkpoints() | std::views::keys)
        if (history.contains(step))
            steps.push_back(step);
    if (steps.empty())
        return std::nullopt;

    const Signs signs = signsOfOvertraining(history);
    const std::optional<int64_t> onset = onsetOf(signs, history);
    const int64_t earliest = steps.front();
    std::erase_if(steps, [&](int64_t step) { return signs.contains(step) || step > onset.value_or(INT64_MAX); });
    if (steps.empty()) {
        const auto& [step, sign] = *signs.begin();
        return Recommendation{earliest, concat("It is the earliest checkpoint with samples, and already at step ", step,
                                               ", ", sign, ".")};
    }
    const int64_t best = mostLike(history, steps);
    const int64_t step = lastLevelWith(best, history, steps);
    std::string ending = ", and its samples show no sign of copying.";
    if (onset)
        ending = concat(" before step ", *onset, ", where ", signs.at(*onset), ".");
    else if (std::ranges::any_of(history.at(step) | std::views::values, &Scores::isCopy))
        ending = ", and few of its samples copy.";
    return Recommendation{step, describeLikeness(history, step, best) + ending};
}

} // namespace burnish
