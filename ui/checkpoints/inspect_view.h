#pragma once

#include "runs/checkpoint_tensor_stats.h"
#include "ui/background_job.h"

#include <QStandardItemModel>
#include <QWidget>

class QCPBars;
class QCustomPlot;
class QLabel;
class QTreeView;
namespace burnish {

// One checkpoint: what it is, its tensors, and the statistics and histogram of the one that is selected.
class InspectView : public QWidget {
    Q_OBJECT

public:
    InspectView();

    void inspect(const fs::path& checkpoint);

signals:
    void left();
    void failed(const Error& error);

private:
    void examineCurrent();
    void showStats(const TensorStats& stats);

    std::vector<TensorInfo> m_tensors;
    std::shared_ptr<File> m_readLock;
    QStandardItemModel m_rows;
    BackgroundJob m_listing;
    BackgroundJob m_examining;
    QLabel* m_title;
    QLabel* m_overview;
    QTreeView* m_table;
    QLabel* m_name;
    QLabel* m_stats;
    QCustomPlot* m_plot;
    QCPBars* m_bars;
};

} // namespace burnish
