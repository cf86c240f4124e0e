#include "runs/run_folder.h"
#include "support/datasets.h"
#include "support/studio.h"
#include "ui/data/image_list_model.h"
#include "ui/theme.h"

#include <QAbstractItemModelTester>

using namespace burnish;
using namespace burnish::testing;

class TestDataPage : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void opensADroppedFolder();
    void trainsOnADroppedZip();
    void trainsOnLooseFilesLessThoseLeftOut();
    void countsImagesThatHaveOnlyTheTrigger();
    void editsACaptionAndUndoesToTheByte();
    void neverOverwritesAnEditMadeElsewhere();
    void replacesInWhatIsShown();
    void removesATagWithItsComma();
    void showsWhatTheRunHasFound();
    void filtersAndCountsTags();
    void fillsAsItScansAndCanBeCancelled();
};

namespace {

class DataStudio : public Studio {
public:
    bool open(const std::vector<fs::path>& paths, int images) {
        dropAll(paths);
        return QTest::qWaitFor([&] { return isReady() && model().rowCount() == images; }, patience);
    }

    bool isReady() { return shown<QPushButton>("start") != nullptr; }
    TileView& grid() { return find<TileView>("images"); }
    QAbstractItemModel& model() { return *grid().model(); }

    QString captions() {
        QStringList all;
        for (int row = 0; row < model().rowCount(); ++row)
            all << model().index(row, 0).data().toString();
        return all.join("|");
    }

    void click(int row) {
        QTest::mouseClick(grid().viewport(), Qt::LeftButton, {}, grid().visualRect(model().index(row, 0)).center());
    }

    QPlainTextEdit& type(int row, const QString& text, Qt::Key opener = Qt::Key_Return) {
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        click(row);
        QTest::keyClick(&grid(), opener);
        auto& field = find<QPlainTextEdit>("captionField");
        field.selectAll();
        QTest::keyClicks(&field, text);
        return field;
    }
};

} // namespace

void TestDataPage::initTestCase() {
    applyTheme();
}

void TestDataPage::opensADroppedFolder() {
    const auto before = snapshotOf(messy());
    DataStudio studio;
    const QAbstractItemModelTester tester(&studio.model());
    QVERIFY(studio.open({messy() / "loose"}, 22));
    QCOMPARE(studio.text("dataSummary"), "22 images, all with captions, 5 problems");
    VERIFY_CONTAINS(studio.text("plan"), "in 2 steps of up to 16. The run takes 600 steps");
    QTRY_COMPARE_WITH_TIMEOUT(studio.tile("images", Qt::DecorationRole).size(), QSize(80, 48), patience);
    QCOMPARE(studio.model().index(0, 0).data(ImageListModel::infoRole).toString(), "3 tokens · 80×48");
    QCOMPARE(qobject_cast<QCPBars*>(studio.find<QCustomPlot>("bucketPlot").plottable())->dataMainValue(0), 22.0);
    studio.click(0);
    VERIFY_CONTAINS(studio.text("imageFacts"), "96×64 → 80×48, 9 % cut");

    QVERIFY(studio.press("problemsFilter"));
    VERIFY_CONTAINS(studio.shown<QPlainTextEdit>("problems")->toPlainText(), "cut-short.jpg is cut short");
    VERIFY_CONTAINS(studio.shown<QPlainTextEdit>("problems")->toPlainText(), "5 hidden or system items");
    QVERIFY(studio.open({messy() / "kohya", messy() / "csv"}, 22 + 5));
    QVERIFY(studio.grid().isVisible());
    QVERIFY(snapshotOf(messy()) == before);
}

void TestDataPage::trainsOnADroppedZip() {
    DataStudio studio;
    QVERIFY(studio.open(
        {writeArchive(studio.scratch / "a.zip", {{"a.png", png(1)}, {"a.txt", "one"}, {"in/b.png", png(2)}})}, 2));
    QCOMPARE(studio.captions(), "one|");
    QTRY_VERIFY_WITH_TIMEOUT(!studio.tile("images", Qt::DecorationRole).isNull(), patience);
    QVERIFY(!studio.model().setData(studio.model().index(0, 0), "other"));
    studio.find<QSpinBox>("steps").setValue(2);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plan").contains("takes 2 steps: 2 epochs"), patience);
    QVERIFY(studio.press("start"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 2 steps", patience);
}

void TestDataPage::trainsOnLooseFilesLessThoseLeftOut() {
    DataStudio studio;
    const fs::path loose = messy() / "loose";
    QVERIFY(studio.open({loose / "shot.v1.png", loose / "shot.v1.txt", loose / "shot.v2.png", loose / "web.webp"}, 3));
    QCOMPARE(studio.captions(), "first|second|a flag");
    studio.click(1);
    QVERIFY(studio.press("leaveOut"));
    studio.click(2);
    QTest::keyClick(&studio.grid(), Qt::Key_Delete);
    VERIFY_CONTAINS(studio.text("dataSummary"), "1 image,");
    QVERIFY(studio.press("undo"));
    QVERIFY(studio.press("reload"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QVERIFY(studio.press("leftOut"));
    QCOMPARE(studio.captions(), "second");

    studio.find<QSpinBox>("steps").setValue(1);
    QVERIFY(studio.press("start"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 1 step", patience);
    QCOMPARE(studio.onlyRun().readData().images.size(), 2);
    VERIFY_CONTAINS(contentOf(studio.onlyRun().recipe()), "leave_out: [\"shot.v2.png\"]");
}

void TestDataPage::countsImagesThatHaveOnlyTheTrigger() {
    DataStudio studio;
    fs::copy_file(messy() / "loose/shot.v1.png", studio.scratch / "photo.png");
    QVERIFY(studio.open({studio.scratch / "photo.png"}, 1));
    QCOMPARE(studio.text("dataSummary"), "1 image, 1 with no caption");
    studio.workspace().setup.set("data.0.trigger", "zxy dog");
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("dataSummary"), "1 image, 1 with trigger words alone", patience);
}

void TestDataPage::editsACaptionAndUndoesToTheByte() {
    DataStudio studio;
    const Scratch data;
    writeFiles(data, {{"a.png", png()},
                      {"a.txt", std::string("\xFF\xFEo\0l\0d\0", 8)},
                      {"b.png", png()},
                      {"metadata.csv", "file_name,text\nb.png,listed"}});
    fs::permissions(data / "a.txt", fs::perms::owner_read | fs::perms::owner_write);
    const auto before = snapshotOf(data.path());
    QVERIFY(studio.open({data.path()}, 2));

    QTest::keyClick(&studio.type(0, "dropped"), Qt::Key_Escape);
    QPlainTextEdit& field = studio.type(0, "new");
    VERIFY_CONTAINS(field.findChild<QLabel*>()->text(), "Unsaved");
    QTest::keyClick(&field, Qt::Key_Return, Qt::ShiftModifier);
    QTest::keyClicks(&field, "other");
    QTest::keyClick(&field, Qt::Key_Return);
    QVERIFY(!studio.isReady());
    studio.type(1, "saved on leaving", Qt::Key_F2);
    studio.click(0);
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QCOMPARE(studio.captions(), "new|saved on leaving");
    QCOMPARE(outlineOf(scanDataset({{data.path()}})), "a.png=new|other; b.png=saved on leaving");
    QCOMPARE(fs::status(data / "a.txt").permissions(), fs::perms::owner_read | fs::perms::owner_write);

    QVERIFY(studio.press("undo") && studio.press("undo"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QCOMPARE(studio.captions(), "old|listed");
    QVERIFY(snapshotOf(data.path()) == before);
    QVERIFY(studio.press("redo"));
    QTRY_COMPARE_WITH_TIMEOUT(contentOf(data / "a.txt"), "new\nother\n", patience);
}

void TestDataPage::neverOverwritesAnEditMadeElsewhere() {
    DataStudio studio;
    const Scratch data;
    QVERIFY(studio.open({writeFiles(data, {{"a.png", png()}, {"a.txt", "old"}, {"b.png", png()}})}, 2));
    data.write("a.txt", "theirs");
    QTest::keyClick(&studio.type(0, "mine"), Qt::Key_Return);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("changed by something else"), patience);
    VERIFY_CONTAINS(studio.text("remedy"), "You wrote: mine");
    QCOMPARE(studio.captions(), "old|");
    QCOMPARE(contentOf(data / "a.txt"), "theirs");
    QVERIFY(studio.shown<QPushButton>("undo") == nullptr);
}

void TestDataPage::replacesInWhatIsShown() {
    DataStudio studio;
    const Scratch data;
    writeFiles(data, {{"a.png", png()},
                      {"a.txt", "Cat, category"},
                      {"b.png", png()},
                      {"b.txt", "a cat, outdoors"},
                      {"c.png", png()},
                      {"c.txt", "cat, outdoors"}});
    const auto before = snapshotOf(data.path());
    QVERIFY(studio.open({data.path()}, 3));
    studio.find<QLineEdit>("search").setText("a.png");
    QTRY_COMPARE_WITH_TIMEOUT(studio.model().rowCount(), 1, patience);
    QVERIFY(studio.press("editMany"));
    studio.find<QLineEdit>("find").setText("cat");
    studio.find<QLineEdit>("replacement").setText("\\1 dog");
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPushButton>("applyBulkEdit").text(), "Change 1 caption", patience);
    studio.find<QLineEdit>("search").clear();
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPushButton>("applyBulkEdit").text(), "Change 3 captions", patience);
    QVERIFY(studio.press("applyBulkEdit"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QCOMPARE(outlineOf(scanDataset({{data.path()}})),
             "a.png=\\1 dog, category; b.png=a \\1 dog, outdoors; c.png=\\1 dog, outdoors");
    QVERIFY(studio.press("undo"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QVERIFY(snapshotOf(data.path()) == before);

    QVERIFY(studio.press("problemsFilter"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPushButton>("applyBulkEdit").text(), "Change 0 captions", patience);
    QVERIFY(studio.press("redo"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    data.write("b.txt", "theirs");
    QVERIFY(studio.press("undo"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("Only the others have been put back"), patience);
    QCOMPARE(outlineOf(scanDataset({{data.path()}})), "a.png=Cat, category; b.png=theirs; c.png=cat, outdoors");
}

void TestDataPage::removesATagWithItsComma() {
    DataStudio studio;
    const Scratch data;
    writeFiles(data, {{"1_red cat/a.png", png()}, {"a.png", png()}, {"a.txt", "one, red, 1,000\nred, a red cat, red"}});
    QVERIFY(studio.open({data.path()}, 2) && studio.press("editMany"));
    studio.find<QLineEdit>("find").setText("red");
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPushButton>("applyBulkEdit").text(), "Change 2 captions", patience);
    QVERIFY(studio.press("applyBulkEdit"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QCOMPARE(outlineOf(scanDataset({{data.path()}})), "1_red cat/a.png=cat; a.png=one, 1,000|a cat");
}

void TestDataPage::showsWhatTheRunHasFound() {
    DataStudio studio;
    const Scratch data;
    QVERIFY(studio.open({writeFiles(data, {{"a.png", png()}, {"a.txt", "old"}})}, 1));
    data.write("a.txt", "theirs");
    studio.find<QSpinBox>("steps").setValue(1);
    QVERIFY(studio.press("start"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.captions(), "theirs", patience);
}

void TestDataPage::filtersAndCountsTags() {
    DataStudio studio;
    const Scratch data;
    writeFiles(data, {{"a.png", png(1, {99, 99})},
                      {"a.txt", "twin, cat"},
                      {"b.png", png(2, {20, 20})},
                      {"b.txt", "small, cat"},
                      {"c.png", png(3, {900, 80})},
                      {"c.txt", "long, category"},
                      {"d.png", png(4, {99, 99})},
                      {"e.png", png(1, {70, 70})},
                      {"e.txt", "twin too, cat"}});
    QVERIFY(studio.open({data.path()}, 5));
    for (const auto& [chip, captions] : Files{{"noCaption", ""},
                                              {"tooSmall", "small, cat"},
                                              {"cropped", "long, category"},
                                              {"duplicates", "twin, cat|twin too, cat"}}) {
        QVERIFY(studio.press(chip.c_str()));
        QCOMPARE(studio.captions(), toQString(captions));
        QVERIFY(studio.find<QPushButton>(chip.c_str()).text().endsWith(QString::number(studio.model().rowCount())));
    }

    auto& tags = studio.find<QTreeView>("tags");
    tags.parentWidget()->parentWidget()->parentWidget()->findChild<QTabBar*>()->setCurrentIndex(2);
    QTRY_COMPARE_WITH_TIMEOUT(tags.model()->index(0, 0).data().toString(), "cat", patience);
    QCOMPARE(tags.model()->index(0, 1).data().toString(), "3");
    QTest::mouseClick(tags.viewport(), Qt::LeftButton, {}, tags.visualRect(tags.model()->index(0, 0)).center());
    QTRY_COMPARE_WITH_TIMEOUT(studio.captions(), "twin, cat|small, cat|twin too, cat", patience);
}

void TestDataPage::fillsAsItScansAndCanBeCancelled() {
    DataStudio studio;
    QVERIFY(studio.open({exampleImages()}, 16));
    const Scratch data;
    const fs::path slow = data.write("0.png", png(1, {1500, 1500}));
    for (int index = 1; index < 3000; ++index)
        fs::create_hard_link(slow, data / concat(index, ".png"));
    studio.drop(data.path());
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plan").endsWith("of 3,016") && studio.model().rowCount() > 0, patience);
    QVERIFY(!studio.isReady());
    QVERIFY(studio.press("cancelScan"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.isReady(), patience);
    QCOMPARE(studio.model().rowCount(), 16);
}

REGISTER_SUITE(TestDataPage)
#include "test_data_page.moc"
