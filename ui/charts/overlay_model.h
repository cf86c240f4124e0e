#pragma once

#include "runs/run_summaries.h"
#include "ui/background_job.h"
#include "ui/charts/run_charts_model.h"

#include <QAbstractListModel>
#include <QTimer>

namespace burnish {

// The other runs, as a checkable list. A checked run is overlaid on the charts, and polled while it trains.
class OverlayModel : public QAbstractListModel {
    Q_OBJECT

public:
    explicit OverlayModel(RunChartsModel& chartState);

    void setRuns(const std::vector<RunSummary>& runs);
    void uncheckAll();
    // After the current run has changed.
    void relist() { setRuns(std::vector(m_runs)); }

    int rowCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    bool setData(const QModelIndex& index, const QVariant& value, int role) override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;

signals:
    void failed(const Error& error);

private:
    struct CheckedRun {
        RunChartsModel::Overlay overlay; // Its run is null until it has been read.
        BackgroundJob reading;
        bool mayGrow = false;
    };

    void read(const fs::path& run);
    void publish();

    RunChartsModel* m_chartState;
    std::vector<RunSummary> m_runs;
    std::vector<fs::path> m_rows;
    std::map<fs::path, CheckedRun> m_checked;
    QTimer m_poll;
};

// A row for each setting in which an overlay differs: the key, the current run's value, and each overlay's.
std::vector<QStringList> settingDifferences(const RunChartsModel& chartState);

} // namespace burnish
