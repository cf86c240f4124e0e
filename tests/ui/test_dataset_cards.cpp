#include "support/datasets.h"
#include "support/studio.h"
#include "ui/data/image_list_model.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

class TestDatasetCards : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void setsTriggersRepeatsAndShares();
    void switchesToRegularisation();
    void aDragShowsWhereItLands();
    void aCardFiltersTheGrid();
    void copesWithManyFilesAndFolders();
    void isLockedWhileItsRunTrains();
    void showsTheBucketsOfEveryResolution();
};

namespace {

class CardStudio : public Studio {
public:
    CardStudio() { window.resize(1280, 720); }

    fs::path folderOf(const std::string& name, int images, Size size = {64, 64}) {
        for (int index = 0; index < images; ++index) {
            scratch.write(concat(name, "/", index, ".png"), png(++m_images, size));
            scratch.write(concat(name, "/", index, ".txt"), name);
        }
        return scratch / name;
    }

    bool awaitImages(int count) {
        return QTest::qWaitFor([&] { return workspace().setup.isReady() && grid().rowCount() == count; }, patience);
    }

    bool add(const std::vector<fs::path>& paths, int imagesAfter) {
        dropAll(paths);
        return awaitImages(imagesAfter);
    }

    // By the keyboard, which also activates the choice.
    void chooseUnit(const char* name, Qt::Key key) { QTest::keyClick(shown<QComboBox>(name), key); }

    void drag(QEvent::Type type, const fs::path& path, QPoint place) {
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(toQString(path))});
        QDragEnterEvent enter(place, Qt::CopyAction, &data, Qt::LeftButton, Qt::NoModifier);
        QDragMoveEvent move(place, Qt::CopyAction, &data, Qt::LeftButton, Qt::NoModifier);
        QDropEvent drop(place, Qt::CopyAction, &data, Qt::LeftButton, Qt::NoModifier);
        QDragLeaveEvent leave;
        for (QEvent* event : std::initializer_list<QEvent*>{&enter, &move, &drop, &leave})
            if (event->type() == type)
                QApplication::sendEvent(window.windowHandle(), event);
    }

    // The drop target that is lit; empty if none shows.
    QString litTarget() {
        for (const char* name : {"dropDataset", "dropRegularisation"})
            if (const auto* target = shown<QFrame>(name);
                target != nullptr && target->property("styleClass") == "drop-hover")
                return name;
        return {};
    }

    QAbstractItemModel& grid() { return *find<TileView>("images").model(); }
    const std::vector<DataSource>& sources() { return workspace().setup.choices().recipe().data; }

private:
    int m_images = 0;
};

} // namespace

void TestDatasetCards::initTestCase() {
    applyTheme();
}

void TestDatasetCards::setsTriggersRepeatsAndShares() {
    CardStudio studio;
    QVERIFY(studio.add({studio.folderOf("dog", 2), studio.folderOf("park", 6)}, 8));
    QCOMPARE(studio.text("datasetTitle1"), "park");
    QCOMPARE(studio.text("datasetStatus0"), "2 images · 25 % of steps");

    QVERIFY(studio.type("datasetTrigger0", "zxy ") && studio.awaitImages(8));
    QCOMPARE(studio.window.focusWidget(), &studio.find<QWidget>("datasetTrigger0")); // Though the images were reread.
    QTest::keyClicks(studio.window.focusWidget(), "pup");
    QVERIFY(studio.type("datasetAmount0", "12") && studio.awaitImages(8));
    QCOMPARE(studio.grid().index(0, 0).data().toString(), "zxy pup, dog");
    QCOMPARE(studio.text("datasetStatus0"), "2 images · 80 % of steps");

    studio.chooseUnit("datasetUnit0", Qt::Key_Down);
    QCOMPARE(studio.find<QSpinBox>("datasetAmount0").text(), "80 %");
    QVERIFY(studio.type("datasetAmount0", "60") && studio.awaitImages(8));
    QVERIFY(studio.sources()[0].share == 0.6 && studio.sources()[0].repeats == 1);
    QCOMPARE(studio.text("datasetStatus1"), "6 images · 40 % of steps");
    VERIFY_CONTAINS(studio.text("plan"), "An epoch is 15 images with repeats");

    studio.chooseUnit("datasetUnit1", Qt::Key_Down);
    QVERIFY(studio.type("datasetAmount1", "70"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plan").contains("add up to 130.0 %"), patience);
    QVERIFY(studio.shown<QPushButton>("start") == nullptr);
    QVERIFY(studio.press("datasetRemove0") && studio.awaitImages(6));
    QCOMPARE(studio.text("datasetStatus0"), "6 images · 100 % of steps");
    QVERIFY(studio.press("datasetRemove0"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("browse") != nullptr, patience);
}

void TestDatasetCards::switchesToRegularisation() {
    CardStudio studio;
    QVERIFY(studio.add({studio.folderOf("dog", 2), studio.folderOf("class", 3)}, 5));
    QVERIFY(studio.type("datasetTrigger1", "zxy") && studio.awaitImages(5));
    const auto badgeColour = [&] {
        auto& view = studio.find<TileView>("images");
        return view.viewport()->grab(view.visualRect(studio.grid().index(2, 0))).toImage().pixelColor(9, 9);
    };
    QVERIFY(badgeColour() != colour::series);

    QVERIFY(studio.press("datasetRegularisation1") && studio.awaitImages(5));
    QCOMPARE(badgeColour(), colour::series);
    QVERIFY(!studio.grid().index(1, 0).data(ImageListModel::regularisationRole).toBool());
    QCOMPARE(studio.grid().index(2, 0).data().toString(), "class");
    QCOMPARE(studio.text("dataSummary"), "2 images and 3 regularisation images, all with captions");
    QCOMPARE(studio.text("datasetStatus0"), "2 images · 100 % of steps");
    QVERIFY(studio.shown<QCheckBox>("datasetRegularisation0") == nullptr); // Nothing would be left to learn.

    QVERIFY(studio.press("datasetRegularisation1") && studio.awaitImages(5));
    QVERIFY(!studio.sources()[1].prior && studio.sources()[1].trigger == "zxy");
}

void TestDatasetCards::aDragShowsWhereItLands() {
    CardStudio studio;
    QVERIFY(studio.add({studio.folderOf("dog", 2)}, 2));
    const fs::path folder = studio.folderOf("class", 3);
    const QPoint right(1100, 400);
    auto& field = studio.find<QWidget>("datasetTrigger0");
    studio.drag(QEvent::DragEnter, folder, field.mapTo(&studio.window, field.rect().center()));
    QCOMPARE(studio.litTarget(), "dropDataset");
    studio.drag(QEvent::DragLeave, folder, {});
    QCOMPARE(studio.litTarget(), "");

    studio.drag(QEvent::DragEnter, folder, {600, 400});
    studio.drag(QEvent::DragMove, folder, right);
    QCOMPARE(studio.litTarget(), "dropRegularisation");
    studio.drag(QEvent::Drop, folder, right);
    QCOMPARE(studio.litTarget(), "");
    QVERIFY(studio.awaitImages(5) && studio.sources().at(1).prior);
    QCOMPARE(studio.text("datasetStatus1"), "3 regularisation images");

    createFolder(studio.scratch / "empty");
    studio.drag(QEvent::DragEnter, studio.scratch / "empty", right);
    studio.drag(QEvent::Drop, studio.scratch / "empty", right);
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("datasetStatus2"), "Generated before training", patience);
    QVERIFY(studio.type("datasetTrigger2", "a dog") && studio.awaitImages(5));
    QVERIFY(
        (studio.sources().at(2) == DataSource{.path = studio.scratch / "empty", .caption = "a dog", .prior = true}));
}

void TestDatasetCards::aCardFiltersTheGrid() {
    CardStudio studio;
    QVERIFY(studio.add({studio.folderOf("dog", 2), studio.folderOf("park", 6)}, 8));
    QTest::mouseClick(&studio.find<QLabel>("datasetTitle1"), Qt::LeftButton);
    QCOMPARE(studio.grid().rowCount(), 6);
    QCOMPARE(studio.find<QPushButton>("all").text(), "All  6");
    QVERIFY(studio.press("datasetShow0"));
    QVERIFY(studio.type("datasetAmount0", "3") && studio.awaitImages(2));
    QVERIFY(studio.press("datasetShow0"));
    QCOMPARE(studio.grid().rowCount(), 8);
    QVERIFY(studio.press("datasetShow0") && studio.add({studio.folderOf("more", 1)}, 9));
}

void TestDatasetCards::copesWithManyFilesAndFolders() {
    CardStudio studio;
    std::vector<fs::path> files = entriesOf(studio.folderOf("loose", 1000, {8, 8}));
    QVERIFY(studio.add(files, 1000));
    QCOMPARE(studio.text("datasetTitle0"), "Files from loose");
    QVERIFY(studio.shown<QFrame>("datasetCard1") == nullptr);
    QVERIFY(studio.type("datasetTrigger0", "z") && studio.awaitImages(1000));
    QCOMPARE(studio.grid().index(999, 0).data().toString(), "z, loose");
    QVERIFY(studio.press("datasetRemove0") && studio.sources().empty());

    files.clear();
    for (int index = 0; index < 45; ++index)
        files.push_back(studio.folderOf(concat("set", index), 1));
    QVERIFY(studio.add(files, 45));
    QVERIFY(studio.type("datasetAmount8", "6") && studio.awaitImages(45));
    QCOMPARE(studio.text("datasetStatus8"), "1 image · 12 % of steps");
    QCOMPARE(studio.text("datasetTitle39"), "6 more items");
    QCOMPARE(studio.window.size(), QSize(1280, 720));
    const auto& view = studio.find<TileView>("images");
    QVERIFY(view.width() / view.gridSize().width() >= 4 && view.height() / view.gridSize().height() >= 2);
}

void TestDatasetCards::isLockedWhileItsRunTrains() {
    CardStudio studio;
    studio.drop(studio.tinyRecipe("steps: 100000"));
    QVERIFY(studio.press("start") && studio.press("data"));
    QVERIFY(studio.shown<QFrame>("datasetCard0") != nullptr);
    for (const char* name : {"datasetTrigger0", "datasetUnit0", "datasetAmount0", "datasetRemove0"})
        QVERIFY2(studio.shown<QWidget>(name) == nullptr, name);
    QVERIFY(studio.press("stop") && studio.press("data"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QWidget>("datasetTrigger0") != nullptr, patience);
}

void TestDatasetCards::showsTheBucketsOfEveryResolution() {
    CardStudio studio;
    QVERIFY(studio.add({studio.folderOf("dog", 2)}, 2));
    QVERIFY(studio.press("setup") && studio.type("resolution field", "64 32, 48") && studio.awaitImages(2));
    VERIFY_CONTAINS(studio.workspace().setup.choices().yaml(), "resolution: [32, 48, 64]");
    QVERIFY(studio.press("data"));
    VERIFY_CONTAINS(studio.text("plan"), "An epoch is 6 images across 3 resolutions, in");
    QCOMPARE(qobject_cast<QCPBars*>(studio.find<QCustomPlot>("bucketPlot").plottable())->dataCount(), 3);
    studio.click("images", studio.grid().index(0, 0));
    VERIFY_CONTAINS(studio.text("imageFacts"), "64×64 → 32×32, 48×48, 64×64");
}

REGISTER_SUITE(TestDatasetCards)
#include "test_dataset_cards.moc"
