#include "session/setup_queries.h"
#include "support/studio.h"
#include "support/tiny_dinov2.h"
#include "ui/playground/xy_grid_model.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

// Train, compare, pick and reuse.
class TestLoraLoop : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void aSweepIsComparedExportedAndReused();
    void anotherRunIsLookedAtWhileOneTrains();
    void aFinishedRunOffersTheNextSteps();
    void runsLiveWhereTheUserChooses();
};

namespace {

// Pauses the named run once it has passed `step`.
void pauseAfter(Studio& studio, const std::string& name, int step) {
    Workspace& workspace = studio.workspace();
    QObject::connect(&workspace.run, &RunViewModel::progressChanged, &studio.window,
                     [=, &studio, &workspace, isDue = true]() mutable {
                         if (workspace.run.history().folder.filename() == name && studio.points() > step &&
                             std::exchange(isDue, false))
                             workspace.controller.togglePause();
                     });
}

bool awaitText(Studio& studio, const char* label, const QString& part) {
    return QTest::qWaitFor([&] { return studio.text(label).contains(part); }, patience);
}

bool typeAll(Studio& studio, const std::vector<std::pair<const char*, QString>>& fields) {
    return std::ranges::all_of(
        fields, [&](const auto& each) { return studio.type(each.first, each.second) && studio.awaitReady(); });
}

// By the menu of the bar.
bool viewOther(Studio& studio, const QString& name) {
    QMenu* menu = studio.find<QPushButton>("otherRuns").menu();
    menu->popup({});
    const QList<QAction*> actions = menu->actions();
    const auto action = std::ranges::find(actions, name, &QAction::text);
    if (action != actions.end())
        QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(*action).center());
    return action != actions.end();
}

} // namespace

void TestLoraLoop::initTestCase() {
    applyTheme();
}

void TestLoraLoop::aSweepIsComparedExportedAndReused() {
    const Scratch home;
    const fs::path fixtures = testsFolder() / "fixtures";
    const fs::path loras = home.write("Comfy UI/models/loras/other.txt", "").parent_path();
    home.write("Comfy UI/models/checkpoints/dreamy.safetensors", "");
    {
        Studio studio(home / "runs", home.path());
        studio.dropAll({miniSd(), exampleImages(), fixtures / "bold", fixtures / "thin"});
        QVERIFY(studio.awaitReady() && studio.press("datasetRegularisation2") && studio.awaitReady());
        QVERIFY(typeAll(studio, {{"datasetTrigger0", "zxy"}, {"datasetAmount0", "3"}}));
        QVERIFY(studio.press("setup") && studio.press("goal subject") && studio.awaitReady());
        QVERIFY(typeAll(studio, {{"name field", "mochi"},
                                 {"steps field", "40"},
                                 {"batch_size field", "1"},
                                 {"resolution field", "32"},
                                 {"groups.0.rank field", "4"},
                                 {"save.every_steps field", "2"},
                                 {"prompt 0", "[trigger], rain"}}));
        studio.openSection("Samples");
        QVERIFY(typeAll(studio, {{"preview.steps field", "2"}, {"preview.pictures field", "1"}}));
        studio.openSection("Essentials");
        QVERIFY(studio.press("vary") && studio.type("varyValues", "1e-3\n3e-3\n1e-2") && studio.press("confirm"));
        pauseAfter(studio, "mochi-lr-1e-2", 2);
        QVERIFY(studio.press("toggleQueue") && studio.awaitStatus("Paused"));
        QTRY_VERIFY_WITH_TIMEOUT(!RunFolder{home / "runs/mochi-lr-1e-2"}.checkpoints().empty(), patience);

        studio.click("queued", studio.workspace().queue.index(0, 0));
        QTest::keySequence(&studio.find<QTreeView>("queued"), QKeySequence::SelectAll);
        QVERIFY(studio.press("compareQueued") && awaitText(studio, "sheetStatus", "Generated 3 of 3."));
        QVERIFY(studio.workspace().controller.isTraining());
        QCOMPARE(studio.find<QPlainTextEdit>("playPrompt").toPlainText(), "zxy, rain");
        QVERIFY(studio.type("playSeed", "1 2") && studio.press("generate") &&
                awaitText(studio, "sheetStatus", "Generated 6 of 6."));
        const auto& sheet = *qobject_cast<XyGridModel*>(studio.find<QTableView>("sheet").model());
        QCOMPARE(sheet.headerData(1, Qt::Horizontal, Qt::DisplayRole), "lr-3e-3\nStep 40");
        QVERIFY(sheet.imageAt(sheet.index(0, 0)) != sheet.imageAt(sheet.index(0, 1)));

        studio.click("sheet", sheet.index(1, 1));
        QVERIFY(studio.press("exportWinner") && studio.press("exportToComfy") && studio.chooseFile(home / "runs"));
        QVERIFY(awaitText(studio, "outcome", "is not ComfyUI's folder"));
        QVERIFY(studio.press("exportToComfy") && studio.chooseFile(home / "Comfy UI"));
        const fs::path lora = loras / "mochi-lr-3e-3-step-00000040.safetensors";
        QTRY_COMPARE_WITH_TIMEOUT(studio.find<QLineEdit>("out").text(), toQString(lora), patience);
        studio.find<QCheckBox>("cover").setFocus();
        QTest::keyClick(&studio.find<QCheckBox>("cover"), Qt::Key_Space);
        QVERIFY(studio.press("perform") && awaitText(studio, "outcome", "Wrote") && studio.press("cancel"));
        VERIFY_CONTAINS(contentOf(lora), R"("ss_learning_rate":"0.003")");
        QCOMPARE(
            QImage(toQString(fs::path(lora).replace_extension(".preview.png"))).convertToFormat(QImage::Format_RGB32),
            sheet.imageAt(sheet.index(1, 1)));
        QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped") && studio.window.close());
    }

    Studio studio(home / "runs", home.path());
    QVERIFY(studio.awaitReady() && studio.press("queue"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.workspace().queue.rowCount(), 3, patience);
    studio.click("queued", studio.workspace().queue.index(1, 0));
    QVERIFY(studio.press("viewQueued") && awaitText(studio, "barTitle", "mochi-lr-3e-3") && studio.press("reuseRun"));
    const Recipe& recipe = studio.workspace().setup.choices().recipe();
    QTRY_COMPARE_WITH_TIMEOUT(recipe.groups.at(0).learningRate, 0.003, patience);
    QVERIFY(studio.awaitReady());
    QTest::keyClick(&studio.find<QComboBox>("model"), Qt::Key_End);
    QTRY_VERIFY_WITH_TIMEOUT(!studio.shown<QDialog>(nullptr)
                                  ->findChild<QTreeView*>()
                                  ->model()
                                  ->match(studio.shown<QDialog>(nullptr)->findChild<QTreeView*>()->model()->index(0, 0),
                                          Qt::DisplayRole, "dreamy")
                                  .isEmpty(),
                             patience);
    QVERIFY(studio.press("modelFolder") && studio.chooseFile(tinyModel("tiny-sdxl")));
    QVERIFY(awaitText(studio, "planWords", "SDXL") && studio.type("steps field", "2") && studio.awaitReady());
    QVERIFY(studio.press("start") && awaitText(studio, "status", "Finished 2"));
    const Recipe reused = storedRecipe(home / "runs/mochi");
    QVERIFY(reused.model.base == tinyModel("tiny-sdxl") && reused.groups.at(0).rank == 4 &&
            reused.groups.at(0).learningRate == 0.003);
    QVERIFY(reused.data.at(0).repeats == 3 && reused.data.at(2).prior);
}

void TestLoraLoop::anotherRunIsLookedAtWhileOneTrains() {
    Studio studio;
    studio.drop(studio.tinyRecipe("name: dog\nsteps: 2"));
    QVERIFY(studio.press("start") && studio.awaitStatus("Finished") && studio.press("setup"));
    pauseAfter(studio, "dog-2", 3);
    QVERIFY(typeAll(studio, {{"steps field", "5000"}}) && studio.press("start") && studio.awaitStatus("Paused"));
    QCOMPARE(studio.text("barTitle"), "dog-2");
    QVERIFY(studio.shown<QComboBox>("model") == nullptr);

    QVERIFY(viewOther(studio, "dog") && awaitText(studio, "status", "Finished 2 steps"));
    QCOMPARE(studio.text("barTitle"), "dog");
    QVERIFY(studio.shown<QPushButton>("stop") == nullptr && studio.shown<QPushButton>("saveNow") == nullptr);
    QVERIFY(studio.press("setup") && studio.press("pause") && studio.press("train"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 10, patience);
    QCOMPARE(studio.text("step"), "2 / 2");

    QVERIFY(studio.press("backToTraining"));
    QCOMPARE(studio.text("barTitle"), "dog-2");
    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped"));
    const auto mainButton = [&] {
        const QList<QPushButton*> all = studio.window.findChildren<QPushButton*>();
        const auto found = std::ranges::find_if(all, [](const QPushButton* each) {
            return each->isVisible() && each->property("styleClass") == "primary";
        });
        return found != all.end() ? (*found)->text() : QString();
    };
    QTRY_COMPARE_WITH_TIMEOUT(mainButton(), "Resume", patience);
    QVERIFY(studio.press("setup"));
    QCOMPARE(mainButton(), "Resume");
    QVERIFY(typeAll(studio, {{"name field", "cat"}}));
    QCOMPARE(mainButton(), "Start");
    QVERIFY(studio.press("name reset") && typeAll(studio, {{"name field", "dog"}}));
    const int stopped = studio.points();
    QVERIFY(studio.press("resumeRun"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > stopped, patience);
    QCOMPARE(studio.text("barTitle"), "dog-2");
}

void TestLoraLoop::aFinishedRunOffersTheNextSteps() {
    const UsingDinov2 scoring;
    Studio studio;
    studio.drop(studio.tinyRecipe("name: dog\ngoal: style\nsteps: 4\npreview.every_steps: 2\npreview.likeness: true"));
    QVERIFY(studio.press("start") && awaitText(studio, "recommendation", " is recommended. "));
    const RunFolder run = studio.onlyRun();
    const int step = studio.text("recommendation").section(' ', 1, 1).toInt();
    QCOMPARE(studio.text("resultPlace"), "Its LoRA is " + toQString(run.exportOf(step)));

    QVERIFY(studio.press("renameRun") && studio.type("newName", "a:b") &&
            studio.shown<QPushButton>("confirm") == nullptr);
    QVERIFY(studio.type("newName", "R&D <b>") && studio.shown<QPushButton>("confirm") == nullptr);
    QVERIFY(studio.type("newName", "R&D dog") && studio.press("confirm") &&
            awaitText(studio, "resultPlace", "R&D dog-step"));
    QCOMPARE(studio.text("barTitle"), "R&D dog");

    const auto exportsStep = [&](const char* button, int exported) {
        return studio.press(button) && studio.press("perform") &&
               awaitText(studio, "outcome", QString("R&D dog-step-0000000%1-comfy").arg(exported)) &&
               studio.press("cancel");
    };
    QVERIFY(exportsStep("exportRun", step));
    studio.selectTab("runViews", 2);
    const int other = 6 - step;
    studio.click("sampleGrid", studio.workspace().run.samples().index(0, other / 2));
    QVERIFY(exportsStep("exportStep", other));

    QVERIFY(studio.press("tryRun") && awaitText(studio, "sheetStatus", "Generated 3 of 3.")); // The scenes.
    VERIFY_CONTAINS(studio.text("chosenImage"), QString("Step %1").arg(step));
    QVERIFY(studio.press("train") && studio.press("trainMore") && studio.press("continue") && studio.press("confirm"));
    QVERIFY(awaitText(studio, "status", "Finished 6 steps"));
    QCOMPARE(run.name(), "R&D dog");
    QVERIFY(studio.press("reuseRun") && awaitText(studio, "barTitle", "R&D dog") && studio.awaitReady());
    QTRY_COMPARE_WITH_TIMEOUT(studio.workspace().nextRunName(), "R&D dog", patience);
}

void TestLoraLoop::runsLiveWhereTheUserChooses() {
    const Scratch home;
    const fs::path chosen = home.write("my runs/dog/photo.txt", "").parent_path().parent_path();
    {
        Studio studio(home / "runs", home.path());
        studio.drop(studio.tinyRecipe("name: cat\nsteps: 1"));
        QVERIFY(studio.press("start") && awaitText(studio, "resultPlace", "runs/cat") && studio.press("setup"));
        QVERIFY(studio.press("runsFolder") && studio.chooseFile(home / "runs/cat/samples") &&
                awaitText(studio, "problem", "is a run"));
        QVERIFY(studio.press("runsFolder") && studio.chooseFile(chosen));
        QTRY_VERIFY_WITH_TIMEOUT(isFile(chosen / "elsewhere.txt"), patience);
    }
    Studio studio(home / "runs", home.path());
    QVERIFY(studio.awaitReady() && studio.press("setup") && typeAll(studio, {{"name field", "dog"}}));
    QVERIFY(studio.press("start") && awaitText(studio, "resultPlace", "my runs/dog-2/"));
    QCOMPARE(studio.text("barTitle"), "dog-2"); // A folder of the user's has that name.
    QCOMPARE(studio.workspace().library.runs().size(), 2);
}

REGISTER_SUITE(TestLoraLoop)
#include "test_lora_loop.moc"
