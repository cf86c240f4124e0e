#include "ui/charts/run_history.h"

#include "session/display_text.h"
#include "session/run_tail.h"
#include "session/setup_queries.h"
#include "ui/qt_conversions.h"

#include <cmath>

namespace burnish {
namespace {

// Linear interpolation, clamped at both ends.
double interpolate(std::span<const double> from, std::span<const double> to, double where) {
    const size_t after = std::ranges::upper_bound(from, where) - from.begin();
    if (after == 0 || after == from.size())
        return to.empty() ? 0 : to[std::min(after, to.size() - 1)];
    return std::lerp(to[after - 1], to[after], (where - from[after - 1]) / (from[after] - from[after - 1]));
}

} // namespace

RunHistory::RunHistory(const RunStarted& start)
    : folder(start.folder), m_review(start), m_scores(start.scores),
      m_totalSteps(std::max<int64_t>(start.totalSteps, 1)) {
    m_seconds.add(0, 0);
    if (start.firstValLoss)
        curve(Metric::ValLoss).add(0, *start.firstValLoss);
    for (const auto& [step, round] : m_scores)
        addScores(step);
}

RunHistory RunHistory::read(const fs::path& run) {
    uint64_t readBytes = 0;
    const RunStarted start = readRunSoFar(requireRun(run), readBytes);
    RunHistory history(start);
    for (const StepMetrics& metrics : start.history)
        history.add(metrics);
    history.recipe = storedRecipe(run);
    return history;
}

Curve& RunHistory::curve(Metric metric, const QString& name) {
    std::deque<Curve>& all = m_curves.at(static_cast<size_t>(metric));
    const auto found = std::ranges::find(all, name, &Curve::name);
    return found != all.end() ? *found : all.emplace_back(name);
}

std::optional<HealthVerdict> RunHistory::add(const StepMetrics& metrics) {
    const auto step = static_cast<double>(m_lastStep = metrics.step);
    const double normalisedLoss = m_review.add(metrics);
    m_seconds.add(step, secondsAt(HUGE_VAL) + std::max(0.0, metrics.seconds));
    curve(Metric::Loss).add(step, metrics.loss);
    curve(Metric::TimestepNormalisedLoss).add(step, std::isfinite(normalisedLoss) ? normalisedLoss : metrics.loss);
    if (!metrics.groups.empty() && !metrics.groups.front().learningRate)
        curve(Metric::LearningRate).add(step, metrics.learningRate);
    if (metrics.validation)
        curve(Metric::ValLoss).add(step, metrics.validation->loss);
    for (const GroupMetrics& group : metrics.groups) {
        if (group.learningRate)
            curve(Metric::LearningRate, toQt(group.name)).add(step, *group.learningRate);
        curve(Metric::GradientNorm, toQt(group.name)).add(step, group.gradientNorm);
        curve(Metric::UpdateRatio, toQt(group.name)).add(step, group.updateRatio);
    }

    if (!metrics.fault.empty())
        m_marks.insert({metrics.step, Mark::Kind::Finding, tr("Skipped, because %1.").arg(toSentence(metrics.fault))});
    std::optional<HealthVerdict> warning = m_review.takeWarning();
    if (warning)
        m_marks.insert({metrics.step, Mark::Kind::Finding, toSentence(describe(*warning))});
    return warning;
}

void RunHistory::add(const SampleReady& sample) {
    m_marks.insert({sample.step, Mark::Kind::Samples});
    if (sample.scores != Scores()) {
        m_scores[sample.step][sample.slot] = sample.scores;
        addScores(sample.step);
    }
}

void RunHistory::addScores(int64_t step) {
    const Scores mean = meanOf(m_scores.at(step));
    const auto plot = [&](Metric metric, std::optional<double> value, const QString& name = {}) {
        if (value)
            curve(metric, name).add(static_cast<double>(step), *value);
    };
    plot(Metric::Psnr, mean.psnr);
    plot(Metric::Ssim, mean.ssim);
    plot(Metric::Lpips, mean.lpips);
    plot(Metric::Likeness, mean.likeness);
    plot(Metric::Nearness, highestNearness(m_scores.at(step)), tr("Highest"));
    plot(Metric::Nearness, mean.copyLimit, tr("Copy limit"));
    m_leadsWithLikeness |= mean.leadsWithLikeness();
}

void RunHistory::setMarks(Mark::Kind kind, const std::vector<int64_t>& steps) {
    std::erase_if(m_marks, [&](const Mark& mark) { return mark.kind == kind; });
    for (const int64_t step : steps)
        m_marks.insert({step, kind});
}

double RunHistory::secondsAt(double step) const {
    return interpolate(m_seconds.steps(), m_seconds.values(), step);
}

double RunHistory::stepAt(double seconds) const {
    return interpolate(m_seconds.values(), m_seconds.steps(), seconds);
}

} // namespace burnish
