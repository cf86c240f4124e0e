// Trains the example in the real window, and photographs each page: empty, busy, done and failed, in both themes.
//   screenshots FOLDER
// docs/screenshots runs this, and takes the manual's images from among them.

#include "support/studio.h"
#include "ui/checkpoints/run_tree.h"
#include "ui/theme.h"

#include <iostream>

using namespace burnish;
using namespace burnish::testing;

namespace {

void require(bool done) {
    if (!done)
        throw std::runtime_error("the window did not do as it was asked");
}

void await(const std::function<bool()>& condition) {
    QEventLoop loop;
    QTimer look;
    const QDeadlineTimer deadline(20L * patience);
    QObject::connect(&look, &QTimer::timeout, [&] {
        if (condition() || deadline.hasExpired())
            loop.quit();
    });
    look.start(200);
    loop.exec();
    require(condition());
}

class Photographer : public Studio {
public:
    Photographer(QString folder, int width) : m_folder(std::move(folder)) {
        qputenv("HOME", scratch.path().c_str()); // So that paths show as ~/runs.
        window.resize(width, width * 9 / 16);
    }

    void take(const QString& name, QWidget* dialog = nullptr) {
        for (const bool dark : {true, false}) {
            setDarkTheme(dark);
            QTest::qWait(600);
            const QPixmap image = dialog != nullptr ? dialog->grab() : window.grab();
            require(image.save(QString("%1/%2%3.png").arg(m_folder, name, dark ? "-dark" : "")));
        }
    }

    void takeDialog(const QString& name) {
        await([&] { return shown<QDialog>(nullptr) != nullptr; });
        take(name, shown<QDialog>(nullptr));
        shown<QDialog>(nullptr)->reject();
    }

    void takePage(const char* page, const QString& state) {
        require(press(page));
        take(page + ("-" + state));
    }

    void emptyPages() {
        for (const char* page : {"setup", "train", "queue", "checkpoints", "playground", "data"})
            takePage(page, "empty");
    }

    void setUp() {
        require(press("example") && awaitReady());
        click("images", find<TileView>("images").model()->index(1, 0));
        take("data-ready");
        require(press("setup") && type("groups.0.lr field", "0,1"));
        take("setup-failed");
        require(press("groups.0.lr reset") && press("goal subject") && awaitReady());
        takePage("setup", "ready");
        require(press("sweep") && press("perform"));
        await([&] { return text("outcome").contains("Try "); });
        takeDialog("sweep-done");
        require(press("goal auto") && type("settingSearch", "checkpoints between") &&
                type("save.every_steps field", "100") && awaitReady());
        workspace().setup.set("save.keep", "0");
        take("setup-search");
        openSection("Optimiser");
        take("setup-section");
        selectTab("setupViews", 1);
        take("setup-layers");
        selectTab("setupViews", 0);
        openSection("Essentials");
    }

    void train() {
        require(press("start"));
        take("train-starting");
        require(press("setup"));
        take("setup-locked");
        require(press("unlock") && type("settingSearch", ""));
        for (const auto& [name, more] :
             {std::pair("kanji-goal-subject", "goal: subject\nsteps: 200"), {"kanji-resolution-30", "resolution: 30"}})
            workspace().enqueue(
                {{name, concat("data: ", workspace().setup.choices().recipe().data.front().path, "\n", more)}});
        require(press("train"));
        await([&] { return points() >= 420; });
        take("train-busy");
        selectTab("runViews", 2);
        take("samples-busy");
        takePage("checkpoints", "busy");
        m_run = {workspace().run.history().folder};

        await([&] { return workspace().queue.isTraining(); });
        require(press("queue"));
        click("queued", workspace().queue.index(0, 0));
        take("queue-busy");
        await([&] { return !workspace().queue.isRunning(); });
        click("queued", workspace().queue.index(1, 0));
        take("queue-failed");
        takePage("train", "failed");
    }

    void compare() {
        drop(m_run.root);
        require(awaitStatus("Finished"));
        selectTab("runViews", 0);
        take("train-done");
        selectTab("runViews", 1);
        await([&] { return workspace().overlays.rowCount() == 1; });
        workspace().run.chartState().setCursor(150);
        take("charts-alone");
        click("overlays", workspace().overlays.index(0));
        take("charts-done");

        require(press("tryRun"));
        await([&] { return text("sheetStatus").startsWith("Generated"); });
        require(press("contactSheet"));
        take("playground-busy");
        await([&] { return text("sheetStatus").startsWith("Generated"); });
        click("sheet", find<QTableView>("sheet").model()->index(2, 3));
        take("playground-done");

        takePage("checkpoints", "done");
        auto& tree = find<RunTree>();
        click("runs", tree.runs().indexOf(m_run.checkpoint(600)));
        require(press("inspect"));
        take("inspect-done");
        require(press("leaveInspection"));
        QTest::qWait(600);
        tree.selectionModel()->select(tree.runs().indexOf(m_run.checkpoint(100)),
                                      QItemSelectionModel::Select | QItemSelectionModel::Rows);
        take("checkpoints-two");
        require(press("mergeOrResize"));
        takeDialog("combine-ready");
        require(press("diff"));
        await([&] { return shown<QWidget>("wipe") != nullptr; });
        take("diff-done");
    }

    void failures() {
        damage(m_run.checkpoint(200) / weightsName);
        require(press("leaveDiff"));
        take("checkpoints-failed");
        require(press("playground") && press("generate"));
        await([&] { return text("sheetStatus").contains("step-"); });
        take("playground-failed");
        drop(scratch.write("empty/notes.txt", "").parent_path());
        await([&] { return !text("problem").isEmpty(); });
        take("data-failed");
    }

    void resizeLora() {
        require(press("checkpoints"));
        QTest::qWait(600);
        click("runs", find<RunTree>().runs().indexOf(m_run.checkpoint(600)));
        require(press("mergeOrResize") && press("perform"));
        await([&] { return text("outcome").contains("keeps"); });
        takeDialog("resize-done");
        QTest::qWait(600);
        require(press("mergeOrResize"));
        takeDialog("resize-ready");
        take("checkpoints-derived");
    }

    void moveIn() {
        drop(scratch.write("kohya.toml", "network_module = 'networks.lora'\nnetwork_dim = 16\ncolor_aug = true\n"
                                         "optimizer_type = 'AdamW8bit'\nxformers = true\nmax_train_epochs = 10\n"));
        takeDialog("config-done");
    }

private:
    QString m_folder;
    RunFolder m_run;
};

} // namespace

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    QLocale::setDefault(QLocale::English);
    applyTheme();
    try {
        Photographer studio(QApplication::arguments().value(1), QApplication::arguments().value(2, "1280").toInt());
        studio.emptyPages();
        studio.setUp();
        studio.train();
        studio.compare();
        studio.failures();
        studio.resizeLora();
        studio.moveIn();
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
