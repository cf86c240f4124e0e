#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/delayed_call.h"

#include <QStackedWidget>

namespace burnish {

class CheckpointBrowser;

// Browses the library, and from there inspects a checkpoint or compares two.
class CheckpointsPage : public QStackedWidget {
    Q_OBJECT

public:
    CheckpointsPage(RunLibrary& library, QAction* chooseFolder);

    const CheckpointBrowser& browser() const { return *m_browser; }
    void select(const fs::path& checkpoint);

signals:
    void failed(const Error& error);

protected:
    void showEvent(QShowEvent*) override { m_library->refresh(); }

private:
    void showList();
    void refreshIfBrowsing();

    RunLibrary* m_library;
    QWidget* m_empty;
    CheckpointBrowser* m_browser;
    DelayedCall m_poll{3000, [this] { refreshIfBrowsing(); }};
};

} // namespace burnish
