#include "runs/manifest.h"
#include "support/studio.h"

using namespace burnish;
using namespace burnish::testing;

// What the window must not forget: at a second drop, a new scan, a resume and the next launch.
class TestPersistence : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aSecondFolderIsAdded();
    void undoOutlivesATrigger();
    void undoOutlivesTheWindow();
    void theSetupIsThereAtTheNextLaunch();
    void aDatasetThatIsUnpluggedStaysChosen();
    void reuseTakesOnlyWhatWasChosen();
    void anEditAfterStopIsAskedAbout();
    void trainingMoreOffersToHoldTheLearningRate();
    void startWaitsForARunThatFits();
};

namespace {

const Recipe& chosenIn(Studio& studio) {
    return studio.workspace().setup.choices().recipe();
}

bool awaitImages(Studio& studio, size_t count) {
    RunSetup& setup = studio.workspace().setup;
    return QTest::qWaitFor([&] { return setup.isReady() && setup.data().images().size() == count; }, patience);
}

fs::path oneImage(const Scratch& scratch, const fs::path& name) {
    return scratch.copy(testsFolder() / "fixtures/format-1/targets/00.png", name / "a.png").parent_path();
}

} // namespace

void TestPersistence::aSecondFolderIsAdded() {
    Studio studio;
    RunSetup& setup = studio.workspace().setup;
    studio.drop(exampleImages());
    QVERIFY(awaitImages(studio, 16));
    setup.editor().setLeftOut({3}, true);
    setup.set("data.0.trigger", "zxy");
    setup.set("data.0.repeats", "3");
    QVERIFY(studio.awaitReady());
    const DataSource first = chosenIn(studio).data.at(0);
    QCOMPARE(first.leaveOut.size(), 1U);

    const fs::path second = oneImage(studio.scratch, "second");
    studio.drop(second);
    QVERIFY(awaitImages(studio, 17));
    QCOMPARE(chosenIn(studio).data, (std::vector{first, {second}}));

    studio.drop(studio.scratch.write("papers/a.pdf", "").parent_path());
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("no usable image"), patience);
    QVERIFY(awaitImages(studio, 17));
    QCOMPARE(chosenIn(studio).data, (std::vector{first, {second}}));

    QVERIFY(studio.press("datasetRemove0"));
    QVERIFY(awaitImages(studio, 1));
}

void TestPersistence::undoOutlivesATrigger() {
    Studio studio;
    const fs::path folder = studio.scratch.copy(exampleImages(), "images");
    const auto before = snapshotOf(folder);
    studio.drop(folder);
    QVERIFY(studio.awaitReady() && studio.press("editMany") && studio.type("find", "capital") &&
            studio.type("replacement", "city") && studio.press("applyBulkEdit") && studio.awaitReady());
    QVERIFY(snapshotOf(folder) != before);
    studio.workspace().setup.set("data.0.trigger", "zxy");
    QVERIFY(studio.awaitReady() && studio.press("undo") && studio.awaitReady());
    QVERIFY(snapshotOf(folder) == before);
    QCOMPARE(studio.workspace().setup.data().images().front().caption(), "zxy, capital");
}

void TestPersistence::undoOutlivesTheWindow() {
    const Scratch home;
    const fs::path folder = home.copy(exampleImages(), "images");
    const auto before = snapshotOf(folder);
    {
        Studio studio(home / "runs", home.path());
        studio.drop(folder);
        QVERIFY(studio.awaitReady());
        studio.workspace().setup.editor().setCaptions({{0, "one"}, {1, "two"}});
        QVERIFY(studio.awaitReady());
        studio.workspace().openAtLaunch({oneImage(home, "other")});
        QVERIFY(awaitImages(studio, 1) && !studio.workspace().setup.editor().history().canUndo());
    }
    Studio later(home / "runs", home.path());
    later.drop(folder);
    QVERIFY(awaitImages(later, 17) && snapshotOf(folder) != before);
    QVERIFY(later.press("undo") && later.awaitReady());
    QVERIFY(snapshotOf(folder) == before);
}

void TestPersistence::theSetupIsThereAtTheNextLaunch() {
    const Scratch home;
    std::string left;
    {
        Studio studio(home / "runs", home.path());
        studio.drop(home.write("mine.yaml", concat("# Second try\ndata: ", exampleImages(), "\nseed: 5 # lucky\n")));
        QVERIFY(studio.awaitReady() && studio.type("batch_size field", "3") && studio.awaitReady());
        left = studio.workspace().setup.choices().yaml();
        VERIFY_CONTAINS(left, "seed: 5  # lucky");
        QVERIFY(studio.window.close());
    }
    Studio later(home / "runs", home.path());
    QVERIFY(awaitImages(later, 16));
    QCOMPARE(later.workspace().setup.choices().yaml(), left);
    QCOMPARE(later.shown<QLineEdit>("batch_size field")->text(), "3");
    QVERIFY(later.shown<QPushButton>("recipe")->text().startsWith("mine.yaml, edited"));

    later.workspace().openAtLaunch({oneImage(home, "other")});
    QVERIFY(awaitImages(later, 1));
    QCOMPARE(chosenIn(later).seed, 5);
}

void TestPersistence::aDatasetThatIsUnpluggedStaysChosen() {
    const Scratch home;
    const fs::path folder = oneImage(home, "drive");
    {
        Studio studio(home / "runs", home.path());
        studio.drop(folder);
        QVERIFY(studio.awaitReady());
        studio.workspace().setup.set("data.0.trigger", "zxy");
    }
    fs::rename(folder, home / "unplugged");
    {
        Studio studio(home / "runs", home.path());
        QTRY_VERIFY_WITH_TIMEOUT(studio.workspace().setup.problem(), patience);
    }
    fs::rename(home / "unplugged", folder);
    {
        Studio studio(home / "runs", home.path());
        QVERIFY(awaitImages(studio, 1));
        studio.workspace().openAtLaunch({exampleImages()});
        QVERIFY(awaitImages(studio, 16));
    }
    Studio studio(home / "runs", home.path());
    QVERIFY(awaitImages(studio, 16));
    studio.drop(folder);
    QVERIFY(awaitImages(studio, 17));
    QCOMPARE(chosenIn(studio).data.at(1).trigger, "zxy");
}

void TestPersistence::reuseTakesOnlyWhatWasChosen() {
    Studio studio;
    studio.drop(studio.scratch.write("a.yaml", concat("data: ", exampleImages(),
                                                      "\nsteps: 2\nbatch_size: 1\npreview.every_steps: 0\n"
                                                      "validate.draws: 1\n")));
    QVERIFY(studio.press("start") && studio.awaitStatus("Finished"));
    QCOMPARE(studio.text("valLossTitle"), "Fixed-noise loss");
    QVERIFY(!studio.text("verdict").contains("is learning"));
    const std::string chosen = studio.workspace().setup.choices().yaml();
    studio.workspace().setup.clear();

    QVERIFY(studio.press("reuseRun") && awaitImages(studio, 16));
    QCOMPARE(studio.workspace().setup.choices().yaml(), chosen);
    QVERIFY(studio.workspace().setup.recipeFile().empty());
    studio.workspace().setup.setModel(tinyModel("tiny-sdxl"));
    QVERIFY(studio.awaitReady());
    QCOMPARE(studio.workspace().setup.plan().resolved.recipe.model.prediction, Prediction::Epsilon);
    QVERIFY(!chosenIn(studio).resolution);
    QCOMPARE(chosenIn(studio).precision, Precision::Auto);
}

void TestPersistence::anEditAfterStopIsAskedAbout() {
    const Scratch home;
    int64_t steps = 0;
    {
        Studio studio(home / "runs", home.path());
        studio.drop(studio.tinyRecipe("steps: 100000\n"));
        QVERIFY(studio.press("start"));
        QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 1, patience);
        QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped"));
        steps = studio.points() + 2;
        studio.find<QSpinBox>("steps").setValue(static_cast<int>(steps));
    }
    Studio later(home / "runs", home.path());
    QVERIFY(later.awaitReady() && later.press("resumeRun"));
    QCOMPARE(later.text("setupEdits"), QString("steps: 100000 → %1").arg(steps));
    QVERIFY(later.press("resumeChanged") && later.awaitStatus("Finished"));
    QCOMPARE(later.points(), steps);
}

void TestPersistence::trainingMoreOffersToHoldTheLearningRate() {
    Studio studio;
    studio.drop(studio.tinyRecipe("steps: 4\n"));
    QVERIFY(studio.press("start") && studio.awaitStatus("Finished") && studio.press("checkpoints"));
    const auto& tree = studio.find<QTreeView>("runs");
    QTRY_VERIFY_WITH_TIMEOUT(tree.model()->rowCount(tree.model()->index(0, 0)) > 0, patience);
    studio.click("runs", tree.model()->index(0, 0));
    QVERIFY(studio.press("change"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QComboBox>("schedule") != nullptr, patience);
    studio.shown<QComboBox>("schedule")->setCurrentText("Hold it at its peak");
    QCOMPARE(studio.shown<QLineEdit>("steps")->text(), "6"); // Half as many again.
    QVERIFY(studio.press("continue") && studio.press("confirm") && studio.awaitStatus("Finished 6"));
    QCOMPARE(readManifest(studio.onlyRun().checkpoint(6)).draft().resolveStored().schedule.kind,
             ScheduleKind::Constant);
}

void TestPersistence::startWaitsForARunThatFits() {
    Studio studio;
    studio.drop(exampleImages());
    QVERIFY(studio.awaitReady());
    studio.workspace().setup.set("memory.budget", "1MiB");
    QTRY_VERIFY_WITH_TIMEOUT(studio.workspace().setup.refusal(), patience);
    QVERIFY(studio.awaitReady() && studio.shown<QPushButton>("start") == nullptr);
    VERIFY_CONTAINS(studio.text("plan"), "1 MiB");
    studio.workspace().setup.reset("memory.budget");
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("start") != nullptr, patience);
}

REGISTER_SUITE(TestPersistence)
#include "test_persistence.moc"
