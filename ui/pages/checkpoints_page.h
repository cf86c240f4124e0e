#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/delayed_call.h"

#include <QStackedWidget>

namespace burnish {

class BrowseView;

// Browses the library, and from there inspects a checkpoint or compares two.
class CheckpointsPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit CheckpointsPage(RunLibrary& library);

    const BrowseView& browser() const { return *m_browse; }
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
    BrowseView* m_browse;
    DelayedCall m_poll{3000, [this] { refreshIfBrowsing(); }};
};

} // namespace burnish
