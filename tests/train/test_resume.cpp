#include "formats/safetensors.h"
#include "runs/diff.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

class TestResume : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void matchesAnUnbrokenRun_data();
    void matchesAnUnbrokenRun();
    void keepsALossScaleThatHasFallen();
    void orderOfGroupsIsNoChange();
    void addingAndRemovingEqualJoiningAndLeaving();
    void listsAndRecordsChanges();
    void listsEditsToTheData();
    void refusesByNameAndTouchesNothing_data();
    void refusesByNameAndTouchesNothing();
    void newRunKeepsTheEffectOfTheWeights_data();
    void newRunKeepsTheEffectOfTheWeights();
    void findsWhatHasMovedByItsFingerprint();
    void needsOnlyItsCheckpoint();
    void olderCheckpointForks();
    void goesOnFromBeforeTheDamage_data();
    void goesOnFromBeforeTheDamage();
    void newerFormatIsNotTakenForDamage();
    void unreadableCheckpointsAreNotTakenForNone();
    void stopInsideASampleChangesNothing();
};

namespace {

constexpr const char* adapterGroup = "{name: adapter, match: ['*.to_q', unet.conv_in], rank: 2, lr: 0.01";
constexpr const char* norm = "{name: norm, method: full, match: text_encoder.final_layer_norm, lr: 0.01";
constexpr const char* normWeight = "text_encoder.final_layer_norm.weight";

// Each lacks its closing brace, so that keys can be added.
std::string groups(const std::vector<std::string>& each) {
    return concat("groups=[", join(each, "}, "), "}]");
}

NamedTensors read(const fs::path& checkpoint, const char* file) {
    return SafetensorsFile(checkpoint / file).readAll();
}

} // namespace

void TestResume::matchesAnUnbrokenRun_data() {
    QTest::addColumn<QStringList>("settings");
    QTest::newRow("full") << QStringList{"precision=fp32"};
    QTest::newRow("adapters in bf16") << QStringList{loraGroups, "precision=bf16"};
    QTest::newRow("fp16") << QStringList{loraGroups, "precision=fp16"};
    const auto tiny = [](const char* name) { return toQString(concat("model=", tinyModel(name))); };
    QTest::newRow("SDXL") << QStringList{tiny("tiny-sdxl"),
                                         "groups=[{name: a, match: [unet.*, text_encoder_2.*], rank: 2}]"};
    QTest::newRow("DDPM") << QStringList{tiny("tiny-ddpm")};
    QTest::newRow("by epochs") << QStringList{loraGroups, "epochs=2", "batch_size=5"};
    QTest::newRow("groups join and leave")
        << QStringList{toQString(groups({concat(adapterGroup, ", from_step: 2"), concat(norm, ", until_step: 5")}))};
    QTest::newRow("an adapter follows a full group") << QStringList{toQString(groups(
        {"{name: first, method: full, match: unet.conv_in, until_step: 3", concat(adapterGroup, ", from_step: 3")}))};
}

void TestResume::matchesAnUnbrokenRun() {
    QFETCH(const QStringList, settings);
    TinyRun::Settings all{"steps=8",           "micro_batch=4",        "ema=0.9", "captions.dropout=0.3",
                          "schedule.warmup=2", "preview.every_steps=3"};
    for (const QString& setting : settings)
        all.push_back(setting.toStdString());
    TinyRun unbroken(all);
    TinyRun broken(all);
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(broken.train(1), "");
    for (const int64_t stop : {2, 3, 5, 6, 0}) {
        QCOMPARE(broken.resume({}, stop), "");
        QVERIFY(broken.all<ResumeChangesFound>().empty());
        QCOMPARE(broken.notices(), "");
    }
    QVERIFY(broken.stateAt(8) == unbroken.stateAt(8));
    QCOMPARE(lossesOf(broken.folder), lossesOf(unbroken.folder));
    QVERIFY(contentOf(broken.folder.sample(8, 1)) == contentOf(unbroken.folder.sample(8, 1)));

    const auto finished = snapshotOf(broken.folder.root);
    QCOMPARE(broken.resume(), "");
    QVERIFY(snapshotOf(broken.folder.root) == finished);
}

void TestResume::keepsALossScaleThatHasFallen() {
    const TinyRun::Settings settings{"steps=8",      "precision=fp16",       "ema=0.9", "groups.unet.lr=0.02",
                                     "batch_size=1", "preview.every_steps=0"};
    TinyRun unbroken(settings);
    TinyRun broken(settings);
    QCOMPARE(unbroken.train(), "");
    const auto steps = readMetrics(unbroken.folder.metrics());
    const auto skipped = std::ranges::find_if(steps, &StepMetrics::skipped);
    QVERIFY(skipped != steps.end() && skipped->step < 8);
    QCOMPARE(broken.train(skipped->step), "");
    QCOMPARE(broken.resume(), "");
    QCOMPARE(readManifest(broken.folder.checkpoint(skipped->step)).scaler, (LossScaler{32768, 0}));
    QVERIFY(broken.stateAt(8) == unbroken.stateAt(8));
}

void TestResume::orderOfGroupsIsNoChange() {
    TinyRun unbroken({groups({adapterGroup, norm})});
    TinyRun reordered({groups({adapterGroup, norm})});
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(reordered.train(2), "");
    QCOMPARE(reordered.resume({groups({norm, adapterGroup})}), "");
    QVERIFY(reordered.all<ResumeChangesFound>().empty());
    QVERIFY(reordered.stateAt(4) == unbroken.stateAt(4));
}

void TestResume::addingAndRemovingEqualJoiningAndLeaving() {
    TinyRun planned(
        {"steps=6", "ema=0.9", groups({concat(norm, ", until_step: 4"), concat(adapterGroup, ", from_step: 2")})});
    TinyRun edited({"steps=6", "ema=0.9", "save.keep=0", groups({norm})});
    QCOMPARE(planned.train(), "");
    QCOMPARE(edited.train(2), "");
    QCOMPARE(edited.resume({groups({adapterGroup, norm})}, 4), "");
    QCOMPARE(edited.resume({groups({adapterGroup})}), "");
    QVERIFY(edited.stateAt(6) == planned.stateAt(6));
    QCOMPARE(lossesOf(edited.folder), lossesOf(planned.folder));

    QCOMPARE(read(edited.folder.checkpoint(2), weightsName).size(), 2);
    for (const char* file : {weightsName, emaFileName})
        QVERIFY(read(edited.folder.checkpoint(6), file)
                    .at(normWeight)
                    .equal(read(edited.folder.checkpoint(4), file).at(normWeight)));

    QCOMPARE(edited.resume({"steps=7", groups({norm, adapterGroup})}), ""); // The one that left returns to its moments.
    const NamedTensors moments = read(edited.folder.checkpoint(7), optimizerName);
    QCOMPARE(moments.at(concat(normWeight, ".step")).item<double>(), 5.0);
    QCOMPARE(moments.at("unet.conv_in.lora_A.weight.step").item<double>(), 5.0);
}

void TestResume::listsAndRecordsChanges() {
    TinyRun run({groups({adapterGroup}), "epochs=2"});
    QCOMPARE(run.train(1), "");
    QCOMPARE(run.resume({"batch_size=8", "groups.adapter.lr=0.02"}, 2), "");
    const ResumeChangesFound found = run.all<ResumeChangesFound>().at(0);
    QCOMPARE(found.settings,
             (std::vector<SettingChange>{{"batch_size", "6", "8"}, {"groups.adapter.lr", "0.01", "0.02"}}));
    QCOMPARE(found.plannedLearningRates.back().step, 6);
    QCOMPARE(found.newLearningRates.back().step, 5); // 6, then 8 and 2, then 8 and 8.
    QCOMPARE(found.newLearningRates.front().rate, readMetrics(run.folder.metrics()).back().learningRate);
    QCOMPARE(readManifest(run.folder.checkpoint(2)).position, (Position{0, 14}));

    std::string recipe = contentOf(run.folder.recipe());
    writeDurably(run.folder.recipe(), recipe.replace(recipe.find("ema: 0.0"), 8, "ema: 0.5"));
    QCOMPARE(run.resume(), "");
    const Manifest last = readManifest(run.folder.checkpoint(5));
    QCOMPARE(last.position, (Position{2, 0}));
    QCOMPARE(last.changes.size(), 3);
    QCOMPARE(last.changes.back().step, 2);
    QCOMPARE(last.changes.back().setting, (SettingChange{"ema", "0.0", "0.5"}));
    QVERIFY(last.files.contains(emaFileName));
}

void TestResume::listsEditsToTheData() {
    TinyRun run({groups({adapterGroup})});
    const fs::path images = run.scratch.copy(exampleImages(), "images");
    run.request.draft.addData({images});
    QCOMPARE(run.train(2), "");
    const Dataset before = run.folder.readData();
    for (size_t index = 5; index < before.images.size(); ++index) // Fewer are left than the epoch has used.
        fs::remove(before.images[index].file.path);
    writeDurably(fs::path(before.images[0].file.path).replace_extension(".txt"), "another");
    fs::copy(testsFolder() / "fixtures/bold/04e00.png", images / "new.png");

    QCOMPARE(run.resume(), "");
    const std::string edits = run.all<ResumeChangesFound>().at(0).dataEdits;
    for (const char* part :
         {"1 image added (new.png)", "11 images removed", "1 caption edited", "the epoch starts again"})
        VERIFY_CONTAINS(edits, part);
    QCOMPARE(readManifest(run.folder.checkpoint(4)).changes.at(0).setting.key, "pictures");
}

void TestResume::refusesByNameAndTouchesNothing_data() {
    QTest::addColumn<QString>("change");
    const auto add = [](const std::string& change, const char* message) {
        QTest::newRow(message) << toQString(change);
    };
    add("groups.adapter.rank=4", "`adapter` has rank 4 and alpha 2, but the checkpoint holds an adapter of rank 2");
    add("groups.adapter.alpha=1", "`adapter` has rank 2 and alpha 1");
    add("groups.adapter.method=full", "`adapter` has method full");
    add(concat("model=", tinyModel("tiny-sd1")), "The base model differs");
    add("model.prediction=epsilon", "`model.prediction`");
    add("steps=2", "leaves no step to train");
    add("groups.adapter.until_step=3", "No group trains in step 4");
    add("stpes=9", "no key `stpes`");
}

void TestResume::refusesByNameAndTouchesNothing() {
    QFETCH(const QString, change);
    TinyRun run({groups({adapterGroup})});
    QCOMPARE(run.train(2), "");
    std::ofstream(run.folder.metrics(), std::ios::app) << R"({"step": 3, "lo)";
    const auto before = snapshotOf(run.scratch.path());
    VERIFY_CONTAINS(run.resume({change.toStdString()}), QTest::currentDataTag());
    VERIFY_CONTAINS(run.perform({.folder = run.scratch / "fork", .from = run.folder.root}, {change.toStdString()}),
                    QTest::currentDataTag());
    QVERIFY(snapshotOf(run.scratch.path()) == before);
}

void TestResume::newRunKeepsTheEffectOfTheWeights_data() {
    QTest::addColumn<QString>("change");
    QTest::newRow("a higher rank") << "groups.adapter={rank: 5, alpha: 1}";
    QTest::newRow("full") << "groups.adapter.method=full";
}

void TestResume::newRunKeepsTheEffectOfTheWeights() {
    QFETCH(const QString, change);
    TinyRun run({groups({adapterGroup, norm})});
    QCOMPARE(run.train(), "");
    const RunFolder next{run.scratch / "next"};
    // A warm-up's first step has a rate of 0, so its checkpoint holds what the run started from.
    QCOMPARE(run.perform({.folder = next.root, .stopAt = 1, .from = run.folder.root, .weightsOnly = true},
                         {change.toStdString(), "schedule.warmup=2"}),
             "");
    const Diff diff = compare(openSides(run.folder.root, next.root, {}), {}, [](int64_t, int64_t) {});
    QVERIFY(diff.tensors.size() >= 14 + 1 + 2); // A full group trains the bias too.
    for (const TensorChange& tensor : diff.tensors)
        QVERIFY2(tensor.relative() < 1e-6, tensor.name.c_str());
    QVERIFY(readManifest(next.checkpoint(1)).parent->weightsOnly);
    QCOMPARE(read(next.checkpoint(1), optimizerName).at(concat(normWeight, ".step")).item<double>(), 1.0);
}

void TestResume::findsWhatHasMovedByItsFingerprint() {
    TinyRun unbroken({groups({adapterGroup})});
    TinyRun run({groups({adapterGroup})});
    run.request.draft.addLiteral("model", run.scratch.copy(miniSd(), "model"), "the test");
    run.request.draft.addData({run.scratch.copy(exampleImages(), "images")});
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(run.train(2), "");
    for (const char* name : {"model", "images", "run"})
        fs::rename(run.scratch / name, run.scratch / concat(name, " 2"));
    run.folder = {run.scratch / "run 2"};

    const std::string model = concat("model=", run.scratch / "model 2");
    VERIFY_CONTAINS(run.resume(), "The base model is not at");
    VERIFY_CONTAINS(run.resume({model}), "The images are not at");
    QCOMPARE(run.resume({model, concat("data.0.path=", run.scratch / "images 2")}), "");
    QCOMPARE(run.all<ResumeChangesFound>().at(0).dataEdits, "");
    QVERIFY(run.stateAt(4) == unbroken.stateAt(4));
    QCOMPARE(run.perform({.from = run.folder.checkpoint(2)}), ""); // The run now knows the places, for older ones too.
}

void TestResume::needsOnlyItsCheckpoint() {
    TinyRun unbroken({groups({adapterGroup})});
    QCOMPARE(unbroken.train(), "");
    for (const char* lost : {"run.yaml", "run.json", "data.json", "metrics.jsonl"}) {
        for (const bool emptied : {false, true}) {
            TinyRun run({groups({adapterGroup})});
            QCOMPARE(run.train(2), "");
            fs::remove(run.folder.root / lost);
            if (emptied)
                writeDurably(run.folder.root / lost, "");
            QCOMPARE(run.resume(), "");
            QVERIFY2(run.stateAt(4) == unbroken.stateAt(4), lost);
            QCOMPARE(run.notices().find("no readable line for 2 steps") != std::string::npos,
                     lost == run.folder.metrics().filename());
            QCOMPARE(run.folder.readRecord().id, readManifest(run.folder.checkpoint(2)).runId);
        }
    }
}

void TestResume::olderCheckpointForks() {
    TinyRun run({groups({adapterGroup}), "save.every_steps=2"});
    QCOMPARE(run.train(), "");
    const auto before = snapshotOf(run.folder.root);
    for (const char* name : {"run-from-2", "run-from-2-2"}) {
        QCOMPARE(run.perform({.from = run.folder.checkpoint(2)}), "");
        const RunFolder fork{run.scratch / name};
        QVERIFY(stateOf(fork.checkpoint(4)) == run.stateAt(4));
        QCOMPARE(lossesOf(fork), lossesOf(run.folder));
        QCOMPARE(readManifest(fork.checkpoint(4)).parent->runId, run.folder.readRecord().id);
    }
    VERIFY_CONTAINS(run.perform({.folder = run.folder.root, .from = run.folder.checkpoint(2)}), "already holds a run");
    VERIFY_CONTAINS(run.perform({.folder = run.folder.checkpointsFolder() / "fork", .from = run.folder.root}),
                    "lies inside the run");
    QVERIFY(snapshotOf(run.folder.root) == before);

    const RunFolder unsaved{run.scratch / "run-from-2"}; // As if it had died before its first save.
    fs::remove_all(unsaved.checkpointsFolder());
    QCOMPARE(run.perform({.from = unsaved.root}), "");
    QVERIFY(stateOf(unsaved.checkpoint(4)) == run.stateAt(4));
}

void TestResume::goesOnFromBeforeTheDamage_data() {
    QTest::addColumn<QString>("file");
    for (const char* file : {weightsName, optimizerName, emaFileName, manifestName, "missing"})
        QTest::newRow(file) << file;
}

void TestResume::goesOnFromBeforeTheDamage() {
    QFETCH(const QString, file);
    TinyRun run({groups({adapterGroup}), "ema=0.9", "save.every_steps=2", "preview.every_steps=1"});
    QCOMPARE(run.train(), "");
    const std::string state = run.stateAt(4);
    const std::string losses = lossesOf(run.folder);
    const fs::path path = run.folder.checkpoint(4) / file.toStdString();
    if (file == "missing") {
        fs::remove(run.folder.checkpoint(4) / manifestName);
    } else if (file == manifestName) {
        std::string text = contentOf(path);
        writeDurably(path, text.replace(text.find("\"place\": 6"), 10, "\"place\": 7"));
    } else {
        damage(path);
    }

    VERIFY_CONTAINS(run.perform({.from = run.folder.checkpoint(4)}), "is damaged");
    QCOMPARE(run.resume({}, 3), "");
    QCOMPARE(std::get<notices::DamagedCheckpointSkipped>(run.all<NoticeGiven>().at(0).notice.value()).step, 4);
    QVERIFY(isFile(run.folder.asideFolder() / "step-00000004" / weightsName));
    QCOMPARE(run.folder.sampleFolders().rbegin()->first, 3);
    QCOMPARE(run.resume(), "");
    QVERIFY(run.stateAt(4) == state);
    QCOMPARE(lossesOf(run.folder), losses);
}

void TestResume::newerFormatIsNotTakenForDamage() {
    TinyRun run({groups({adapterGroup}), "save.every_steps=1"});
    QCOMPARE(run.train(2), "");
    writeDurably(run.folder.checkpoint(2) / manifestName, R"({"format": 99})");
    VERIFY_CONTAINS(run.resume(), "a newer Burnish wrote");
    QCOMPARE(run.perform({.from = run.folder.checkpoint(1)}), ""); // It forks.
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{1, 2}));
}

void TestResume::unreadableCheckpointsAreNotTakenForNone() {
    TinyRun run({groups({adapterGroup})});
    QCOMPARE(run.train(2), "");
    fs::remove_all(run.folder.checkpointsFolder());
    fs::create_directory_symlink(run.scratch / "an unplugged drive", run.folder.checkpointsFolder());
    VERIFY_CONTAINS(run.resume(), "checkpoints: No such file");
    QCOMPARE(readMetrics(run.folder.metrics()).size(), 2);
}

void TestResume::stopInsideASampleChangesNothing() {
    const TinyRun::Settings settings{loraGroups, "ema=0.9", "preview={every_steps: 2, steps: 40}"};
    TinyRun unbroken(settings);
    TinyRun stopped(settings);
    QCOMPARE(unbroken.train(), "");
    {
        const Session session(stopped.request);
        QVERIFY(catchMoment([&] { return readMetrics(stopped.folder.metrics()).size() >= 2; }));
    }
    QCOMPARE(stopped.resume(), "");
    QVERIFY(stopped.stateAt(4) == unbroken.stateAt(4));
    QVERIFY(contentOf(stopped.folder.sample(2, 1)) == contentOf(unbroken.folder.sample(2, 1)));
}

REGISTER_SUITE(TestResume)
#include "test_resume.moc"
