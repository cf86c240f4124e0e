#include "core/write_lock.h"
#include "data/masks.h"
#include "runs/diff.h"
#include "runs/export_target.h"
#include "runs/run_summaries.h"
#include "runs/saved_state.h"
#include "session/display_text.h"
#include "session/import_job.h"
#include "session/lr_sweep.h"
#include "session/setup_queries.h"
#include "support/datasets.h"
#include "support/exchange.h"
#include "support/golden.h"
#include "support/method_run.h"

#include <future>

using namespace burnish;
using namespace burnish::testing;

class TestMethods : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void exportComesBackAsItWent_data();
    void exportComesBackAsItWent();
    void embeddingBesideALoraGetsAFileOfItsOwn();
    void changesOfMethodOrOptimizerNeedAFreshStart();
    void refusesWhatCannotWork_data();
    void refusesWhatCannotWork();
    void generatesRegularisationImagesAndLoadsThemInPairs();
    void waitsForAnotherRunsRegularisationImages();
    void readsMasksFromFilesAndTransparency();
    void regularisationImagesAndMasksMayLieAmongTheImages();
    void maskWeighsTheLossAndIsPartOfTheData();
    void stopsEarlyAtTheSameStepAfterAResume();
    void sweepSuggestsALearningRateThatLearns();
};

namespace {

void ignore(const Notice&) {}

Diff diffOf(const std::string& a, const std::string& b) {
    return compare(openSides(a, b, ignore), ignore, [](int64_t, int64_t) {});
}

// Its left half is white.
std::string halfMask(Size size) {
    Image mask = plain(size, 0);
    for (size_t index = 0; index < mask.rgb.size(); ++index)
        mask.rgb[index] = static_cast<int64_t>(index / 3) % size.width < size.width / 2 ? 255 : 0;
    return encodePng(mask);
}

} // namespace

void TestMethods::exportComesBackAsItWent_data() {
    QTest::addColumn<QString>("method");
    QTest::addColumn<QString>("change");
    for (const Method method : methodSpecs())
        if (method != methods::full())
            QTest::newRow(method->key.c_str()) << toQString(method->key) << "seed=1";
    QTest::newRow("lokr with a low-rank w2") << "lokr" << "groups.a.rank=1";
    QTest::newRow("dora along the outputs") << "dora" << "groups.a.dora_axis=outputs";
}

void TestMethods::exportComesBackAsItWent() {
    QFETCH(const QString, method);
    QFETCH(const QString, change);
    TinyRun run(quickly(method.toStdString(), {"groups.a.lr=0.2", change.toStdString()}));
    QCOMPARE(run.train(), "");
    QVERIFY(isFile(run.folder.exportOf(4)));
    const Diff trained = diffOf("", run.folder.root);
    QVERIFY(!trained.tensors.empty() && trained.unmovedLayers().empty());

    for (const ExportFormat format : {ExportFormat::Kohya, ExportFormat::Peft, ExportFormat::Torch}) {
        const fs::path place =
            run.scratch / concat("export", static_cast<int>(format), isFolderFormat(format) ? "" : ".safetensors");
        const std::string errorText =
            errorOf([&] { exported({.source = run.folder.root, .format = format, .out = place}); });
        if (format == ExportFormat::Peft && std::string_view(QTest::currentDataTag()) == "dora") {
            VERIFY_CONTAINS(errorText, "set `dora_axis: outputs`");
            continue;
        }
        QCOMPARE(errorText, "no error");
        ImportRequest request{.source = place, .out = concat(place, "-run")};
        request.draft.addLiteral("model", tinyModel("tiny-sd1"), "the test");
        request.draft.addData({exampleImages()});
        importRun(request, ignore, ignoreProgress);
        QVERIFY(diffOf(run.folder.root, request.out).identical());
        QCOMPARE(run.perform({.stopAt = 1, .from = request.out}, {"data.0.trigger=zxy", "resolution=16",
                                                                  "preview.every_steps=0", "validate.every_steps=0"}),
                 "");
    }
    if (method == "embedding")
        return;
    const fs::path merged = exported(
        {.source = run.folder.root, .format = ExportFormat::Diffusers, .out = run.scratch / "merged", .merge = true});
    const at::Tensor base = water({.model = tinyModel("tiny-sd1")});
    QVERIFY(psnr(water({.model = merged}), water({.checkpoint = run.folder.root})) >
            psnr(base, water({.model = merged})) + 10);
    QVERIFY(psnr(base, water({.checkpoint = run.folder.root, .strength = 0})) > 55);
}

void TestMethods::embeddingBesideALoraGetsAFileOfItsOwn() {
    TinyRun run(quickly(
        "lora", {concat("groups=[{name: w, lr: 0.1, method: embedding, token: zxy, starts_as: tree, vectors: 2}",
                        ", {name: a, match: unet.conv_in, rank: 2}]"),
                 "save={every_steps: 2, keep: 1}"}));
    QCOMPARE(run.train(2), "");
    const fs::path mine = run.scratch.write(run.folder.exportOf(2).replace_extension(".mine.safetensors"), "");
    QCOMPARE(run.resume(), "");
    QVERIFY(fs::remove(mine)); // Pruning has spared it.
    std::set<std::string> names;
    for (const fs::path& file : entriesOf(run.folder.exportsFolder()))
        names.insert(file.filename());
    const std::string stem = run.folder.exportOf(4).stem();
    QCOMPARE(join(names, " "), concat(stem, ".safetensors ", stem, ".zxy.safetensors"));

    const fs::path file =
        exported({.source = run.folder.root, .format = ExportFormat::Kohya, .out = run.scratch / "both.safetensors"});
    const fs::path folder =
        exported({.source = run.folder.root, .format = ExportFormat::Diffusers, .out = run.scratch / "both"});
    QVERIFY(diffOf(run.folder.root, file).identical() && diffOf(run.folder.root, folder).identical());
    QCOMPARE(diffOf(run.folder.root, folder / "learned_embeds.safetensors").unmovedLayers().size(), 1);
    fs::remove(run.scratch / "both.zxy.safetensors");
    std::string notices;
    compare(
        openSides(run.folder.root, file, ignore), [&](const Notice& notice) { notices += describe(notice); },
        [](int64_t, int64_t) {});
    VERIFY_CONTAINS(notices, "the embedding `zxy`, which is missing");

    const auto model = loadedModel({.base = tinyModel("tiny-sd1")});
    const int64_t spelt = model->countTokens("azxy zxy2");
    weightDeltaOf(openCheckpoint(run.folder.root, ignore)).applyTo(model->trainableLayers());
    QCOMPARE(model->countTokens("ZXY, zxy"), 2 + 1 + 2);
    QCOMPARE(model->countTokens("azxy zxy2"), spelt);
    VERIFY_CONTAINS(run.resume({"steps=6", "groups.w.vectors=3"}), "the checkpoint holds 2 for `zxy`");

    QCOMPARE(ExportTarget{"a.safetensors"}.forEmbedding("<z*y>").path.string(), "a._z_y_.safetensors");
    for (const char* token : {"", "a/b"}) {
        const WeightDelta odd{
            .tensors = uncopied(
                {{embeddingTensor("text_encoder.embeddings.token_embedding", token),
                  model->trainableLayers().at("text_encoder.embeddings.token_embedding")->embeddings.at("zxy")}})};
        VERIFY_CONTAINS(errorOf([&] { odd.requireFits(model->metaLayers()); }), "does not fit this model");
    }
}

void TestMethods::changesOfMethodOrOptimizerNeedAFreshStart() {
    TinyRun run(quickly("lora", {"groups.a={dropout: 0, lr: 0.2}"}));
    QCOMPARE(run.train(3), "");
    VERIFY_CONTAINS(run.resume({"optimizer=lion"}), "cannot go on from another's state");
    VERIFY_CONTAINS(run.resume({"groups.a.method=dora"}), "has DoRA rank 2");
    const auto startFrom = [&](const std::string& method) {
        return run.perform({.folder = run.scratch / method, .stopAt = 1, .from = run.folder.root, .weightsOnly = true},
                           {"groups.a.method=" + method, "schedule.warmup=2"});
    };
    VERIFY_CONTAINS(startFrom("loha"), "cannot continue");
    QCOMPARE(startFrom("dora"), ""); // Its one step has a rate of 0.
    for (const TensorChange& change : diffOf(run.folder.root, run.scratch / "dora").tensors)
        QVERIFY2(change.relative() < 1e-4, change.name.c_str());
    VERIFY_CONTAINS(run.perform({.from = run.scratch / "dora"}, {"groups.a.dora_axis=outputs"}),
                    "with `dora_axis: inputs` on");
}

void TestMethods::refusesWhatCannotWork_data() {
    QTest::addColumn<QStringList>("settings");
    QTest::addColumn<QString>("reason");
    const auto add = [](const QStringList& settings, const char* reason) {
        QTest::newRow(reason) << settings << reason;
    };
    add({"optimizer=prodigy", "groups.a.lr=1e-4"}, "Prodigy finds its own learning rate");
    add({"optimizer=prodigy", "groups=[{name: a, match: unet.*, lr: 1}, {name: b, match: text*, lr: 0.5}]"},
        "differ in `lr`");
    add({"optimizer=prodigy", "groups.a={lr: 1, lora_plus: 4}"}, "`lora_plus` asks for two");
    add({"optimizer={name: prodigy, growth_rate: 1}"}, "could never grow");
    add({"optimizer={name: sgd, nesterov: true, momentum: 0}"}, "a kind of momentum");
    add({"schedule={name: exponential, floor: 0}"}, "can never reach");
    add({"groups.a.method=loha"}, "sets `dropout`, which `method: loha` has no use for");
    add({"groups=[{name: w, method: embedding}]"}, "has no `token`");
    add({"groups=[{name: w, method: embedding, token: a b}]"}, "cannot be `a b`");
    add({"groups=[{name: w, method: embedding, token: other}]"}, "No caption holds `other`");
    add({"groups=[{name: w, method: embedding, token: zxy}, {name: x, method: embedding, token: ZXY}]"}, "both claim");
    add({toQString(concat("model=", tinyModel("tiny-ddpm"))), "groups=[{name: w, method: embedding, token: zxy}]"},
        "has no CLIP encoder");
    add({"model={zero_terminal_snr: true, prediction: epsilon}"}, "needs v-prediction");
    add({"timesteps={min: 500, max: 500}"}, "There is no timestep");
    add({"validate.patience=2"}, "waits for measurements");
    add({"data.0.prior=true"}, "nothing new to learn");
    add({"data.0={masks: files, mask_folder: nowhere}"}, "There is no folder");
    add({"data=[{path: a}, {path: a, prior: true}]"}, "both as regularisation images and");
    add({"data.0.masks=alpha"}, "no image there has one");
    add({"data.0.mask_folder=masks"}, "would not be read");
}

void TestMethods::refusesWhatCannotWork() {
    QFETCH(const QStringList, settings);
    QFETCH(const QString, reason);
    TinyRun::Settings more;
    for (const QString& setting : settings)
        more.push_back(setting.toStdString());
    TinyRun run(quickly("lora", more));
    VERIFY_CONTAINS(run.train(), reason);
    QVERIFY(!isFolder(run.folder.root));
}

void TestMethods::generatesRegularisationImagesAndLoadsThemInPairs() {
    const Scratch scratch;
    const auto settingsWith = [&](const std::string& caption) {
        return quickly("lora", {concat("data=[{path: ", exampleImages(), "}, {path: ", scratch / "class",
                                       ", prior: true, caption: \"", caption, "\"}]"),
                                "prior={pictures: 3, weight: 0.5}", "epochs=1", "batch_size=6",
                                "timesteps={min: 300, max: 400}", "validate={every_steps: 2, hold_out: 0.25}"});
    };
    VERIFY_CONTAINS(TinyRun(settingsWith("")).train(), "no `caption` to generate them from");
    const auto settings = settingsWith("tree\\nrain");
    TinyRun unbroken(settings);
    QCOMPARE(unbroken.train(), "");
    VERIFY_CONTAINS(unbroken.notices(), "has generated 3 regularisation images");
    QCOMPARE(outlineOf(scanDataset({{scratch / "class"}})),
             "class-00000.png=tree; class-00001.png=rain; class-00002.png=tree");
    QCOMPARE(unbroken.savedSteps().back(), 2); // The 12 that are not held out make the epoch.
    for (const StepMetrics& step : readMetrics(unbroken.folder.metrics()))
        QVERIFY(step.examples.size() == 6 && std::ranges::all_of(step.examples, [](const ExampleMetrics& each) {
                    return each.timestep >= 300 && each.timestep < 400;
                }));

    TinyRun broken(settings);
    QCOMPARE(broken.train(1), "");
    QCOMPARE(broken.resume(), "");
    QVERIFY(broken.stateAt(2) == unbroken.stateAt(2) && broken.all<ResumeChangesFound>().empty());

    const Dataset dataset = unbroken.folder.readData();
    DataOrder order(dataset, storedRecipe(unbroken.folder.root));
    const std::vector<SizedImage> items = order.take({}, 6).items;
    QCOMPARE(items.size(), 12);
    for (const size_t image : {16, 17, 18})
        QCOMPARE(std::ranges::count(items.begin() + 6, items.end(), image, &SizedImage::image), 2);

    fs::rename(scratch / "class", scratch / "moved");
    VERIFY_CONTAINS(broken.resume({"epochs=2"}), "The images are not at");
    scratch.write("class/.DS_Store", "");
    VERIFY_CONTAINS(TinyRun(settings).train(), "There is no regularisation image");
}

void TestMethods::waitsForAnotherRunsRegularisationImages() {
    const Scratch scratch;
    const fs::path folder = scratch / "class";
    const TinyRun run(quickly(
        "lora", {concat("data=[{path: ", exampleImages(), "}, {path: ", folder, ", prior: true, caption: tree}]"),
                 "prior.pictures=2", "steps=2"}));
    Channel channel;
    std::future<void> training;
    bool hasEnded = false;
    {
        const WriteLock anothers(folder, [] {});
        training = std::async(std::launch::async, [&] { train(run.request, channel); });
        QVERIFY(catchMoment([&] {
            hasEnded = training.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
            return hasEnded || std::ranges::any_of(channel.takeEvents(), [](const Event& event) {
                       const auto* reached = std::get_if<StageReached>(&event);
                       return reached != nullptr && reached->activity.starts_with("Waiting");
                   });
        }));
        QVERIFY(!hasEnded);
        scratch.copy(exampleImages(), "class");
    }
    training.get();
    QCOMPARE(run.savedSteps().back(), 2);
    QCOMPARE(entriesOf(folder).size(), entriesOf(exampleImages()).size());
}

void TestMethods::readsMasksFromFilesAndTransparency() {
    const Scratch scratch;
    const Size size{16, 16};
    writeFiles(scratch, {{"set/a.png", png(1, size)},
                         {"set/a-masklabel.png", halfMask({8, 8})},
                         {"set/b.png", png(2, size)},
                         {"set/c.png", png(3, size)},
                         {"set/c-masklabel.png", halfMask({8, 16})},
                         {"set/d.png", png(4, size)},
                         {"set/d-masklabel.png", encodePng(plain(size, 0))},
                         {"set/e.png", png(5, size)},
                         {"set/e-masklabel.png", encodePng(plain(size, 1))},
                         {"masks/b.png", halfMask(size)}});
    QImage clear(16, 16, QImage::Format_RGBA8888);
    clear.fill(Qt::transparent);
    for (int place = 0; place < 8 * 16; ++place)
        clear.setPixelColor(place % 8, place / 8, Qt::black);
    QVERIFY(clear.save(toQString(scratch / "clear.png")));

    const Dataset beside = scanDataset({{.path = scratch / "set", .masks = MaskSource::Files}});
    QCOMPARE(outlineOf(beside), "a.png=; b.png=; !c.png; !d.png; !e.png");
    for (const char* part : {"the whole image counts", "Give it the image's aspect ratio", "leaves all of it out",
                             "nowhere brighter than 1 of"})
        VERIFY_CONTAINS(messagesOf(beside), part);
    const Dataset apart =
        scanDataset({{.path = scratch / "set", .masks = MaskSource::Files, .maskFolder = scratch / "masks"}});
    const Dataset alpha = scanDataset({{.path = scratch / "clear.png", .masks = MaskSource::Alpha}});
    for (const DatasetImage& image : {beside.images[0], apart.images[1], alpha.images[0]}) {
        const Image mirrored = prepareMask(image, {.kept = size, .scaled = {2, 1}, .mirrored = true});
        QCOMPARE(mirrored.rgb, (std::vector<uint8_t>{0, 0, 0, 255, 255, 255}));
    }
}

void TestMethods::regularisationImagesAndMasksMayLieAmongTheImages() {
    const Scratch scratch;
    writeFiles(scratch, {{"a/1.png", png(1, {8, 8})},
                         {"b/1.png", png(2, {8, 8})},
                         {"class/c.png", png(3)},
                         {"masks/a/1.png", halfMask({8, 8})},
                         {"masks/b/1.png", halfMask({4, 4})}});
    const Dataset dataset = scanDataset(
        {{.path = scratch.path(), .trigger = "zxy", .masks = MaskSource::Files, .maskFolder = scratch / "masks"},
         {.path = scratch / "class", .prior = true}});
    QCOMPARE(outlineOf(dataset), "a/1.png=zxy; b/1.png=zxy; c.png (class)=");
    QVERIFY(dataset.images[0].maskHash != dataset.images[1].maskHash);
}

void TestMethods::maskWeighsTheLossAndIsPartOfTheData() {
    const Scratch scratch;
    writeFiles(scratch, {{"a.png", png(1, {16, 16})}, {"a-masklabel.png", halfMask({16, 16})}});
    const auto firstLoss = [&](TinyRun& run) {
        return run.train(1).empty() ? readMetrics(run.folder.metrics()).front().loss : NAN;
    };
    const auto settingsWith = [&](const char* unmasked) {
        return quickly(
            "lora", {concat("data=[{path: ", scratch.path(), ", masks: files}]"), concat("loss.unmasked=", unmasked)});
    };
    TinyRun none(settingsWith("0"));
    TinyRun half(settingsWith("0.5"));
    TinyRun all(settingsWith("1"));
    const double inside = firstLoss(none);
    const double everywhere = firstLoss(all);
    QVERIFY(inside > 0.3 * everywhere && inside < 0.7 * everywhere);
    QVERIFY(std::abs(firstLoss(half) / ((inside + everywhere) / 2) - 1) < 1e-5);

    scratch.write("a-masklabel.png", halfMask({8, 8}));
    QCOMPARE(none.resume(), "");
    VERIFY_CONTAINS(none.all<ResumeChangesFound>().at(0).dataEdits, "crops or masks");
}

void TestMethods::stopsEarlyAtTheSameStepAfterAResume() {
    const auto settings = quickly("lora", {"steps=50", "validate={every_steps: 2, patience: 2, min_gain: 0.9}"});
    TinyRun run(settings);
    QCOMPARE(run.train(3), "");
    for (int twice = 0; twice < 2; ++twice) {
        QCOMPARE(run.resume(), "");
        QCOMPARE(run.all<RunEnded>().at(0).step, 6);
        QCOMPARE(run.all<RunEnded>().at(0).ending, Ending::Finished);
        VERIFY_CONTAINS(run.notices(),
                        "stops early, at step 6 of 50: the fixed-noise loss has not fallen by `validate.min_gain` "
                        "since step 2");
        const RunSummary summary = summariseRun(run.folder);
        QCOMPARE(summary.status, RunStatus::Finished);
        QCOMPARE(describe(summary, summary.newestIntact()), "Finished early, at step 6 of 50");
    }
    QCOMPARE(run.resume({"validate.patience=0"}, 7), "");
    QCOMPARE(summariseRun(run.folder).status, RunStatus::Stopped);
    QCOMPARE(run.savedSteps().back(), 7);

    QCOMPARE(run.resume({"validate.patience=2", "schedule.warmup=8"}), "");
    QCOMPARE(run.savedSteps().back(), 12);
}

void TestMethods::sweepSuggestsALearningRateThatLearns() {
    const TinyRun::Settings settings{"groups=[{name: a, method: full, match: unet.*, lr: 2.0e-7}, {name: b, method: "
                                     "full, match: text*, lr: 1.0e-7}]",
                                     "batch_size=4", "steps=12", "preview.every_steps=0"};
    TinyRun run(settings);
    const LrSweep sweep = sweepLearningRates({run.request.draft, "", 24}, ignore, ignoreProgress);
    QVERIFY(sweep.points.size() > 6 && sweep.points.back().loss > sweep.firstLoss);
    QCOMPARE(sweep.groupRates.at("a"), sweep.suggestion.value_or(0));
    QCOMPARE(sweep.groupRates.at("b"), sweep.groupRates.at("a") / 2);

    for (const auto& [group, rate] : sweep.groupRates)
        run.request.draft.addAssignment(concat("groups.", group, ".lr=", rate));
    QCOMPARE(run.train(), "");
    QVERIFY(readManifest(run.folder.checkpoint(12)).validation.value_or(Validation{INFINITY}).loss <
            0.9 * run.all<RunStarted>().at(0).firstValLoss.value_or(0));
}

REGISTER_SUITE(TestMethods)
#include "test_methods.moc"
