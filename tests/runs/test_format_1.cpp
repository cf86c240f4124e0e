#include "core/hash.h"
#include "runs/diff.h"
#include "runs/run_summaries.h"
#include "runs/samples.h"
#include "runs/saved_state.h"
#include "session/display_text.h"
#include "support/exchange.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

// The numbers here are those of the release that made the fixture. They are never recorded anew.
class TestFormat1 : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void isListedIntact();
    void keepsItsRecipeMetricsAndSamples();
    void keepsItsTensors();
    void resumesAsItsOwnReleaseDid();
    void keepsWhatItsReleaseCalledBest();
    void newerRunIsRefusedAndLeftAlone_data();
    void newerRunIsRefusedAndLeftAlone();
    void laterReleaseOfTheSameFormatOpens();
};

namespace {

constexpr const char* recordedTensor = "unet.conv_in.lora_B.weight";

struct StoredRun : TinyRun {
    StoredRun() { scratch.copy(testsFolder() / "fixtures/format-1", "run"); }

    // The model and the images are not where they were then.
    std::string resumeFrom(const fs::path& from, const Settings& changes = {}) {
        TrainRequest asked{.devices = "cpu", .from = from};
        asked.draft.addLiteral("model.base", miniSd(), "the test");
        asked.draft.addLiteral("data.0.path", exampleImages(), "the test");
        return perform(asked, changes);
    }
};

void failOnDamage(const Notice& notice) {
    QFAIL(describe(notice).c_str());
}

// Other processors round differently.
bool isNear(double value, double recorded) {
    return isWithin(std::abs(value / recorded - 1), 1e-3, concat(value, " against ", recorded));
}

double normIn(const fs::path& file) {
    return SafetensorsFile(file).read(recordedTensor).norm().item<double>();
}

void amend(const fs::path& file, const char* patch) {
    nlohmann::json json = readJsonObject(file);
    json.merge_patch(nlohmann::json::parse(patch));
    if (json.erase("checksum") > 0) {
        const std::string checksum = Hasher().add(json.dump()).hex();
        json["checksum"] = checksum;
    }
    writeDurably(file, json.dump());
}

} // namespace

void TestFormat1::isListedIntact() {
    const StoredRun run;
    Verifier verifier;
    const RunSummary summary = summariseRun(requireRun(run.folder.root), &verifier);
    QCOMPARE(summary.record.id, "605925538cc117af");
    QCOMPARE(describe(summary, summary.newestIntact()), "Stopped, step 4 of 6 saved");
    QCOMPARE(std::ssize(summary.checkpoints), 2);
    const CheckpointSummary& first = summary.checkpoints.front();
    const CheckpointSummary& last = summary.checkpoints.back();
    QCOMPARE(first.problem + last.problem, "");
    QVERIFY(first.step == 2 && first.notes.pinned && !first.best);
    QVERIFY(last.step == 4 && !last.notes.pinned && !last.best);
    QVERIFY(last.adaptersOnly && last.rank == 2);
    QCOMPARE(last.epochs, 1.375);
}

void TestFormat1::keepsItsRecipeMetricsAndSamples() {
    const StoredRun run;
    RecipeDraft written;
    written.addFile(run.folder.recipe());
    const Recipe recipe = readManifest(run.folder.checkpoint(4)).draft().resolveStored();
    QVERIFY(changesBetween(recipe, written.resolveStored()).empty());
    QCOMPARE(recipe.batchSize, 6);
    QCOMPARE(recipe.ema, 0.9);
    QCOMPARE(recipe.groups.at(0).name, "attention");
    QCOMPARE(recipe.groups.at(0).learningRate, 0.01);

    const std::vector<StepMetrics> metrics = readMetrics(run.folder.metrics());
    QCOMPARE(std::ssize(metrics), 4);
    QCOMPARE(readFirstValLoss(run.folder.metrics()).value_or(0), 2.8758628368377686);
    QCOMPARE(metrics.back().loss, 2.6687371730804443);
    QCOMPARE(metrics.back().validation.value_or(Validation()).loss, 2.8353989124298096);
    QCOMPARE(std::ssize(metrics.back().examples), 6);
    QCOMPARE(run.folder.readData().fingerprint(), readManifest(run.folder.checkpoint(4)).dataFingerprint);

    std::vector<SavedSample> samples = newestSamples(run.folder);
    QCOMPARE(samples.at(0).step, 4);
    QCOMPARE(samples.at(0).file.text["prompt"], "capital");
    QCOMPARE(samples.at(0).scores.psnr.value_or(0), 10.538567498751377);
}

void TestFormat1::keepsItsTensors() {
    const StoredRun run;
    const Checkpoint checkpoint = openCheckpoint(run.folder.root, failOnDamage);
    const WeightDelta live = weightDeltaOf(checkpoint);
    QCOMPARE(std::ssize(live.tensors), 6);
    QCOMPARE(live.alphas.at("unet.conv_in"), 4.0);
    QVERIFY(isNear(live.tensors.at(recordedTensor).read().norm().item<double>(), 0.178926));
    const SavedState useEma = readAverages(checkpoint);
    QVERIFY(isNear(useEma.averages.at(recordedTensor).norm().item<double>(), 0.167138));
    QCOMPARE(useEma.averageUpdates.at(recordedTensor), 4);
    QCOMPARE(std::ssize(optimizerStateOf(checkpoint)), 18);
    QVERIFY(isFile(exported({.source = run.folder.root, .model = miniSd(), .out = run.scratch / "lora.safetensors"})));
}

void TestFormat1::resumesAsItsOwnReleaseDid() {
    StoredRun run;
    const std::string earlier = run.stateAt(2) + run.stateAt(4);
    QCOMPARE(run.resumeFrom(run.folder.root), "");
    QVERIFY(run.notices().find("Skipping step") == std::string::npos);
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{2, 4, 6}));
    QVERIFY(run.stateAt(2) + run.stateAt(4) == earlier);

    // The rest of the current epoch, with the same timesteps and noise.
    const std::vector<StepMetrics> metrics = readMetrics(run.folder.metrics());
    QCOMPARE(std::ssize(metrics), 6);
    QVERIFY(!metrics.at(4).newData);
    QCOMPARE(metrics.at(4).examples.at(0).image, 572664772U);
    QCOMPARE(metrics.at(4).examples.at(0).timestep, 835.0F);
    QVERIFY(isNear(metrics.at(4).loss, 2.046824));
    QVERIFY(isNear(metrics.at(5).loss, 2.090768));
    QVERIFY(isNear(metrics.at(5).validation.value_or(Validation()).loss, 2.829326));

    const Checkpoint last = openCheckpoint(run.folder.root, failOnDamage);
    QVERIFY(last.manifest.position == (Position{2, 0}));
    QCOMPARE(optimizerStateOf(last).at(concat(recordedTensor, ".step")).read().item<double>(), 6.0);
    QCOMPARE(readAverages(last).averageUpdates.at(recordedTensor), 6);
    QVERIFY(isNear(normIn(last.folder / weightsName), 0.194310));
    QVERIFY(isNear(normIn(last.folder / emaFileName), 0.189566));
}

void TestFormat1::keepsWhatItsReleaseCalledBest() {
    StoredRun run;
    QCOMPARE(run.resumeFrom(run.folder.root, {"save={every_steps: 1, keep: 1}"}), "");
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{2, 4, 6}));
}

void TestFormat1::newerRunIsRefusedAndLeftAlone_data() {
    QTest::addColumn<QByteArray>("inRecord");
    QTest::addColumn<QByteArray>("inManifest");
    const QByteArray unchanged = "{}";
    const QByteArray newer = R"({"format": 99, "steps": null, "novelty": 1})";
    QTest::newRow("all of it") << newer << newer;
    QTest::newRow("its last checkpoint") << unchanged << newer;
    QTest::newRow("resumed, but not saved since") << newer << unchanged;
    QTest::newRow("only a setting") << unchanged << QByteArray(R"({"burnish": "999.0.0", "recipe": {"novelty": 1}})");
}

void TestFormat1::newerRunIsRefusedAndLeftAlone() {
    QFETCH(const QByteArray, inRecord);
    QFETCH(const QByteArray, inManifest);
    StoredRun run;
    const fs::path root = run.folder.root;
    amend(run.folder.record(), inRecord.constData());
    amend(run.folder.checkpoint(4) / manifestName, inManifest.constData());
    writeDurably(run.folder.recipe(), contentOf(run.folder.recipe()) + "novelty: 1\n");
    fs::remove(run.folder.lock());
    const auto before = snapshotOf(root);

    const std::string update = "a newer Burnish wrote. Update Burnish";
    VERIFY_CONTAINS(errorOf([&] { requireRun(root); }), update);
    VERIFY_CONTAINS(errorOf([&] { openCheckpoint(root, failOnDamage); }), update);
    VERIFY_CONTAINS(errorOf([&] { openSides(root, "", failOnDamage); }), update);
    VERIFY_CONTAINS(errorOf([&] { exported({.source = root, .out = run.scratch / "lora.safetensors"}); }), update);
    VERIFY_CONTAINS(errorOf([&] { water({.checkpoint = root}); }), update);
    VERIFY_CONTAINS(run.resumeFrom(root), "a newer Burnish wrote");
    Channel channel;
    follow(run.folder, channel);
    VERIFY_CONTAINS(std::get<RunFailed>(channel.takeEvents().back()).error.withRemedy(), update);

    const RunSummary listed = listRuns(run.scratch.path(), {}).at(0);
    VERIFY_CONTAINS(describe(listed, listed.newestIntact()), "newer Burnish");
    QCOMPARE(listed.checkpoints.at(1).isNewer, inManifest != "{}");
    for (const int64_t step : {2, 4})
        VERIFY_CONTAINS(errorOf([&] { writeNotes(run.folder.checkpoint(step), {.pinned = true}); }), update);

    QCOMPARE(run.resumeFrom(run.folder.checkpoint(2)), ""); // One that can be read goes on as a fork.
    QVERIFY(snapshotOf(root) == before);
}

void TestFormat1::laterReleaseOfTheSameFormatOpens() {
    const StoredRun run;
    amend(run.folder.checkpoint(4) / manifestName, R"({"burnish": "999.0.0", "novelty": 1})");
    QCOMPARE(openCheckpoint(run.folder.root, failOnDamage).manifest.step, 4);
}

REGISTER_SUITE(TestFormat1)
#include "test_format_1.moc"
