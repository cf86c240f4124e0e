#include "data/augmentation.h"
#include "data/references.h"
#include "support/datasets.h"

using namespace burnish;
using namespace burnish::testing;

class TestReferences : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void pairsByName_data();
    void pairsByName();
    void foldersMayLieInsideEachOther();
    void everyFolderMustHaveItsReference();
    void saysWhatIsWrong();
    void noticesPairsWithoutReferences();
    void sharesTheCropWhereShapesAgree();
    void otherShapesKeepTheirOwn_data();
    void otherShapesKeepTheirOwn();
    void aLoneReferenceChangesAsLittleAsItCan();
    void aChangedReferenceIsChangedData();
};

namespace {

// Each is another image.
Files imagesNamed(const std::string& names, const std::string& folder = "") {
    Files files;
    for (const std::string& name : split(names, ' '))
        files.emplace_back(folder + name, png(static_cast<int>(std::hash<std::string>()(folder + name) % 100'000)));
    return files;
}

// "a.png<a_0.png+a_1.png", and then "!b.png" for each target and "?c.png" for each reference that is unpaired.
std::string pairsOf(const Dataset& dataset) {
    std::vector<std::string> parts;
    for (const DatasetImage& image : dataset.images) {
        std::vector<std::string> names;
        std::ranges::transform(image.references, std::back_inserter(names),
                               [](const DatasetImage& each) { return each.file.name; });
        parts.push_back(concat(image.file.name, "<", join(names, "+")));
    }
    for (const auto& [file, isReference] : dataset.findings.unpaired)
        parts.push_back((isReference ? "?" : "!") + file.name);
    return join(parts, " ");
}

Dataset scanPairs(const Scratch& scratch) {
    return scanDataset({{.path = scratch / "after", .references = {scratch / "before"}}});
}

} // namespace

void TestReferences::pairsByName_data() {
    QTest::addColumn<std::string>("targets");
    QTest::addColumn<std::string>("references");
    QTest::addColumn<std::string>("pairs");
    const auto add = [](const char* name, const std::string& targets, const std::string& references,
                        const std::string& pairs) { QTest::newRow(name) << targets << references << pairs; };
    add("any extension or case", "a.png B.jpg", "a.webp b.PNG", "B.jpg<b.PNG a.png<a.webp");
    add("unpaired on both sides", "a.png b.png", "a.png c.png", "a.png<a.png !b.png ?c.png");
    add("numbered", "a.png", "a_10.png a_2.png a_0001.png", "a.png<a_0001.png+a_2.png+a_10.png");
    add("a number that is part of a name", "a.png a_1.png b.png", "a_1.png b.png",
        "a_1.png<a_1.png b.png<b.png !a.png");
    add("a stray number", "a.png", "a.png a_1.png", "a.png<a.png ?a_1.png");
    add("a longer name", "a1.png b.png", "a10.png a1x.png b.png", "b.png<b.png !a1.png ?a10.png ?a1x.png");
    add("words for their roles", "1_end.png after-2.png output3.png", "1_start.png before-2.png input3.png",
        "1_end.png<1_start.png after-2.png<before-2.png output3.png<input3.png");
    add("the same subfolders", "cats/1.png dogs/1.png", "cats/1.png dogs/1.png",
        "cats/1.png<cats/1.png dogs/1.png<dogs/1.png");
    add("never another subfolder", "a.png cats/1.png", "a.png dogs/1.png", "a.png<a.png !cats/1.png ?dogs/1.png");
    add("several edits of one image", "bold/a.png italic/a.png", "a.png", "bold/a.png<a.png italic/a.png<a.png");
    add("one that is taken", "a.png more/a.png", "a.png", "a.png<a.png !more/a.png");
    add("the same extension wins", "a.png", "a.jpg a.png", "a.png<a.png ?a.jpg");
    add("two that both fit", "a.png b.png", "a.jpg a.webp b.png", "b.png<b.png !a.png");
}

void TestReferences::pairsByName() {
    QFETCH(const std::string, targets);
    QFETCH(const std::string, references);
    QFETCH(const std::string, pairs);
    const Scratch scratch;
    writeFiles(scratch, imagesNamed(targets, "after/"));
    writeFiles(scratch, imagesNamed(references, "before/"));
    const Dataset dataset = scanPairs(scratch);
    QCOMPARE(pairsOf(dataset), pairs);
    QCOMPARE(dataset.findings.problems.size(), dataset.findings.unpaired.size());
    for (const UnpairedImage& image : dataset.findings.unpaired)
        VERIFY_CONTAINS(messagesOf(dataset), image.file.path);
}

void TestReferences::foldersMayLieInsideEachOther() {
    const Scratch scratch;
    writeFiles(scratch, imagesNamed("a.png b.png control/a.png control/b.png"));
    const Dataset inTargets = scanDataset({{.path = scratch.path(), .references = {scratch / "control"}}});
    QCOMPARE(pairsOf(inTargets), "a.png<a.png b.png<b.png");
    QCOMPARE(messagesOf(inTargets), "");
    const Dataset inReferences = scanDataset({{.path = scratch / "control", .references = {scratch.path()}}});
    QCOMPARE(pairsOf(inReferences), "a.png<a.png b.png<b.png");
    QCOMPARE(inReferences.images[0].references[0].file.path, (scratch / "a.png").string());

    const std::vector<fs::path> folder{scratch / "control"};
    const Dataset loose = scanDataset(
        {{.path = scratch / "a.png", .references = folder}, {.path = scratch / "b.png", .references = folder}});
    QCOMPARE(pairsOf(loose), "a.png<a.png b.png<b.png");
}

void TestReferences::everyFolderMustHaveItsReference() {
    const Scratch scratch;
    writeFiles(scratch, imagesNamed("after/a.png after/b.png pose/a.jpg pose/b.jpg face/a.png"));
    const Dataset dataset =
        scanDataset({{.path = scratch / "after", .references = {scratch / "pose", scratch / "face"}}});
    QCOMPARE(pairsOf(dataset), "a.png<a.jpg+a.png !b.png");
    VERIFY_CONTAINS(messagesOf(dataset), concat("no reference in ", scratch / "face"));
}

void TestReferences::saysWhatIsWrong() {
    const Scratch scratch;
    writeFiles(scratch, {{"after/a.png", png(1)}, {"after/b.png", png(2)}});
    VERIFY_CONTAINS(errorOf([&] { scanPairs(scratch); }), concat("no folder of references at ", scratch / "before"));
    scratch.write("before/other.png", png(3));
    VERIFY_CONTAINS(errorOf([&] { scanPairs(scratch); }), "Name each reference as its target, such as a.png");

    writeFiles(scratch, {{"before/a.png", png(1)}, {"before/b.png", png(4).substr(0, 60)}});
    const Dataset dataset = scanPairs(scratch);
    QCOMPARE(pairsOf(dataset), "a.png<a.png ?other.png");
    VERIFY_CONTAINS(messagesOf(dataset), concat("its reference cannot be used. ", scratch / "before/b.png"));
    VERIFY_CONTAINS(messagesOf(dataset), concat("change nothing: ", scratch / "after/a.png"));
}

// The reference shows the same as its target, at twice the size.
void TestReferences::noticesPairsWithoutReferences() {
    for (const auto& [names, arePairs] : {std::pair{"a_before.png a_after.png b_before.png b_after.png", true},
                                          {"before/a.png after/a.png", true},
                                          {"cats/a.png dogs/a.png start.png end.png", false}}) {
        const Scratch scratch;
        for (const auto& [name, bytes] : imagesNamed(names))
            scratch.write(name, bytes);
        const std::string notes = join(scanDataset({{.path = scratch.path()}}).findings.notes, "\n");
        QCOMPARE(notes.find("look like pairs") != std::string::npos, arePairs);
    }
}

void TestReferences::sharesTheCropWhereShapesAgree() {
    const Scratch scratch;
    writeFiles(scratch, {{"after/a.png", png(1, {200, 80})}, {"before/a.png", png(1, {402, 160})}});
    DatasetImage image = scanPairs(scratch).images.at(0);
    image.imageSettings.flip = image.imageSettings.randomCrop = true;
    const auto distance = [](const Image& a, const Image& b) {
        double sum = 0;
        for (size_t index = 0; index < a.rgb.size(); ++index)
            sum += std::abs(a.rgb[index] - b.rgb.at(index));
        return sum / static_cast<double>(a.rgb.size());
    };
    const Image first = prepareImage(image, cropOf(image, {32, 32}, 0));
    QCOMPARE(countCrops(image), 10);
    for (size_t variant = 1; variant < countCrops(image); ++variant) {
        const Crop crop = cropOf(image, {32, 32}, variant);
        const DatasetImage& reference = image.references.at(0);
        const Image source = prepareImage(reference, referenceCropOf(reference.info.size, image.info.size, crop, 8));
        QCOMPARE_LT(distance(source, prepareImage(image, crop)), 1.5);
        QCOMPARE_GT(distance(source, first), 15);
    }
}

void TestReferences::otherShapesKeepTheirOwn_data() {
    QTest::addColumn<QSize>("reference");
    QTest::addColumn<QSize>("scaled");
    QTest::newRow("a photo") << QSize(4000, 3000) << QSize(512, 384);
    QTest::newRow("a tall one") << QSize(1000, 2000) << QSize(320, 640);
    QTest::newRow("a small one") << QSize(256, 128) << QSize(256, 128);
    QTest::newRow("a speck") << QSize(10, 9) << QSize(64, 64);
    QTest::newRow("a ribbon") << QSize(30'000, 100) << QSize(4096, 64);
}

void TestReferences::otherShapesKeepTheirOwn() {
    QFETCH(const QSize, reference);
    QFETCH(const QSize, scaled);
    Crop target = cropToCover({900, 900}, {512, 512});
    target.mirrored = true;
    const Crop crop = referenceCropOf({reference.width(), reference.height()}, {900, 900}, target, 64);
    QCOMPARE(crop.scaled.width, scaled.width());
    QCOMPARE(crop.scaled.height, scaled.height());
    QVERIFY(crop.mirrored);
}

// As diffusers' Flux2KleinPipeline prepares it.
void TestReferences::aLoneReferenceChangesAsLittleAsItCan() {
    const Scratch scratch;
    const auto prepared = [&](Size size) { return readReference(scratch.write("a.png", png(1, size)), 16); };
    QVERIFY(prepared({2048, 512}) == blotches({2048, 512}, 1));
    QVERIFY(prepared({70, 50}) == applyCrop(blotches({70, 50}, 1), {70, 50}, {3, 1, {64, 48}, {64, 48}}));
    QVERIFY(prepared({2000, 1500}).size == (Size{1168, 880}));
    QVERIFY(prepared({5, 40}).size == (Size{16, 32}));
}

void TestReferences::aChangedReferenceIsChangedData() {
    const Scratch scratch;
    writeFiles(scratch, imagesNamed("after/a.png after/b.png before/a.png before/b.png"));
    const Dataset before = scanPairs(scratch);
    fs::rename(scratch / "before/a.png", scratch / "before/a_0.png");
    QCOMPARE(scanPairs(scratch).fingerprint(), before.fingerprint());
    scratch.write("before/b.png", png(7));
    const Dataset after = scanPairs(scratch);
    QVERIFY(after.fingerprint() != before.fingerprint() && after.images[1].id() != before.images[1].id());
    QCOMPARE(describeEdits(before, after), "1 image with other references (b.png)");
}

REGISTER_SUITE(TestReferences)
#include "test_references.moc"
