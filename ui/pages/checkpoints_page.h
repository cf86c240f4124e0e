#pragma once

#include "ui/checkpoints/run_library.h"

#include <QStackedWidget>
#include <QTimer>

namespace burnish {

class BrowseView;

// Browses the library, and from there inspects a checkpoint or compares two.
class CheckpointsPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit CheckpointsPage(RunLibrary& library);

    void select(const fs::path& checkpoint);

signals:
    void resumeRequested(const fs::path& from);
    void reuseRequested(const fs::path& run);
    void changesRequested(const fs::path& from);
    void viewRequested(const fs::path& run);
    void playRequested(const fs::path& checkpoint);
    void failed(const Error& error);

protected:
    void showEvent(QShowEvent*) override { m_library->refresh(); }

private:
    void showList();

    RunLibrary* m_library;
    QWidget* m_empty;
    BrowseView* m_browse;
    QTimer m_poll;
};

} // namespace burnish
