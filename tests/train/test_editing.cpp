#include "core/installation.h"
#include "data/references.h"
#include "sample/image_similarity.h"
#include "session/diff_samples.h"
#include "session/inference_session.h"
#include "session/plan_views.h"
#include "support/edit_run.h"
#include "support/program.h"
#include "support/tiny_dinov2.h"
#include "train/gradient_accumulation.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

using namespace burnish;
using namespace burnish::testing;

class TestEditing : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aPassHoldsOnlyEqualShapes();
    void everyEditingFamilyMixesShapesInABatch_data();
    void everyEditingFamilyMixesShapesInABatch();
    void resumesExactlyFromANewPlace();
    void aChangedReferenceIsNoticedAndEncodedAgain();
    void workersFollowOneDevice();
    void refusesWhatTheModelCannotTake();
    void samplesShowReferenceResultAndTarget();
    void anAddedPromptEditsTheFirstPair();
    void defaultsSuitAnEdit();
    void aDiffSamplesFromTheRunsCopies();
    void referencesAddToTheForecast();
    void theLongestCaptionDecidesTheForecast();
    void aSampleTakesTheInstructionAndKeepsItsReference();
    void commandsTakeReferences();
    void missingAndUnusedInstructionsAreNamed();
    void learnsToEmboldenKanjiThatItHasNotSeen();
};

void TestEditing::aPassHoldsOnlyEqualShapes() {
    const auto model = openModel({.base = tinyModel("tiny-klein"), .textTokens = 16}, at::kCPU);
    for (const Role role : allRoles)
        model->load(role);
    const at::NoGradGuard noGradients;
    const auto latents = [&](Size size) { return at::randn(model->info().latentShape(size)); };
    const std::vector<std::vector<Size>> references{{{16, 16}},           {},        {{16, 32}}, {{16, 16}},
                                                    {{16, 16}, {16, 16}}, {{16, 16}}};
    std::vector<Example> batch;
    for (const std::vector<Size>& sizes : references) {
        Example& example =
            batch.emplace_back(makeExample(*model, latents({16, 16}), "a", {.index = std::ssize(batch)}));
        example.text = model->encodeText({"a"});
        std::ranges::transform(sizes, std::back_inserter(example.references), latents);
    }
    for (auto& [name, states] : *batch.back().text)
        states = states.narrow(1, 0, 8);

    const std::vector<MicroBatch> passes = microBatchesOf(*model, batch, 8);
    QCOMPARE(passes.size(), 5);
    QCOMPARE(passes.front().indices, (std::vector<size_t>{0, 3}));
    const std::vector<float> together = accumulateGradients(*model, batch, {.microBatch = 8}).errors;
    for (size_t index = 0; index < batch.size(); ++index)
        QCOMPARE(accumulateGradients(*model, {&batch[index], 1}, {}).errors.front(), together[index]);
    batch[0].references = batch[3].references;
    QVERIFY(!qFuzzyCompare(accumulateGradients(*model, batch, {.microBatch = 8}).errors[0], together[0]));
}

void TestEditing::everyEditingFamilyMixesShapesInABatch_data() {
    QTest::addColumn<std::string>("model");
    for (const char* model : {"tiny-klein", "tiny-flux3", "tiny-qwen21"})
        QTest::newRow(model) << std::string(model);
}

void TestEditing::everyEditingFamilyMixesShapesInABatch() {
    QFETCH(const std::string, model);
    const auto lossesWith = [&](int microBatch) {
        EditRun run({concat("model=", tinyModel(model)), "model.text_tokens=240", "steps=2", "batch_size=6",
                     concat("micro_batch=", microBatch), "preview.pictures=1"});
        run.scratch.write("pairs/after/0.txt", join(std::vector<std::string>(50, "snow"), " "));
        return run.train().empty() && isFile(run.folder.editSheet(2, 0)) ? readMetrics(run.folder.metrics())
                                                                         : std::vector<StepMetrics>();
    };
    const std::vector<StepMetrics> alone = lossesWith(1);
    const std::vector<StepMetrics> together = lossesWith(6);
    QVERIFY(alone.size() == 2 && together.size() == 2);
    QCOMPARE_LT(std::abs(together[1].loss / alone[1].loss - 1), 1e-4);
}

void TestEditing::resumesExactlyFromANewPlace() {
    const TinyRun::Settings settings{"validate.hold_out=0.2", "captions.dropout=0.3", "resolution=[24, 32]"};
    EditRun straight(settings);
    QCOMPARE(straight.train(), "");
    VERIFY_CONTAINS(straight.all<RunStarted>().at(0).summary, "on 5 pairs (and 1 held out)");

    const OwnCache cold;
    EditRun moved(settings);
    QCOMPARE(moved.train(2), "");
    fs::rename(moved.scratch / "pairs", moved.scratch / "elsewhere");
    QCOMPARE(moved.resume({concat("data.0.path=", moved.scratch / "elsewhere/after")}), "");
    QVERIFY(moved.stateAt(4) == straight.stateAt(4));
    QCOMPARE(lossesOf(moved.folder), lossesOf(straight.folder));
    QVERIFY(contentOf(moved.folder.editSheet(4, 1)) == contentOf(straight.folder.editSheet(4, 1)));

    // The checkpoint of step 2 still names the old place.
    const RunFolder fork{moved.scratch / "fork"};
    QCOMPARE(moved.perform({.folder = fork.root, .from = moved.folder.checkpoint(2)}), "");
    QVERIFY(stateOf(fork.checkpoint(4)) == straight.stateAt(4));
}

void TestEditing::aChangedReferenceIsNoticedAndEncodedAgain() {
    const OwnCache cache;
    const TinyRun::Settings settings{"data.0.flip=false", "data.0.random_crop=false", "preview.every_steps=0"};
    EditRun same(settings);
    QCOMPARE(same.train(), "");
    VERIFY_CONTAINS(same.all<RunStarted>().at(0).summary, "Encoded 13 latents and 1 caption");
    EditRun changed(settings);
    QCOMPARE(changed.train(2), "");
    VERIFY_CONTAINS(changed.all<RunStarted>().at(0).summary, "Encoded 0 latents");
    changed.scratch.write("pairs/before/2.png", png(99, {48, 48}));
    QCOMPARE(changed.resume(), "");
    QCOMPARE(changed.all<ResumeChangesFound>().at(0).dataEdits, "1 image with other references (2.png)");
    VERIFY_CONTAINS(changed.all<RunStarted>().at(0).summary, "Encoded 1 latent and");
    QVERIFY(changed.stateAt(4) != same.stateAt(4));
}

void TestEditing::workersFollowOneDevice() {
    EditRun alone({"preview.every_steps=0"});
    EditRun shared({"preview.every_steps=0"});
    shared.request.devices = "cpu,cpu";
    QCOMPARE(shared.train(), "");
    QCOMPARE(alone.train(), "");
    const std::vector<StepMetrics> expected = readMetrics(alone.folder.metrics());
    const std::vector<StepMetrics> steps = readMetrics(shared.folder.metrics());
    QCOMPARE(steps.size(), 4);
    for (size_t index = 0; index < steps.size(); ++index)
        QCOMPARE_LT(std::abs(steps[index].loss / expected.at(index).loss - 1), 1e-4);
}

void TestEditing::refusesWhatTheModelCannotTake() {
    const auto refusalFor = [](EditRun& run) {
        return run.train().empty() || run.folder.exists() ? "It has started."
                                                          : run.all<RunFailed>().at(0).error.withRemedy();
    };
    EditRun plain({concat("model=", tinyModel("tiny-flux1"))});
    const std::string cannotEdit = refusalFor(plain);
    VERIFY_CONTAINS(cannotEdit, "cannot edit images");
    VERIFY_CONTAINS(cannotEdit, "FLUX.2 klein");

    EditRun crowded;
    const int64_t limit = openModel(crowded.request.draft.model(), at::kCPU)->info().maxReferences;
    for (int index = 2; index <= limit; ++index)
        crowded.scratch.write(concat("pairs/before/3_", index, ".png"), png(index));
    VERIFY_CONTAINS(refusalFor(crowded), concat("3.png has ", limit + 1, " references"));

    EditRun lost({"preview.prompts=[{prompt: a, references: /nowhere.png}]"});
    VERIFY_CONTAINS(refusalFor(lost), "no reference image at /nowhere.png");
    EditRun own({concat("data={path: ", exampleImages(), ", references: ", exampleImages(), "}")});
    VERIFY_CONTAINS(refusalFor(own), "would be its own reference");
}

void TestEditing::samplesShowReferenceResultAndTarget() {
    EditRun run({"memory.unload_encoders=true"});
    run.scratch.write("mine.png", png(30, {100, 400}));
    run.request.draft.addFile(
        run.scratch.write("prompts.yaml", "preview.prompts: [{prompt: b, references: mine.png}, c]"));
    QCOMPARE(run.train(), "");

    const std::vector<SampleSlot> sampleSlots = run.all<RunStarted>().at(0).sampleSlots;
    QCOMPARE(sampleSlots.size(), 4);
    QVERIFY(sampleSlots[0].references == std::vector{cropToFit(blotches({48, 48}, 10), {32, 32})});
    QCOMPARE(sampleSlots[1].references.size(), 2);
    QVERIFY(sampleSlots[3].references == sampleSlots[0].references);
    QVERIFY(readImage(run.folder.sample(4, 2)).size == (Size{16, 64}));

    InferenceSession session;
    for (size_t slot = 0; slot < sampleSlots.size(); ++slot) {
        std::vector<Image> row = readReferences(run.folder, slot);
        QVERIFY(row == sampleSlots[slot].references);
        const Image result = row.emplace_back(readImage(run.folder.sample(4, slot)).image);
        if (slot < 2)
            row.push_back(readImage(run.folder.target(slot)).image);
        QVERIFY(readImage(run.folder.editSheet(4, slot)).image == sideBySide(row, result.size.height));

        SampleRequest request{.checkpoint = run.folder.checkpoint(4),
                              .device = "cpu",
                              .prompt = sampleSlots[slot].prompt,
                              .seed = 1 + slot,
                              .precision = Precision::Fp32,
                              .references = referenceFilesOf(run.folder, slot)};
        QVERIFY(session.generate(request, [](const Event&) {}).image == result);
        writePng(request.references.back() = run.scratch / "other.png", blotches(row[0].size, 40), {});
        QVERIFY(session.generate(request, [](const Event&) {}).image != result);
    }
}

void TestEditing::anAddedPromptEditsTheFirstPair() {
    EditRun run({"steps=2"});
    Channel channel;
    channel.send(TrainerCommand{TrainerCommand::Kind::AddPrompt, "add snow"});
    train(run.request, channel);
    run.events = channel.takeEvents();
    QVERIFY(run.all<PromptAdded>().at(0).references == readReferences(run.folder, 0));
    QVERIFY(isFile(run.folder.editSheet(2, 2)));

    QCOMPARE(run.resume({"steps=3", "preview.prompts=[]"}), "");
    QVERIFY(referenceFilesOf(run.folder, 2).empty());
}

void TestEditing::defaultsSuitAnEdit() {
    RecipeDraft draft;
    draft.addText("{goal: subject, data: {path: /after, trigger: zxy}}", "");
    QVERIFY(!draft.resolve("flux2").preview.scenes.empty());
    draft.addAssignment("data.0.references=/before");
    QVERIFY(draft.resolve("flux2").preview.scenes.empty());
    QCOMPARE(draft.resolve("flux2").preview.images, 4);

    const UsingDinov2 dinov2;
    EditRun run({"validate.hold_out=0.2", "steps=1"});
    QCOMPARE(run.train(), "");
    const Dataset dataset = run.folder.readData();
    const DatasetImage& heldOut = *std::ranges::find(dataset.images, true, &DatasetImage::heldOut);
    const Image target = readImage(run.folder.target(0)).image;
    QVERIFY(target == cropToFit(readImage(heldOut.file.path).image, target.size));
    const Scores scores = run.all<SampleReady>().at(0).scores;
    QVERIFY(scores.psnr && !scores.likeness);
    QCOMPARE(run.resume({"steps=2", "preview.likeness=true"}), "");
    const Scores asked = run.all<SampleReady>().back().scores;
    QVERIFY(asked.likeness && !asked.copyLimit); // Coming near its target is no overtraining.
}

void TestEditing::aDiffSamplesFromTheRunsCopies() {
    EditRun run({"steps=2"});
    QCOMPARE(run.train(), "");
    fs::remove_all(run.scratch / "pairs");
    const std::vector<SamplePair> pairs = generatePairs(openSides("", run.folder.root, {}), [](int64_t, int64_t) {});
    QVERIFY(pairs.at(1).a == readImage(run.folder.sample(0, 1)).image);
    QVERIFY(pairs.at(1).b == readImage(run.folder.sample(2, 1)).image);
}

void TestEditing::referencesAddToTheForecast() {
    const EditRun run({"resolution=256", "data.0.flip=false"});
    const ResolvedRecipe resolved = resolveWithTokenizer(run.request.draft);
    const LargestExample largest = planLength(resolved.recipe, scanDataset(resolved.recipe.data)).largestExample;
    QCOMPARE(largest.caption, "fix it");
    QCOMPARE(largest.referenceAreas.size(), 1); // Pair 3 has a wide bucket, and a speck for its second.
    const RunForecast without = forecastRun(run.request.draft, "cpu");
    const RunForecast with = forecastRun(run.request.draft, "cpu", largest);
    QCOMPARE_GT(with.peakBytes, without.peakBytes);
    QCOMPARE_GT(with.time->step, 1.5 * without.time->step);
}

void TestEditing::theLongestCaptionDecidesTheForecast() {
    EditRun run(
        {concat("model=", tinyModel("tiny-flux3")), "model.text_tokens=auto", "steps=1", "preview.every_steps=0"});
    const auto forecastBytes = [&] {
        const Recipe recipe = resolveWithTokenizer(run.request.draft).recipe;
        return forecastRun(run.request.draft, "cpu", largestExampleOf(scanDataset(recipe.data), recipe)).peakBytes;
    };
    const uint64_t brief = forecastBytes();
    run.scratch.write("pairs/after/2.txt", join(std::vector<std::string>(500, "snow"), " "));
    const uint64_t wordy = forecastBytes();
    QCOMPARE_GT(wordy, brief + 1'000'000);
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.all<RunStarted>().at(0).summary, "about " + formatBytes(wordy));
}

void TestEditing::aSampleTakesTheInstructionAndKeepsItsReference() {
    EditRun run({"steps=1", "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    const fs::path reference = run.scratch.write("mine.png", png(30, {32, 32}));
    const SampleRequest request{.checkpoint = run.folder.root, .out = reference, .steps = 1, .references = {reference}};
    QCOMPARE(InferenceSession().generate(request, [](const Event&) {}).text.at("prompt"), "fix it");
    VERIFY_CONTAINS(errorOf([&] { sampleToFile(request, [](const Event&) {}); }), "would replace the reference");
    QVERIFY(contentOf(reference) == png(30, {32, 32}));
}

void TestEditing::missingAndUnusedInstructionsAreNamed() {
    Burnish burnish;
    writeFiles(burnish.scratch, {{"after/a.png", png(1)},
                                 {"after/a.txt", "a cat"},
                                 {"after/b.png", png(2)},
                                 {"before/a.png", png(3)},
                                 {"before/b.png", png(4)}});
    const QString pairs = " --data after --model " + toQString(tinyModel("tiny-klein")) +
                          " --set model.text_tokens=16 --set data.0.references=before --set resolution=32 --set steps=1"
                          " --set preview.every_steps=0";
    for (const QString command : {"plan --gpu-memory 8GiB", "train --out run"}) {
        QCOMPARE(burnish.run(command + pairs), 0);
        VERIFY_CONTAINS(burnish.messages,
                        "1 of 2 images in after will be trained with no instruction. Give one as `data.0.caption`");
        QVERIFY(!burnish.messages.contains("trigger words"));
        fs::remove_all(burnish.scratch / "run");
        QCOMPARE(burnish.run(command + pairs + " --set data.0.caption=sharpen"), 0);
        VERIFY_CONTAINS(burnish.messages, "1 of 2 images in after has its own caption, so the instruction is unused");
    }
    QCOMPARE(burnish.run("plan --gpu-memory 8GiB" + pairs + " --set data.0.trigger=sharpen"), 0);
    QVERIFY(!burnish.messages.contains("instruction"));
}

void TestEditing::commandsTakeReferences() {
    Burnish burnish;
    const QString model = " --model " + toQString(tinyModel("tiny-klein")) + " --set model.text_tokens=16";
    writeFiles(burnish.scratch, {{"after/a.png", png(1, {64, 32})},
                                 {"after/b.png", png(2)},
                                 {"before/a.jpg", png(3, {128, 64})},
                                 {"before/c.png", png(4)}});
    const QString pairs = " --set data.0.references=before --set resolution=32";
    const nlohmann::json report = burnish.json("data after --dump dump" + pairs);
    QCOMPARE(report.at("pictures").size(), 1);
    QVERIFY(report["pictures"][0]["references"].at(0).at("bucket") == report["pictures"][0]["bucket"]);
    QCOMPARE(report.at("unpaired").at(0).at("lacks").get<std::string>(), "reference");
    QCOMPARE(report.at("unpaired").at(1).at("path").get<std::string>(), (burnish.scratch / "before/c.png").string());
    VERIFY_CONTAINS(report.at("notes").dump(), "the model starter cannot edit");
    QVERIFY(isFile(burnish.scratch / "dump/a.png.reference-0.png"));

    QCOMPARE(burnish.run("train --data after --out run --set steps=1 --set preview.every_steps=0" + model + pairs), 0);
    VERIFY_CONTAINS(burnish.messages, "b.png is not trained");
    VERIFY_CONTAINS(burnish.messages, "c.png is not used");

    const auto sizeOfSample = [&](const QString& options) {
        const bool worked = burnish.run("sample --checkpoint run --steps 1 --out out.png " + options) == 0;
        const Size size = worked ? readImage(burnish.scratch / "out.png").size : Size();
        return concat(size.width, "x", size.height);
    };
    QCOMPARE(sizeOfSample("--reference after/a.png --reference before/c.png"), "64x32");
    QCOMPARE(sizeOfSample("--reference after/a.png --height 16"), "32x16");
    QCOMPARE(sizeOfSample("--prompt other"), "32x32");
    VERIFY_CONTAINS(burnish.messages, "was trained to edit images");
    QCOMPARE(burnish.run("sample --reference after/a.png --out out.png"), 2);
    VERIFY_CONTAINS(burnish.messages, "cannot edit images");
}

// A small Kontext, from random weights and 64 pairs. The samples are of the other 16.
void TestEditing::learnsToEmboldenKanjiThatItHasNotSeen() {
    TinyRun run;
    run.scratch.copy(resourcesFolder() / "small-flux", "model");
    run.scratch.write("model/model_index.json", R"({"_class_name": "FluxKontextPipeline"})");
    run.scratch.copy(testsFolder() / "fixtures/thin", "thin");
    for (const fs::path& file : entriesOf(testsFolder() / "fixtures/bold"))
        if (file.extension() == ".png")
            run.scratch.copy(file, "bold" / file.filename());
    run.request.draft = {};
    run.request.draft.addFile(run.scratch.write("edit.yaml", R"(
model: {base: model, vae: starter, random: [transformer, text_encoder, text_encoder_2], text_tokens: 16}
data: {path: bold, references: thin, caption: make it bold, flip: true}
steps: 800
batch_size: 4
groups:
  - {name: transformer, method: full, match: "transformer.*", lr: 2.0e-3}
  - {name: text, method: full, match: "text_encoder*", lr: 1.0e-3, until_step: 10}
optimizer: {beta2: 0.99}
preview: {every_steps: 800, pictures: 16}
validate: {every_steps: 800, draws: 16, hold_out: 0.2}
)"));
    QCOMPARE(run.train(), "");
    constexpr size_t heldOut = 16;
    QCOMPARE(run.folder.readData().heldOutCount(), heldOut);

    InferenceSession session;
    double edited = 0;
    double copied = 0;
    double fromAnother = 0;
    for (size_t slot = 0; slot < heldOut; ++slot) {
        const Image target = readImage(run.folder.target(slot)).image;
        const auto psnrOf = [&](const ImageFile& file) {
            return score(file.image, target, nullptr, at::kCPU).psnr.value();
        };
        const double own = psnrOf(readImage(run.folder.sample(800, slot)));
        const double copy = psnrOf(readImage(run.folder.reference(slot, 0)));
        QCOMPARE_GT(own, copy + 4);
        edited += own / heldOut;
        copied += copy / heldOut;
        fromAnother += psnrOf(session.generate({.checkpoint = run.folder.checkpoint(800),
                                                .prompt = "make it bold",
                                                .seed = 1 + slot,
                                                .references = {run.folder.reference((slot + 1) % heldOut, 0)}},
                                               [](const Event&) {})) /
                       heldOut;
    }
    qInfo("Against the held-out targets: edited %.1f dB, copied %.1f dB, from another kanji %.1f dB.", edited, copied,
          fromAnother);
    QCOMPARE_GT(edited, 21);
    QCOMPARE_LT(fromAnother, copied);
}

REGISTER_SUITE(TestEditing)
#include "test_editing.moc"
