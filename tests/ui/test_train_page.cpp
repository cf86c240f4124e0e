#include "support/program.h"
#include "support/studio.h"
#include "support/tiny_dinov2.h"
#include "support/tiny_run.h"
#include "ui/charts/interactive_step_plot.h"
#include "ui/checkpoints/run_tree.h"
#include "ui/dialogs/doctor_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/train/sample_panel.h"
#include "ui/train/samples_view.h"
#include "ui/widgets/image_viewer.h"

#include <QAbstractItemModelTester>
#include <QSignalSpy>

using namespace burnish;
using namespace burnish::testing;

class TestTrainPage : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void oneCursorReadsEveryChartAndMarksLeadOn();
    void overlaysRunsExportsAndRemembers();
    void browsesSamplesAgainstTheirTargets();
    void judgesASubjectByLikeness();
    void tilesFillTheirView();
    void runsTrainerCommands_data();
    void runsTrainerCommands();
    void theLogFollowsOnlyAtItsEnd();
    void trainsOnThePickedDevices();
    void checksTheMachineUnlessItTrains();
};

namespace {

bool view(Studio& studio, const RunFolder& run) {
    studio.drop(run.root);
    return studio.awaitStatus("Finished") &&
           QTest::qWaitFor([&] { return studio.workspace().run.history().recipe.has_value(); }, patience);
}

QString legendOf(Studio& studio, const QString& chart) {
    return studio.find<QWidget>(qPrintable(chart + "Legend")).accessibleDescription();
}

QImage readRgb(const fs::path& file) {
    return QImage(toQString(file)).convertToFormat(QImage::Format_RGB32);
}

QString shortly(double value) {
    return toQString(formatShort(value));
}

} // namespace

void TestTrainPage::initTestCase() {
    applyTheme();
}

void TestTrainPage::oneCursorReadsEveryChartAndMarksLeadOn() {
    TinyRun run({loraGroups, "steps=6", "save.every_steps=2", "preview.every_steps=3"});
    QCOMPARE(run.train(), "");
    const std::vector<StepMetrics> steps = readMetrics(run.folder.metrics());
    Studio studio;
    QVERIFY(view(studio, run.folder));
    studio.selectTab("runViews", 1);
    QVERIFY(studio.type("smoothing", "0\n"));
    QCOMPARE(studio.find<QSlider>("smoothingSlider").value(), 0);
    auto& loss = studio.find<InteractiveStepPlot>("lossChart");
    loss.replot();
    const auto at = [&](double step) { return QPoint(qRound(loss.xAxis->coordToPixel(step)), 40); };

    QTest::mouseClick(&loss, Qt::LeftButton, {}, at(2));
    QTest::keyClick(&loss, Qt::Key_Right);
    const double rate = steps[2].groups.at(0).learningRate.value();
    QVERIFY(std::abs(rate / steps[2].learningRate - 1) < 1e-3);
    VERIFY_CONTAINS(legendOf(studio, "rateChart"), QString("%1 %2 (−%3)")
                                                       .arg(toQString(steps[2].groups[0].name), shortly(rate),
                                                            shortly(steps[1].learningRate - steps[2].learningRate)));
    VERIFY_CONTAINS(legendOf(studio, "gradientChart"), "a " + shortly(steps[2].groups.front().gradientNorm));

    QVERIFY(studio.shown<QPushButton>("rateChartReset") == nullptr);
    QTest::keyClick(&loss, Qt::Key_Plus);
    QVERIFY(studio.press("rateChartReset"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("lossChartReset") == nullptr, patience);

    loss.replot();
    QTest::mouseClick(&loss, Qt::LeftButton, {}, loss.markRect({3, Mark::Kind::Samples}).center().toPoint());
    QVERIFY(studio.shown<QTableView>("sampleGrid") != nullptr);
    QCOMPARE(studio.find<QSlider>("time").value(), 1);

    studio.selectTab("runViews", 1);
    studio.workspace().run.chartState().setCursor(3);
    for (const Qt::Key key : {Qt::Key_PageUp, Qt::Key_Return})
        QTest::keyClick(&loss, key);
    const auto& tree = studio.find<RunTree>();
    QTRY_VERIFY_WITH_TIMEOUT(tree.isVisible() && tree.selection().size() == 1, patience);
    QCOMPARE(tree.selection().front().folder(), run.folder.checkpoint(2));
}

void TestTrainPage::overlaysRunsExportsAndRemembers() {
    TinyRun run({loraGroups, "groups.b.lr=0.001"}); // So that no line hides the first.
    QCOMPARE(run.train(), "");
    TrainRequest other = run.request;
    other.folder = run.scratch / "other";
    QCOMPARE(run.perform(other, {"seed=2", "groups.a.lr=0.02"}), "");
    const Scratch home;
    {
        Studio studio(run.scratch.path(), home.path());
        const OverlayModel& overlays = studio.workspace().overlays;
        const QAbstractItemModelTester tester(&studio.workspace().overlays);
        QVERIFY(view(studio, run.folder));
        studio.selectTab("runViews", 1);
        QTRY_COMPARE_WITH_TIMEOUT(overlays.rowCount(), 1, patience);
        studio.click("overlays", overlays.index(0));
        QTRY_VERIFY_WITH_TIMEOUT(legendOf(studio, "lossChart").contains("other"), patience);
        QCOMPARE(settingDifferences(studio.workspace().run.chartState()),
                 (std::vector<QStringList>{{"seed", "1", "2"}, {"groups.a.lr", "0.01", "0.02"}}));
        QCOMPARE(studio.shown<QTreeView>("differences")->model()->rowCount(), 2);

        const QList<QAction*> exports = studio.find<QPushButton>("rateChartExport").menu()->actions();
        exports.back()->trigger();
        QVERIFY(studio.chooseFile(home / "rates"));
        QTRY_VERIFY_WITH_TIMEOUT(isFile(home / "rates.csv"), patience);
        QCOMPARE(std::ranges::count(contentOf(home / "rates.csv"), '\n'), 1 + 2 * (4 + 4)); // Each run has two groups.
        exports.front()->trigger();
        QVERIFY(studio.chooseFile(home / "rates"));
        QTRY_VERIFY_WITH_TIMEOUT(isFile(home / "rates.png"), patience);
        QCOMPARE(QImage(toQString(home / "rates.png")).width(),
                 2 * studio.find<InteractiveStepPlot>("rateChart").parentWidget()->width());
        std::map<QRgb, int> pixels;
        const QImage image(toQString(home / "rates.png"));
        for (int place = 0; place < image.width() * image.height(); ++place)
            ++pixels[image.pixel(place % image.width(), place / image.width())];
        QVERIFY(pixels[colour::surface.rgb()] > 0.85 * image.width() * image.height());
        QVERIFY(pixels[colour::ofSeries(0).rgb()] > 500 && pixels[colour::ofSeries(2).rgb()] > 500);

        QTest::keyClick(&studio.find<QComboBox>("axis"), Qt::Key_Down);
        QVERIFY(studio.press("rateChartLog"));

        QCOMPARE(run.perform({.draft = other.draft, .folder = run.scratch / "unrelated"}), "");
        studio.workspace().controller.follow(run.scratch / "unrelated");
        QTRY_COMPARE_WITH_TIMEOUT(studio.workspace().run.history().folder, run.scratch / "unrelated", patience);
        QVERIFY(studio.workspace().run.chartState().overlays().empty());
    }
    Studio later(run.scratch.path(), home.path());
    const RunChartsModel& chartState = later.workspace().run.chartState();
    QVERIFY(view(later, run.folder));
    QVERIFY(chartState.settings().byTime && chartState.isLogarithmic(Metric::LearningRate));
    later.drop(other.folder);
    QTRY_COMPARE_WITH_TIMEOUT(later.text("runName"), "mini-sd · other", patience);
    QVERIFY(!chartState.settings().byTime);
}

void TestTrainPage::browsesSamplesAgainstTheirTargets() {
    TinyRun run({loraGroups, "preview.every_steps=1"});
    QCOMPARE(run.train(), "");
    Studio studio;
    const QAbstractItemModelTester tester(&studio.workspace().run.samples());
    QVERIFY(view(studio, run.folder));
    studio.selectTab("runViews", 2);
    auto& grid = studio.find<QTableView>("sampleGrid");
    auto& viewer = studio.find<ImageViewer>("viewer");
    QTRY_COMPARE_WITH_TIMEOUT(viewer.image(), readRgb(run.folder.sample(4, 0)), patience);

    QTest::keyClick(&grid, Qt::Key_Down);
    QTest::keyClick(&grid, Qt::Key_Left);
    QTRY_COMPARE_WITH_TIMEOUT(viewer.image(), readRgb(run.folder.sample(3, 1)), patience);
    QCOMPARE(viewer.other(), readRgb(run.folder.target(1)));
    QTest::keyClick(&studio.find<QSlider>("time"), Qt::Key_Home);
    QTRY_COMPARE_WITH_TIMEOUT(viewer.image(), readRgb(run.folder.sample(0, 1)), patience);

    const auto middle = [&] {
        return viewer.grab().toImage().copy(QRect(viewer.rect().center() - QPoint(40, 40), QSize(80, 80)));
    };
    auto& mode = studio.find<QComboBox>("viewerMode");
    QTest::keyClick(&mode, Qt::Key_Down);
    const QImage halfWiped = middle();
    QTest::mouseClick(&viewer, Qt::LeftButton, {}, {viewer.width() - 1, 100});
    QCOMPARE(studio.find<QSlider>("sampleWipe").value(), ImageViewer::wipeSpan);
    QVERIFY(middle() != halfWiped);
    QVERIFY(studio.press("zoomIn"));
    QCOMPARE(viewer.zoom(), 2.0);

    QTest::keyClick(&mode, Qt::Key_Down);
    QTest::keyClick(&studio.find<QComboBox>("against"), Qt::Key_Down); // Step 0, against itself.
    QImage black = middle();
    black.fill(Qt::black);
    QCOMPARE(middle(), black);
}

void TestTrainPage::judgesASubjectByLikeness() {
    const UsingDinov2 tiny;
    TinyRun run({"goal=subject", "preview.every_steps=2", "preview.scenes=[a beach]", "preview.prompts=[sun]"});
    QCOMPARE(run.train(), "");
    removeQuietly(run.folder.checkpoint(2));
    Studio studio;
    const QAbstractItemModelTester tester(&studio.workspace().run.samples());
    QVERIFY(view(studio, run.folder));
    const SavedSample own = readSamples(run.folder, 4).at(3);

    const QAbstractItemModel& tiles = *studio.find<TileView>("samples").model();
    QCOMPARE(tiles.index(0, 0).data().toString(), "sun");
    QCOMPARE(tiles.index(1, 0).data().toString(), "a beach");
    QCOMPARE(studio.tile("samples", Qt::DecorationRole), readRgb(run.folder.sample(4, 3)));
    QCOMPARE(studio.tile("samples", TileView::targetRole), toQt(*own.nearestImage));
    const Scores caption = readScoreHistory(run.folder).at(4).at(0);
    QCOMPARE(tiles.index(2, 0).data(TileView::valueRole).toString(),
             toQString(concat(formatFixed(*caption.likeness, 2), "/", formatFixed(*caption.nearness, 2))));

    studio.selectTab("runViews", 1);
    const Scores mean = meanOf(readScoreHistory(run.folder).at(4));
    QTRY_COMPARE_WITH_TIMEOUT(legendOf(studio, "likenessChart"), shortly(*mean.likeness), patience);
    const double highest = *std::ranges::max(readSamples(run.folder, 4), {}, [](const SavedSample& each) {
                                return each.scores.nearness;
                            }).scores.nearness;
    QTRY_VERIFY_WITH_TIMEOUT(legendOf(studio, "nearnessChart").contains("Highest " + shortly(highest)), patience);
    const auto topOf = [&](const char* chart) { return studio.find<QWidget>(chart).parentWidget()->y(); };
    QVERIFY(topOf("likenessChart") < topOf("rateChart") && studio.shown<QWidget>("psnrChart") == nullptr);

    studio.selectTab("runViews", 0);
    studio.click("samples", tiles.index(0, 0));
    auto& viewer = studio.find<ImageViewer>("viewer");
    QTRY_COMPARE_WITH_TIMEOUT(viewer.image(), readRgb(run.folder.sample(4, 3)), patience);
    QCOMPARE(viewer.other(), toQt(*own.nearestImage));
    VERIFY_CONTAINS(studio.text("chosenScores"), "Likeness " + formatFixed(*own.scores.likeness, 3));
    QTest::keyClick(&studio.find<QComboBox>("against"), Qt::Key_Down); // It has no target.
    QTRY_COMPARE_WITH_TIMEOUT(viewer.other(), readRgb(run.folder.sample(0, 3)), patience);

    QTest::keyClick(&studio.find<QTableView>("sampleGrid"), Qt::Key_Left);
    QCOMPARE(studio.find<QPushButton>("exportStep").text(), "Export step 2…");
    QVERIFY(studio.shown<QPushButton>("exportStep") == nullptr);
    QTest::keyClick(&studio.find<QTableView>("sampleGrid"), Qt::Key_Right);
    const QSignalSpy asked(&studio.find<SamplesView>(), &SamplesView::exportRequested);
    QVERIFY(studio.press("exportStep"));
    QCOMPARE(asked.at(0).at(0).toInt(), 4);
}

void TestTrainPage::tilesFillTheirView() {
    const RunReview review;
    SamplePanel panel(review);
    panel.restart({{"a"}, {"b"}, {"c"}, {"d"}});
    panel.showSample({.step = 7, .image = {{1, 1}, {0, 0, 0}}});
    panel.resize(1000, 1100);
    panel.show();
    const auto& tiles = *panel.findChild<TileView*>("samples");
    const auto last = [&] { return tiles.visualRect(tiles.model()->index(tiles.model()->rowCount() - 1, 0)); };
    QTRY_VERIFY_WITH_TIMEOUT(last().width() > 450 && tiles.rect().contains(last()), patience);
    for (int more = 0; more < 8; ++more)
        panel.addPrompt({.isOwn = true});
    QTRY_VERIFY_WITH_TIMEOUT(last().width() > 300 && tiles.rect().contains(last()), patience);

    const QSignalSpy asked(&panel, &SamplePanel::exportRequested);
    for (const int64_t saved : {6, 7}) {
        panel.setCheckpoints({saved});
        QTest::mouseClick(panel.findChild<QPushButton*>("exportNewest"), Qt::LeftButton);
    }
    QCOMPARE(asked.size(), 1);
    QCOMPARE(asked.at(0).at(0).toInt(), 7);
}

void TestTrainPage::runsTrainerCommands_data() {
    QTest::addColumn<bool>("elsewhere");
    QTest::newRow("its own run") << false;
    QTest::newRow("the command line's") << true;
}

void TestTrainPage::runsTrainerCommands() {
    QFETCH(const bool, elsewhere);
    Burnish burnish;
    Studio studio;
    const fs::path recipe = studio.tinyRecipe("steps: 100000\npreview.every_steps: 100000");
    if (elsewhere) {
        burnish.start(toQString(concat("train ", recipe, " --out run")));
        QTRY_VERIFY_WITH_TIMEOUT(isRun(burnish.scratch / "run"), patience);
        studio.drop(burnish.scratch / "run");
    } else {
        studio.drop(recipe);
        QVERIFY(studio.press("start"));
    }
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    QVERIFY(studio.press("pause") && studio.awaitStatus("Paused"));
    QTest::qWait(500);
    const RunFolder run{studio.workspace().run.history().folder};
    const int step = studio.points();

    QVERIFY(studio.press("saveNow") && studio.press("sampleNow"));
    studio.selectTab("runViews", 2);
    QVERIFY(studio.type("newPrompt", "<b>sun</b>\n"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("chosenPrompt"), "<b>sun</b>", patience);
    QTRY_VERIFY_WITH_TIMEOUT(!studio.find<ImageViewer>("viewer").image().isNull(), patience);
    QTRY_VERIFY_WITH_TIMEOUT(studio.workspace().run.history().marks().contains({step, Mark::Kind::Checkpoint}),
                             patience);
    QVERIFY(isFile(run.sample(step, 2)));
    VERIFY_CONTAINS(studio.find<QPlainTextEdit>("log").toPlainText(), " in checkpoints/step-");
    QCOMPARE(studio.text("status"), "Paused");
    QCOMPARE(studio.points(), step);

    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped"));
    QCOMPARE(storedRecipe(run.root).preview.prompts, std::vector<SamplePrompt>{{"<b>sun</b>"}});
    QVERIFY(studio.shown<QPushButton>("saveNow") == nullptr);
    QVERIFY(!elsewhere || burnish.finish() == 0);

    QStringList timesLeft;
    const QObject listener;
    connect(&studio.workspace().run, &RunViewModel::statusChanged, &listener,
            [&] { timesLeft << studio.find<QLabel>("timeLeft").text(); });
    QVERIFY(studio.press("resumeRun") && studio.press("confirm")); // The checkpoint is older than the prompt.
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > step + 3, patience);
    QVERIFY(timesLeft.contains("Estimating"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("timeLeft").contains(QRegularExpression("^\\d")), patience);
    const auto drawn = studio.workspace().run.chartState().lines(Metric::Loss).front().curve->steps();
    QCOMPARE(std::ssize(drawn), studio.points());

    QVERIFY(studio.press("checkpoints"));
    auto& tree = studio.find<RunTree>();
    QTRY_VERIFY_WITH_TIMEOUT(tree.isVisible() && tree.runs().indexOf(run.checkpoint(step)).isValid(), patience);
    studio.click("runs", tree.runs().indexOf(run.checkpoint(step)));
    // Nothing of a live run is removed.
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("trash") == nullptr, patience);
    QVERIFY(studio.press("play"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPlainTextEdit>("playPrompt") != nullptr, patience);
}

void TestTrainPage::theLogFollowsOnlyAtItsEnd() {
    Studio studio;
    RunViewModel& run = studio.workspace().run;
    emit run.cleared();
    QVERIFY(studio.press("train"));
    QScrollBar& bar = *studio.find<QPlainTextEdit>("log").verticalScrollBar();
    for (int line = 0; line < 50; ++line)
        emit run.logged("<i>line</i>", RunViewModel::Severity::Plain);
    QVERIFY(bar.maximum() > 0 && bar.value() == bar.maximum());
    bar.setValue(3);
    emit run.logged("more", RunViewModel::Severity::Warning);
    QCOMPARE(bar.value(), 3);
    VERIFY_CONTAINS(studio.find<QPlainTextEdit>("log").toPlainText(), "<i>line</i>\nWarning: more");
}

void TestTrainPage::trainsOnThePickedDevices() {
    const Scratch home;
    const TinyRun run({"steps=2", "preview.every_steps=0"});
    const auto choiceIn = [](Studio& studio) { return studio.window.findChild<QAction*>("cpu,cpu"); };
    {
        Studio studio({}, home.path());
        QTRY_VERIFY_WITH_TIMEOUT(choiceIn(studio) != nullptr, patience);
        choiceIn(studio)->trigger();
        QCOMPARE(studio.find<QToolButton>("device").text(), "Runs will use: CPU, 2 workers");
        studio.workspace().controller.start(run.request);
        QVERIFY(studio.shown<QToolButton>("device") != nullptr); // For the runs that are queued meanwhile.
        QVERIFY(studio.awaitStatus("Finished"));
        QCOMPARE(readManifest(run.folder.checkpoint(2)).numerics.workers, 2);
    }
    Studio later({}, home.path());
    QTRY_VERIFY_WITH_TIMEOUT(choiceIn(later) != nullptr && choiceIn(later)->isChecked(), patience);
}

void TestTrainPage::checksTheMachineUnlessItTrains() {
    Studio studio;
    auto& check = studio.find<QAction>("checkMachine");
    check.trigger();
    QTRY_VERIFY_WITH_TIMEOUT(studio.find<QPlainTextEdit>("report").toPlainText().contains("cpu: CPU"), patience);
    QVERIFY(studio.press("copy"));
    VERIFY_CONTAINS(QApplication::clipboard()->text(), "LibTorch");
    const QPointer process = qApp->findChild<QProcess*>();
    QSignalSpy ended(process, &QProcess::finished);
    QVERIFY(studio.press("cancel"));
    QTRY_VERIFY_WITH_TIMEOUT(process.isNull(), patience);
    QCOMPARE(ended.takeFirst().at(1).value<QProcess::ExitStatus>(), QProcess::CrashExit);

    (new DoctorDialog(&studio.window, "false"))->open();
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").startsWith("Something is wrong"), patience);
    QVERIFY(studio.press("cancel"));

    studio.drop(studio.tinyRecipe("steps: 1"));
    QVERIFY(studio.press("start"));
    QVERIFY(!check.isEnabled());
    QTRY_VERIFY_WITH_TIMEOUT(check.isEnabled(), patience);
}

REGISTER_SUITE(TestTrainPage)
#include "test_train_page.moc"
