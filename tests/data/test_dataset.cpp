#include "data/dataset.h"
#include "data/order.h"
#include "data/picture_file.h"
#include "formats/json_file.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

class TestDataset : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsPicturesAsPeopleSaveThem();
    void buildsCaptions();
    void passesOverLoopsAndOwnRuns();
    void saysWhatItLookedFor();
    void cropKeepsTheMiddle();
    void everyEpochUsesEveryPictureWhateverTheBatch();
};

namespace {

Picture plain(Size size, uint8_t level) {
    return {size, std::vector<uint8_t>(3 * size.width * size.height, level)};
}

void addPicture(const Scratch& scratch, const fs::path& name) {
    writePng(scratch.write(name, ""), plain({5, 3}, 0), {});
}

} // namespace

void TestDataset::readsPicturesAsPeopleSaveThem() {
    const fs::path folder = testsFolder() / "fixtures/messy";
    const nlohmann::json expected = readJsonObject(testsFolder() / "fixtures/messy.json");
    const Dataset dataset = scanDataset({{.path = folder}});

    QCOMPARE(dataset.pictures.size(), expected["pictures"].size());
    for (const DatasetPicture& picture : dataset.pictures) {
        const nlohmann::json& facts = expected["pictures"].at(picture.path.lexically_relative(folder).string());
        QCOMPARE(picture.caption, facts["caption"].get<std::string>());
        QCOMPARE(picture.size, (Size{facts["width"], facts["height"]}));
        const Picture quarters = cropToFit(readPicture(picture.path).picture, {2, 2});
        for (size_t index = 0; index < quarters.rgb.size(); ++index)
            QVERIFY2(std::abs(quarters.rgb[index] - facts["quarters"][index / 3][index % 3].get<int>()) <= 8,
                     picture.path.c_str());
    }
    QCOMPARE(dataset.problems.size(), expected["problems"].size());
    for (const std::string name : expected["problems"])
        VERIFY_CONTAINS(join(dataset.problems, "\n"), folder / name);
}

void TestDataset::buildsCaptions() {
    const Scratch scratch;
    for (const char* name : {"a.png", "b.png", "c.png", "huge.png"})
        addPicture(scratch, name);
    scratch.write("a.txt", "\n  a cat \r\nanother line");
    scratch.write("c.png.txt", "a dog");
    scratch.write("huge.txt", std::string(65 * 1024UL, 'x'));

    const Dataset dataset = scanDataset({{scratch.path(), 2, "sks", "an animal"}});
    QCOMPARE(dataset.pictures.at(0).caption, "sks, a cat");
    QCOMPARE(dataset.pictures.at(1).caption, "sks, an animal");
    QCOMPARE(dataset.pictures.at(2).caption, "sks, a dog");
    QCOMPARE(dataset.epochItems(), (std::vector<size_t>{0, 0, 1, 1, 2, 2}));
    VERIFY_CONTAINS(dataset.problems.at(0), "over the limit of 64 KiB");
    QCOMPARE(scanDataset({{scratch.path()}}).uncaptionedCount(), 1);
}

void TestDataset::passesOverLoopsAndOwnRuns() {
    const Scratch scratch;
    addPicture(scratch, "inner/a.png");
    addPicture(scratch, "run/samples/step-00000000/00.png");
    scratch.write("run/run.yaml", "");
    scratch.write("run/run.json", "");
    VERIFY_CONTAINS(complaintOf([&] { scanDataset({{scratch / "run"}}); }), "is a run, not a folder of pictures");
    fs::create_directory_symlink(scratch.path(), scratch / "inner/loop");
    QCOMPARE(scanDataset({{scratch.path()}}).pictures.size(), 1);
}

void TestDataset::saysWhatItLookedFor() {
    const Scratch scratch;
    VERIFY_CONTAINS(complaintOf([&] { scanDataset({{scratch.path()}}); }), "Choose a folder of JPEG, PNG");
    VERIFY_CONTAINS(complaintOf([&] { scanDataset({{scratch / "none"}}); }), "There is no folder");
    VERIFY_CONTAINS(complaintOf([&] { scanDataset({{scratch.write("a.zip", "")}}); }), "is a file, not a folder");
}

void TestDataset::cropKeepsTheMiddle() {
    Picture wide = plain({9, 3}, 0);
    for (size_t pixel = 0; pixel < 27; ++pixel)
        if (pixel % 9 / 3 == 1)
            std::fill_n(&wide.rgb[3 * pixel], 3, 200);
    QCOMPARE(cropToFit(wide, {3, 3}), plain({3, 3}, 200));
    QCOMPARE(cropToFit(wide, {7, 7}), plain({7, 7}, 200));

    const Scratch scratch;
    writePng(scratch / "odd.png", wide, {{"prompt", "水"}});
    QCOMPARE(readPicture(scratch / "odd.png").picture, wide);
    QCOMPARE(readPicture(scratch / "odd.png").text.at("prompt"), "水");
}

void TestDataset::everyEpochUsesEveryPictureWhateverTheBatch() {
    const std::vector<size_t> items{0, 1, 2, 3, 4, 5, 6, 7, 8, 8};
    const auto epochOrder = [&](int64_t seed, int64_t epoch, int64_t batchSize) {
        std::vector<size_t> order;
        for (Position position{epoch, 0}; position.epoch == epoch;) {
            const DataOrder::Slice slice = DataOrder(items, seed).take(position, batchSize);
            order.insert(order.end(), slice.items.begin(), slice.items.end());
            position = slice.next;
        }
        return order;
    };
    QVERIFY(std::ranges::is_permutation(epochOrder(1, 0, 4), items));
    QCOMPARE(epochOrder(1, 0, 4), epochOrder(1, 0, 3));
    QCOMPARE(epochOrder(1, 0, 4), epochOrder(1, 0, 64));
    QVERIFY(epochOrder(1, 0, 4) != epochOrder(1, 1, 4));
    QVERIFY(epochOrder(1, 0, 4) != epochOrder(2, 0, 4));
}

QTEST_GUILESS_MAIN(TestDataset)
#include "test_dataset.moc"
