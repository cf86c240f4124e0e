#pragma once

#include "ui/charts/overlay_model.h"

#include <QStandardItemModel>
#include <QWidget>

class QGridLayout;
class QLabel;
class QTreeView;

namespace burnish {

class SeriesPlot;

// Every chart of a run, and a table of the settings in which overlaid runs differ.
class ChartsView : public QWidget {
    Q_OBJECT

public:
    ChartsView(RunChartsModel& chartState, OverlayModel& overlays);

signals:
    void failed(const Error& error);

protected:
    void resizeEvent(QResizeEvent*) override { arrange(); }
    void showEvent(QShowEvent*) override { plotTimesteps(); }

private:
    void arrange();
    void plotTimesteps();
    void showDifferences();

    RunChartsModel* m_chartState;
    QGridLayout* m_grid;
    std::vector<QWidget*> m_cards;
    int m_columns = 0;
    bool m_leadsWithLikeness = false;
    SeriesPlot* m_timesteps;
    QStandardItemModel m_differences;
    QTreeView* m_table;
    QLabel* m_differenceTitle;
    QWidget* m_differenceCard;
};

} // namespace burnish
