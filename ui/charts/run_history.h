#pragma once

#include "session/run_review.h"
#include "ui/charts/curve.h"

#include <QCoreApplication>
#include <deque>

namespace burnish {

enum class Metric : std::uint8_t {
    Loss,
    ValLoss,
    LearningRate,
    GradientNorm,
    UpdateRatio,
    Psnr,
    Ssim,
    Lpips,
    Likeness,
    Nearness,
    TimestepNormalisedLoss
};

// Something that happened at a step.
struct Mark {
    enum class Kind : std::uint8_t { Samples, Checkpoint, Finding };

    int64_t step = 0;
    Kind kind = Kind::Samples;
    QString finding;

    bool operator<(const Mark& other) const { return std::pair(step, kind) < std::pair(other.step, other.kind); }
};

// All that is charted of one run.
class RunHistory {
    Q_DECLARE_TR_FUNCTIONS(burnish::RunHistory)

public:
    RunHistory() = default;
    // Does not replay `start.history`: call add() for each step.
    explicit RunHistory(const RunStarted& start);
    // Reads the disk.
    static RunHistory read(const fs::path& run);

    // Returns a health warning if this step is the first to show it.
    std::optional<HealthVerdict> add(const StepMetrics& metrics);
    void add(const SampleReady& sample);
    // Replaces all of that kind.
    void setMarks(Mark::Kind kind, const std::vector<int64_t>& steps);

    // One for each group if the metric is per group, and none until there is a value.
    const std::deque<Curve>& curves(Metric metric) const { return m_curves.at(static_cast<size_t>(metric)); }
    const std::set<Mark>& marks() const { return m_marks; }
    const RunReview& review() const { return m_review; }
    bool holdsOut() const { return review().healthMonitor().holdsOut(); }
    bool leadsWithLikeness() const { return m_leadsWithLikeness; }
    int64_t lastStep() const { return m_lastStep; }
    int64_t totalSteps() const { return m_totalSteps; }
    // Cumulative step time, so pauses leave no gap.
    const Curve& clock() const { return m_seconds; }
    double secondsAt(double step) const;
    double stepAt(double seconds) const;

    fs::path folder;
    std::optional<Recipe> recipe;
    std::optional<int64_t> recommendedStep;
    bool isOver = false;

private:
    Curve& curve(Metric metric, const QString& name = {});
    void addScores(int64_t step);

    RunReview m_review;
    std::array<std::deque<Curve>, static_cast<size_t>(Metric::TimestepNormalisedLoss) + 1> m_curves;
    Curve m_seconds;
    ScoreHistory m_scores;
    bool m_leadsWithLikeness = false;
    std::set<Mark> m_marks;
    int64_t m_lastStep = 0;
    int64_t m_totalSteps = 100;
};

} // namespace burnish
