#pragma once

#include "runs/judge.h"
#include "ui/smoother.h"

#include <QWidget>

class QCheckBox;
class QCPGraph;
class QSlider;

namespace burnish {

class SeriesPlot;

// The loss by step: a smoothed line over a faint raw one, and val_loss with its lowest point.
class LossChart : public QWidget {
    Q_OBJECT

public:
    LossChart();

    void restart(int64_t totalSteps);
    void addStep(const StepMetrics& metrics, double evenedLoss);
    void addValLoss(int64_t step, double loss, const std::optional<Judge::Reading>& best);
    double smoothedLoss() const { return m_smoother.current(); }

private:
    struct Point {
        double step = 0;
        double loss = 0;
        double evenedLoss = 0;
    };

    void draw(const Point& point);
    void drawAll();

    SeriesPlot* m_plot;
    QCPGraph* m_raw;
    QCPGraph* m_smoothed;
    QCPGraph* m_validation;
    QCPGraph* m_best;
    QCheckBox* m_evened;
    QCheckBox* m_logarithmic;
    QSlider* m_smoothing;
    bool m_userChoseScale = false;
    Smoother m_smoother;
    std::vector<Point> m_points;
};

} // namespace burnish
