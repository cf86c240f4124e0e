#pragma once

#include "session/review.h"

#include <QTabWidget>

namespace burnish {

class LossChart;
class SeriesPlot;

// A run's charts, a tab each: the loss by step and by timestep, the samples' scores, and each group's gradients.
class RunCharts : public QTabWidget {
    Q_OBJECT

public:
    RunCharts();

    // All but its history, which comes through addStep.
    void restart(const RunStarted& start, const RunReview& review);
    // Once the review has had the step.
    void addStep(const StepMetrics& metrics, double evenedLoss, const RunReview& review);
    void drawTimesteps(const LossProfile& profile);
    void addScores(const SampleReady& sample);
    double smoothedLoss() const;

private:
    void drawScores();

    LossChart* m_loss;
    SeriesPlot* m_timesteps;
    std::array<SeriesPlot*, 3> m_scores;    // PSNR, SSIM, LPIPS
    std::array<SeriesPlot*, 2> m_gradients; // The norm, and the update's ratio.
    ScoreHistory m_scoreHistory;
    std::map<std::string, int> m_groupSeries;
};

} // namespace burnish
