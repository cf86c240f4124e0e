#pragma once

#include "ui/train/run_view.h"

#include <QStackedWidget>

namespace burnish {

// The window's own run, or another that is looked at while that one trains.
class TrainPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit TrainPage(Workspace& workspace);

signals:
    void commandGiven(RunView::Command command, const fs::path& runOrCheckpoint);

private:
    RunView* addView(RunViewModel& run, OverlayModel& overlays, RunController& controller);
    void showRun();

    Workspace* m_workspace;
    RunView* m_own = nullptr;
    RunView* m_other = nullptr; // Made when it is first needed.
};

} // namespace burnish
