#include "data/caption_edit.h"
#include "data/caption_targets.h"
#include "data/rescan.h"
#include "support/datasets.h"

#include <QRandomGenerator>
#include <QRegularExpression>

using namespace burnish;
using namespace burnish::testing;

// tests/reference/make_parquet.py writes the files.
class TestParquet : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsShards_data();
    void readsShards();
    void readsTheHubsLayout();
    void choosesBetweenShardsAndOtherImages();
    void readsATableBesideTheImages();
    void choosesTheCaptionColumn();
    void namesWhatItCannotUse();
    void captionFilesOverrideRows();
    void addsNothingToARunOfFormat1();
    void readsOrRefusesMutations();
};

namespace {

fs::path parquetFixture(const std::string& name) {
    return testsFolder() / "fixtures/parquet" / name;
}

std::string parquetBytes(const char* stem) {
    return contentOf(parquetFixture(concat(stem, ".parquet")));
}

std::string withoutHashes(const Dataset& dataset) {
    return toQString(outlineOf(dataset)).remove(QRegularExpression(R"((?<=\d{6})-[0-9a-f]{8})")).toStdString();
}

constexpr const char* threeRows = "000000=a flag; 000001=水, water; 000002=two lines";

} // namespace

void TestParquet::readsShards_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"hub.parquet", "saved.arrow", "feather.arrow", "snappy.parquet", "zstd.parquet",
                             "gzip.parquet", "img2dataset.parquet", "nested.parquet", "controls.parquet"})
        QTest::newRow(name) << name;
}

void TestParquet::readsShards() {
    QFETCH(const QString, name);
    const OwnCache cache;
    const auto check = [&] {
        const Dataset dataset = scanDataset({{parquetFixture(name.toStdString())}});
        QCOMPARE(withoutHashes(dataset), threeRows);
        for (size_t row = 0; const char* image : {"plain.webp", "plain.jxl", "see-through.webp"})
            QCOMPARE(dataset.images[row++].file.read(UINT32_MAX),
                     contentOf(testsFolder() / "fixtures/formats" / image));
    };
    check();
    check(); // From the cache.
    for (const fs::path& entry : cache.entries())
        writeDurably(entry, std::string(stampOf(entry).bytes, 'x'));
    check();
}

void TestParquet::readsTheHubsLayout() {
    const Files files{{"README.md", "# Flags"},
                      {"data/train-00000-of-00002-566cc9b19d7203f8.parquet", parquetBytes("licensed")},
                      {"data/train-00001-of-00002-0c1de2f3a4b5e6d7.parquet", parquetBytes("zstd").substr(0, 500)},
                      {"data/test-00000-of-00001-fa11a5ab1e000000.parquet", parquetBytes("hub")}};
    const Dataset dataset = scanFiles(files);
    QCOMPARE(withoutHashes(dataset), concat(files[1].first, "/000000=; !", files[2].first));
    for (const char* part : {"Skipped, as a test or validation split", "is cut short or damaged"})
        VERIFY_CONTAINS(messagesOf(dataset), part);

    const Scratch scratch;
    for (const char* name : {"a.zip", "a.tar"})
        QCOMPARE(withoutHashes(scanDataset({{writeArchive(scratch / name, files)}})), withoutHashes(dataset));
}

void TestParquet::choosesBetweenShardsAndOtherImages() {
    Files files{{"a.parquet", parquetBytes("hub")}, {"banner.png", png()}};
    QCOMPARE(scanFiles(files).images.size(), 3);
    VERIFY_CONTAINS(messagesOf(scanFiles(files)), "Skipped, since the Parquet files hold the dataset");
    files.emplace_back("banner.txt", "chosen");
    QCOMPARE(outlineOf(scanFiles(files)), "banner.png=chosen");
    VERIFY_CONTAINS(messagesOf(scanFiles(files)), "Not read beside other images");
    QCOMPARE(outlineOf(scanFiles({files[0], {"0.png", png()}, {"1.png", png()}, {"2.png", png()}})),
             "0.png=; 1.png=; 2.png=");
}

void TestParquet::readsATableBesideTheImages() {
    for (const char* fixture : {"metadata", "paths"}) {
        for (const char* name : {"metadata.parquet", "train.parquet"}) {
            const Files files{{"a.png", png()}, {"in/b.png", png()}, {name, parquetBytes(fixture)}};
            for (const char* given : {"", name})
                QCOMPARE(outlineOf(scanFiles(files, {given})), "a.png=cat; in/b.png=dog");
        }
    }
    const Files files{{"in/b.png", png()}, {"metadata.parquet", parquetBytes("metadata")}};
    QCOMPARE(outlineOf(scanFiles(files, {"in"})), "b.png=dog");
    VERIFY_CONTAINS(messagesOf(scanFiles(files)), "row 0, names a.png, which is missing");
    const Scratch scratch;
    QCOMPARE(outlineOf(scanDataset({{writeArchive(scratch / "a.zip", files)}})), "in/b.png=dog; !a.png");
}

void TestParquet::choosesTheCaptionColumn() {
    const auto scan = [](const char* name, const char* column = "") {
        return scanDataset({{.path = parquetFixture(name), .captionColumn = column}});
    };
    QCOMPARE(withoutHashes(scan("gaps.parquet")), "000001=one|other; 000002=; !000000");
    VERIFY_CONTAINS(refusalOf(scan("two-captions.parquet")), "which of `blip_caption`, `llava_caption`");
    QCOMPARE(withoutHashes(scan("two-captions.parquet", "llava_caption")), "000000=long");
    VERIFY_CONTAINS(messagesOf(scan("nested.parquet")), "`json.caption` is used for the captions");
    VERIFY_CONTAINS(messagesOf(scan("licensed.parquet")), "names one of the texts in `licence`");
    for (const char* name : {"hub.parquet", "saved.arrow"})
        QCOMPARE(withoutHashes(scan(name, "label")), "000000=dog; 000001=cat; 000002=");
    VERIFY_CONTAINS(errorOf([&] { scan("hub.parquet", "words"); }), "column `words`: it has `label`, `text`");
}

void TestParquet::namesWhatItCannotUse() {
    for (const auto& each : Files{{"does not download from URLs", parquetBytes("urls")},
                                  {"several images in a row: `edited_image`", parquetBytes("edits")},
                                  {"`git lfs pull`", "version https://git-lfs.github.com/spec/v1"},
                                  {"is empty", ""},
                                  {"is cut short or damaged", "PAR1"}})
        for (const char* given : {"", "a.parquet"})
            VERIFY_CONTAINS(errorOf([&] { scanFiles({{"a.parquet", each.second}}, {given}); }), each.first);
    const std::string table = concat("image,text\n", std::string(5000, 'A'), ",a cat\n");
    const std::string refusal = errorOf([&] { scanFiles({{"a.csv", table}}, {"a.csv"}); });
    VERIFY_CONTAINS(refusal, "perhaps in base64");
    QCOMPARE_LT(refusal.size(), 1000U);
}

void TestParquet::captionFilesOverrideRows() {
    const Scratch scratch;
    const fs::path shard = scratch.write("a.parquet", parquetBytes("gaps"));
    const CaptionTargets found = findCaptionTargets(scanDataset({{shard}}), false, {});
    QCOMPARE(found.targets.size(), 1);
    applyChanges(planEdits({{found.targets.front().captionFile, "", "written"}}));
    QCOMPARE(withoutHashes(scanDataset({{shard}})), "000001=one|other; 000002=written; !000000");
    QCOMPARE(scanDataset({{scratch.path()}}).images.back().text, "written");
    QVERIFY(scanDataset({{scratch.path()}}).findings.notes.empty());

    applyChanges(planEdits({{scanDataset({{shard}}).images.front().captionFile, "one\nother", "edited"}}));
    QCOMPARE(scanDataset({{shard}}).images.front().text, "edited");
}

void TestParquet::addsNothingToARunOfFormat1() {
    const Scratch scratch;
    const std::vector<DataSource> sources{{writeFiles(scratch, {{"a.png", png()}})}};
    Dataset known = scanDataset(sources);
    known.images.front().isFormat1 = true;
    writeFiles(scratch, {{"metadata.parquet", parquetBytes("metadata")},
                         {"shard.parquet", parquetBytes("hub")},
                         {"new.jxl", contentOf(testsFolder() / "fixtures/formats/plain.jxl")}});
    QCOMPARE(outlineOf(rescanDataset(sources, known, {})), "a.png=");
}

// Seeded, so every run tries the same files. zstd.parquet has checksums, so it may lose rows but never alter one.
void TestParquet::readsOrRefusesMutations() {
    const OwnCache cache;
    const Scratch scratch;
    QRandomGenerator random(36);
    const std::array names{"zstd.parquet", "hub.parquet", "nested.parquet", "metadata.parquet", "saved.arrow"};
    int refused = 0;
    for (size_t round = 0; round < 400; ++round) {
        const std::string name = names.at(round % names.size());
        std::string bytes = contentOf(parquetFixture(name));
        bytes[random.bounded(static_cast<int>(bytes.size()))] = static_cast<char>(random.bounded(256));
        const fs::path file = scratch.write(concat(round, "/", name), bytes);
        try {
            for (const DatasetImage& image : scanDataset({{file}}).images)
                QVERIFY(name != names.front() || std::string_view(threeRows).find(image.text) != std::string::npos);
        } catch (const Error& error) {
            QVERIFY(error.isBadInput());
            VERIFY_CONTAINS(error.problem(), file.string());
            ++refused;
        }
    }
    QVERIFY(refused > 100 && refused < 400);
}

REGISTER_SUITE(TestParquet)
#include "test_parquet.moc"
