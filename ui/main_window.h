#pragma once

#include "session/inspection.h"
#include "ui/checkpoints/run_library.h"
#include "ui/run_attendant.h"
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
    // New runs are made inside `runsFolder`. `program` is Burnish itself, for a run that goes on without the window.
    MainWindow(fs::path runsFolder, fs::path program);

    // Folders of pictures, a model, a recipe or a run: whatever may be dropped on the window.
    void open(const std::vector<fs::path>& paths);
    // Asks nothing: a run that is training is saved and stopped.
    void stopAndClose() { m_attendant.stopAndClose(); }

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void closeEvent(QCloseEvent* event) override;

private:
    void layOut();
    void connectPages();
    void connectRun();
    void showDevice();
    void showPage(QWidget* page);
    void openExample();
    void openSorted(const OpenedPaths& paths);
    void start();
    void view(const fs::path& run);
    void showRun();
    void follow(const Event& event);

    RunLibrary m_library;
    RunSetup m_setup;
    RunController m_controller;
    BackgroundJob m_opening;
    BackgroundJob m_deviceCheck;

    NavigationRail* m_rail;
    RunBar* m_runBar;
    ErrorBanner* m_banner;
    ErrorBanner* m_questions;
    QStackedWidget* m_pages;
    DataPage* m_dataPage;
    TrainPage* m_trainPage;
    CheckpointsPage* m_checkpointsPage;
    RunAttendant m_attendant;
};

} // namespace burnish
