#pragma once

#include "session/lr_sweep.h"
#include "ui/dialogs/work_dialog.h"

class QSpinBox;

namespace burnish {

class SeriesPlot;

// Tries rates on the recipe that is set up, draws the curve, and offers to use the rate that it suggests.
class SweepDialog : public WorkDialog {
    Q_OBJECT

public:
    SweepDialog(QWidget* parent, SweepRequest request);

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
