#include "data/image_file.h"
#include "runs/locked_run.h"
#include "session/inference_session.h"
#include "support/golden.h"
#include "support/tiny_run.h"

#include <sys/resource.h>

using namespace burnish;
using namespace burnish::testing;

class TestTrainer : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void checkpointHoldsOnlyWhatWasTrained();
    void checkpointReproducesItsSample_data();
    void checkpointReproducesItsSample();
    void onlyTheRecipeDecidesTheBytes();
    void savesOnEachTrigger();
    void learnsNewKanji();
    void pausesContinuesAndSavesOnStop();
    void givesWayOnlyToAWindow_data();
    void givesWayOnlyToAWindow();
    void refusalLeavesTheFolderAsItWas();
    void warnsOfWhatTheScanFinds();
    void aTriggerIsCaptionEnough();
    void damagedCheckpointIsPassedOver();
    void samplingNoticesAChangedBase();
    void samplesTheAverageOnlyWhenAsked();
    void takesRequestsThroughItsFolder();
};

namespace {

template <class Wanted>
bool waitFor(Session& session) {
    bool seen = false;
    return QTest::qWaitFor(
        [&] {
            for (const Event& event : session.takeEvents())
                seen |= std::holds_alternative<Wanted>(event);
            return seen;
        },
        patience);
}

} // namespace

void TestTrainer::checkpointHoldsOnlyWhatWasTrained() {
    TinyRun run({loraGroups});
    QCOMPARE(run.train(), "");
    const NamedTensors weights = SafetensorsFile(run.folder.checkpoint(4) / weightsName).readAll();
    const NamedTensors moments = SafetensorsFile(run.folder.checkpoint(4) / optimizerName).readAll();
    const Manifest manifest = readManifest(run.folder.checkpoint(4));

    QCOMPARE(manifest.adapters.size(), 7 * 8 + 1); // Seven transformers, and conv_in.
    QCOMPARE(weights.size(), 2 * manifest.adapters.size() + 2);
    QCOMPARE(moments.size(), 3 * weights.size());
    for (const auto& [name, tensor] : weights) {
        QVERIFY2(tensor.scalar_type() == at::kFloat && tensor.any().item<bool>(), name.c_str());
        QCOMPARE(moments.at(name + ".step").item<double>(), 4.0);
    }
    QCOMPARE(manifest.adapters.at("unet.conv_in").alpha, 5.0);
    QCOMPARE(manifest.position, (Position{1, 6}));
    QCOMPARE(manifest.baseFingerprints.size(), 3);
    QCOMPARE(readMetrics(run.folder.metrics()).size(), 4);
    QVERIFY(contentOf(run.folder.recipe()).find("micro_batch: 6") != std::string::npos);
}

void TestTrainer::checkpointReproducesItsSample_data() {
    QTest::addColumn<QString>("groups");
    QTest::newRow("adapters") << loraGroups;
    QTest::newRow("full") << "groups.unet.lr=1e-3";
}

void TestTrainer::checkpointReproducesItsSample() {
    QFETCH(const QString, groups);
    TinyRun run({groups.toStdString(), "preview.prompts=[rain]"});
    QCOMPARE(run.train(), "");
    const ImageFile preview = readImage(run.folder.sample(4, 2));
    QCOMPARE(preview.text.at("prompt"), "rain");
    QCOMPARE(preview.text.at("seed"), readImage(run.folder.sample(0, 2)).text.at("seed"));
    QVERIFY(preview.image != readImage(run.folder.sample(0, 2)).image);

    const fs::path out = run.scratch / "sample.png";
    sampleToFile(
        {.checkpoint = run.folder.root, .out = out, .prompt = "rain", .seed = std::stoul(preview.text.at("seed"))},
        [](const Event&) {});
    const Image generated = readImage(out).image;
    QVERIFY(psnr(at::tensor(generated.rgb, at::kByte), at::tensor(preview.image.rgb, at::kByte)) > 60);
}

void TestTrainer::onlyTheRecipeDecidesTheBytes() {
    const std::string first = "{name: a, match: '*.to_q', lr: 0.01}";
    const std::string second = "{name: b, method: full, match: 'text_encoder.*'}";
    const std::string groups = concat("groups=[", first, ",", second, "]");
    TinyRun plain({groups, "preview.every_steps=0"});
    TinyRun watched(
        {concat("groups=[", second, ",", first, "]"), "preview.every_steps=1", "save={every_steps: 1, keep: 0}"});
    TinyRun stopped({groups});
    TinyRun reseeded({groups, "seed=2"});
    for (TinyRun* run : {&plain, &watched, &stopped, &reseeded})
        QCOMPARE(run->train(run == &stopped ? 2 : 0), "");
    QVERIFY(watched.stateAt(4) == plain.stateAt(4));
    QVERIFY(stopped.stateAt(2) == watched.stateAt(2));
    QVERIFY(reseeded.stateAt(4) != plain.stateAt(4));
    QCOMPARE(stopped.savedSteps(), std::vector<int64_t>{2});
    QVERIFY(plain.folder.sampleFolders().empty());
}

void TestTrainer::savesOnEachTrigger() {
    TinyRun run({loraGroups, "epochs=3", "save={every_steps: 4, every_epochs: 2, keep: 0}"});
    QCOMPARE(run.train(), "");
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{4, 6, 8, 9}));
    TinyRun timed({loraGroups, "save={every_minutes: 1e-9, keep: 0}"});
    QCOMPARE(timed.train(), "");
    QCOMPARE(timed.savedSteps(), (std::vector<int64_t>{1, 2, 3, 4}));
}

void TestTrainer::learnsNewKanji() {
    const Scratch data;
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(exampleImages()), {}))
        if (std::distance(fs::directory_iterator(data.path()), {}) < 4) // Two images and their captions.
            data.copy(path, path.filename());
    TinyRun run({"steps=150", "batch_size=2", "resolution=64", "preview.steps=10"});
    run.request.draft.addData({data.path()});
    QCOMPARE(run.train(), "");

    for (const size_t slot : {0, 1}) {
        const auto likeness = [&](int64_t step) {
            return psnr(at::tensor(readImage(run.folder.sample(step, slot)).image.rgb, at::kByte),
                        at::tensor(readImage(run.folder.target(slot)).image.rgb, at::kByte));
        };
        qInfo("%.1f dB before, %.1f dB after", likeness(0), likeness(150));
        QVERIFY(likeness(150) > likeness(0) + 6);
    }
}

void TestTrainer::pausesContinuesAndSavesOnStop() {
    TinyRun run({loraGroups, "steps=100000"});
    Session session(run.request);
    QVERIFY(waitFor<StepFinished>(session));
    session.send(Request::Pause);
    QVERIFY(waitFor<RunPaused>(session));
    QTest::qWait(300);
    QVERIFY(session.takeEvents().empty());
    VERIFY_CONTAINS(run.train(), "already holds a run");
    VERIFY_CONTAINS(run.resume(), "Another Burnish is training");

    session.send(Request::Train);
    QVERIFY(waitFor<StepFinished>(session));
    session.send(Request::Pause);
    session.send(Request::Stop);
    QVERIFY(waitFor<RunEnded>(session));
    QCOMPARE(run.savedSteps(), std::vector{readMetrics(run.folder.metrics()).back().step});
}

void TestTrainer::givesWayOnlyToAWindow_data() {
    QTest::addColumn<bool>("interactive");
    QTest::newRow("in a terminal") << false;
    QTest::newRow("in the window") << true;
}

void TestTrainer::givesWayOnlyToAWindow() {
    QFETCH(const bool, interactive);
    const int own = getpriority(PRIO_PROCESS, 0);
    if (own > 9)
        QSKIP("The tests already run at a low priority.");
    TinyRun run({loraGroups, "steps=100000"});
    run.request.interactive = interactive;
    run.request.devices = "cpu";
    Session session(run.request);
    QVERIFY(waitFor<StepFinished>(session));
    const auto givesWay = [&](const fs::path& thread) {
        return getpriority(PRIO_PROCESS, std::stoi(thread.filename())) == own + 10;
    };
    QCOMPARE(std::ranges::any_of(entriesOf("/proc/self/task"), givesWay), interactive);
    QCOMPARE(getpriority(PRIO_PROCESS, 0), own);
}

void TestTrainer::refusalLeavesTheFolderAsItWas() {
    TinyRun unmatched({"groups.unet.match=nothing"});
    VERIFY_CONTAINS(unmatched.train(), "matches no layer");
    QVERIFY(!fs::exists(unmatched.folder.root));

    TinyRun occupied;
    occupied.scratch.write("run/thesis.txt", "precious");
    VERIFY_CONTAINS(occupied.train(), "already holds other files");
    QCOMPARE(std::distance(fs::directory_iterator(occupied.folder.root), {}), 1);

    TinyRun second;
    const LockedRun first(second.folder.root, LockedRun::Kind::New);
    VERIFY_CONTAINS(second.train(), "Another Burnish is training");
}

void TestTrainer::aTriggerIsCaptionEnough() {
    const Scratch data;
    data.copy(*std::set<fs::path>(fs::directory_iterator(exampleImages()), {}).begin(), "bare.png");
    TinyRun run({"steps=1", concat("data=[{path: ", data.path(), ", trigger: zxy}]")});
    QCOMPARE(run.train(), "");
    QVERIFY2(!toQString(run.notices()).contains("no caption"), qPrintable(toQString(run.notices())));
}

void TestTrainer::warnsOfWhatTheScanFinds() {
    const Scratch data;
    const fs::path image = *std::set<fs::path>(fs::directory_iterator(exampleImages()), {}).begin();
    data.copy(image, "bare.png");
    data.write("empty.png", "");
    data.write("orphan.txt", "a cat");
    TinyRun run({"steps=1", "resolution=72"});
    run.request.draft.addData({data.path()});
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.notices(), "1 image will be trained with no caption");
    VERIFY_CONTAINS(run.notices(), "1 image will be upscaled");
    VERIFY_CONTAINS(run.notices(), concat(data / "empty.png", " is empty"));
    VERIFY_CONTAINS(run.notices(), "Caption files that go with no image");
}

void TestTrainer::damagedCheckpointIsPassedOver() {
    TinyRun run({loraGroups, "save.every_steps=2"});
    QCOMPARE(run.train(), "");
    damage(run.folder.checkpoint(4) / weightsName);

    std::string skipped;
    QCOMPARE(openCheckpoint(run.folder.root, [&](const Notice& notice) { skipped = describe(notice); }).manifest.step,
             2);
    VERIFY_CONTAINS(skipped, "weights.safetensors is damaged");
    VERIFY_CONTAINS(errorOf([&] { openCheckpoint(run.folder.checkpoint(4), {}); }), "checksum");
}

void TestTrainer::samplingNoticesAChangedBase() {
    TinyRun run({loraGroups});
    const fs::path model = run.scratch.copy(miniSd(), "model");
    run.request.draft.addLiteral("model", model, "the test");
    QCOMPARE(run.train(), "");
    NamedTensors tensors = SafetensorsFile(model / "text_encoder/model.safetensors").readAll();
    tensors["final_layer_norm.bias"] += 1;
    writeSafetensors(model / "text_encoder/model.safetensors", tensors);

    const auto errorText = [&](const std::string& named) {
        return errorOf([&] {
            sampleToFile({.model = named, .checkpoint = run.folder.root, .out = run.scratch / "a.png"},
                         [](const Event&) {});
        });
    };
    VERIFY_CONTAINS(errorText(""), "text_encoder is not the one that");
    fs::remove_all(model);
    VERIFY_CONTAINS(errorText(""), "Point to its new place (--model");
    QCOMPARE(errorText(miniSd()), "no error");
    VERIFY_CONTAINS(errorText(tinyModel("tiny-sd1")), "does not fit this model");
}

void TestTrainer::samplesTheAverageOnlyWhenAsked() {
    TinyRun useEma({loraGroups, "ema=0.9"});
    TinyRun plain({loraGroups});
    QCOMPARE(useEma.train(), "");
    QCOMPARE(plain.train(), "");
    QVERIFY(contentOf(useEma.folder.checkpoint(4) / weightsName) ==
            contentOf(plain.folder.checkpoint(4) / weightsName));
    const auto generate = [&](const TinyRun& run, bool ema, Precision precision = Precision::Auto) {
        sampleToFile(
            {.checkpoint = run.folder.root, .out = run.scratch / "a.png", .precision = precision, .useEma = ema},
            [](const Event&) {});
        return at::tensor(readImage(run.scratch / "a.png").image.rgb, at::kByte);
    };
    const at::Tensor live = generate(plain, false);
    QVERIFY(generate(useEma, false).equal(live));
    QVERIFY(!generate(useEma, true).equal(live));
    VERIFY_CONTAINS(errorOf([&] { generate(plain, true); }), "has no EMA weights");
    const double likeness = psnr(generate(plain, false, Precision::Bf16), live);
    QVERIFY(likeness > 25 && std::isfinite(likeness));
}

void TestTrainer::takesRequestsThroughItsFolder() {
    const TinyRun run({loraGroups, "steps=100000"});
    Session trainer(run.request);
    QVERIFY(waitFor<StepFinished>(trainer));
    sendCommand(run.folder, {.id = "an earlier holder"}, Request::Stop);
    trainer.takeEvents();
    QVERIFY(waitFor<StepFinished>(trainer) && waitFor<StepFinished>(trainer));

    Session follower(run.folder);
    QVERIFY(waitFor<StepFinished>(follower));
    follower.send(Request::Pause);
    QVERIFY(waitFor<RunPaused>(follower));
    follower.send(Request::Stop);
    QVERIFY(waitFor<RunEnded>(follower));
    QVERIFY(!holderOf(run.folder) && !wasInterrupted(run.folder));
    QCOMPARE(run.savedSteps(), std::vector{readMetrics(run.folder.metrics()).back().step});
}

REGISTER_SUITE(TestTrainer)
#include "test_trainer.moc"
