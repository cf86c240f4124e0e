#include "runs/metrics.h"
#include "runs/run_folder.h"
#include "support/studio.h"
#include "ui/dialogs/dialog.h"
#include "ui/theme.h"

#include <QAbstractTextDocumentLayout>
#include <QScrollBar>

using namespace burnish;
using namespace burnish::testing;

class TestWindow : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void trainsADroppedFolder();
    void showsHowARunIsGoing();
    void showsErrorsAndStaysUsable();
    void startWaitsForARecipeThatCanRun();
    void closingSavesFirst();
    void showsTheManual();
    void laysALongPageOutOnce();
    void dialogIsAsTallAsItsText();
};

void TestWindow::initTestCase() {
    applyTheme();
}

void TestWindow::trainsADroppedFolder() {
    Studio studio;
    QVERIFY(!studio.find<QPushButton>("start").isEnabled());
    QTRY_VERIFY_WITH_TIMEOUT(studio.find<QToolButton>("device").text().contains("because"), patience);

    studio.drop(exampleImages());
    QTRY_VERIFY_WITH_TIMEOUT(!studio.tile("images", Qt::DecorationRole).isNull(), patience);
    QCOMPARE(studio.find<TileView>("images").model()->rowCount(), 16);
    QVERIFY(studio.press("start"));
    QVERIFY(!studio.find<QComboBox>("model").isEnabled());

    QTRY_VERIFY_WITH_TIMEOUT(studio.points() >= 5, patience);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("timeLeft").front().isDigit(), patience);
    QCOMPARE(studio.tile("samples", Qt::DecorationRole).size(), QSize(64, 64));
    QCOMPARE(studio.tile("samples", TileView::targetRole).size(), QSize(64, 64));
    VERIFY_CONTAINS(studio.text("step"), "/ 600");
    VERIFY_CONTAINS(studio.text("speed"), "step");

    QVERIFY(studio.press("pause"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Paused", patience);
    const int pointsAtPause = studio.points();
    QTest::qWait(500);
    QCOMPARE(studio.points(), pointsAtPause);
    QVERIFY(studio.press("pause"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > pointsAtPause, patience);

    QVERIFY(studio.press("stop"));
    QCOMPARE(studio.text("status"), "Stopping");
    QTRY_VERIFY_WITH_TIMEOUT(studio.find<QPushButton>("start").isEnabled(), patience);
    const int steps = studio.points();
    QCOMPARE(studio.text("status"), QString("Stopped at step %1").arg(steps));
    QVERIFY(studio.onlyRun().checkpoints().contains(steps));

    QVERIFY(studio.press("checkpoints"));
    const QAbstractItemModel& runs = *studio.find<QTreeView>("runs").model();
    QTRY_COMPARE_WITH_TIMEOUT(runs.index(0, 0, runs.index(0, 0)).data().toString(), QString("Step %1").arg(steps),
                              patience);

    Studio later;
    later.drop(studio.onlyRun().root);
    QVERIFY(later.awaitStatus("Stopped"));
    QCOMPARE(later.points(), steps);
    QTRY_COMPARE_WITH_TIMEOUT(later.tile("samples", Qt::DecorationRole), studio.tile("samples", Qt::DecorationRole),
                              patience);
}

void TestWindow::showsHowARunIsGoing() {
    Studio live;
    live.drop(live.scratch.write(
        "recipe.yaml", concat("{model: ", miniSd(), ", data: ", testsFolder() / "fixtures/thin",
                              ", steps: 20, groups: {name: all, method: full, match: unet.*, lr: 0.03},"
                              " preview: {every_steps: 10, steps: 2}, validate: {every_steps: 5, draws: 4}}")));
    QVERIFY(live.press("start"));
    QTRY_COMPARE_WITH_TIMEOUT(live.text("status"), "Finished 20 steps", patience);
    Studio later;
    later.drop(live.onlyRun().root);
    QTRY_COMPARE_WITH_TIMEOUT(later.text("status"), "Finished 20 steps", patience);
    QCOMPARE(later.text("valLoss"), live.text("valLoss"));

    for (Studio* studio : {&live, &later}) {
        VERIFY_CONTAINS(studio->text("verdict"), "diverged");
        const RunChartsModel& chartState = studio->workspace().run.chartState();
        const auto line = [&](Metric measure) { return chartState.lines(measure).front(); };
        QCOMPARE(line(Metric::ValLoss).values().size(), 5);
        QCOMPARE(chartState.run().review().healthMonitor().best()->step, 0);
        QCOMPARE(line(Metric::Ssim).values().size(), 3);
        QCOMPARE(line(Metric::GradientNorm).name, "all");
        QCOMPARE(line(Metric::UpdateRatio).values().size(), 20);
        QCOMPARE(std::ranges::count(chartState.run().marks(), Mark::Kind::Finding, &Mark::kind), 1);

        const double loss = readMetrics(live.onlyRun().metrics()).back().loss;
        QVERIFY(line(Metric::Loss).curve->values().back() != loss);
        studio->selectTab("runViews", 1);
        QCOMPARE(studio->find<QCustomPlot>("timestepPlot").graph(1)->dataCount(), 21);
        studio->find<QCheckBox>("evened").click();
        QCOMPARE(line(Metric::Loss).curve->values().back(), loss);

        studio->selectTab("runViews", 0);
        studio->find<QTabWidget>("imageTabs").setCurrentIndex(1);
        QTRY_VERIFY_WITH_TIMEOUT(!studio->tile("hardest", Qt::DecorationRole).isNull(), patience);
    }
}

void TestWindow::showsErrorsAndStaysUsable() {
    Studio studio;
    studio.drop(studio.scratch.write("empty/notes.txt", "").parent_path());
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("no usable image"), patience);
    VERIFY_CONTAINS(studio.text("remedy"), "looked for JPEG");

    const fs::path model = studio.scratch.copy(miniSd(), "model");
    fs::resize_file(model / "vae/diffusion_pytorch_model.safetensors", 100'000);
    QVERIFY(studio.press("example"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.find<QPushButton>("start").isEnabled(), patience);
    QCOMPARE(studio.text("problem"), "");

    for (const char* wrong : {"empty", "model.ckpt"}) { // A wrong folder or model leaves the good ones in place.
        studio.drop(studio.scratch / wrong);
        QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains(wrong), patience);
        QTRY_VERIFY_WITH_TIMEOUT(studio.find<QPushButton>("start").isEnabled(), patience);
        QCOMPARE(studio.find<TileView>("images").model()->rowCount(), 12);
    }
    studio.drop(model);
    auto& chooser = studio.find<QComboBox>("model");
    QTRY_COMPARE_WITH_TIMEOUT(chooser.currentText(), "model", patience);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plan").contains("cut short"), patience);
    QVERIFY(!studio.find<QPushButton>("start").isEnabled());
    studio.workspace().controller.start(
        {.draft = studio.workspace().setup.choices().draft(), .folder = studio.scratch / "run"});
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("cut short"), patience);
    QCOMPARE(studio.text("status"), "Failed");

    QTest::keyClick(&chooser, Qt::Key_Up);
    auto& steps = studio.find<QSpinBox>("steps");
    steps.selectAll();
    QTest::keyClicks(&steps, "2");
    QVERIFY(studio.press("start"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 2 steps", patience);
    QCOMPARE(studio.text("problem"), "");
}

void TestWindow::startWaitsForARecipeThatCanRun() {
    Studio studio;
    const auto& start = studio.find<QPushButton>("start");
    studio.drop(studio.scratch.write("odd.yaml", concat("data: ", exampleImages(), "\nresolution: 66")));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("multiple of 4"), patience);
    QVERIFY(!start.isEnabled());

    studio.drop(studio.scratch.write("good.yaml", concat("data: ", exampleImages(), "\nsteps: 7")));
    QTRY_VERIFY_WITH_TIMEOUT(start.isEnabled(), patience);
    studio.drop(studio.scratch / "none");
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("There is no folder"), patience);
    QTRY_VERIFY_WITH_TIMEOUT(start.isEnabled(), patience); // With the recipe's images again.
    QCOMPARE(studio.find<QSpinBox>("steps").value(), 7);

    QVERIFY(studio.press("recipe"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QSpinBox>("steps").value(), 600, patience);
    QVERIFY(!start.isEnabled());
}

void TestWindow::closingSavesFirst() {
    Studio studio;
    studio.drop(studio.scratch.write("recipe.yaml", concat("data: ", exampleImages(), "\npreview: {every_steps: 0}")));
    QVERIFY(studio.press("start"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    QVERIFY(!studio.window.close());
    QVERIFY(studio.press("cancel"));
    QCOMPARE(studio.text("status"), "Training");
    QTRY_VERIFY_WITH_TIMEOUT(studio.window.findChild<QDialog*>() == nullptr, patience);
    QVERIFY(!studio.window.close());
    QVERIFY(studio.press("saveAndStop"));
    QTRY_VERIFY_WITH_TIMEOUT(!studio.window.isVisible(), patience);
    QVERIFY(studio.onlyRun().checkpoints().contains(readMetrics(studio.onlyRun().metrics()).back().step));
}

void TestWindow::showsTheManual() {
    Studio studio;
    studio.find<QAction>("showManual").trigger();
    auto& manual = studio.find<QTextBrowser>("manual");
    VERIFY_CONTAINS(manual.toPlainText(), "When something goes wrong");

    manual.setSource(QUrl("commands.md#burnish-inspect-path"));
    QTRY_COMPARE(manual.cursorForPosition({40, 12}).block().text(), "burnish inspect PATH");
    QVERIFY(studio.press("back"));
    QCOMPARE(manual.source().fileName(), "README.md");

    QVERIFY(studio.type("findInManual", "GOES wrong"));
    QCOMPARE(manual.textCursor().selectedText(), "goes wrong");
    manual.setSource(QUrl("../LICENSE"));
    VERIFY_CONTAINS(manual.toPlainText(), "Version 3, 29 June 2007\n");
}

void TestWindow::laysALongPageOutOnce() {
    Studio studio;
    studio.find<QAction>("showManual").trigger();
    auto& manual = studio.find<QTextBrowser>("manual");
    const QSignalSpy layouts(manual.document()->documentLayout(), &QAbstractTextDocumentLayout::update);
    manual.setSource(QUrl("recipe.md"));
    QCOMPARE_LT(layouts.size(), 10);
    QTRY_VERIFY(manual.verticalScrollBar()->maximum() > 1000);
    QCOMPARE(manual.horizontalScrollBar()->maximum(), 0);

    manual.verticalScrollBar()->setValue(1000);
    QVERIFY(studio.press("contents") && studio.press("back"));
    QCOMPARE(manual.verticalScrollBar()->value(), 1000);
}

void TestWindow::dialogIsAsTallAsItsText() {
    QWidget parent;
    QDialog* dialog = confirm(&parent, "Title", QString("Words that wrap. ").repeated(10), "Do it", {});
    dialog->show();
    QCOMPARE(dialog->size(), QSize(560, dialog->heightForWidth(560)));
}

REGISTER_SUITE(TestWindow)
#include "test_window.moc"
