#include "data/rescan.h"
#include "support/datasets.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

// What a run makes of its data when it starts and when it goes on.
class TestStoredData : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aRunOfFormat1GoesOnAsItBegan();
    void editsToItsDataAreNoticed();
    void itsGivenTableMayBeInALegacyEncoding();
    void aNewRunFromItsWeightsReadsTheDataAnew();
    void anImageReplacedInDisguiseIsListed();
    void unreadableCaptionsStopItBeforeStep1();
    void namesThatAreNotUtf8Resume();
};

namespace {

// Stopped at step 1 of 6, on images of which a new run would read nearly every one differently.
struct Format1Run : TinyRun {
    Format1Run() { scratch.copy(dataCase("format-1/run"), "run"); }

    std::string proceed(int64_t stopAt, bool weightsOnly = false) {
        TrainRequest asked{.devices = "cpu", .stopAt = stopAt, .from = folder.root};
        asked.weightsOnly = weightsOnly;
        asked.draft.addLiteral("model.base", miniSd(), "the test");
        asked.draft.addLiteral("data.0.path", images, "the test");
        return perform(asked);
    }

    std::string dataEdits() const {
        const std::vector<ResumeChangesFound> found = all<ResumeChangesFound>();
        return found.empty() ? "" : found.front().dataEdits;
    }

    fs::path images = scratch.copy(dataCase("format-1/images"), "images");
};

std::string sidesOf(const Dataset& dataset) {
    std::string sides;
    for (const DatasetImage& image : dataset.images)
        sides += image.heldOut ? "h" : "t";
    return sides;
}

} // namespace

void TestStoredData::aRunOfFormat1GoesOnAsItBegan() {
    Format1Run run;
    const Dataset stored = run.folder.readData();
    for (const int64_t stopAt : {3, 6}) { // The second time, data.json is one that this release has written.
        QCOMPARE(run.proceed(stopAt), "");
        QCOMPARE(run.dataEdits(), "");
        QCOMPARE(run.folder.readData().fingerprint(), stored.fingerprint());
        QCOMPARE(sidesOf(run.folder.readData()), sidesOf(stored));
    }
    // As the release that began it went on. Other processors round otherwise.
    const std::vector<double> losses{3.004256, 3.375716, 3.792734, 4.122537, 2.973450, 4.268872};
    const std::vector<StepMetrics> metrics = readMetrics(run.folder.metrics());
    for (size_t index = 0; index < losses.size(); ++index)
        QCOMPARE_LT(std::abs(metrics.at(index).loss / losses[index] - 1), 1e-4);
}

void TestStoredData::editsToItsDataAreNoticed() {
    Format1Run run;
    writeDurably(run.images / "wild.txt", "edited");
    fs::remove(run.images / "test/a.png");
    writeDurably(run.images / "new.png", png());
    writeDurably(run.images / "new.txt", "a [trigger] kite");
    writeDurably(run.images / "_controls/new.depth.png", png(1));
    QCOMPARE(run.proceed(2), "");
    VERIFY_CONTAINS(run.dataEdits(), "added (new.png)");
    VERIFY_CONTAINS(run.dataEdits(), "removed (a.png)");
    VERIFY_CONTAINS(run.dataEdits(), "1 caption edited (wild.png)");
    QCOMPARE(run.folder.readData().images.back().caption(), "a zxy kite");
    QCOMPARE(run.proceed(3), "");
    QCOMPARE(run.dataEdits(), "");

    writeDurably(run.images / "polish.txt", "another \xBF\xF3\xB3w");
    VERIFY_CONTAINS(run.proceed(4), "polish.txt is not in UTF-8");
}

void TestStoredData::itsGivenTableMayBeInALegacyEncoding() {
    const Scratch scratch;
    writeFiles(scratch, {{"a.png", png()}, {"unlisted.png", png(1)}, {"mine.csv", "file,text\na.png,caf\xE9"}});
    writeFiles(scratch, {{"more/b.png", png(2)}, {"more/b.txt", "tea"}});
    Dataset known = scanDataset({{scratch / "a.png", 3}, {scratch / "more"}});
    known.images[0].text = "zxy, café";
    known.images[1].text = "zxy too, tea";
    for (DatasetImage& image : known.images)
        image.isFormat1 = true;
    const Dataset dataset = rescanDataset({{.path = scratch / "mine.csv", .repeats = 3, .trigger = "zxy"},
                                           {.path = scratch / "more", .trigger = "zxy too"}},
                                          known);
    QCOMPARE(outlineOf(dataset), "a.png*3=zxy, café; b.png=zxy too, tea");
    QCOMPARE(refusalOf(dataset), "");
}

void TestStoredData::aNewRunFromItsWeightsReadsTheDataAnew() {
    Format1Run run;
    VERIFY_CONTAINS(run.proceed(1, true), "metadata.csv is not in UTF-8");
}

void TestStoredData::anImageReplacedInDisguiseIsListed() {
    TinyRun run({loraGroups, "preview.every_steps=0"});
    const fs::path image = run.scratch.write("images/a.bmp", contentOf(testsFolder() / "fixtures/formats/plain.bmp"));
    run.request.draft.addData({image.parent_path()});
    QCOMPARE(run.train(1), "");
    const auto time = fs::last_write_time(image);
    damage(image);
    fs::last_write_time(image, time);
    QCOMPARE(run.resume({}, 2), "");
    QCOMPARE(run.all<ResumeChangesFound>().size(), 1);
    VERIFY_CONTAINS(run.all<ResumeChangesFound>().at(0).dataEdits, "changed (a.bmp)");
}

void TestStoredData::unreadableCaptionsStopItBeforeStep1() {
    TinyRun run({loraGroups});
    run.scratch.write("images/a.png", png());
    run.scratch.write("images/metadata.csv", concat("file,text\na.png,a", std::string(1, '\0'), " cat"));
    run.request.draft.addData({run.scratch / "images"});
    VERIFY_CONTAINS(run.train(), "metadata.csv is not a text file: line 2 holds a NUL");
    QVERIFY(!run.folder.exists());
}

void TestStoredData::namesThatAreNotUtf8Resume() {
    TinyRun run({loraGroups, "preview.every_steps=0"});
    writeFiles(run.scratch, {{"images/\xB3.png", png()}, {"images/\xB3.txt", "one"}, {"images/\xB4.png", png(1)}});
    run.request.draft.addData({run.scratch / "images"});
    run.request.draft.addAssignment("data.0.leave_out=['%B4.png']");
    QCOMPARE(run.train(1), "");
    QCOMPARE(run.resume({}, 2), "");
    QVERIFY(run.all<ResumeChangesFound>().empty());
    QCOMPARE(outlineOf(run.folder.readData()), "=one");
}

REGISTER_SUITE(TestStoredData)
#include "test_stored_data.moc"
