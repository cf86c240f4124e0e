#pragma once

#include "ui/run_dialogs.h"
#include "ui/train/run_view.h"
#include "ui/workspace.h"

#include <QMainWindow>

namespace burnish {

class CheckpointsPage;
struct CudaLibraries;
class DataPage;
class ErrorBanner;
class PlaygroundPage;
class QueuePage;
class RunBar;
class SetupPage;
class TrainPage;

// Holds the workspace and the pages, and switches page as events require.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(AppPaths appPaths);
    ~MainWindow() override;
    MainWindow(const MainWindow&) = delete;
    MainWindow& operator=(const MainWindow&) = delete;

    Workspace& workspace() { return m_workspace; }
    // No confirmation: a run that is training is saved and stopped.
    void stopAndClose() { m_runDialogs.stopAndClose(); }

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void closeEvent(QCloseEvent* event) override;

private:
    void makePages();
    void layOut();
    void connectPages();
    void connectWorkspace();
    void prewarmPages(int first);
    void showPage(QWidget* page);
    void showOpened(const OpenedPaths& paths);
    void showRun();
    void showTitle();
    void offerImport(const fs::path& file, const std::string& model);
    void offerGpu(const CudaLibraries& libraries);
    void setUpGpu(const CudaLibraries& libraries);
    void resume(const fs::path& from);
    void reuseSettings(const fs::path& run);
    void view(const fs::path& run);
    void exportCheckpoint(const fs::path& checkpoint, const QImage& cover);
    void openPlayground(const std::vector<fs::path>& runsOrCheckpoints);
    void perform(RunView::Command command, const fs::path& runOrCheckpoint);

    Workspace m_workspace;
    ErrorBanner* m_banner;
    ErrorBanner* m_questions;
    ErrorBanner* m_offers;
    QWidget* m_pageHost; // Not a QStackedWidget, which would lay out every page's text at each switch.
    QList<QWidget*> m_pages;
    QList<QAction*> m_pageActions;
    RunBar* m_runBar = nullptr;
    DataPage* m_dataPage = nullptr;
    SetupPage* m_setupPage = nullptr;
    TrainPage* m_trainPage = nullptr;
    QueuePage* m_queuePage = nullptr;
    CheckpointsPage* m_checkpointsPage = nullptr;
    PlaygroundPage* m_playgroundPage = nullptr;
    RunDialogs m_runDialogs;
};

} // namespace burnish
