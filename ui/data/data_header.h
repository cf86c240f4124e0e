#pragma once

#include "ui/run_controller.h"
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
    DataHeader(RunSetup& setup, const RunController& controller);

    bool canWriteCaptions() const;

signals:
    void captionsRequested();
    void folderRequested();
    void filesRequested();

private:
    void showSummary();
    void showCaptionsButton();
    void showProgress(int done, int total);

    RunSetup& m_setup;
    const RunController& m_controller;
    QLabel* m_summary;
    QLabel* m_plan;
    QLabel* m_starterHint;
    QProgressBar* m_progress;
    QPushButton* m_cancel;
    QPushButton* m_reload;
    QPushButton* m_writeCaptions;
};

} // namespace burnish
