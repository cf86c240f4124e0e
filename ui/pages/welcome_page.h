#pragma once

#include "runs/run_summaries.h"

#include <QWidget>

class QBoxLayout;
class QFrame;

namespace burnish {

class WelcomePage : public QWidget {
    Q_OBJECT

public:
    WelcomePage();

    void setDragOver(bool over);
    // Offers to resume or watch the runs that were interrupted or are still training.
    void showRuns(const std::vector<RunSummary>& runs);

signals:
    void folderRequested();
    void filesRequested();
    void exampleRequested();
    void resumeRequested(const fs::path& run);
    void viewRequested(const fs::path& run);

private:
    QFrame* m_dropArea;
    QBoxLayout* m_offers;
};

} // namespace burnish
