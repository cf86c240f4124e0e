#include "formats/torch_file.h"
#include "optim/lr_schedule.h"
#include "optim/optimizer.h"
#include "runs/diff.h"
#include "runs/saved_state.h"
#include "runs/weights_report.h"
#include "session/import_job.h"
#include "support/exchange.h"
#include "support/tiny_run.h"
#include "support/updates.h"

#include <ranges>

using namespace burnish;
using namespace burnish::testing;

class TestImport : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void drawsDiffsAndTrainsOnFromALora_data();
    void drawsDiffsAndTrainsOnFromALora();
    void knowsOlderSpellingsAndWhatAFileStates();
    void carriesOverWhatTrainingNeeds();
    void tiesUnnamedMomentsOnlyWhereTheirValuesAgree();
    void takesAlphasFromKohyasMetadata();
    void keepsOnlyWhatDiffersInAWholeModel();
    void takesAScriptsFolderAndAStatedAlpha();
    void explainsBrokenFiles();
    void refusesWhatDoesNotFit();
};

namespace {

fs::path base() {
    return tinyModel("tiny-sd1");
}

// Returns all that it said.
std::string importInto(const TinyRun& run, const fs::path& file, const fs::path& averages = {},
                       const fs::path& model = base()) {
    ImportRequest request{.source = file, .averages = averages, .out = run.folder.root};
    request.draft.addLiteral("model", model, "the test");
    std::vector<Notice> notices; // Described once the run's folder is closed, as another thread would.
    const std::string outcome =
        importRun(request, [&](const Notice& notice) { notices.push_back(notice); }, ignoreProgress);
    return describe(notices) + outcome;
}

std::string trainOn(TinyRun& run, int64_t stopAt) {
    return run.resume(
        {concat("data.0.path=", exampleImages()), "batch_size=2", "preview.every_steps=0", "validate.draws=2"}, stopAt);
}

Diff quietDiffOf(const fs::path& a, const fs::path& b) {
    const Notify ignore = [](const Notice&) {};
    return compare(openSides(a, b, ignore), ignore, [](int64_t, int64_t) {});
}

std::string problemsIn(const fs::path& file) {
    return join(reportOn(file, 1, [](int64_t, int64_t) {}).problems, " ");
}

} // namespace

void TestImport::drawsDiffsAndTrainsOnFromALora_data() {
    QTest::addColumn<QString>("name");
    for (const char* name : {"peft", "diffusers", "kohya.safetensors"})
        QTest::newRow(name) << name;
}

void TestImport::drawsDiffsAndTrainsOnFromALora() {
    const fs::path lora = fineTune(QTest::currentDataTag());
    const at::Tensor theirs = SafetensorsFile(fineTune("expected.safetensors")).read(QTest::currentDataTag()).flatten();
    QVERIFY(psnr(water({.model = base()}), theirs) < 45);
    QVERIFY(psnr(water({.model = base(), .lora = lora}), theirs) > 60);
    QVERIFY(!quietDiffOf(base(), lora).identical());
    QVERIFY(quietDiffOf(lora, lora).identical());

    TinyRun run;
    VERIFY_CONTAINS(importInto(run, lora), "Imported at step 0");
    QVERIFY(psnr(water({.checkpoint = run.folder.root}), theirs) > 60);
    QVERIFY(quietDiffOf(lora, run.folder.root).identical());
    QVERIFY(isFile(run.folder.exportOf(0)));

    QCOMPARE(trainOn(run, 3), "");
    const Diff trained = quietDiffOf(run.folder.checkpoint(0), run.folder.checkpoint(3));
    QCOMPARE(trained.tensors.size(), readManifest(run.folder.checkpoint(0)).adapters.size());
    QCOMPARE(join(trained.unmovedLayers(), " "), "");
    QVERIFY(std::ranges::all_of(trained.tensors, [](const TensorChange& change) { return change.relative() < 0.1; }));
}

void TestImport::knowsOlderSpellingsAndWhatAFileStates() {
    NamedTensors tensors{{"bundle_emb.word.string_to_param.*", at::ones({1, 8})},
                         {"stray.weight", at::ones({1, 8})},
                         {"unet.down_blocks.0.attentions.0.transformer_blocks.0.attn1.to_k.alpha", at::zeros({})}};
    for (const std::string stem : {"unet.down_blocks.0.attentions.0.transformer_blocks.0.attn1.to_k.lora",
                                   "down_blocks.0.attentions.0.transformer_blocks.0.attn1.processor.to_out_lora",
                                   "text_encoder.text_model.encoder.layers.0.self_attn.q_proj.lora_linear_layer",
                                   "text_encoder.text_model.encoder.layers.0.self_attn.to_out_lora"})
        tensors.insert({{stem + ".down.weight", at::ones({2, 8})}, {stem + ".up.weight", at::ones({8, 2})}});
    const TinyRun run;
    writeSafetensors(run.scratch / "old.safetensors", tensors, {{"ss_clip_skip", "2"}});
    const std::string report = importInto(run, run.scratch / "old.safetensors");
    VERIFY_CONTAINS(report, "a LoRA on 4 layers, 1 embedding");
    VERIFY_CONTAINS(report, "no layer for, such as `stray");
    VERIFY_CONTAINS(report, concat("In exports/: The embedding `word` is in ", run.folder.exportsFolder()));
    const Manifest manifest = readManifest(run.folder.checkpoint(0));
    QVERIFY(manifest.draft().model().clipSkip == 2);
    QVERIFY(manifest.adapters.size() == 4 &&
            manifest.adapters.contains("text_encoder.encoder.layers.0.self_attn.out_proj"));
    for (const auto& [layer, adapter] : manifest.adapters)
        QCOMPARE(adapter.alpha, 2);
    QVERIFY(water({.checkpoint = run.folder.root})
                .equal(water({.model = base(), .lora = run.scratch / "old.safetensors"})));
}

void TestImport::carriesOverWhatTrainingNeeds() {
    TinyRun run;
    VERIFY_CONTAINS(importInto(run, fineTune("training.pt"), fineTune("training-ema.pt")),
                    "Imported at step 3: 6 changed tensors");
    const Checkpoint checkpoint = openCheckpoint(run.folder.root, {});
    const Recipe recipe = checkpoint.draft().resolveStored();
    QCOMPARE(checkpoint.manifest.scaler.value_or(LossScaler()).scale, 1024);
    const SavedState state = readAverages(checkpoint);
    const NamedTensors weights = SafetensorsFile(checkpoint.folder / weightsName).readAll();
    QVERIFY(state.averages.at("unet.conv_in.bias").equal(weights.at("unet.conv_in.bias") + 0.25));

    const LrSchedule schedule{recipe.schedule, recipe.steps};
    const auto optimizer =
        makeOptimizer(recipe.optimizer, readOptimizerState(recipe.optimizer, optimizerStateOf(checkpoint), weights));
    for (const auto& [name, tensor] : weights)
        updateAlone(*optimizer, name, tensor, at::full_like(tensor, 0.5), schedule.rateAt(4, recipe.groups));
    const SafetensorsFile expected(fineTune("expected.safetensors"));
    for (const auto& [name, tensor] : weights)
        QVERIFY(isWithin(relativeError(tensor, expected.read("next/" + name)), 1e-6, name));

    QCOMPARE(
        run.resume({concat("data.0.path=", exampleImages()), "batch_size=2", "precision=fp32", "preview.every_steps=0"},
                   5),
        "");
    QCOMPARE(optimizerStateOf(openCheckpoint(run.folder.root, {})).at("unet.conv_in.bias.step").read().item<int>(), 5);
    QVERIFY2(run.notices().find("no readable line") == std::string::npos &&
                 run.notices().find("exact") == std::string::npos,
             run.notices().c_str());
}

void TestImport::tiesUnnamedMomentsOnlyWhereTheirValuesAgree() {
    const TinyRun straight;
    VERIFY_CONTAINS(importInto(straight, fineTune("in-order.pt")), "the optimiser's moments");
    const TinyRun swapped;
    VERIFY_CONTAINS(importInto(swapped, fineTune("out-of-order.pt")), "their values do not show which is");
    QVERIFY(optimizerStateOf(openCheckpoint(swapped.folder.root, {})).empty());

    ImportRequest request{
        .source = fineTune("out-of-order.pt"), .out = swapped.scratch / "trusted", .trustsOrder = true};
    request.draft.addLiteral("model", base(), "the test");
    VERIFY_CONTAINS(importRun(request, [](const Notice&) {}, ignoreProgress), "the optimiser's moments");
}

void TestImport::takesAlphasFromKohyasMetadata() {
    const std::string linear = "unet.time_embedding.linear_1";
    const TinyRun run;
    writeSafetensors(run.scratch / "lora.safetensors",
                     {{linear + ".lora_down.weight", at::ones({2, 8})},
                      {linear + ".lora_up.weight", at::ones({32, 2})},
                      {"lora_unet_conv_in.lora_down.weight", at::ones({2, 4, 3, 3})},
                      {"lora_unet_conv_in.lora_up.weight", at::ones({8, 2, 1, 1})}},
                     {{"ss_network_alpha", "16.0"}, {"ss_network_args", R"({"conv_dim": "2", "conv_alpha": "0.5"})"}});
    QVERIFY(importInto(run, run.scratch / "lora.safetensors").find("stores no alpha") == std::string::npos);
    const Manifest manifest = readManifest(run.folder.checkpoint(0));
    QCOMPARE(manifest.adapters.at(linear).alpha, 16);
    QCOMPARE(manifest.adapters.at("unet.conv_in").alpha, 0.5);
}

void TestImport::keepsOnlyWhatDiffersInAWholeModel() {
    const TinyRun run;
    const fs::path xl = tinyModel("tiny-sdxl");
    const fs::path same = exported({.source = xl,
                                    .format = ExportFormat::SingleFile,
                                    .out = run.scratch / "same.safetensors",
                                    .precision = Precision::Bf16});
    VERIFY_CONTAINS(errorOf([&] { importInto(run, same, {}, xl); }),
                    "differs from the base, so there is nothing to import");
    QVERIFY(!isFolder(run.folder.root));

    NamedTensors tensors = SafetensorsFile(same).readAll();
    tensors.at("conditioner.embedders.1.model.transformer.resblocks.1.attn.in_proj_bias")[13] += 1;
    tensors.at("model.diffusion_model.out.2.bias") += 1;
    writeTorchFile(run.scratch / "tuned.ckpt", uncopied(tensors));
    importInto(run, run.scratch / "tuned.ckpt", {}, xl);
    QCOMPARE(join(SafetensorsFile(run.folder.checkpoint(0) / weightsName).lazy() | std::views::keys, " "),
             "text_encoder_2.encoder.layers.1.self_attn.k_proj.bias unet.conv_out.bias");

    QVERIFY(quietDiffOf(same, same).identical());
    const SafetensorsFile original(same);
    const auto withVaeShiftedBy = [&](int shift) {
        NamedTensors shifted = original.readAll();
        shifted.at("first_stage_model.quant_conv.bias") += shift;
        fs::path file = run.scratch / concat("vae-", shift, ".safetensors");
        writeSafetensors(file, shifted, original.metadata());
        return file;
    };
    QVERIFY(!quietDiffOf(same, withVaeShiftedBy(1)).identical());
    QVERIFY(!quietDiffOf(withVaeShiftedBy(1), withVaeShiftedBy(2)).identical());
}

void TestImport::takesAScriptsFolderAndAStatedAlpha() {
    TinyRun run;
    for (const auto& [folder, value] : {std::pair("unet", 1), {"unet_ema", 2}}) {
        createFolder(run.scratch / "checkpoint-3" / folder);
        writeSafetensors(run.scratch / "checkpoint-3" / folder / "diffusion_pytorch_model.safetensors",
                         {{"conv_in.bias", value * at::ones({8})}});
    }
    run.scratch.write("checkpoint-3/optimizer.bin", "");
    VERIFY_CONTAINS(importInto(run, run.scratch / "checkpoint-3"), "optimizer.bin is left out");
    QCOMPARE(readAverages(openCheckpoint(run.folder.root, {})).averages.at("unet.conv_in.bias").sum().item<int>(), 16);

    fs::remove_all(run.folder.root);
    ImportRequest request{.source = fineTune("kohya.safetensors"), .out = run.folder.root};
    request.draft.addLiteral("model", base(), "the test");
    request.draft.addAssignment("groups.0.alpha=8");
    importRun(request, [](const Notice&) {}, ignoreProgress);
    QCOMPARE(readManifest(run.folder.checkpoint(0)).adapters.begin()->second.alpha, 8);
    QCOMPARE(trainOn(run, 1), "");
}

void TestImport::explainsBrokenFiles() {
    QCOMPARE(problemsIn(fineTune("training.pt")) + problemsIn(fineTune("peft")), "");
    VERIFY_CONTAINS(problemsIn(fineTune("empty.pt")), "The state dict is empty");
    VERIFY_CONTAINS(problemsIn(fineTune("empty.pt")), "of which 6 fit no weight");

    const Scratch scratch;
    NamedTensors tensors = SafetensorsFile(fineTune("kohya.safetensors")).readAll();
    for (const auto& [name, tensor] : tensors)
        if (name.ends_with("lora_up.weight"))
            tensor.zero_();
    writeSafetensors(scratch / "idle.safetensors", tensors);
    VERIFY_CONTAINS(problemsIn(scratch / "idle.safetensors"), "The adapter is all zeros, as it was before training");
    tensors.rbegin()->second.fill_(NAN);
    writeSafetensors(scratch / "nan.safetensors", tensors);
    VERIFY_CONTAINS(problemsIn(scratch / "nan.safetensors"), "not finite in 1 tensor");
    VERIFY_CONTAINS(errorOf([&] { importInto(TinyRun(), scratch / "nan.safetensors"); }), "not finite");
}

void TestImport::refusesWhatDoesNotFit() {
    const TinyRun run;
    const auto errorText = [&](const NamedTensors& tensors) {
        writeSafetensors(run.scratch / "lora.safetensors", tensors);
        return errorOf([&] { importInto(run, run.scratch / "lora.safetensors"); });
    };
    const at::Tensor down = at::ones({2, 4, 3, 3});
    VERIFY_CONTAINS(errorText({{"lora_unet_conv_in.lora_down.weight", down}}), "lacks a matrix");
    VERIFY_CONTAINS(errorText({{"lora_unet_conv_in.lora_mid.weight", down}}), "lacks a matrix");
    VERIFY_CONTAINS(errorText({{"lora_unet_conv_in.hada_w2_a", at::ones({8, 2})}}), "lacks a matrix");
    VERIFY_CONTAINS(errorText({{"lora_unet_conv_in.lokr_w1", at::ones({3, 3})}, {"lora_unet_conv_in.lokr_w2", down}}),
                    "does not fit this model");
    VERIFY_CONTAINS(errorText({{"lora_unet_nowhere.lora_down.weight", down}}), "has no layer for `lora_unet_nowhere");
    VERIFY_CONTAINS(errorText({{"conv_in.weight", down}}),
                    "`unet.conv_in.weight` is [2, 4, 3, 3] in the file, and [8, 4, 3, 3] in the model");
    VERIFY_CONTAINS(errorText({{"conv_in.bias", at::ones({8})}, {"unet.conv_in.bias", at::ones({8})}}), "twice");
    VERIFY_CONTAINS(errorOf([&] { importInto(run, fineTune("empty.pt")); }), "holds no weights");
    VERIFY_CONTAINS(errorOf([&] { importInto(run, fineTune("kohya.safetensors"), fineTune("training-ema.pt")); }),
                    "follows no weight of");
    QVERIFY(!isFolder(run.folder.root));
}

REGISTER_SUITE(TestImport)
#include "test_import.moc"
