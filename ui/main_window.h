#pragma once

#include "session/inspection.h"
#include "ui/run_controller.h"
#include "ui/run_setup.h"

#include <QMainWindow>

class QStackedWidget;

namespace burnish {

class CheckpointsPage;
class DataPage;
class ErrorBanner;
class NavigationRail;
class RunBar;
class TrainPage;

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    // New runs are made inside `runsFolder`.
    explicit MainWindow(fs::path runsFolder);

    // Folders of pictures, a model, a recipe or a run: whatever may be dropped on the window.
    void open(const std::vector<fs::path>& paths);

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void closeEvent(QCloseEvent* event) override;

private:
    void layOut();
    void connectParts();
    void showDevice();
    void showPage(QWidget* page);
    void openSorted(const OpenedPaths& paths);
    void start();
    void followState(RunState state);

    fs::path m_runsFolder;
    RunSetup m_setup;
    RunController m_controller;
    BackgroundJob m_opening;
    BackgroundJob m_deviceCheck;
    bool m_closeWhenIdle = false;

    NavigationRail* m_rail;
    RunBar* m_runBar;
    ErrorBanner* m_banner;
    QStackedWidget* m_pages;
    DataPage* m_dataPage;
    TrainPage* m_trainPage;
    CheckpointsPage* m_checkpointsPage;
};

} // namespace burnish
