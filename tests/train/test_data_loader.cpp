#include "data/dataset_report.h"
#include "support/datasets.h"
#include "support/tiny_run.h"
#include "train/data_loader.h"
#include "train/gradient_accumulation.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

class TestDataLoader : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void bucketsAreKohyas();
    void everyEpochUsesEveryImageWhateverTheBatch();
    void usesEachVariant();
    void eachImageWeighsTheSameWhateverItsCompany();
    void theStepsShownAreTheStepsTaken();
    void trainsAndCachesEveryResolution();
    void warmColdAndResumedRunsAreEqual_data();
    void warmColdAndResumedRunsAreEqual();
    void resumesExactlyWithResolutionsAndShares();
    void anEpochInAnotherOrderStartsAgain();
    void rebuildsJustWhatAnEditAffects();
    void rebuildsADamagedEntry();
    void interruptedCachingKeepsItsWork();
    void anEncoderInTrainingIsNotCached();
    void encodesLateWhatIsMissingOrNamesTheFile();
    void evictsTheOldestThatNobodyHolds();
};

namespace {

Recipe recipeAt(int64_t resolution, BucketSettings settings = {}, int64_t seed = 1) {
    Recipe recipe{.data = {{}}, .resolution = resolution, .buckets = settings, .seed = seed};
    settleBuckets(recipe, 8);
    return recipe;
}

Buckets bucketsAt(int64_t resolution, BucketSettings settings = {}) {
    return Buckets(recipeAt(resolution, settings));
}

// Five square images, three wide ones and a tall one, with captions of their own.
class MixedRun : public TinyRun {
public:
    explicit MixedRun(const Settings& settings = {})
        : TinyRun({"groups={name: a, match: '*.attn2.to_k', rank: 2, lr: 0.01}", "batch_size=4", "epochs=2",
                   "preview.every_steps=0"}) {
        for (int index = 0; index < 9; ++index) {
            const Size oblong = index < 8 ? Size{90, 40} : Size{40, 90};
            scratch.write(concat("data/", index, ".png"), png(index, index < 5 ? Size{50, 50} : oblong));
            scratch.write(concat("data/", index, ".txt"), concat("one, two, tree, ", index));
        }
        request.draft.addData({scratch / "data"});
        for (const std::string& setting : settings)
            request.draft.addAssignment(setting);
    }

    // What was encoded, and what came from the cache.
    std::string trainAfresh(const Settings& changes = {}) {
        fs::remove_all(folder.root);
        const std::string error = perform(request, changes);
        return error.empty() ? split(all<RunStarted>().at(0).summary, '\n').back() : error;
    }
};

std::string encoded(int crops, int captions, int found) {
    return concat("Encoded ", counted(crops, "latent"), " and ", counted(captions, "caption"), "; ", found,
                  " were cached already.");
}

} // namespace

void TestDataLoader::bucketsAreKohyas() {
    std::set<Size> expected{{512, 512}};
    for (const Size size :
         {Size{448, 576}, {384, 640}, {320, 704}, {320, 768}, {256, 832}, {256, 896}, {256, 960}, {256, 1024}})
        expected.insert({size, {size.height, size.width}});
    const Buckets buckets = bucketsAt(512);
    QCOMPARE(buckets.sizesAt(512), std::vector(expected.begin(), expected.end()));
    QCOMPARE(buckets.of({4000, 3000}), (Size{576, 448}));
    QCOMPARE(buckets.of({1080, 1920}), (Size{384, 640}));
    QCOMPARE(buckets.of({9000, 10}), (Size{1024, 256}));
    QCOMPARE(bucketsAt(512, {.enabled = false}).sizesAt(512), (std::vector<Size>{{512, 512}}));
    QCOMPARE(bucketsAt(64).sizesAt(64).size(), 17);
    VERIFY_CONTAINS(errorOf([] { bucketsAt(512, {.step = 60}); }), "a multiple of 8");
}

void TestDataLoader::everyEpochUsesEveryImageWhateverTheBatch() {
    Dataset dataset;
    std::vector<size_t> items;
    for (size_t index = 0; index < 40; ++index) {
        const Size oblong = index == 0 ? Size{10, 40} : Size{30, 20};
        dataset.images.push_back(
            {.info = {.size = index % 3 == 0 ? oblong : Size{9, 9}}, .imageSettings = {index == 3 ? 4 : 1}});
        items.insert(items.end(), dataset.images.back().imageSettings.repeats, index);
    }
    const auto epochOrder = [&](int64_t seed, int64_t epoch, int64_t batchSize) {
        std::vector<size_t> order;
        DataOrder source(dataset, recipeAt(512, {}, seed));
        for (Position position{epoch, 0}; position.epoch == epoch;) {
            const DataOrder::Slice slice = source.take(position, batchSize);
            std::ranges::transform(slice.items, std::back_inserter(order), &SizedImage::image);
            position = slice.next;
        }
        return order;
    };
    QCOMPARE(epochOrder(1, 0, 4), epochOrder(1, 0, 3));
    QCOMPARE(epochOrder(1, 0, 4), epochOrder(1, 0, 64));
    QVERIFY(epochOrder(1, 0, 4) != epochOrder(1, 1, 4));
    QVERIFY(epochOrder(1, 0, 4) != epochOrder(2, 0, 4));

    int lonerComesLast = 0;
    int switches = 0;
    for (int64_t epoch = 0; epoch < 4300; ++epoch) {
        const std::vector<size_t> order = epochOrder(1, epoch, 8);
        QVERIFY(std::ranges::is_permutation(order, items));
        lonerComesLast += order.back() == 0 ? 1 : 0;
        for (size_t place = 1; place < order.size(); ++place)
            switches += (order[place] % 3 == 0) != (order[place - 1] % 3 == 0) ? 1 : 0;
    }
    QCOMPARE_LT(std::abs(lonerComesLast - 100), 35); // No likelier to be alone in a short batch.
    QCOMPARE_LT(switches / 4300, 10);                // A plain shuffle has 20.
}

void TestDataLoader::usesEachVariant() {
    const DatasetImage image{.info = {.size = {300, 100}},
                             .text = "a, b, c, d, e\nother",
                             .imageSettings = {.prefix = "sks, ", .flip = true, .randomCrop = true}};
    const CaptionSettings settings{.dropout = 0.25, .shuffle = true, .keepTags = 2};
    std::map<std::string, int> captions;
    std::set<std::pair<int64_t, bool>> crops;
    for (int64_t step = 0; step < 8000; ++step) {
        const Variant variant = chooseVariant(image, settings, {1, step, 0});
        ++captions[captionOf(image, settings, variant.caption)];
        const Crop crop = cropOf(image, {64, 64}, variant.crop);
        crops.emplace(crop.left, crop.mirrored);
    }
    QCOMPARE_LT(std::abs(captions.extract("").mapped() - 2000), 150);
    QCOMPARE_LT(std::abs(captions.extract("sks, other").mapped() - 3000), 150);
    QCOMPARE_GE(captions.size(), 3);
    for (const auto& [caption, count] : captions)
        QVERIFY(caption.starts_with("sks, a, b, ") && std::ranges::is_permutation(caption, image.caption()));
    QCOMPARE(crops.size(), 10);
    QCOMPARE(*crops.begin(), (std::pair<int64_t, bool>(0, false)));
    QCOMPARE(*crops.rbegin(), (std::pair<int64_t, bool>(200, true)));

    const Image pair{{2, 1}, {1, 2, 3, 4, 5, 6}};
    QCOMPARE(applyCrop(pair, pair.size, {0, 0, pair.size, pair.size, true}).rgb,
             (std::vector<uint8_t>{4, 5, 6, 1, 2, 3}));
}

void TestDataLoader::eachImageWeighsTheSameWhateverItsCompany() {
    const auto model = openModel({.base = miniSd()}, at::kCPU);
    for (const Role role : allRoles)
        model->load(role);
    const std::string wordy = "1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7 ";
    std::vector<Example> batch;
    double sum = 0;
    for (const auto& [width, caption] : std::vector<std::pair<int64_t, std::string>>{
             {4, "one"}, {12, "two"}, {4, wordy + "fire"}, {4, "tree"}, {4, ""}}) {
        batch.push_back(makeExample(*model, at::ones({1, 4, 4, width}), caption, {1, 1, std::ssize(batch)}));
        sum += accumulateGradients(*model, {&batch.back(), 1}, {.microBatch = 1}).loss;
    }
    QCOMPARE_LT(std::abs(accumulateGradients(*model, batch, {.microBatch = 8}).loss / (sum / 5) - 1), 1e-5);

    const double withFire =
        accumulateGradients(*model, {&batch[2], 1}, {.microBatch = 1}).loss; // The last word counts.
    batch[2].caption = wordy + "water";
    QVERIFY(accumulateGradients(*model, {&batch[2], 1}, {.microBatch = 1}).loss != withFire);
}

void TestDataLoader::theStepsShownAreTheStepsTaken() {
    MixedRun run({"data.0.repeats=2", "data.0.leave_out=[3.png, 9.png]", "batch_size=5"});
    const Recipe recipe = run.request.draft.resolve("sd");
    QCOMPARE(plannedSteps(recipe, scanDataset(recipe.data).countWithRepeats()), 8);
    QCOMPARE(run.train(), "");
    QCOMPARE(readManifest(run.folder.checkpoint(8)).position, (Position{2, 0}));
    QCOMPARE(run.savedSteps(), std::vector<int64_t>{8});
    QCOMPARE(run.folder.readData().images.size(), 8);
    VERIFY_CONTAINS(run.notices(), "`leave_out` names 9.png");
}

void TestDataLoader::trainsAndCachesEveryResolution() {
    const OwnCache cache;
    MixedRun run({"resolution=[16, 32, 24]", "epochs=1"});
    QCOMPARE(run.trainAfresh(), encoded(27, 9, 0));
    VERIFY_CONTAINS(run.all<RunStarted>().at(0).summary, "9 images at 16, 24 and 32 px, for 7 steps");
    VERIFY_CONTAINS(contentOf(run.folder.recipe()), "\nresolution: [16, 24, 32]\n");
    QCOMPARE(readManifest(run.folder.checkpoint(7)).position, (Position{1, 0}));

    // The squares of 50 px are trained once at 48 px, and the others once at 88 x 40.
    run.trainAfresh({"resolution=[64, 96]", "buckets.upscale=false"});
    VERIFY_CONTAINS(run.all<RunStarted>().at(0).summary, "for 3 steps");
    QVERIFY(run.notices().find("upscaled") == std::string::npos);
    VERIFY_CONTAINS(run.trainAfresh({"resolution=[17, 32]"}), "`resolution` is 17");
}

void TestDataLoader::warmColdAndResumedRunsAreEqual_data() {
    QTest::addColumn<QString>("setting");
    QTest::newRow("fp32") << "precision=fp32";
    QTest::newRow("bf16") << "precision=bf16";
    QTest::newRow("tag dropout") << "captions.tag_dropout=0.3";
    QTest::newRow("the text encoder trains for a while")
        << "groups=[{name: a, match: '*.to_k'}, {name: t, match: '*.fc1', lr: 0.1, from_step: 1, until_step: 3}]";
}

void TestDataLoader::warmColdAndResumedRunsAreEqual() {
    QFETCH(const QString, setting);
    MixedRun run(
        {"data.0={flip: true, random_crop: true}", "captions={shuffle: true, dropout: 0.2}", setting.toStdString()});
    run.scratch.write("data/0.txt", "1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7\nshort");
    std::optional<OwnCache> cache(std::in_place);
    VERIFY_CONTAINS(run.trainAfresh(), "; 0 were cached already");
    const std::string cold = run.stateAt(6);
    VERIFY_CONTAINS(run.trainAfresh(), "Encoded 0 latents and 0 captions");
    QVERIFY(run.stateAt(6) == cold);

    fs::remove_all(run.folder.root);
    QCOMPARE(run.train(4), "");
    cache.emplace();
    QCOMPARE(run.resume(), "");
    QVERIFY(run.stateAt(6) == cold);

    run.request.stopAt = 0;
    qputenv("BURNISH_CACHE", run.scratch.write("not a folder", "").c_str());
    run.trainAfresh();
    VERIFY_CONTAINS(run.notices(), "goes on without caching");
    QVERIFY(run.stateAt(6) == cold);
}

void TestDataLoader::resumesExactlyWithResolutionsAndShares() {
    MixedRun run({"resolution=[24, 56]", "buckets.upscale=false", "batch_size=7", "steps=9"});
    run.scratch.write("few/a.png", png(20, {60, 60}));
    run.request.draft.addData({run.scratch / "data", run.scratch / "few"});
    run.request.draft.addAssignment("data.1.share=0.35");
    QCOMPARE(run.train(), "");
    QCOMPARE(readManifest(run.folder.checkpoint(9)).epochItems, 28); // 18 are 65 % of it.
    const std::string unbroken = run.stateAt(9);

    fs::remove_all(run.folder.root);
    QCOMPARE(run.train(5), "");
    QCOMPARE(run.resume(), "");
    QVERIFY(run.stateAt(9) == unbroken && run.all<ResumeChangesFound>().empty());
}

void TestDataLoader::anEpochInAnotherOrderStartsAgain() {
    for (const auto& [change, steps] :
         std::map<std::string, int64_t>{{"data.0.flip=true", 6}, {"buckets.enabled=false", 7}}) {
        MixedRun run;
        QCOMPARE(run.train(1), "");
        QCOMPARE(run.resume({change}), "");
        QCOMPARE(run.all<RunEnded>().back().step, steps);
        QCOMPARE(run.notices().find("starts again") != std::string::npos, steps == 7);
    }
}

void TestDataLoader::rebuildsJustWhatAnEditAffects() {
    const OwnCache cache;
    MixedRun run;
    QCOMPARE(run.trainAfresh(), encoded(9, 9, 0));
    run.scratch.write("data/1.txt", "another");
    QCOMPARE(run.trainAfresh(), encoded(0, 1, 17));
    run.scratch.write("data/2.png", png(99));
    fs::rename(run.scratch / "data/3.png", run.scratch / "data/3.jpeg");
    QCOMPARE(run.trainAfresh(), encoded(1, 0, 17));
    QCOMPARE(run.trainAfresh({"resolution=40"}), encoded(9, 0, 9));
    QCOMPARE(run.trainAfresh({"model.clip_skip=2"}), encoded(0, 9, 9));

    const fs::path vae = run.scratch.copy(miniSd() / "vae", "vae");
    QCOMPARE(run.trainAfresh({concat("model.vae=", vae)}), encoded(0, 0, 18));
    damage(vae / "diffusion_pytorch_model.safetensors");
    QCOMPARE(run.trainAfresh({concat("model.vae=", vae)}), encoded(9, 0, 9));
}

void TestDataLoader::rebuildsADamagedEntry() {
    const OwnCache cache;
    MixedRun run;
    run.trainAfresh();
    const std::string state = run.stateAt(6);
    for (const fs::path& entry : cache.entries()) {
        std::string bytes = contentOf(entry);
        bytes[bytes.size() / 2] ^= 1;
        writeDurably(entry, bytes.substr(0, entry.string().back() < '8' ? bytes.size() : 5));
    }
    QCOMPARE(run.trainAfresh(), encoded(9, 9, 0));
    QVERIFY(run.stateAt(6) == state);
    QCOMPARE(run.trainAfresh(), encoded(0, 0, 18));
}

void TestDataLoader::interruptedCachingKeepsItsWork() {
    const OwnCache cache;
    MixedRun run;
    Channel channel;
    channel.setRelay(
        [&](bool) { return cache.entries().size() > 4 ? std::optional<Command>(Request::Stop) : std::nullopt; });
    train(run.request, channel);
    QVERIFY(!fs::exists(run.folder.root));
    QCOMPARE(run.trainAfresh(), encoded(5, 9, 4)); // The fifth entry was the scan's.
}

void TestDataLoader::anEncoderInTrainingIsNotCached() {
    const OwnCache cache;
    MixedRun run({"groups={name: t, match: 'text_encoder.*', lr: 0.1}"});
    QCOMPARE(run.trainAfresh(), encoded(9, 0, 0));
    QCOMPARE(cache.entries().size(), 9 + 1);

    MixedRun frozen; // The base's states do not stand in for those of the trained encoder.
    QCOMPARE(frozen.trainAfresh(), encoded(0, 9, 9));
    QCOMPARE(run.resume({"epochs=3", "groups={name: a, match: '*.to_k'}"}), "");
    VERIFY_CONTAINS(run.all<RunStarted>().at(0).summary, encoded(0, 9, 9));
}

void TestDataLoader::encodesLateWhatIsMissingOrNamesTheFile() {
    const OwnCache cache;
    MixedRun run({"batch_size=9", "epochs=200", "resolution=8", "data.0.flip=true"});
    QCOMPARE(run.train(1), "");
    Channel channel;
    const OpenedRun opened = openRun({.from = run.folder.root}, channel);
    const DeviceChoice device = chooseDevice("");
    std::unique_ptr<Family> family = openModel(opened.source.draft.model(), device.device);
    const RunPlan plan = planRun(opened.source, *family, {device}, channel);
    const auto model = loadModel(std::move(family), plan, channel);
    DataLoader loader(plan, *model, 0, channel);
    WorkerGroup nobody(channel);
    loader.fillCache(1, nobody); // Nothing, so each image is encoded as its step comes.
    QCOMPARE(loader.take(2, {1, 0}).examples.size(), 9);
    for (const fs::path& entry : cache.entries())
        fs::remove(entry);
    run.scratch.write("data/4.png", png(44));
    VERIFY_CONTAINS(errorOf([&] { DataLoader(plan, *model, 0, channel).take(2, {1, 0}); }), "4.png has changed");
}

void TestDataLoader::evictsTheOldestThatNobodyHolds() {
    const OwnCache own;
    qputenv("BURNISH_CACHE_GIB", "0.001"); // Room for three of these.
    const auto restore = qScopeGuard([] { qunsetenv("BURNISH_CACHE_GIB"); });
    Cache cache;
    std::optional<Cache> liveRun(std::in_place);
    const auto keyOf = [](int index) { return Cache::keyOf(toText(index)); };
    for (int index = 0; index < 6; ++index) {
        cache.write(keyOf(index), std::string(300'000, 'x'));
        fs::last_write_time(cache.pathOf(keyOf(index)),
                            fs::file_time_type::clock::now() - std::chrono::hours(9 - index));
    }
    const fs::path usersOwn = cache.pathOf(keyOf(0)).replace_filename("thesis");
    writeDurably(usersOwn, "precious");
    const auto kept = [&] {
        cache.trim();
        std::string indexes;
        for (int index = 0; index < 7; ++index)
            indexes += isFile(cache.pathOf(keyOf(index))) ? toText(index) : "";
        return indexes;
    };
    liveRun->hold(keyOf(0));
    QVERIFY(cache.read(keyOf(1)));
    QCOMPARE(kept(), "015");
    liveRun.reset();
    cache.write(keyOf(6), std::string(300'000, 'x'));
    QCOMPARE(kept(), "156");
    QVERIFY(isFile(usersOwn));

    qputenv("BURNISH_CACHE_GIB", "0");
    MixedRun run;
    run.trainAfresh();
    VERIFY_CONTAINS(run.notices(), "has filled the cache's cap");
    QCOMPARE(own.entries(), std::vector{usersOwn});
}

REGISTER_SUITE(TestDataLoader)
#include "test_data_loader.moc"
