#pragma once

#include "ui/background_job.h"
#include "ui/charts/run_charts_model.h"

#include <QFrame>

class QLabel;
class QMenu;
class QPushButton;

namespace burnish {

class ChartLegend;

// One chart under its title, with a legend of values, a log-scale toggle and an export menu.
class ChartCard : public QFrame {
    Q_OBJECT

public:
    // `name` is the plot's object name, and the prefix of its buttons' names.
    ChartCard(RunChartsModel& chartState, Metric metric, const QString& name);

signals:
    void failed(const Error& error);

private:
    QMenu* exportMenu();
    void exportImage(const fs::path& file);
    void showTitle();
    void refresh();

    RunChartsModel* m_chartState;
    Metric m_metric;
    QWidget* m_tools;
    QPushButton* m_reset;
    QPushButton* m_logarithmic;
    ChartLegend* m_legend;
    QLabel* m_title;
    QPushButton* m_save;
    BackgroundJob m_export;
};

} // namespace burnish
