#pragma once

#include "ui/smoother.h"

#include <QWidget>

class QCPGraph;
class QCustomPlot;
class QSlider;

namespace burnish {

// The loss by step: a smoothed line over a faint raw one.
class LossChart : public QWidget {
    Q_OBJECT

public:
    LossChart();

    void clear();
    void setTotalSteps(int64_t steps);
    void addPoint(int64_t step, double loss);
    double smoothedLoss() const { return m_smoother.current(); }

private:
    void resmooth();
    void setLogarithmic(bool logarithmic);
    void redraw();

    QCustomPlot* m_plot;
    QCPGraph* m_raw;
    QCPGraph* m_smoothed;
    QSlider* m_smoothing;
    Smoother m_smoother;
    double m_lowest = 0;
    double m_highest = 0;
};

} // namespace burnish
