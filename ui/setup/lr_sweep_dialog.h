#pragma once

#include "session/lr_sweep.h"
#include "ui/dialogs/task_dialog.h"

class QSpinBox;

namespace burnish {

class SeriesPlot;

// A learning rate range test on the set-up: plots loss by learning rate, and offers to use the suggested one.
class LrSweepDialog : public TaskDialog {
    Q_OBJECT

public:
    LrSweepDialog(QWidget* parent, SweepRequest request);

signals:
    void chosen(const std::map<std::string, double>& groupRates);

private:
    void proceed();
    void showSweep(const LrSweep& sweep);

    SweepRequest m_request;
    QSpinBox* m_steps;
    SeriesPlot* m_plot;
    std::map<std::string, double> m_rates; // Once there is a suggestion.
};

} // namespace burnish
