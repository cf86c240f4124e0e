#include "data/augmentation.h"
#include "data/dataset_report.h"
#include "formats/json_file.h"
#include "support/datasets.h"

#include <QBuffer>
#include <QImage>
#include <QRandomGenerator>

using namespace burnish;
using namespace burnish::testing;

class TestImages : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void matchesPillow_data();
    void matchesPillow();
    void truncationNeverGivesWrongPixels();
    void readsRarerFormsOfBmpAndAvif();
    void readsOrRefusesMutatedJpegXl();
    void namesTheCause();
    void cropKeepsTheMiddle();
    void shrinksToALongestSide();
    void downscalingAveragesFineDetail();
    void reducedJpegShowsTheSameCrop();
    void findsNearDuplicates();
};

namespace {

fs::path formats() {
    return testsFolder() / "fixtures/formats";
}

std::string asJpeg(const Image& image, int quality) {
    QBuffer buffer;
    QImage::fromData(QByteArray::fromStdString(encodePng(image))).save(&buffer, "JPEG", quality);
    return buffer.data().toStdString();
}

int maxPixelDifference(const Image& a, const Image& b) {
    int gap = 0;
    for (size_t index = 0; index < a.rgb.size(); ++index)
        gap = std::max(gap, std::abs(a.rgb[index] - b.rgb.at(index)));
    return gap;
}

} // namespace

void TestImages::matchesPillow_data() {
    QTest::addColumn<QString>("quarters");
    const nlohmann::json expected = readJsonObject(formats() / "expected.json");
    for (const auto& [name, quarters] : expected.items())
        QTest::newRow(name.c_str()) << toQString(quarters.dump());
}

void TestImages::matchesPillow() {
    QFETCH(const QString, quarters);
    const nlohmann::json expected = nlohmann::json::parse(quarters.toStdString());
    const Scratch scratch;
    const ImageFile file = readImage(scratch.copy(formats() / QTest::currentDataTag(), "misnamed.JPG"));
    QCOMPARE(file.size, (Size{96, 64}));
    QCOMPARE(file.image.size, file.size);
    for (size_t quarter = 0; quarter < 4; ++quarter) {
        const size_t pixel = (16 + 32 * (quarter / 2)) * 96 + 24 + 48 * (quarter % 2);
        for (size_t channel = 0; channel < 3; ++channel)
            QCOMPARE_LE(std::abs(file.image.rgb[3 * pixel + channel] - expected[quarter][channel].get<int>()), 3);
    }
}

// A file may lose its tail and keep all of its pixels. It must never give other pixels.
void TestImages::truncationNeverGivesWrongPixels() {
    const Scratch scratch;
    for (const char* name : {"plain.jpg", "progressive.jpg", "plain.png", "plain.webp", "lossy.webp", "plain.tif",
                             "plain.bmp", "palette.bmp", "plain.gif", "animated.gif", "plain.heic", "plain.avif",
                             "plain.jxl", "plain-lossy.jxl", "turned-6.jxl"}) {
        const std::string bytes = contentOf(formats() / name);
        const Image whole = readImage(formats() / name).image;
        int refused = 0;
        for (size_t part = 0; part < 50; ++part) {
            const fs::path cut = scratch.write(name, bytes.substr(0, bytes.size() * part / 50));
            Image read = whole;
            const std::string errorText = errorOf([&] { read = readImage(cut).image; });
            QVERIFY2(read == whole && (errorText == "no error" || errorText.starts_with(cut.string())), name);
            refused += errorText == "no error" ? 0 : 1;
        }
        QCOMPARE_GE(refused, 20);
    }
}

// Pillow reads each file as its twin.
void TestImages::readsRarerFormsOfBmpAndAvif() {
    const fs::path folder = dataCase("bmp-and-avif");
    const Image full = readImage(folder / "grey-full-range.avif").image;
    QVERIFY(full.rgb.front() == 0 && full.rgb.back() == 255);
    QCOMPARE_LE(maxPixelDifference(readImage(folder / "grey-limited-range.avif").image, full), 1);

    const Image usual = readImage(folder / "bottom-up.bmp").image;
    QVERIFY(usual.rgb.front() == 220 && usual.rgb.back() == 220);
    QCOMPARE(readImage(folder / "top-down.bmp").image, usual);
    std::string bytes = contentOf(folder / "header-of-56-bytes.bmp");
    const Scratch scratch;
    for (const auto& [headerBytes, compression] : {std::pair{'\x38', '\3'}, {'\x34', '\3'}, {'\x28', '\6'}}) {
        bytes[14] = headerBytes;
        bytes[30] = compression;
        QCOMPARE(readImage(scratch.write("a.bmp", bytes)).image, usual);
    }
}

// Seeded, so every run tries the same files.
void TestImages::readsOrRefusesMutatedJpegXl() {
    const Scratch scratch;
    QRandomGenerator random(36);
    const std::array names{"plain.jxl", "see-through-lossy.jxl", "wide-profile.jxl", "animated.jxl", "turned-6.jxl"};
    FILE* const terminal = std::exchange(stderr, std::tmpfile());
    const auto restore = qScopeGuard([&] { std::fclose(std::exchange(stderr, terminal)); });
    int refused = 0;
    for (size_t round = 0; round < 300; ++round) {
        std::string bytes = contentOf(formats() / names.at(round % names.size()));
        bytes[random.bounded(static_cast<int>(bytes.size()))] = static_cast<char>(random.bounded(256));
        const fs::path file = scratch.write("a.jxl", bytes);
        try {
            const ImageFile read = readImage(file);
            QCOMPARE(std::ssize(read.image.rgb), 3 * read.size.area());
        } catch (const Error& error) {
            QVERIFY(error.isBadInput() && error.problem().starts_with(file.string()));
            ++refused;
        }
    }
    QVERIFY(refused > 100 && refused < 300);
    QCOMPARE(std::ftell(stderr), 0); // libjxl has printed nothing.
}

void TestImages::namesTheCause() {
    std::string huge = contentOf(formats() / "plain.jpg");
    huge.replace(huge.find("\xFF\xC0") + 5, 4, "N N "); // 20,000 is 0x4E20.
    std::string holed = asJpeg(blotches({256, 256}, 1), 90);
    holed.erase(holed.size() / 2, holed.size() / 4);
    const Scratch scratch;
    for (const auto& [cause, bytes] : Files{{"is empty", ""},
                                            {"is a web page", "<!DOCTYPE html><title>404</title>"},
                                            {"`git lfs pull`", "version https://git-lfs.github.com/spec/v1"},
                                            {"is not a JPEG, PNG", "BMW"},
                                            {"is cut short", png().substr(0, 100)},
                                            {"is damaged", holed},
                                            {"holds only HDR", contentOf(dataCase("hdr.jxl"))},
                                            {"20000 × 20000, over the limit of 256 megapixels", huge}}) {
        const fs::path file = scratch.write("a.jpg", bytes);
        VERIFY_CONTAINS(errorOf([&] { readImage(file); }), cause);
    }
}

void TestImages::cropKeepsTheMiddle() {
    Image wide = plain({9, 3}, 0);
    for (size_t pixel = 0; pixel < 27; ++pixel)
        if (pixel % 9 / 3 == 1)
            std::fill_n(&wide.rgb[3 * pixel], 3, 200);
    QCOMPARE(cropToFit(wide, {3, 3}), plain({3, 3}, 200));
    QCOMPARE(cropToFit(wide, {7, 7}), plain({7, 7}, 200));

    const Scratch scratch;
    writePng(scratch / "odd.png", wide, {{"prompt", "水"}});
    QCOMPARE(readImage(scratch / "odd.png").image, wide);
    QCOMPARE(readImage(scratch / "odd.png").text.at("prompt"), "水");
}

void TestImages::shrinksToALongestSide() {
    const DataFile file = DataFile::onDisk(formats() / "plain.png");
    QCOMPARE(readWithin(file, 48).size, (Size{48, 32}));
    QCOMPARE(readWithin(file, 200).size, (Size{96, 64}));
    QCOMPARE(readWithin(file, 1).size, (Size{1, 1}));
    QCOMPARE(readWithin(file, 48, cropToCover({96, 64}, {256, 512})).size, (Size{24, 48}));
}

void TestImages::downscalingAveragesFineDetail() {
    Image stripes = plain({1000, 1000}, 0);
    for (size_t pixel = 0; pixel < stripes.rgb.size() / 3; pixel += 2)
        std::fill_n(&stripes.rgb[3 * pixel], 3, 254);
    const Scratch scratch;
    for (const std::string& bytes : {encodePng(stripes), asJpeg(stripes, 95)}) {
        const DataFile file{.path = scratch.write("a", bytes)};
        const Image small = readCropped(file, [](Size size) { return cropToCover(size, {64, 64}); }).image;
        QCOMPARE_LE(maxPixelDifference(small, plain({64, 64}, 127)), 9);
    }
}

void TestImages::reducedJpegShowsTheSameCrop() {
    const Scratch scratch;
    const DataFile file{.path = scratch.write("a.jpg", asJpeg(blotches({1603, 901}, 2), 95))};
    const ImageFile full = readImage(file.path);
    for (const int64_t side : {64, 160, 320}) {
        const Crop crop = cropToCover(full.size, {side, side}, 0.75);
        QCOMPARE_LE(maxPixelDifference(readCropped(file, [&](Size) { return crop; }).image,
                                       applyCrop(full.image, full.size, crop)),
                    8);
    }
}

void TestImages::findsNearDuplicates() {
    Files files{{"copy-small.png", png(7, {90, 60})},
                {"copy-worn.jpg", asJpeg(blotches({600, 400}, 7), 30)},
                {"flat-dark.png", encodePng(plain({50, 50}, 20))},
                {"flat-light.png", encodePng(plain({50, 50}, 220))}};
    for (int seed = 0; seed < 200; ++seed)
        files.emplace_back(concat("other-", zeroPadded(seed, 3), ".png"), png(seed, {120, 80}));
    const Scratch scratch;
    const Dataset dataset = scanDataset({{writeFiles(scratch, files)}});
    QCOMPARE(nearDuplicates(dataset), (std::vector<std::vector<size_t>>{{0, 1, 4 + 7}}));
}

REGISTER_SUITE(TestImages)
#include "test_images.moc"
