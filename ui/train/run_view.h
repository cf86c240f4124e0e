#pragma once

#include "ui/workspace.h"

#include <QWidget>

class QTabBar;

namespace burnish {

class SamplesView;

// One run: a status card above the Overview, Charts and Samples tabs.
class RunView : public QWidget {
    Q_OBJECT

public:
    // The first two are given with the run's folder, and the others with a checkpoint's.
    enum class Command : std::uint8_t { Reuse, TrainMore, Export, Try, Browse };

    RunView(Workspace& workspace, RunViewModel& run, OverlayModel& overlays, RunController& controller);

signals:
    void commandGiven(RunView::Command command, const fs::path& runOrCheckpoint);

private:
    QLayout* tools();
    QWidget* overview();
    const CheckpointSummary* result() const; // Null until the run has ended with a checkpoint.
    void exportStep(int64_t step);
    void showMarked(const Mark& mark);
    void showSample(int row, int column);

    Workspace* m_workspace;
    RunViewModel* m_run;
    QTabBar* m_tabs;
    SamplesView* m_samples;
};

} // namespace burnish
