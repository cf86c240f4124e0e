#pragma once

#include "ui/run_setup.h"

#include <QWidget>

class QLabel;
class QProgressBar;
class QPushButton;

namespace burnish {

// The dataset's summary and the run's length, or the progress of a scan.
class DataHeader : public QWidget {
    Q_OBJECT

public:
    explicit DataHeader(RunSetup& setup);

signals:
    void folderRequested();
    void filesRequested();

private:
    void showSummary();
    void showProgress(int done, int total);

    RunSetup& m_setup;
    QLabel* m_summary;
    QLabel* m_plan;
    QLabel* m_starterHint;
    QProgressBar* m_progress;
    QPushButton* m_cancel;
    QPushButton* m_reload;
};

} // namespace burnish
