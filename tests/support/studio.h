#pragma once

#include "support/support.h"
#include "ui/main_window.h"
#include "ui/widgets/tile_view.h"

#include <qcustomplot.h>

namespace burnish::testing {

// The real window, driven as a user drives it.
class Studio {
public:
    // Its runs are kept in `runs`, or else in a folder of its own.
    explicit Studio(const fs::path& runs = {}) : window(runs.empty() ? scratch / "runs" : runs, programPath()) {
        window.show();
    }

    template <class Widget>
    Widget& find(const char* name = nullptr) {
        return *window.findChild<Widget*>(name);
    }

    // Null unless it is visible and enabled.
    template <class Widget>
    Widget* shown(const char* name) {
        for (Widget* each : window.findChildren<Widget*>(name))
            if (each->isVisible() && each->isEnabled())
                return each;
        return nullptr;
    }

    void drop(const fs::path& path) { dropAll({path}); }

    void dropAll(const std::vector<fs::path>& paths) {
        QList<QUrl> urls;
        for (const fs::path& path : paths)
            urls << QUrl::fromLocalFile(toQString(path));
        QMimeData data;
        data.setUrls(urls);
        const QPoint middle = window.rect().center();
        QDragEnterEvent enter(middle, Qt::CopyAction, &data, Qt::LeftButton, Qt::NoModifier);
        QApplication::sendEvent(window.windowHandle(), &enter);
        QDropEvent drop(middle, Qt::CopyAction, &data, Qt::LeftButton, Qt::NoModifier);
        QApplication::sendEvent(window.windowHandle(), &drop);
    }

    // Waits until the button can be pressed.
    bool press(const char* name) {
        if (!QTest::qWaitFor([&] { return shown<QAbstractButton>(name) != nullptr; }, patience))
            return false;
        QTest::mouseClick(shown<QAbstractButton>(name), Qt::LeftButton);
        return true;
    }

    QString text(const char* name) { return shown<QLabel>(name) != nullptr ? shown<QLabel>(name)->text() : QString(); }
    int points(int graph = 0) { return find<QCustomPlot>("lossPlot").graph(graph)->dataCount(); }
    QImage tile(const char* view, int role) {
        return find<TileView>(view).model()->index(0, 0).data(role).value<QImage>();
    }
    RunFolder onlyRun() const { return {fs::directory_iterator(scratch / "runs")->path()}; }

    Scratch scratch;
    MainWindow window;
};

} // namespace burnish::testing
