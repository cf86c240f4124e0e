#pragma once

#include "support/support.h"
#include "ui/main_window.h"
#include "ui/widgets/tile_view.h"

#include <qcustomplot.h>

namespace burnish::testing {

// The real window, driven as a user drives it.
class Studio {
public:
    // Its runs are kept in `runs`, and what else it remembers in `home`; or else in a folder of its own.
    explicit Studio(const fs::path& runs = {}, const fs::path& home = {})
        : window(placesOf(runs.empty() ? scratch / "runs" : runs, home.empty() ? scratch / "home" : home)) {
        window.show();
        QApplication::setActiveWindow(&window);
    }

    static AppPaths placesOf(const fs::path& runs, const fs::path& home) {
        return {home, runs, home / "studio.ini", programPath()};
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
    // Replaces the text of a field, once it can be typed in.
    bool type(const char* name, const QString& words) {
        if (!QTest::qWaitFor([&] { return shown<QWidget>(name) != nullptr; }, patience))
            return false;
        auto* field = shown<QWidget>(name);
        field->setFocus();
        QTest::keySequence(field, QKeySequence::SelectAll);
        QTest::keyClick(field, Qt::Key_Delete);
        for (const QChar letter : words)
            QTest::sendKeyEvent(QTest::Click, field, letter == '\n' ? Qt::Key_Return : Qt::Key_unknown, QString(letter),
                                {});
        return true;
    }

    // A shortcut of the window's.
    void keys(const char* sequence) {
        QApplication::setActiveWindow(&window);
        QTest::keySequence(&window, QKeySequence(sequence));
    }

    void selectTab(const char* tabs, int index) {
        auto& holder = find<QWidget>(tabs);
        QTabBar* bar = holder.inherits("QTabBar") ? qobject_cast<QTabBar*>(&holder) : holder.findChild<QTabBar*>();
        QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(index).center());
    }

    void click(const char* name, const QModelIndex& index, bool onItsBox = false) {
        auto& view = find<QAbstractItemView>(name);
        view.scrollTo(index);
        const QRect place = view.visualRect(index);
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {},
                          onItsBox ? QPoint(place.left() + 10, place.center().y()) : place.center());
    }

    // Of the settings form.
    void openSection(const QString& title) {
        auto& list = find<QListWidget>("settingSections");
        click("settingSections", list.indexFromItem(list.findItems(title, Qt::MatchExactly).at(0)));
    }

    // In the file dialog that is open.
    bool chooseFile(const fs::path& file) {
        QDialog* dialog = shown<QFileDialog>(nullptr);
        if (dialog == nullptr)
            return false;
        dialog->findChild<QListView*>("listView")->clearSelection(); // As typing does.
        dialog->findChild<QLineEdit*>("fileNameEdit")->setText(toQString(file));
        dialog->accept();
        QApplication::setActiveWindow(&window);
        return true;
    }

    bool awaitStatus(const QString& start) {
        return QTest::qWaitFor([&] { return workspace().run.status().startsWith(start); }, patience);
    }

    // Of the dialog that is open.
    bool awaitOutcome(const QString& words) {
        return QTest::qWaitFor([&] { return text("outcome").contains(words); }, patience);
    }

    bool awaitReady() {
        return QTest::qWaitFor([&] { return workspace().setup.isReady(); }, patience);
    }

    // A recipe for a few quick steps on mini-sd, with these lines of YAML besides.
    fs::path tinyRecipe(const std::string& more) const {
        return scratch.write("tiny.yaml", concat("model: ", miniSd(), "\ndata: ", exampleImages(),
                                                 "\nresolution: 32\nbatch_size: 4\n"
                                                 "preview.pictures: 2\npreview.steps: 2\nvalidate.draws: 4\n",
                                                 more));
    }

    Workspace& workspace() { return window.workspace(); }
    int points() { return static_cast<int>(workspace().run.history().lastStep()); }

    QImage tile(const char* view, int role) {
        return find<TileView>(view).model()->index(0, 0).data(role).value<QImage>();
    }
    RunFolder onlyRun() const { return {fs::directory_iterator(scratch / "runs")->path()}; }

    Scratch scratch;
    MainWindow window;
};

} // namespace burnish::testing
