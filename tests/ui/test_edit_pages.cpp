#include "session/inference_session.h"
#include "support/edit_run.h"
#include "support/studio.h"
#include "ui/data/image_list_model.h"
#include "ui/playground/xy_grid_model.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/image_viewer.h"

#include <QAbstractItemModelTester>

using namespace burnish;
using namespace burnish::testing;

class TestEditPages : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { applyTheme(); }
    void theDataPagePairsImages();
    void samplesShowReferenceResultAndTarget();
    void thePlaygroundTakesReferences();
};

void TestEditPages::theDataPagePairsImages() {
    Studio studio;
    RunSetup& setup = studio.workspace().setup;
    const fs::path after = studio.scratch.copy(testsFolder() / "fixtures/bold", "bold");
    const fs::path before = studio.scratch.copy(testsFolder() / "fixtures/thin", "thin");
    fs::rename(before / "04e03.png", before / "misnamed.png");
    fs::rename(before / "04e00.png", before / "04e00_0.png");
    studio.scratch.write("thin/04e00_1.png", png(1, {40, 80}));
    studio.drop(after);
    QVERIFY(studio.awaitReady());
    QVERIFY(studio.shown<QPushButton>("unpairedFilter") == nullptr);

    QVERIFY(studio.press("datasetAddReferences0") && studio.chooseFile(before));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("dataSummary"), "79 pairs, all with captions, 2 unpaired images", patience);
    QCOMPARE(studio.text("datasetReferences0"), "thin");
    VERIFY_CONTAINS(studio.text("plan"), "the model starter cannot edit");
    QVERIFY(!setup.isReady());
    setup.setModel(tinyModel("tiny-klein"));
    QVERIFY(studio.awaitReady());
    fs::remove(after / "04e00.txt");
    QVERIFY(studio.type("datasetTrigger0", "make it bold") && studio.awaitReady());
    QCOMPARE(setup.data().images().at(0).caption(), "make it bold");
    QCOMPARE(setup.data().images().at(1).caption(), "three");
    QVERIFY(studio.press("setup"));
    VERIFY_CONTAINS(studio.text("planWarnings"), "78 of 79 images in bold have their own caption");
    QVERIFY(studio.press("data"));

    const QImage reference = QImage(toQString(before / "04e00_0.png")).convertToFormat(QImage::Format_RGB32);
    QTRY_COMPARE_WITH_TIMEOUT(studio.tile("images", ImageListModel::referenceRole), reference, patience);
    studio.click("images", studio.find<TileView>("images").model()->index(0, 0));
    VERIFY_CONTAINS(studio.text("imageFacts"), "From 04e00_0.png, 04e00_1.png (own shape");

    QVERIFY(studio.press("unpairedFilter"));
    QAbstractItemModel& unpaired = *studio.shown<TileView>("unpaired")->model();
    const QAbstractItemModelTester tester(&unpaired);
    QCOMPARE(unpaired.rowCount(), 2);
    QCOMPARE(unpaired.index(0, 0).data(Qt::AccessibleTextRole), "04e03.png, No reference");
    QCOMPARE(unpaired.index(1, 0).data(Qt::AccessibleTextRole), "misnamed.png, No target");
    QTRY_VERIFY_WITH_TIMEOUT(!studio.tile("unpaired", TileView::targetRole).isNull(), patience);

    QVERIFY(studio.press("datasetClearReferences0"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("dataSummary"), "80 images, all with captions", patience);
    QVERIFY(studio.shown<TileView>("images") != nullptr);
}

void TestEditPages::samplesShowReferenceResultAndTarget() {
    Studio studio;
    const fs::path mine = studio.scratch.write("mine.png", png(1, {64, 128}));
    studio.drop(studio.scratch.write(
        "edit.yaml",
        concat("model: {base: ", tinyModel("tiny-klein"), ", text_tokens: 16}\n", "data: ", thinToBold(),
               "\nresolution: 32\nsteps: 2\nbatch_size: 2\nvalidate.draws: 1\npreview: {pictures: 2, steps: 1}")));
    QVERIFY(studio.awaitReady() && studio.press("setup"));
    QVERIFY(studio.type("prompt 0", "sharpen"));
    QVERIFY(studio.press("promptReferences 0") && studio.chooseFile(mine));
    QVERIFY(studio.awaitReady());
    QVERIFY(studio.workspace().setup.choices().recipe().preview.prompts.at(0).references == std::vector{mine});
    QVERIFY(studio.press("start") && studio.awaitStatus("Finished"));

    const RunFolder run = studio.onlyRun();
    const auto saved = [](const fs::path& file) { return toQt(readImage(file).image); };
    QCOMPARE(studio.tile("samples", TileView::referenceRole), saved(run.reference(2, 0)));

    Studio later(studio.scratch / "runs"); // It has only the run's folder to go by.
    later.drop(run.root);
    QVERIFY(later.awaitStatus("Finished"));
    later.selectTab("runViews", 2);
    const QAbstractItemModel& grid = *later.find<QTableView>("sampleGrid").model();
    QTRY_COMPARE_WITH_TIMEOUT(grid.columnCount(), 2, patience);
    later.click("sampleGrid", grid.index(1, 1));
    const auto& viewer = later.find<ImageViewer>("viewer");
    QTRY_COMPARE_WITH_TIMEOUT(viewer.image(), saved(run.sample(2, 0)), patience);
    QCOMPARE(viewer.reference(), saved(run.reference(0, 0)));
    QCOMPARE(viewer.other(), saved(run.target(0)));
    QTest::keyClick(later.shown<QComboBox>("against"), Qt::Key_End);
    QCOMPARE(viewer.other(), saved(run.reference(0, 0)));
    QVERIFY(viewer.reference().isNull());

    const fs::path moved = later.scratch.copy(testsFolder() / "fixtures/thin", "moved");
    QVERIFY(later.press("trainMore") && later.type("data.0.references", toQString(moved)));
    QVERIFY(later.press("continue") && later.press("confirm") && later.awaitStatus("Finished 3 steps"));
    QVERIFY(storedRecipe(run.root).data.at(0).references == std::vector{moved});
}

void TestEditPages::thePlaygroundTakesReferences() {
    EditRun run({"steps=1"});
    QCOMPARE(run.train(), "");
    Studio studio(run.scratch.path());
    auto& sheet = *qobject_cast<XyGridModel*>(studio.find<QTableView>("sheet").model());
    const auto generatesFrom = [&](const std::vector<fs::path>& references) {
        const SampleRequest request{
            .checkpoint = run.folder.checkpoint(1), .prompt = "fix it", .seed = 1, .references = references};
        const QImage expected = toQt(InferenceSession().generate(request, [](const Event&) {}).image);
        return studio.press("generate") && QTest::qWaitFor([&] { return sheet.generatedCount() == 1; }, patience) &&
               sheet.imageAt(sheet.index(0, 0)) == expected;
    };
    QVERIFY(studio.press("playground"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPlainTextEdit>("playPrompt").toPlainText(), "fix it", patience);
    QVERIFY(generatesFrom({run.folder.reference(0, 0)}));

    const fs::path dropped = studio.scratch.write("dropped.png", png(1, {48, 32}));
    const fs::path chosen = studio.scratch.write("chosen.png", png(2, {16, 32}));
    studio.drop(dropped);
    QVERIFY(studio.workspace().setup.choices().recipe().data.empty());
    QVERIFY(studio.press("addReference") && studio.chooseFile(chosen));
    QVERIFY(generatesFrom({dropped, chosen}));
    QCOMPARE(studio.find<ImageViewer>("playViewer").reference(), toQt(blotches({48, 32}, 1)));

    QVERIFY(studio.press("reference0"));
    QVERIFY(generatesFrom({chosen}));
}

REGISTER_SUITE(TestEditPages)
#include "test_edit_pages.moc"
