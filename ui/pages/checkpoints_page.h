#pragma once

#include "runs/catalogue.h"
#include "ui/background_job.h"

#include <QStackedWidget>

class QTreeWidget;

namespace burnish {

// The studio's runs, and any others that have been opened, each with its checkpoints.
class CheckpointsPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit CheckpointsPage(fs::path runsFolder);

    void include(const fs::path& run);
    void refresh();

signals:
    void openRequested(const std::vector<fs::path>& paths);
    void failed(const Error& error);

protected:
    void showEvent(QShowEvent*) override { refresh(); }

private:
    void showRuns(const std::vector<RunSummary>& runs);
    void openCurrentRun();

    fs::path m_runsFolder;
    std::vector<fs::path> m_otherRuns;
    BackgroundJob m_listing;
    QTreeWidget* m_tree;
    QWidget* m_empty;
    QWidget* m_content;
};

} // namespace burnish
