#pragma once

#include "runs/diff.h"
#include "runs/run_summaries.h"
#include "ui/background_job.h"

#include <QStandardItemModel>
#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QTabWidget;
class QTreeView;
namespace burnish {

class HeatMap;
class DiffSamplesPanel;

// Two checkpoints, or one and its base: where the weights differ, in which settings, and what that does to images.
class DiffView : public QWidget {
    Q_OBJECT

public:
    DiffView();

    // `a` is empty for the base of `b`. Either can then be changed for another checkpoint of `runs`.
    void open(const std::vector<RunSummary>& runs, const fs::path& a, const fs::path& b);

signals:
    void left();

private:
    void compareChosen(const fs::path& movedBase = {});
    void showDiff(const Diff& diff);
    void selectTensor(const QString& name);

    QStandardItemModel m_tensorRows;
    QStandardItemModel m_unchangedRows;
    QStandardItemModel m_settingRows;
    BackgroundJob m_comparing;
    QComboBox* m_a;
    QComboBox* m_b;
    QLabel* m_summary;
    QPushButton* m_locate;
    QWidget* m_results;
    HeatMap* m_heatMap;
    QTabWidget* m_tabs;
    QTreeView* m_tensors;
    DiffSamplesPanel* m_samples;
};

} // namespace burnish
