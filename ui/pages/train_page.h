#pragma once

#include "ui/workspace.h"

#include <QStackedWidget>

class QTabBar;

namespace burnish {

class SamplesView;

// One run: a status card above the Overview, Charts and Samples tabs.
class TrainPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit TrainPage(Workspace& workspace);

signals:
    void resumeRequested(const fs::path& run);
    void reuseRequested(const fs::path& run);
    void checkpointChosen(const fs::path& checkpoint);

private:
    QWidget* overview();
    void showMarked(const Mark& mark);
    void showSample(int row, int column);

    Workspace* m_workspace;
    QTabBar* m_tabs;
    SamplesView* m_samples;
};

} // namespace burnish
