#pragma once

#include "ui/run_attendant.h"
#include "ui/workspace.h"

#include <QMainWindow>

class QStackedWidget;

namespace burnish {

class CheckpointsPage;
class DataPage;
class ErrorBanner;
class PlaygroundPage;
class QueuePage;
class SetupPage;
class TrainPage;

// Lays the pages out over a workspace, and turns to the one that each event calls for.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(Places places);
    ~MainWindow() override;
    MainWindow(const MainWindow&) = delete;
    MainWindow& operator=(const MainWindow&) = delete;

    Workspace& workspace() { return m_workspace; }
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
    void connectWorkspace();
    void rehearsePages(int first);
    void showPage(QWidget* page);
    void showOpened(const OpenedPaths& paths);
    void showRun();
    void showTitle();
    void view(const fs::path& run);

    Workspace m_workspace;
    ErrorBanner* m_banner;
    ErrorBanner* m_questions;
    QStackedWidget* m_pages;
    QList<QAction*> m_pageActions;
    DataPage* m_dataPage;
    SetupPage* m_setupPage;
    TrainPage* m_trainPage;
    QueuePage* m_queuePage;
    CheckpointsPage* m_checkpointsPage;
    PlaygroundPage* m_playgroundPage;
    RunAttendant m_attendant;
};

} // namespace burnish
