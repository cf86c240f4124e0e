#include "runs/notes.h"
#include "session/inference_session.h"
#include "support/studio.h"
#include "support/tiny_run.h"
#include "ui/playground/distinct_parts.h"
#include "ui/playground/xy_grid_model.h"
#include "ui/theme.h"

#include <QAbstractItemModelTester>

using namespace burnish;
using namespace burnish::testing;

class TestPlaygroundPage : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void generatesASheetAndPinsTheWinner();
    void comparesRunsByPromptAndSeedWithEverySetting();
    void takesTheRunsPromptAndTrigger();
    void labelsKeepWhatDiffers_data();
    void labelsKeepWhatDiffers();
    void tickFollowsTheNewestCheckpoint();
};

void TestPlaygroundPage::initTestCase() {
    applyTheme();
}

void TestPlaygroundPage::generatesASheetAndPinsTheWinner() {
    TinyRun run({loraGroups, "save={every_steps: 2, keep: 0}"});
    QCOMPARE(run.train(), "");
    Studio studio(run.scratch.path());
    auto& sheet = *qobject_cast<XyGridModel*>(studio.find<QTableView>("sheet").model());
    const QAbstractItemModelTester tester(&sheet);
    QVERIFY(studio.press("playground"));
    QTRY_VERIFY_WITH_TIMEOUT(!studio.find<QPlainTextEdit>("playPrompt").toPlainText().isEmpty(), patience);
    QVERIFY(studio.press("generate"));
    QTRY_COMPARE_WITH_TIMEOUT(sheet.generatedCount(), 1, patience);
    QCOMPARE(sheet.imageAt(sheet.index(0, 0)).text("prompt"), ""); // It is a caption of the dataset.
    QTest::keyClick(&studio.find<QPlainTextEdit>("playPrompt"), Qt::Key_End);
    QTest::keyClick(&studio.find<QPlainTextEdit>("playPrompt"), Qt::Key_Return);
    QTest::keyClicks(&studio.find<QPlainTextEdit>("playPrompt"), "mine");
    QVERIFY(studio.press("generate"));
    QTRY_COMPARE_WITH_TIMEOUT(sheet.generatedCount(), 2, patience);
    QCOMPARE(sheet.imageAt(sheet.index(0, 0)).text("prompt"), "");
    QCOMPARE(sheet.grid().variationLabels(true), (QStringList{"Prompt 1", "mine"}));
    QVERIFY(studio.type("strengths", "0,5"));
    VERIFY_CONTAINS(studio.text("playHelp"), "a point for decimals");
    QVERIFY(studio.shown<QPushButton>("generate") == nullptr);

    QVERIFY(studio.type("playPrompt", "rain") && studio.type("playSeed", "7") && studio.type("strengths", "1, 0.5, 0"));
    QVERIFY(studio.press("contactSheet"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("sheetStatus"), "Generated 6 of 6.", patience);
    const auto generated = [&](int checkpoint, int strength) {
        return sheet.imageAt(sheet.index(strength, checkpoint));
    };
    QCOMPARE(generated(0, 0).text("prompt"), "rain");
    QCOMPARE(generated(0, 2), generated(1, 2)); // Both are the base model.
    QVERIFY(generated(1, 0) != generated(1, 1) && generated(1, 1) != generated(1, 2));
    const fs::path alone = studio.scratch / "alone.png";
    sampleToFile({.checkpoint = run.folder.checkpoint(4), .out = alone, .prompt = "rain", .seed = 7, .strength = 0.5},
                 [](const Event&) {});
    QCOMPARE(generated(1, 1), QImage(toQString(alone)).convertToFormat(QImage::Format_RGB32));

    studio.click("sheet", sheet.index(1, 0));
    QVERIFY(studio.press("pinWinner"));
    QTRY_VERIFY_WITH_TIMEOUT(readNotes(run.folder.checkpoint(2)).pinned, patience);
    QCOMPARE(readNotes(run.folder.checkpoint(2)), (Notes{true, "Winner: Step 2 at strength 0.5", true}));
    QVERIFY(studio.press("saveImage") && studio.chooseFile(studio.scratch / "one.png"));
    QTRY_COMPARE_WITH_TIMEOUT(QImage(toQString(studio.scratch / "one.png")).text("strength"), "0.5", patience);
    QVERIFY(studio.press("saveSheet") && studio.chooseFile(studio.scratch / "all.png"));
    QTRY_VERIFY_WITH_TIMEOUT(QImage(toQString(studio.scratch / "all.png")).width() > 3 * 32, patience);

    QVERIFY(studio.press("generate") && studio.press("stopGenerating"));
    QVERIFY(!sheet.isGenerating() && sheet.generatedCount() < 6);

    damage(run.folder.checkpoint(4) / weightsName);
    QVERIFY(studio.press("generate"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("sheetStatus").contains("step-00000004"), patience);
    QCOMPARE(sheet.generatedCount(), 3);
}

void TestPlaygroundPage::comparesRunsByPromptAndSeedWithEverySetting() {
    TinyRun first({loraGroups, "name=dog-rank-2-final", "save={every_steps: 2, keep: 0}"});
    TinyRun second({loraGroups, "name=dog-rank-8-final", "groups.a.rank=8"});
    QCOMPARE(first.train(), "");
    QCOMPARE(second.train(), "");
    fs::rename(second.folder.root, first.scratch / "second");
    Studio studio(first.scratch.path());
    studio.window.resize(2560, 1440);
    auto& table = studio.find<QTableView>("sheet");
    const auto& sheet = *qobject_cast<XyGridModel*>(table.model());
    const QAbstractItemModel& list = *studio.find<QAbstractItemView>("playCheckpoints").model();
    QVERIFY(studio.press("playground"));
    QTRY_VERIFY_WITH_TIMEOUT(list.rowCount() == 5 && studio.shown<QPushButton>("generate") != nullptr, patience);
    for (const int row : {2, 3}) // The older run, and then its first checkpoint too.
        studio.click("playCheckpoints", list.index(row, 0));
    QVERIFY(studio.press("samplingSettings") && studio.type("playSteps", "2.5"));
    QVERIFY(studio.shown<QPushButton>("generate") == nullptr);
    QTest::keyClicks(&studio.find<QComboBox>("playSampler"), "euler");
    QVERIFY(studio.type("playSteps", "3") && studio.type("playGuidance", "2.5") && studio.type("playWidth", "40") &&
            studio.type("playHeight", "24") && studio.type("playNegative", "sun") &&
            studio.type("playPrompt", "a sign for rain\na sign for tree") && studio.type("playSeed", "3,4") &&
            studio.press("generate"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("sheetStatus"), "Generated 12 of 12.", patience);
    QCOMPARE(sheet.headerData(0, Qt::Horizontal, Qt::DisplayRole), "rank-2\nStep 2");
    QCOMPARE(sheet.headerData(2, Qt::Horizontal, Qt::DisplayRole), "rank-8\nStep 4");
    QCOMPARE(sheet.headerData(2, Qt::Vertical, Qt::DisplayRole), "tree\nSeed 3");
    const fs::path alone = studio.scratch / "alone.png";
    sampleToFile({.checkpoint = first.scratch / "second",
                  .out = alone,
                  .prompt = "a sign for tree",
                  .seed = 3,
                  .negative = "sun",
                  .sampler = "euler",
                  .steps = 3,
                  .guidance = 2.5,
                  .width = 40,
                  .height = 24},
                 [](const Event&) {});
    QCOMPARE(sheet.imageAt(sheet.index(2, 2)), QImage(toQString(alone)).convertToFormat(QImage::Format_RGB32));
    QVERIFY(4 * table.rowHeight(0) > 0.9 * table.height() && 4 * table.rowHeight(0) <= table.viewport()->height());

    QVERIFY(studio.type("playPrompt", "rain") && studio.type("playSeed", "3") && studio.press("generate"));
    QCOMPARE(sheet.index(0, 2).data(), "rank-8 · Step 4");
    QTRY_COMPARE_WITH_TIMEOUT(sheet.generatedCount(), 3, patience);
    QVERIFY(studio.press("enlarge") && studio.press("previousImage"));
    QCOMPARE(studio.text("chosenRun"), "dog-rank-8-final");
    QTRY_VERIFY(studio.find<QWidget>("playViewer").width() > 2000);
    QVERIFY(studio.press("enlarge") && table.isVisible());
}

void TestPlaygroundPage::takesTheRunsPromptAndTrigger() {
    TinyRun run(
        {loraGroups, "data.0.trigger=zxy", "preview.prompts=[{prompt: '[trigger] rain', width: 48, seed: 77}]"});
    QCOMPARE(run.train(), "");
    Studio studio(run.scratch.path());
    studio.drop(run.folder.root);
    const auto& sheet = *qobject_cast<XyGridModel*>(studio.find<QTableView>("sheet").model());
    const QImage sample = QImage(toQString(run.folder.sample(4, 2))).convertToFormat(QImage::Format_RGB32);
    QVERIFY(studio.press("tryRun"));
    QTRY_COMPARE_WITH_TIMEOUT(sheet.generatedCount(), 1, patience);
    QVERIFY(sheet.imageAt(sheet.index(0, 0)).size() == sample.size() &&
            sheet.imageAt(sheet.index(0, 0)).text("seed") == "77");
    QVERIFY(studio.type("playPrompt", "[trigger] sun\nzxy sun") && studio.type("playSeed", "1") &&
            studio.press("generate"));
    QTRY_COMPARE_WITH_TIMEOUT(sheet.generatedCount(), 2, patience);
    QCOMPARE(sheet.imageAt(sheet.index(0, 0)),
             sheet.imageAt(sheet.index(sheet.rowCount() - 1, sheet.columnCount() - 1)));
    QCOMPARE(sheet.index(0, 0).data(), "[trigger]");
}

void TestPlaygroundPage::labelsKeepWhatDiffers_data() {
    QTest::addColumn<QString>("labels");
    QTest::newRow("mochi-lr-1e-4|mochi-lr-3e-4") << "lr-1e-4|lr-3e-4";
    QTest::newRow("a-lr-0.001-v2|a-lr-0.003-v2") << "lr-0.001|lr-0.003";
    QTest::newRow("mochi|mochi-2") << "mochi|mochi-2";
    QTest::newRow("a-optimizer-lion|a-optimizer-adamw|a-optimizer-lion") << "lion|adamw|lion";
    QTest::newRow("kanji-20270101-120905|kanji-20270101-130000") << "20270101-120905|20270101-130000";
    QTest::newRow("same one|same one") << "same one|same one";
    QTest::newRow("犬 の 写真|猫 の 写真") << "犬|猫";
}

void TestPlaygroundPage::labelsKeepWhatDiffers() {
    QTEST(distinctParts(QString(QTest::currentDataTag()).split('|')).join('|'), "labels");
}

void TestPlaygroundPage::tickFollowsTheNewestCheckpoint() {
    TinyRun run({loraGroups, "save={every_steps: 2, keep: 0}"});
    QCOMPARE(run.train(), "");
    fs::rename(run.folder.checkpoint(4), run.scratch / "later");
    Studio studio(run.scratch.path());
    QVERIFY(studio.press("playground"));
    const QAbstractItemModel& list = *studio.find<QAbstractItemView>("playCheckpoints").model();
    const auto isTicked = [&](int row) { return list.index(row, 0).data(Qt::CheckStateRole) == Qt::Checked; };
    QTRY_VERIFY_WITH_TIMEOUT(list.rowCount() == 2 && isTicked(1), patience);

    fs::rename(run.scratch / "later", run.folder.checkpoint(4));
    studio.workspace().library.refresh();
    QTRY_COMPARE_WITH_TIMEOUT(list.rowCount(), 3, patience);
    QVERIFY(isTicked(0) && !isTicked(1) && isTicked(2));
}

REGISTER_SUITE(TestPlaygroundPage)
#include "test_playground_page.moc"
