#include "data/dataset_report.h"
#include "data/validation_split.h"
#include "support/datasets.h"

using namespace burnish;
using namespace burnish::testing;

// Which of a project's images are trained on, and how often.
class TestProjects : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void skipsNonTrainingFiles_data();
    void skipsNonTrainingFiles();
    void keepsImagesThatOnlyResembleSkippedOnes();
    void kohyasCacheGivesNoCaptions();
    void aNumberAmongOrdinaryFoldersGivesNoRepeats();
    void nearDuplicatesStayOnOneSide();
    void depthHasALimit();
    void manyProblemsAreSummarised();
};

namespace {

std::string trainedOf(const std::vector<std::string>& names, const DataSource& source = {}) {
    Files files;
    for (const std::string& name : names)
        files.emplace_back(name, png());
    return outlineOf(scanFiles(files, source));
}

} // namespace

void TestProjects::skipsNonTrainingFiles_data() {
    QTest::addColumn<bool>("unused");
    for (const char* name :
         {"train/_controls/a.depth.jpg", "output/mine/samples/1767225600000__000000250_0.jpg",
          "model/sample/mine_e000002_00_20260101120000_42.png",
          "workspace/run/samples/0 - a dog/2026-01-01_12-00-00-training-sample-30-1-0.jpg", "debug/dataloader/a.png",
          "output/validation_images/step_0_validation_512x512.png", "output/benchmarks/base_model/a.png",
          "cache/conditioning_data/canny/a.png", "test/b.png", "validation/dogs/b.png", "val2017/b.png", "masks/a.png",
          "train/depth/a.png", "control_images/a_0.png", "train/a_mask.png", "train/a.depth.jpg"})
        QTest::newRow(name) << true;
}

void TestProjects::skipsNonTrainingFiles() {
    const fs::path name = QTest::currentDataTag();
    QCOMPARE(trainedOf({"train/a.png", name}), "train/a.png=");
    const Scratch scratch;
    const Dataset zipped = scanDataset({{writeArchive(scratch / "a.zip", {{"train/a.png", png()}, {name, png()}})}});
    QCOMPARE(outlineOf(zipped), "train/a.png=");
    QCOMPARE(zipped.findings.otherFiles, 1);
}

void TestProjects::keepsImagesThatOnlyResembleSkippedOnes() {
    QCOMPARE(trainedOf({"test/a.png", "sample/b.png", "masks/c.png"}), "masks/c.png=; sample/b.png=; test/a.png=");
    QCOMPARE(trainedOf({"train_station/a.png", "test_tube/a.png"}), "test_tube/a.png=; train_station/a.png=");
    QCOMPARE(trainedOf({"hats/1.png", "masks/1.png"}), "hats/1.png=; masks/1.png=");
    QCOMPARE(trainedOf({"train/a.png", "test/b.png"}, {"test"}), "b.png=");
    QCOMPARE(trainedOf({"a.png", "in/b.png"}, {.subfolders = false}), "a.png=");

    const Scratch scratch;
    for (const char* shard : {"train-0000.tar", "test-0000.tar"})
        writeArchive(scratch / shard, {{"a.png", png()}});
    QCOMPARE(outlineOf(scanDataset({{scratch.path()}})), "train-0000.tar/a.png=");
    writeFiles(
        scratch,
        {{"train/a.png", png()}, {"test/a.png", png()}, {"metadata.csv", "file,text\ntrain/a.png,x\ntest/a.png,y"}});
    QCOMPARE(outlineOf(scanDataset({{scratch.path()}})), "train/a.png=x");
}

void TestProjects::kohyasCacheGivesNoCaptions() {
    const Scratch scratch;
    writeFiles(scratch,
               {{"5_zxy kite/a.png", png()}, {"5_zxy kite/metadata_cache.json", R"({"a.png": {"caption": "old"}})"}});
    QCOMPARE(outlineOf(scanDataset({{scratch.path()}})), "5_zxy kite/a.png*5=zxy kite");
}

void TestProjects::aNumberAmongOrdinaryFoldersGivesNoRepeats() {
    QCOMPARE(trainedOf({"12_birthday/a.png", "beach/a.png"}), "12_birthday/a.png=; beach/a.png=");
    QCOMPARE(trainedOf({"12_birthday/a.png", "b.png"}), "12_birthday/a.png=; b.png=");
    QCOMPARE(trainedOf({"0_raw/a.png", "beach/a.png"}), "0_raw/a.png=; beach/a.png=");
    QCOMPARE(trainedOf({"12_our party/a.png", "b/a.png", "c/a.png"}), "12_our party/a.png=; b/a.png=; c/a.png=");
    QCOMPARE(trainedOf({"12_birthday/a.png"}, {.kohyaFolders = false}), "12_birthday/a.png=");
    VERIFY_CONTAINS(trainedOf({"10_mochi/a.png", "reg/1_dog/a.png"}), "10_mochi/a.png*10=mochi");
    VERIFY_CONTAINS(trainedOf({"10_mochi/a.png", "10_mochi/b.png", "stray.png"}), "10_mochi/a.png*10=mochi");
    QCOMPARE(trainedOf({"10_ohwx/a.png"}), "10_ohwx/a.png*10=ohwx");
    QCOMPARE(trainedOf({"img/10_ohwx/a.png", "img/b.png"}), "img/10_ohwx/a.png*10=ohwx; img/b.png=");
    QCOMPARE(trainedOf({"2_a/a.png", "3_b/a.png", "c.png"}), "2_a/a.png*2=a; 3_b/a.png*3=b; c.png=");
}

void TestProjects::nearDuplicatesStayOnOneSide() {
    const Scratch scratch;
    for (int seed = 0; seed < 8; ++seed) {
        scratch.write(concat(seed, ".png"), png(seed, {60, 60}));
        scratch.write(concat(seed, "b.png"), encodePng(blotches({60, 60}, seed), {{"Software", "an editor"}}));
        scratch.write(concat(seed, "c.png"), png(seed, {90, 90}));
    }
    for (const auto& [share, held] : {std::pair{0.01, 3}, {0.25, 6}, {0.5, 12}}) {
        Dataset dataset = scanDataset({{scratch.path()}});
        holdOut(dataset, share);
        QCOMPARE(dataset.heldOutCount(), held);
        for (size_t index = 0; index < dataset.images.size(); ++index)
            QCOMPARE(dataset.images[index].heldOut, dataset.images[index / 3 * 3].heldOut);
        const Dataset known = std::exchange(dataset, scanDataset({{scratch.path()}}));
        QCOMPARE(holdOut(dataset, share, known), 0);
    }
    Dataset bursts = scanDataset({{scratch.path()}});
    bursts.images.resize(6);
    VERIFY_CONTAINS(errorOf([&] { holdOut(bursts, 0.1); }), "would take 3 of the 6 images");
}

void TestProjects::depthHasALimit() {
    const std::string deep = join(std::vector<std::string>(64, "d"), "/");
    QCOMPARE(trainedOf({deep + "/a.png"}), deep + "/a.png=");
    VERIFY_CONTAINS(errorOf([&] { trainedOf({deep + "/d/a.png"}); }), "deeper than the limit of 64 levels");
}

void TestProjects::manyProblemsAreSummarised() {
    std::string table = "file,text\na.png,here\n";
    for (int row = 0; row < 2000; ++row)
        table += concat(row, ".png,gone\n");
    const Scratch scratch;
    const Dataset dataset = scanDataset({{writeFiles(scratch, {{"a.png", png()}, {"metadata.csv", table}})}});
    const std::vector<std::string> lines = describeBriefly(dataset.findings);
    QCOMPARE(lines.size(), 11);
    VERIFY_CONTAINS(lines.back(), "1,990 more problems");
}

REGISTER_SUITE(TestProjects)
#include "test_projects.moc"
