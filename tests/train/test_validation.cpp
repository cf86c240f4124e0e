#include "core/hash.h"
#include "core/rng_key.h"
#include "data/validation_split.h"
#include "runs/run_summaries.h"
#include "session/run_review.h"
#include "support/tiny_run.h"

#include <set>

using namespace burnish;
using namespace burnish::testing;

class TestValidation : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void isMeasuredFromStepZeroToTheLast();
    void dependsOnTheWeightsAlone();
    void disturbsNeitherTrainingNorResuming();
    void heldOutImagesAreNeverTrainedOn();
    void heldOutImagesKeepTheirSide();
    void bestIsChosenAmongLikeMeasurements();
    void evenedLossShowsProgressThroughTheTimesteps();
    void hardestImageIsFound();
    void noiseRaisesNoAlarm();
    void randomWeightsAreABaseLikeAnyOther();
};

namespace {

double firstValLossOf(const TinyRun& run) {
    return readFirstValLoss(run.folder.metrics()).value_or(NAN);
}

std::set<std::string> heldOutOf(const Dataset& dataset) {
    std::set<std::string> hashes;
    for (const DatasetImage& image : dataset.images)
        if (image.heldOut)
            hashes.insert(image.info.hash);
    return hashes;
}

// A run of one image a step, whose error varies fiftyfold with the timestep, as Stable Diffusion's does. It falls by
// a tenth in 1,000 steps, and image 7 is half as hard again as the rest.
StepMetrics imaginedStep(int64_t step) {
    const RngKey rngKey{.step = step};
    const double timestep = timestepSpan * rngKey.uniform(Purpose::Time);
    const auto image = static_cast<uint32_t>(rngKey.bits(Purpose::Order) % 20);
    const double level = 1 - static_cast<double>(step) / 10'000;
    const double error =
        level * std::exp(-timestep / 250) * (image == 7 ? 0.9 : 0.6) * (0.9 + 0.2 * rngKey.uniform(Purpose::Noise));
    StepMetrics metrics{.step = step,
                        .loss = error,
                        .learningRate = 1e-4,
                        .examples = {{image, static_cast<float>(timestep), static_cast<float>(error)}}};
    if (step % 100 == 0)
        metrics.validation = {0.15 * level * (step % 200 == 0 ? 1.01 : 0.99)};
    return metrics;
}

} // namespace

void TestValidation::isMeasuredFromStepZeroToTheLast() {
    TinyRun run({"steps=7", "validate.every_steps=3", "save={every_steps: 2, keep: 0}"});
    QCOMPARE(run.train(), "");
    QCOMPARE(split(contentOf(run.folder.metrics()), '\n').front(),
             concat(R"({"step":0,"val_loss":)", firstValLossOf(run), "}"));
    std::vector<int64_t> measured;
    for (const StepMetrics& metrics : readMetrics(run.folder.metrics()))
        if (metrics.validation)
            measured.push_back(metrics.step);
    QCOMPARE(measured, (std::vector<int64_t>{3, 6, 7}));
    for (const CheckpointSummary& checkpoint : summariseRun(run.folder).checkpoints)
        QVERIFY(checkpoint.validation);
}

void TestValidation::dependsOnTheWeightsAlone() {
    TinyRun plain({loraGroups, "schedule.warmup=2", "validate.every_steps=1"});
    TinyRun other({"seed=5", "captions.dropout=1", "data.0.flip=true", "loss={kind: huber, noise_offset: 0.5}"});
    QCOMPARE(plain.train(), "");
    QCOMPARE(other.train(), "");
    QVERIFY(firstValLossOf(plain) == firstValLossOf(other));
    const auto at = [&](size_t step) {
        return readMetrics(plain.folder.metrics())[step - 1].validation.value_or(Validation()).loss;
    };
    QVERIFY(std::abs(at(1) / firstValLossOf(plain) - 1) < 1e-6); // A warm-up's first step has no rate.
    QVERIFY(std::abs(at(2) / firstValLossOf(plain) - 1) > 1e-4);
}

void TestValidation::disturbsNeitherTrainingNorResuming() {
    TinyRun without({"validate.every_steps=0"});
    TinyRun straight({"validate.every_steps=2"});
    TinyRun resumed({"validate.every_steps=2"});
    QCOMPARE(without.train(), "");
    QCOMPARE(straight.train(), "");
    QCOMPARE(resumed.train(3), "");
    QCOMPARE(resumed.resume(), "");
    QVERIFY(straight.stateAt(4) == without.stateAt(4));
    QCOMPARE(lossesOf(resumed.folder), lossesOf(straight.folder));
    QVERIFY(firstValLossOf(resumed) == firstValLossOf(straight) && std::isnan(firstValLossOf(without)));
}

void TestValidation::heldOutImagesAreNeverTrainedOn() {
    TinyRun run({loraGroups, "epochs=2", "validate.hold_out=0.25", "preview.pictures=16"});
    QCOMPARE(run.train(), "");
    const std::vector<StepMetrics> steps = readMetrics(run.folder.metrics());
    QCOMPARE(steps.size(), 4); // Twelve images make an epoch.
    std::set<uint32_t> trained;
    for (const StepMetrics& metrics : steps)
        for (const ExampleMetrics& example : metrics.examples)
            trained.insert(example.image);
    QCOMPARE(trained.size(), 12);
    QCOMPARE(run.all<RunStarted>().front().sampleSlots.size(), 12);

    std::vector<fs::path> heldOut;
    for (const DatasetImage& image : run.folder.readData().images) {
        QCOMPARE(image.heldOut, !trained.contains(image.id()));
        if (image.heldOut)
            heldOut.emplace_back(image.file.path);
    }
    TinyRun onThoseAlone({loraGroups, "steps=1"});
    onThoseAlone.request.draft.addData(heldOut);
    QCOMPARE(onThoseAlone.train(), "");
    QVERIFY(firstValLossOf(onThoseAlone) == firstValLossOf(run));
}

void TestValidation::heldOutImagesKeepTheirSide() {
    const auto datasetOf = [](std::string_view hashes) {
        Dataset dataset;
        for (const char hash : hashes)
            dataset.images.push_back(
                {.info = {.hash = std::string(1, hash), .perceptualHash = {hash64(std::string(1, hash))}}});
        return dataset;
    };
    Dataset known = datasetOf("dbcb");
    holdOut(known, 0.01);
    QCOMPARE(heldOutOf(known), std::set<std::string>{"b"});
    QCOMPARE(known.heldOutCount(), 2); // With its copy.

    Dataset grown = datasetOf("abcdef");
    QCOMPARE(holdOut(grown, 0.8, known), 1); // One that was trained on has to change sides.
    QCOMPARE(holdOut(grown, 0.5, known), 0);
    QCOMPARE(heldOutOf(grown), (std::set<std::string>{"a", "b", "e"}));
    Dataset single = datasetOf("aa");
    VERIFY_CONTAINS(errorOf([&] { holdOut(single, 0.5); }), "no image to train on");
}

void TestValidation::bestIsChosenAmongLikeMeasurements() {
    TinyRun run({loraGroups, "steps=6", "validate={draws: 1, hold_out: 0.05}", "resolution=64",
                 "save={every_steps: 1, keep: 0}"});
    QCOMPARE(run.train(3), "");
    QCOMPARE(run.resume({"validate.draws=8", "resolution=32"}), "");
    const std::vector<CheckpointSummary> saved = summariseRun(run.folder).checkpoints;
    const auto lossOf = [](const CheckpointSummary& each) { return each.validation.value_or(Validation()).loss; };
    QVERIFY(std::ranges::min(saved, {}, lossOf).step <= 3);
    const std::vector<StepMetrics> steps = readMetrics(run.folder.metrics());
    QVERIFY(steps[3].newData && std::ranges::count(steps, true, &StepMetrics::newData) == 1);
    QCOMPARE(std::ranges::count(saved, true, &CheckpointSummary::best), 1);
    QVERIFY(std::ranges::min_element(saved.begin() + 3, saved.end(), {}, lossOf)->best);
}

void TestValidation::evenedLossShowsProgressThroughTheTimesteps() {
    LossProfile profile;
    double rawScatter = 0;
    double evenedScatter = 0;
    for (int64_t step = 1; step <= 2000; ++step) {
        const StepMetrics metrics = imaginedStep(step);
        const double truth = (1 - static_cast<double>(step) / 10'000) * 0.615 * (1 - std::exp(-4)) / 4;
        const double evened = profile.add(metrics);
        if (step > 200) {
            rawScatter += std::pow(metrics.loss - truth, 2);
            evenedScatter += std::pow(evened - truth, 2);
        }
    }
    qInfo("The scatter falls to %.2f of the raw one", std::sqrt(evenedScatter / rawScatter));
    QVERIFY(evenedScatter < rawScatter / 25);
    for (const LossProfile::Point& point : profile.byTimestep())
        QVERIFY(std::abs(point.recentError / (0.82 * 0.615 * std::exp(-point.timestep / 250)) - 1) < 0.15);
}

void TestValidation::hardestImageIsFound() {
    LossProfile profile;
    for (int64_t step = 1; step <= 300; ++step)
        profile.add(imaginedStep(step));
    const std::vector<LossProfile::ImageDifficulty> hardest = profile.hardest(2);
    QCOMPARE(hardest[0].image, 7);
    QVERIFY(hardest[0].ratio > 1.3 && hardest[1].ratio < 1.1);
}

void TestValidation::noiseRaisesNoAlarm() {
    for (const bool heldOut : {false, true}) {
        RunReview review({.firstValLoss = 0.15, .dataset = std::make_shared<Dataset>(Dataset{{{.heldOut = heldOut}}})});
        for (int64_t step = 1; step <= 3000; ++step) {
            review.add(imaginedStep(step));
            QCOMPARE(review.verdict().advice, "");
        }
        QCOMPARE(review.verdict().health, RunHealth::Learning);

        StepMetrics onOtherImages = imaginedStep(3001);
        onOtherImages.validation = {.loss = 0.9};
        onOtherImages.newData = true;
        review.add(onOtherImages);
        QCOMPARE(review.verdict().health, RunHealth::Unknown);
    }
}

void TestValidation::randomWeightsAreABaseLikeAnyOther() {
    TinyRun straight({"model.random=unet", "steps=20"});
    TinyRun resumed({"model.random=unet", "steps=20"});
    const fs::path model = resumed.scratch.copy(miniSd(), "model");
    fs::remove(model / "unet/diffusion_pytorch_model.safetensors");
    resumed.request.draft.addLiteral("model", model, "the test");
    QCOMPARE(straight.train(), "");
    QCOMPARE(resumed.train(7), "");
    QCOMPARE(resumed.resume(), "");
    QVERIFY(resumed.stateAt(20) == straight.stateAt(20));
    QVERIFY(firstValLossOf(straight) > 0.7);
    QVERIFY(summariseRun(straight.folder).checkpoints.back().validation.value_or(Validation{9}).loss <
            0.8 * firstValLossOf(straight));
    VERIFY_CONTAINS(TinyRun({"model.random=unet", loraGroups}).train(), "no group trains them");
    VERIFY_CONTAINS(TinyRun({"model.random=vae"}).train(), "no component that can be trained");
}

REGISTER_SUITE(TestValidation)
#include "test_validation.moc"
