#include "runs/run_summaries.h"
#include "session/run_review.h"
#include "support/golden.h"
#include "support/tiny_run.h"
#include "train/non_finite.h"

using namespace burnish;
using namespace burnish::testing;

class TestHealth : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void hopelessRunIsRefusedBeforeStepOne_data();
    void hopelessRunIsRefusedBeforeStepOne();
    void healthyRunIsLeftAlone_data();
    void healthyRunIsLeftAlone();
    void partlyReachedGroupIsWarnedOf();
    void layerOfZerosBlocksOnlyIfItIsFrozen();
    void unchangedRunIsNoSuccess();
    void repeatedFaultsStopTheRunAndNameTheLayer();
    void divergedStateIsNotSaved();
    void soundWeightsAreSavedDespiteFaults();
    void rareFaultsArePassedOver();
    void unsoundLatentsAreNotCached();
    void failedSampleNamesItsStage();
    void tooHighARateIsCalledDivergence();
    void wreckedModelIsNotCalledLearning();
    void tooLowARateIsCalledAStall();
    void memorisingIsCalledOverfitting();
};

namespace {

// Trains a copy of mini-sd in which one tensor has been multiplied.
void spoil(TinyRun& run, const std::string& component, const std::string& tensor, double factor) {
    const fs::path model = run.scratch / "model";
    if (!isFolder(model))
        run.scratch.copy(miniSd(), "model");
    const fs::path file = model / component / "diffusion_pytorch_model.safetensors";
    NamedTensors tensors = SafetensorsFile(file).readAll();
    tensors.at(tensor) = tensors.at(tensor).to(at::kFloat) * factor;
    writeSafetensors(file, tensors);
    run.request.draft.addLiteral("model", model, "the test");
}

// Each course that the window would have shown, in order.
std::vector<RunHealth> healthsOf(const TinyRun& run) {
    RunReview review(run.all<RunStarted>().front());
    std::vector<RunHealth> healths;
    for (const StepFinished& step : run.all<StepFinished>()) {
        review.add(step.metrics);
        if (healths.empty() || healths.back() != review.verdict().health)
            healths.push_back(review.verdict().health);
    }
    return healths;
}

TinyRun::Settings settingsOf(const QString& joined) {
    return split(joined.toStdString(), ';');
}

} // namespace

void TestHealth::hopelessRunIsRefusedBeforeStepOne_data() {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<QString>("errorText");
    const QString unused =
        "model.clip_skip=2;groups=[{name: a, match: '*.to_q'}, {name: b, match: 'text_encoder.*.layers.1.*', ";
    QTest::newRow("a misspelt layer") << "groups=[{name: b, match: 'unet.*.atn1.to_q'}]"
                                      << "Did you mean `unet.*.attn1.to_q`?";
    QTest::newRow("unused adapters") << unused + "method: lora}]" << "lower `model.clip_skip`";
    QTest::newRow("unused layers") << unused + "method: full}]" << "does not depend on any tensor";
    QTest::newRow("unused layers that join late") << unused + "from_step: 3}]" << "does not depend on any tensor";
    QTest::newRow("a tiny rate") << "groups=[{name: b, method: full, match: 'unet.*', lr: 1e-10}]" << "Raise its `lr`";
    QTest::newRow("a tiny rate for adapters")
        << "groups=[{name: b, match: 'unet.*', lr: 1e-12}]" << "too small to change";
    QTest::newRow("no rate") << "groups=[{name: a, match: '*.to_q'}, {name: b, match: '*.to_k', lr: 0}]"
                             << "is at most 0";
    QTest::newRow("a smothering epsilon")
        << "groups=[{name: b, match: 'unet.*'}];optimizer={epsilon: 1, clip: 1e-9}" << "Lower `optimizer.epsilon`";
    QTest::newRow("an endless warm-up") << "groups=[{name: b, match: 'unet.*'}];schedule.warmup=9999999"
                                        << "shorten `schedule.warmup`";
    QTest::newRow("gone before the warm-up starts")
        << "groups=[{name: a, match: '*.to_q'}, {name: b, match: '*.to_k', until_step: 1}];schedule.warmup=2"
        << "give the group more steps";
}

void TestHealth::hopelessRunIsRefusedBeforeStepOne() {
    QFETCH(const QString, settings);
    QFETCH(const QString, errorText);
    TinyRun run(settingsOf(settings));
    VERIFY_CONTAINS(run.train(), "group `b`");
    const Error error = run.all<RunFailed>().front().error;
    VERIFY_CONTAINS(error.withRemedy(), errorText);
    QVERIFY(error.isBadInput() && run.all<StepFinished>().empty());
    QVERIFY(!fs::exists(run.folder.root)); // So that the corrected command can use it.
}

void TestHealth::healthyRunIsLeftAlone_data() {
    QTest::addColumn<QString>("settings");
    QTest::newRow("adapters from zero, in a warm-up")
        << "groups=[{name: a, match: ['unet.*', 'text_encoder.*']}];schedule.warmup=3";
    QTest::newRow("the least rate in use")
        << "groups=[{name: a, method: full, match: 'unet.*', lr: 1e-7}];schedule.warmup=3";
    QTest::newRow("norms alone") << "groups=[{name: a, method: full, match: 'unet.*norm*', lr: 1e-6}]";
    QTest::newRow("joins in the cosine's tail") << "groups.text.from_step=3";
    QTest::newRow("no captions") << "captions.dropout=1";
    QTest::newRow("fp16") << "precision=fp16;steps=8;groups=[{name: a, match: 'unet.*.to_?'}]";
    QTest::newRow("every objective") << "loss={kind: huber, min_snr: 5, noise_offset: 0.1}";
    QTest::newRow("random weights") << "model.random=[unet, text_encoder]";
}

void TestHealth::healthyRunIsLeftAlone() {
    QFETCH(const QString, settings);
    TinyRun run(settingsOf(settings));
    QCOMPARE(run.train(), "");
    QCOMPARE(run.notices(), "");
    VERIFY_CONTAINS(run.all<RunStarted>().front().summary, "Gradients reach all");
    QVERIFY(run.all<CheckpointSaved>().back().changed);
}

void TestHealth::partlyReachedGroupIsWarnedOf() {
    TinyRun run({"model.clip_skip=2"});
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.notices(), "does not reach 8 layers of group `text`, such as `text_encoder.encoder.layers.1.");
}

void TestHealth::layerOfZerosBlocksOnlyIfItIsFrozen() {
    TinyRun frozen({"groups=[{name: a, match: '*.to_q'}]"});
    spoil(frozen, "unet", "conv_out.weight", 0);
    VERIFY_CONTAINS(frozen.train(), "does not depend on any tensor of group `a`");

    TinyRun trained;
    spoil(trained, "unet", "conv_out.weight", 0);
    QCOMPARE(trained.train(), "");
    QCOMPARE(trained.notices(), "");
    QVERIFY(std::ranges::all_of(trained.all<StepFinished>().back().metrics.groups,
                                [](const GroupMetrics& group) { return group.gradientNorm > 0; }));
}

void TestHealth::unchangedRunIsNoSuccess() {
    TinyRun early({loraGroups, "schedule.warmup=2"});
    QCOMPARE(early.train(1), "");
    QVERIFY(!early.all<CheckpointSaved>().front().changed);
    const CheckpointSummary first = summariseRun(early.folder).checkpoints.front();
    QVERIFY(!first.changed && !first.best);
    QCOMPARE(early.resume({}, 3), "");
    QVERIFY(readManifest(early.folder.checkpoint(3)).changed);
}

void TestHealth::repeatedFaultsStopTheRunAndNameTheLayer() {
    for (const auto& [steps, errorText] :
         {std::pair("steps=9", "3 steps in a row"), {"steps=2", "No weight has changed"}}) {
        TinyRun run({steps});
        spoil(run, "unet", "mid_block.resnets.0.conv1.weight", 1e30);
        const std::string problem = run.train();
        VERIFY_CONTAINS(problem, errorText);
        VERIFY_CONTAINS(problem, "the first layer affected is `unet.mid_block.resnets.0.conv1`");
        VERIFY_CONTAINS(run.notices(), "Step 1 was skipped");
        VERIFY_CONTAINS(run.notices(), "The samples of step 0 failed while denoising");
        QVERIFY(run.savedSteps().empty() && readMetrics(run.folder.metrics()).front().skipped);
    }
}

void TestHealth::divergedStateIsNotSaved() {
    TinyRun run({"steps=30", "groups.unet.lr=1", "optimizer={weight_decay: 10, clip: 0}", "schedule=constant"});
    VERIFY_CONTAINS(run.train(), "The run has diverged");
    QVERIFY(!readMetrics(run.folder.metrics()).front().skipped);
    QVERIFY(run.savedSteps().empty());
    VERIFY_CONTAINS(run.notices(), "is not saved");

    HealthMonitor later;
    for (const StepMetrics& metrics : readMetrics(run.folder.metrics()))
        later.add(metrics, NAN);
    QCOMPARE(later.verdict().health, RunHealth::Diverging);
    VERIFY_CONTAINS(later.verdict().finding, "the first layer affected is `");
}

// The gradient overflows only below the spoilt layer, where the second group joins.
void TestHealth::soundWeightsAreSavedDespiteFaults() {
    TinyRun run({"steps=9", "optimizer.weight_decay=0",
                 "groups=[{name: a, method: full, match: unet.conv_out}, {name: b, method: full, match: "
                 "unet.time_embedding.linear_1, from_step: 2}]"});
    for (const char* tensor : {"time_embedding.linear_1.weight", "time_embedding.linear_1.bias"})
        spoil(run, "unet", tensor, 1e-30);
    spoil(run, "unet", "time_embedding.linear_2.weight", 1e30);
    VERIFY_CONTAINS(run.train(),
                    "the gradient is not finite, and the first layer affected is `unet.time_embedding.linear_1`");
    QCOMPARE(run.savedSteps(), std::vector<int64_t>{5});
}

void TestHealth::rareFaultsArePassedOver() {
    SkippedStepLimit rare;
    for (int64_t step = 1; step < 1000; step += 25)
        for (const int64_t each : {step, step + 1})
            QVERIFY_THROWS_NO_EXCEPTION(rare.record(each, "a fault"));
    SkippedStepLimit frequent;
    for (int64_t step = 2; step < 20; step += 2)
        frequent.record(step, "a fault");
    QVERIFY_THROWS_EXCEPTION(Error, frequent.record(20, "a fault"));
}

void TestHealth::unsoundLatentsAreNotCached() {
    const OwnCache cache;
    TinyRun run;
    spoil(run, "vae", "encoder.conv_out.weight", 1e30);
    spoil(run, "vae", "quant_conv.weight", 1e30);
    VERIFY_CONTAINS(run.train(), ".png into values that are not finite");
    for (const fs::path& entry : cache.entries())
        QCOMPARE(contentOf(entry).find("latents"), std::string::npos);
}

void TestHealth::failedSampleNamesItsStage() {
    TinyRun undecodable({loraGroups});
    spoil(undecodable, "vae", "post_quant_conv.weight", 1e30);
    spoil(undecodable, "vae", "decoder.conv_in.weight", 1e30);
    QCOMPARE(undecodable.train(), "");
    VERIFY_CONTAINS(undecodable.notices(), "The samples of step 4 failed while decoding");
    QVERIFY(undecodable.folder.sampleFolders().empty());

    TinyRun blocked({loraGroups});
    QCOMPARE(blocked.train(2), "");
    fs::remove_all(blocked.folder.samplesFolder());
    blocked.scratch.write("run/samples", "a file in the way");
    QCOMPARE(blocked.resume(), "");
    VERIFY_CONTAINS(blocked.notices(), "The samples of step 4 failed while saving");
}

void TestHealth::tooHighARateIsCalledDivergence() {
    TinyRun run({"steps=20", "resolution=64", concat("data=", testsFolder() / "fixtures/thin"), "groups.unet.lr=0.03",
                 "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    QCOMPARE(healthsOf(run).back(), RunHealth::Diverging);
}

void TestHealth::wreckedModelIsNotCalledLearning() {
    const auto courseAfter = [](std::initializer_list<double> valLosses) {
        HealthMonitor healthMonitor(1.4);
        StepMetrics metrics;
        for (const double loss : valLosses) {
            ++metrics.step;
            metrics.validation = {.loss = loss};
            healthMonitor.add(metrics, loss);
        }
        return healthMonitor.verdict().health;
    };
    QCOMPARE(courseAfter({40, 0.9}), RunHealth::Diverging);
    QCOMPARE(courseAfter({40, 0.9, 0.2}), RunHealth::Learning);
    QCOMPARE(courseAfter({1.2, 0.9}), RunHealth::Learning);

    HealthMonitor unseen(1.4); // It blows up and falls back between two measurements of val_loss.
    for (int64_t step = 1; step < 50; ++step)
        unseen.add({.step = step, .examples = std::vector<ExampleMetrics>(12)}, step < 10 ? 5 : 0.9);
    unseen.add({.step = 50, .validation = Validation{0.9}}, 0.9);
    VERIFY_CONTAINS(unseen.verdict().finding, "diverged by step 10 and has not recovered");
}

void TestHealth::tooLowARateIsCalledAStall() {
    for (const auto& [rate, health] : {std::pair("1e-8", RunHealth::Stalled), {"1e-3", RunHealth::Learning}}) {
        TinyRun run({"steps=100", "batch_size=1", "validate.every_steps=25",
                     concat("groups=[{name: a, match: '*.up_blocks.*.to_v', lr: ", rate, "}]")});
        QCOMPARE(run.train(), "");
        QCOMPARE(healthsOf(run), (std::vector{RunHealth::Unknown, health}));
    }
}

void TestHealth::memorisingIsCalledOverfitting() {
    TinyRun run({"steps=120", "batch_size=2", "validate={every_steps: 10, hold_out: 0.85, draws: 14}",
                 "schedule=constant", "save.keep=1"});
    QCOMPARE(run.train(), "");
    QCOMPARE(healthsOf(run).back(), RunHealth::Overfitting);
    const std::vector<CheckpointSummary> kept = summariseRun(run.folder).checkpoints;
    QCOMPARE(kept.size(), 2); // The best was saved unasked, and spared, though the last has the lower training loss.
    QVERIFY(kept.front().best && kept.back().loss < kept.front().loss);
}

REGISTER_SUITE(TestHealth)
#include "test_health.moc"
