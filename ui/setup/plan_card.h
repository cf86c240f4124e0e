#pragma once

#include "ui/setup/run_forecaster.h"

#include <QFrame>

class QCheckBox;
class QLabel;

namespace burnish {

class SeriesPlot;

// What Start would do, or why it cannot.
class PlanCard : public QFrame {
    Q_OBJECT

public:
    // `tools` go under the figures.
    PlanCard(RunSetup& setup, RunForecaster& forecaster, QLayout* tools);

protected:
    bool event(QEvent* event) override;

private:
    void showPlan();
    QString describeCheckpoints(int64_t steps) const;
    void showForecast(int64_t steps);
    void showEightBitSwitch();
    void switchEightBits(bool isOn);
    void showSummary();
    void plotLrCurves();

    RunSetup* m_setup;
    RunForecaster* m_forecaster;
    QLabel* m_steps;
    QLabel* m_epochs;
    QLabel* m_trained;
    QLabel* m_size;
    QLabel* m_memory;
    QLabel* m_time;
    QLabel* m_summary;
    QLabel* m_warnings;
    QCheckBox* m_eightBits;
    std::map<std::string, std::optional<std::string>> m_beforeEightBits; // What was chosen for the keys that it sets.
    SeriesPlot* m_lrPlot;
};

} // namespace burnish
