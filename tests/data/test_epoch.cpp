#include "data/augmentation.h"
#include "data/data_order.h"
#include "data/dataset_report.h"
#include "support/datasets.h"

using namespace burnish;
using namespace burnish::testing;

class TestEpoch : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void holdsEachImageAtEachResolution();
    void aSmallImageGetsASmallerBucket();
    void aRegularisationImageFollowsItsPartnersResolution();
    void eachDatasetGetsItsShare();
    void refusesSharesThatCannotBeMet_data();
    void refusesSharesThatCannotBeMet();
    void dropsTagsAtTheRateAndSparesTheKept();
};

namespace {

Recipe settledAt(std::vector<int64_t> resolutions, BucketSettings buckets = {}) {
    Recipe recipe{.data = {{}}, .resolution = resolutions.back(), .buckets = buckets};
    resolutions.pop_back();
    recipe.lowerResolutions = resolutions;
    settleBuckets(recipe, 8);
    return recipe;
}

Dataset datasetOfSizes(const std::vector<Size>& sizes) {
    Dataset dataset;
    for (const Size size : sizes)
        dataset.images.push_back({.info = {.size = size}});
    return dataset;
}

// Each source has that many images, and that share.
std::pair<Dataset, Recipe> withShares(const QList<int>& counts, const QList<double>& shares) {
    Dataset dataset;
    Recipe recipe = settledAt({64});
    recipe.data.clear();
    for (int source = 0; source < counts.size(); ++source) {
        dataset.images.insert(dataset.images.end(), counts[source],
                              {.info = {.size = {64, 64}}, .source = recipe.data.size()});
        recipe.data.push_back({.path = concat("set", source), .share = shares[source]});
    }
    return {dataset, recipe};
}

// As in "0:512x512 1:576x448", sorted.
std::string outlineOfEpoch(const Dataset& dataset, const Recipe& recipe) {
    std::vector<SizedImage> items = DataOrder(dataset, recipe).take({}, 1000).items;
    std::ranges::sort(items);
    std::vector<std::string> parts;
    parts.reserve(items.size());
    for (const SizedImage& item : items)
        parts.push_back(concat(item.image, ":", item.bucket.width, "x", item.bucket.height));
    return join(parts, " ");
}

} // namespace

void TestEpoch::holdsEachImageAtEachResolution() {
    Dataset dataset = datasetOfSizes({{2000, 2000}, {4000, 3000}});
    dataset.images[0].imageSettings.repeats = 2;
    const Recipe recipe = settledAt({512, 768, 1024});
    QCOMPARE(outlineOfEpoch(dataset, recipe),
             "0:512x512 0:512x512 0:768x768 0:768x768 0:1024x1024 0:1024x1024 1:576x448 1:896x640 1:1152x896");
    QCOMPARE(countByBucket(dataset, Buckets(recipe)).at(1).first, (Size{576, 448}));
    QCOMPARE(describeResolutions(recipe), "512, 768 and 1024 px");
    VERIFY_CONTAINS(describePlan(recipe, 9, 2), "An epoch is 9 images across 3 resolutions with repeats, in 9 steps");
    VERIFY_CONTAINS(errorOf([] { settledAt({512, 1024}, {.minSide = 640}); }), "`resolution` is 512, which is not");
}

void TestEpoch::aSmallImageGetsASmallerBucket() {
    const Dataset dataset = datasetOfSizes({{2000, 2000}, {800, 800}, {600, 400}, {20, 300}});
    const Recipe recipe = settledAt({512, 768, 1024}, {.upscale = false});
    QCOMPARE(outlineOfEpoch(dataset, recipe), "0:512x512 0:768x768 0:1024x1024 1:512x512 1:768x768 2:576x384 3:64x256");
    QCOMPARE(Buckets(settledAt({512}, {.enabled = false, .upscale = false})).of({600, 400}), (Size{384, 384}));

    const Buckets buckets(recipe);
    for (int64_t width = 64; width < 3000; width += 37)
        for (int64_t height = 64; height < 3000; height += 41)
            for (const auto& [resolution, bucket] : buckets.allOf({width, height}))
                QVERIFY(bucket.width <= width && bucket.height <= height && bucket.width % 64 == 0 &&
                        bucket.height % 64 == 0 && bucket.width * bucket.height <= resolution * resolution);
}

void TestEpoch::aRegularisationImageFollowsItsPartnersResolution() {
    Dataset dataset = datasetOfSizes({{900, 900}, {900, 900}, {900, 900}});
    dataset.images[2].imageSettings.isRegularisation = true;
    const std::vector<SizedImage> items = DataOrder(dataset, settledAt({256, 512})).take({}, 9).items;
    QCOMPARE(items.size(), 8);
    for (size_t index = 0; index < 4; ++index)
        QVERIFY(items[4 + index].image == 2 && items[4 + index].bucket == items[index].bucket);
}

void TestEpoch::eachDatasetGetsItsShare() {
    const auto [dataset, recipe] = withShares({3, 20, 10, 7}, {0.5, 0, 0, 0.15});
    const Epoch epoch(dataset, recipe);
    QCOMPARE(epoch.size(), 86); // The 30 images without a share get 35 % of it.
    QCOMPARE(epoch.shares()[1], 0.35 * 2 / 3);

    constexpr int64_t epochs = 400;
    DataOrder order(dataset, recipe);
    std::vector<double> totals(dataset.images.size());
    for (int64_t number = 0; number < epochs; ++number) {
        std::set<size_t> seen;
        std::array<double, 4> bySource{};
        for (const SizedImage& item : order.take({number, 0}, 1000).items) {
            seen.insert(item.image);
            ++totals[item.image];
            ++bySource.at(dataset.images[item.image].source);
        }
        QCOMPARE(seen.size(), dataset.images.size());
        for (size_t source = 0; source < bySource.size(); ++source)
            QCOMPARE_LT(std::abs(bySource.at(source) - 86 * epoch.shares()[source]), 1);
    }
    for (size_t image = 0; image < totals.size(); ++image) // No image is always the one rounded up.
        QCOMPARE_LT(std::abs(totals[image] / epochs - epoch.repeats()[image]), 0.1);

    Recipe other = recipe;
    other.data[3].share = 0.151;
    QVERIFY(DataOrder(dataset, other).fingerprint() != order.fingerprint());
    const auto [thirds, inThirds] = withShares({1, 2, 4}, {0.33, 0.33, 0.33});
    QCOMPARE(Epoch(thirds, inThirds).size(), 12);
}

void TestEpoch::refusesSharesThatCannotBeMet_data() {
    QTest::addColumn<QList<int>>("counts");
    QTest::addColumn<QList<double>>("shares");
    QTest::addColumn<QString>("errorText");
    QTest::newRow("too much") << QList{2, 2} << QList{0.7, 0.6} << "130.0 %, which is more than all the steps";
    QTest::newRow("too little") << QList{2, 2} << QList{0.2, 0.3} << "50.0 %, and there is no other image";
    QTest::newRow("no rest") << QList{2, 2, 2} << QList{0.5, 0.5, 0.0} << "leaves no step for the images without";
    QTest::newRow("no image") << QList{2, 0} << QList{0.0, 0.5} << "set1 has a share of 50.0 %, but no image";
    QTest::newRow("endless") << QList{2, 2} << QList{1e-300, 0.0} << "more than the limit";
}

void TestEpoch::refusesSharesThatCannotBeMet() {
    QFETCH(const QList<int>, counts);
    QFETCH(const QList<double>, shares);
    QFETCH(const QString, errorText);
    const std::pair<Dataset, Recipe> run = withShares(counts, shares);
    VERIFY_CONTAINS(errorOf([&] { return Epoch(run.first, run.second).size(); }), errorText);
}

void TestEpoch::dropsTagsAtTheRateAndSparesTheKept() {
    std::string text = "kept, zxy dog, a;;;b";
    for (int tag = 0; tag < 200; ++tag)
        text += concat(", t", tag);
    const DatasetImage image{.text = text, .imageSettings = {.syntax = {.trigger = "zxy"}}};
    for (const bool shuffle : {false, true}) {
        const CaptionSettings settings{.shuffle = shuffle, .keepTags = 1, .tagDropout = 0.2};
        QCOMPARE(countCaptions(image, settings), 8); // So that all can be cached.
        std::map<std::string, int> counts;
        int total = 0;
        for (size_t variant = 0; variant < 8; ++variant) {
            const std::string caption = captionOf(image, settings, variant);
            QVERIFY(caption.starts_with("kept, zxy dog, "));
            QVERIFY(shuffle || std::ranges::is_sorted(tagsOf(caption.substr(caption.find(", t"))), naturallyBefore));
            for (const std::string& tag : tagsOf(caption)) {
                ++counts[tag];
                total += tag.starts_with('t') ? 1 : 0;
            }
        }
        QCOMPARE_LT(std::abs(total / 1600.0 - 0.8), 0.02);
        QCOMPARE(counts["a"], counts["b"]);
        for (int tag = 0; tag < 200; ++tag)
            QVERIFY(counts[concat("t", tag)] == 6 || counts[concat("t", tag)] == 7);
    }
    const DatasetImage separated{.text = "a, b ||| c, d ||| e", .imageSettings = {.syntax = {.trigger = "zxy"}}};
    QCOMPARE(captionOf(separated, {.tagDropout = 1}, 3), "zxy, a, b, e");
}

REGISTER_SUITE(TestEpoch)
#include "test_epoch.moc"
