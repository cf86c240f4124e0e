#include "support/program.h"
#include "support/studio.h"
#include "support/tiny_run.h"
#include "ui/checkpoints/heat_map.h"
#include "ui/checkpoints/run_tree.h"
#include "ui/theme.h"

#include <QAbstractItemModelTester>
#include <csignal>

using namespace burnish;
using namespace burnish::testing;

class TestCheckpointsPage : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void resumesByOneClickAndOpensADiff();
    void asksBeforeItAppliesChanges();
    void pinsNotesInspectsAndTrashes();
    void combinesAndResizesCheckpoints();
    void failedSavePausesAndOffersWaysOn_data();
    void failedSavePausesAndOffersWaysOn();
    void rescuesATrainerInAnotherProcess();
    void staysIfTheRunCannotGoOnWithoutIt();
    void recoversFromACrashAndTrainsOnWithoutTheWindow();
};

namespace {

// Clicks a cell on the Checkpoints page, once it is listed.
bool click(Studio& studio, const fs::path& folder, int column, Qt::KeyboardModifiers keys = {}) {
    auto& tree = studio.find<RunTree>();
    if (!studio.press("checkpoints") ||
        !QTest::qWaitFor([&] { return tree.isVisible() && tree.runs().indexOf(folder).isValid(); }, patience))
        return false;
    const QModelIndex cell = tree.runs().indexOf(folder).siblingAtColumn(column);
    tree.scrollTo(cell);
    QTest::mouseClick(tree.viewport(), Qt::LeftButton, keys, tree.visualRect(cell).center());
    return true;
}

QVariant cellOf(Studio& studio, const fs::path& folder, int column, int role = Qt::DisplayRole) {
    return studio.find<RunTree>().runs().indexOf(folder).siblingAtColumn(column).data(role);
}

bool resumeWith(Studio& studio, const fs::path& from, const char* settings) {
    if (!click(studio, from, RunTreeModel::Name) || !studio.press("change") ||
        !QTest::qWaitFor([&] { return studio.shown<QPlainTextEdit>("more") != nullptr; }, patience))
        return false;
    studio.shown<QPlainTextEdit>("more")->setPlainText(settings);
    return studio.press("continue");
}

// To the studio's own scratch folder.
bool sendElsewhere(Studio& studio) {
    if (!studio.press("elsewhere"))
        return false;
    auto& dialog = studio.find<QFileDialog>();
    dialog.setDirectory(toQString(studio.scratch.path()));
    static_cast<QDialog&>(dialog).accept();
    return true;
}

} // namespace

void TestCheckpointsPage::initTestCase() {
    applyTheme();
}

void TestCheckpointsPage::resumesByOneClickAndOpensADiff() {
    TinyRun unbroken({loraGroups, "model=starter"});
    TinyRun run({loraGroups, "model=starter", "save={every_steps: 1, keep: 0}"});
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(run.train(2), "");
    Studio studio(run.scratch.path());
    const QAbstractItemModelTester tester(studio.find<RunTree>().model());

    QVERIFY(click(studio, run.folder.checkpoint(2), RunTreeModel::Action));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 4 steps", patience);
    QVERIFY(run.stateAt(4) == unbroken.stateAt(4));
    QCOMPARE(studio.points(), 4);

    QVERIFY(click(studio, run.folder.checkpoint(1), RunTreeModel::Action));
    const RunFolder fork{run.scratch / "run-from-1"};
    QTRY_COMPARE_WITH_TIMEOUT(cellOf(studio, fork.root, RunTreeModel::Remarks).toString(), "Finished 4 steps",
                              patience);
    const RunTreeModel& runs = studio.find<RunTree>().runs();
    QCOMPARE(runs.indexOf(fork.root).parent(), runs.indexOf(run.folder.root));
    QTRY_COMPARE_WITH_TIMEOUT(cellOf(studio, fork.checkpoint(4), RunTreeModel::Samples, RunTreeModel::thumbnailsRole)
                                  .value<QList<QImage>>()
                                  .size(),
                              2, patience);

    QVERIFY(click(studio, run.folder.checkpoint(1), RunTreeModel::Name));
    QVERIFY(click(studio, fork.checkpoint(4), RunTreeModel::Name, Qt::ControlModifier));
    QVERIFY(studio.press("diff"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QWidget>("wipe") != nullptr, patience);
    VERIFY_CONTAINS(studio.text("diffSummary"), "59 of 59 trained tensors differ");
    QCOMPARE(studio.find<HeatMap>().blocks().size(), 7);
    const QAbstractItemModel& table = *studio.find<QTreeView>("changedTensors").model();
    QVERIFY(table.index(0, 2).data(Qt::UserRole).toDouble() > table.index(58, 2).data(Qt::UserRole).toDouble());
    const auto wiped = [&](int position) {
        studio.find<QSlider>("wipeSlider").setValue(position);
        return studio.find<QWidget>("wipe").grab().toImage();
    };
    QVERIFY(wiped(0) != wiped(200));
}

void TestCheckpointsPage::asksBeforeItAppliesChanges() {
    TinyRun run({loraGroups});
    QCOMPARE(run.train(), "");
    const auto before = snapshotOf(run.folder.root);
    Studio studio(run.scratch.path());

    QVERIFY(click(studio, run.folder.root, RunTreeModel::Action)); // It is finished, so it asks how to go on.
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPlainTextEdit>("more") != nullptr, patience);
    studio.shown<QPlainTextEdit>("more")->setPlainText("stpes=6");
    VERIFY_CONTAINS(studio.text("invalid"), "Did you mean “steps”?");
    QVERIFY(studio.shown<QPushButton>("continue") == nullptr && studio.press("cancel"));

    QVERIFY(resumeWith(studio, run.folder.root, "steps=6"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("changes").contains("steps: 4 → 6"), patience);
    QCOMPARE(studio.shown<QCustomPlot>("rates")->graphCount(), 2);
    QVERIFY(studio.press("cancel"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Stopped at step 4", patience);
    QVERIFY(snapshotOf(run.folder.root) == before);

    QVERIFY(resumeWith(studio, run.folder.root, "steps=6") && studio.press("confirm"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 6 steps", patience);

    QVERIFY(resumeWith(studio, run.folder.root, "steps=3\ngroups.a.rank=4"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("has rank 4"), patience);
    QVERIFY(studio.press("fromWeights"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 3 steps", patience);
    QCOMPARE(readManifest(RunFolder{run.scratch / "run-from-6"}.checkpoint(3)).adapters.at("unet.conv_in").rank, 4);
}

void TestCheckpointsPage::pinsNotesInspectsAndTrashes() {
    TinyRun run({loraGroups, "save={every_steps: 1, keep: 0}"});
    QCOMPARE(run.train(), "");
    damage(run.folder.checkpoint(3) / optimizerName);
    qputenv("XDG_DATA_HOME", (run.scratch / "home").c_str());
    createFolder(run.scratch / "home");
    Studio studio(run.scratch.path());
    const auto remarks = [&](int64_t step) {
        return cellOf(studio, run.folder.checkpoint(step), RunTreeModel::Remarks).toString();
    };

    QVERIFY(click(studio, run.folder.checkpoint(2), RunTreeModel::Name) && studio.press("pin"));
    QTRY_VERIFY_WITH_TIMEOUT(remarks(2).startsWith("Pinned"), patience);
    QVERIFY(studio.press("note"));
    QTest::keyClicks(studio.shown<QLineEdit>("noteText"), "sharp");
    QVERIFY(studio.press("confirm"));
    QTRY_VERIFY_WITH_TIMEOUT(remarks(2).endsWith("sharp"), patience);
    QCOMPARE(readNotes(run.folder.checkpoint(2)), (Notes{true, "sharp"}));

    QVERIFY(studio.press("inspect"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("facts").contains("Standard deviation"), patience);
    QCOMPARE(studio.find<QTreeView>("storedTensors").model()->rowCount(), 4 * (2 * 57 + 2));
    QVERIFY(studio.press("leaveInspection"));

    QTRY_COMPARE_WITH_TIMEOUT(remarks(3), "Damaged", patience);
    QCOMPARE(cellOf(studio, run.folder.checkpoint(3), RunTreeModel::Action).toString(), "");
    QVERIFY(click(studio, run.folder.checkpoint(3), RunTreeModel::Name) && studio.press("trash") &&
            studio.press("confirm"));
    QTRY_COMPARE_WITH_TIMEOUT(run.savedSteps(), (std::vector<int64_t>{1, 2, 4}), patience);
    QVERIFY(isFile(run.scratch / "home/Trash/files/step-00000003" / weightsName));
}

void TestCheckpointsPage::combinesAndResizesCheckpoints() {
    TinyRun run({"groups=[{name: a, match: 'unet.*.attn?.to_*', rank: 8, lr: 0.01}]", "steps=3", "save.every_steps=1",
                 "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    Studio studio(run.scratch.path());
    for (const int64_t step : {1, 2, 3})
        QVERIFY(click(studio, run.folder.checkpoint(step), RunTreeModel::Name, Qt::ControlModifier));
    QVERIFY(studio.shown<QPushButton>("diff") == nullptr && studio.press("mergeOrResize"));
    studio.find<QComboBox>("operation").setCurrentIndex(1);
    studio.find<QDoubleSpinBox>("weight1").setValue(0);
    QVERIFY(studio.press("perform"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").contains("from 2 sources. It keeps 100.0"), patience);
    QVERIFY(studio.press("cancel"));

    const fs::path merged = RunFolder{run.scratch / "run-merged"}.checkpoint(0);
    QCOMPARE(readManifest(merged).adapters.begin()->second.rank, 16);
    QVERIFY(click(studio, merged, RunTreeModel::Name) && studio.press("mergeOrResize"));
    QCOMPARE(studio.shown<QSpinBox>("rank")->text(), "8, from 16");
    studio.shown<QSpinBox>("rank")->setValue(4);
    QVERIFY(studio.press("perform"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").contains("The layer that keeps least"), patience);
    QCOMPARE(readManifest(RunFolder{run.scratch / "run-merged-resized"}.checkpoint(0)).adapters.begin()->second.rank,
             4);
}

void TestCheckpointsPage::failedSavePausesAndOffersWaysOn_data() {
    QTest::addColumn<bool>("elsewhere");
    QTest::newRow("a retry") << false;
    QTest::newRow("another folder") << true;
}

void TestCheckpointsPage::failedSavePausesAndOffersWaysOn() {
    QFETCH(const bool, elsewhere);
    TinyRun unbroken({loraGroups});
    TinyRun run({loraGroups});
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(run.train(2), "");
    Studio studio(run.scratch.path());
    std::signal(SIGXFSZ, SIG_IGN);
    const auto limitFiles = [](rlim_t bytes) {
        const rlimit limit{bytes, RLIM_INFINITY};
        setrlimit(RLIMIT_FSIZE, &limit);
    };
    const auto lift = qScopeGuard([&] { limitFiles(RLIM_INFINITY); });
    limitFiles(100'000);
    QVERIFY(click(studio, run.folder.root, RunTreeModel::Action));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("question-problem").contains("File too large"), patience);
    QCOMPARE(studio.text("status"), "Paused");

    QVERIFY(!studio.window.close() && studio.press("cancel")); // Which must not stop the run later.
    limitFiles(RLIM_INFINITY);
    QVERIFY(elsewhere ? sendElsewhere(studio) : studio.press("retry"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 4 steps", patience);
    QCOMPARE(studio.text("question-problem"), "");
    QVERIFY(studio.window.isVisible());
    QVERIFY(stateOf(RunFolder{elsewhere ? studio.scratch / "run-continued" : run.folder.root}.checkpoint(4)) ==
            unbroken.stateAt(4));
}

void TestCheckpointsPage::rescuesATrainerInAnotherProcess() {
    Burnish burnish;
    burnish.limitFilesToOneMegabyte();
    burnish.start("train --data images --out runs/run --set steps=1 --set preview.every_steps=0");
    QTRY_VERIFY_WITH_TIMEOUT(holderOf({burnish.scratch / "runs/run"}).value_or(Holder()).failedSaves >= 3, patience);
    Studio studio(burnish.scratch / "runs");
    QVERIFY(studio.press("watch"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("question-problem").contains("File too large"), patience);
    QVERIFY(sendElsewhere(studio));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("question-problem").contains(toQString(studio.scratch / "run-continued")),
                             patience);

    burnish.liftFileLimit(); // It then succeeds by itself, which ends the question.
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 1 step", patience);
    QCOMPARE(studio.text("question-problem"), "");
    QTRY_COMPARE_WITH_TIMEOUT(burnish.process.state(), QProcess::NotRunning, patience);
    QCOMPARE(burnish.finish(), 0);
    QVERIFY(RunFolder{studio.scratch / "run-continued"}.checkpoints().contains(1));
}

void TestCheckpointsPage::staysIfTheRunCannotGoOnWithoutIt() {
    Studio studio;
    const fs::path images = studio.scratch.copy(exampleImages(), "images");
    studio.drop(studio.scratch.write("recipe.yaml", "{data: images, preview: {every_steps: 0}}"));
    QVERIFY(studio.press("start"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    fs::remove_all(images);
    QVERIFY(!studio.window.close() && studio.press("keepTraining"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("The images are not at"), patience);
    QVERIFY(studio.window.isVisible());
}

void TestCheckpointsPage::recoversFromACrashAndTrainsOnWithoutTheWindow() {
    Burnish burnish;
    const RunFolder run{burnish.scratch / "runs/run"};
    burnish.start(
        "train --data images --out runs/run --set steps=3000 --set save.every_steps=2 --set preview.every_steps=0");
    QTRY_VERIFY_WITH_TIMEOUT(!run.checkpoints().empty(), patience);
    burnish.process.kill();
    burnish.finish();

    Studio first(burnish.scratch / "runs");
    QVERIFY(first.press("recover"));
    QTRY_VERIFY_WITH_TIMEOUT(first.text("speed").contains("step"), patience);
    QVERIFY(!first.window.close());
    QVERIFY(first.press("keepTraining"));
    QTRY_VERIFY_WITH_TIMEOUT(!first.window.isVisible() && holderOf(run), patience);

    Studio second(burnish.scratch / "runs");
    QVERIFY(second.press("watch"));
    QTRY_VERIFY_WITH_TIMEOUT(second.points() > first.points(), patience);
    QVERIFY(second.press("pause"));
    QTRY_COMPARE_WITH_TIMEOUT(second.text("status"), "Paused", patience);
    QVERIFY(second.press("stop"));
    QTRY_VERIFY_WITH_TIMEOUT(second.text("status").startsWith("Stopped at step"), patience);
    QCOMPARE(run.checkpoints().rbegin()->first, second.points());
    QCOMPARE(std::ssize(readMetrics(run.metrics())), second.points());
    QVERIFY(!holderOf(run) && !wasInterrupted(run));
}

REGISTER_SUITE(TestCheckpointsPage)
#include "test_checkpoints_page.moc"
