#include "runs/notes.h"
#include "session/inference_session.h"
#include "support/studio.h"
#include "support/tiny_run.h"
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
    QTRY_VERIFY_WITH_TIMEOUT(!studio.find<QLineEdit>("playPrompt").text().isEmpty(), patience);
    QVERIFY(studio.press("generate"));
    QTRY_COMPARE_WITH_TIMEOUT(sheet.generatedCount(), 1, patience);
    QCOMPARE(sheet.imageAt(sheet.index(0, 0)).text("prompt"), ""); // It is a caption of the dataset.
    QVERIFY(studio.type("strengths", "0,5"));
    VERIFY_CONTAINS(studio.text("strengthHelp"), "a point for decimals");
    QVERIFY(studio.shown<QPushButton>("generate") == nullptr);

    QVERIFY(studio.type("playPrompt", "rain") && studio.type("playSeed", "7") && studio.type("strengths", "1, 0.5, 0"));
    QVERIFY(studio.press("contactSheet"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("sheetStatus"), "Generated 6 of 6.", patience);
    const auto generated = [&](int row, int column) { return sheet.imageAt(sheet.index(row, column)); };
    QCOMPARE(generated(0, 0).text("prompt"), "rain");
    QCOMPARE(generated(0, 2), generated(1, 2)); // Both are the base model.
    QVERIFY(generated(1, 0) != generated(1, 1) && generated(1, 1) != generated(1, 2));
    const fs::path alone = studio.scratch / "alone.png";
    sampleToFile({.checkpoint = run.folder.checkpoint(4), .out = alone, .prompt = "rain", .seed = 7, .strength = 0.5},
                 [](const Event&) {});
    QCOMPARE(generated(1, 1), QImage(toQString(alone)).convertToFormat(QImage::Format_RGB32));

    studio.click("sheet", sheet.index(0, 1));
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

void TestPlaygroundPage::tickFollowsTheNewestCheckpoint() {
    TinyRun run({loraGroups, "save={every_steps: 2, keep: 0}"});
    QCOMPARE(run.train(), "");
    fs::rename(run.folder.checkpoint(4), run.scratch / "later");
    Studio studio(run.scratch.path());
    QVERIFY(studio.press("playground"));
    const QAbstractItemModel& list = *studio.find<QAbstractItemView>("playCheckpoints").model();
    const auto isTicked = [&](int row) { return list.index(row, 0).data(Qt::CheckStateRole) == Qt::Checked; };
    QTRY_VERIFY_WITH_TIMEOUT(list.rowCount() == 1 && isTicked(0), patience);

    fs::rename(run.scratch / "later", run.folder.checkpoint(4));
    studio.workspace().library.refresh();
    QTRY_COMPARE_WITH_TIMEOUT(list.rowCount(), 2, patience);
    QVERIFY(!isTicked(0) && isTicked(1));
}

REGISTER_SUITE(TestPlaygroundPage)
#include "test_playground_page.moc"
