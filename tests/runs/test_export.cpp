#include "formats/tensor_file.h"
#include "support/exchange.h"
#include "support/tiny_run.h"
#include "train/channel.h"

#include <future>

using namespace burnish;
using namespace burnish::testing;
using enum ExportFormat;

class TestExport : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void everyFormatReproducesTheCheckpointsImage_data();
    void everyFormatReproducesTheCheckpointsImage();
    void everyAdapterCheckpointLeavesAFileForComfy();
    void doraAlongTheOutputsLeavesALora();
    void everyExportKeepsTheRunsSettings();
    void settingsForOneBaseStayOffAnother();
    void saysWhatOtherToolsMustBeTold();
    void takesThePrecisionAndWeightsAskedFor();
    void neverOverwritesUnaskedNorLeavesHalf();
    void secondExportToOnePlaceIsRefused();
    void writersOfOneFileNeverMix();
    void refusesWhatAFormatCannotHold();
};

namespace {

constexpr const char* adapters = "groups=[{name: a, match: 'unet.*', rank: 3, alpha: 2, lr: 0.1},"
                                 " {name: b, match: 'text_encoder*', rank: 2, alpha: 0.3, lr: 0.2}]";

TinyRun::Settings on(const std::string& model, const std::string& more = "seed=1") {
    return {concat("model=", tinyModel(model)), adapters, "resolution=16", "steps=3", "preview.every_steps=0", more};
}

std::string noticesOf(const ExportRequest& request) {
    std::string notices;
    exportTo(request, [&](const Notice& notice) { notices += describe(notice) + "\n"; }, ignoreProgress);
    return notices;
}

} // namespace

void TestExport::everyFormatReproducesTheCheckpointsImage_data() {
    QTest::addColumn<QString>("model");
    QTest::newRow("SD 1") << "tiny-sd1";
    QTest::newRow("SDXL") << "tiny-sdxl";
}

void TestExport::everyFormatReproducesTheCheckpointsImage() {
    QFETCH(const QString, model);
    const fs::path base = tinyModel(model.toStdString());
    TinyRun run(on(model.toStdString(), "data.0.trigger=sks"));
    QCOMPARE(run.train(), "");
    const at::Tensor wanted = water({.checkpoint = run.folder.root});
    QVERIFY(psnr(water({.model = base}), wanted) < 45);
    for (const auto& [name, format] : exportFormats()) {
        if (format == Burn)
            continue;
        const fs::path out = exported({.source = run.folder.root, .format = format, .out = run.scratch / name});
        QVERIFY2(psnr(format == SingleFile ? water({.model = out}) : water({.model = base, .lora = out}), wanted) > 55,
                 name.c_str());
    }
    const bool isXl = model == "tiny-sdxl";
    for (const auto& [file, name] : std::vector<std::pair<std::string, std::string>>{
             // As check_exports.py has loaded them.
             {"kohya", isXl ? "lora_unet_time_embed_0.alpha" : "lora_unet_time_embedding_linear_1.alpha"},
             {"kohya", concat("lora_te", isXl ? "1" : "", "_text_model_encoder_layers_0_mlp_fc1.lora_up.weight")},
             {"diffusers/pytorch_lora_weights.safetensors", "unet.conv_in.lora_A.weight"},
             {"diffusers/pytorch_lora_weights.safetensors",
              "text_encoder.text_model.encoder.layers.0.mlp.fc1.lora_B.weight"},
             {"peft/adapter_model.safetensors", "base_model.model.conv_in.lora_A.weight"},
             {"peft/text_encoder/adapter_model.safetensors",
              "base_model.model.encoder.layers.0.mlp.fc1.lora_B.weight"}})
        QVERIFY2(SafetensorsFile(run.scratch / file).entries().contains(name), name.c_str());
    const fs::path merged =
        exported({.source = run.folder.root, .format = Diffusers, .out = run.scratch / "merged", .merge = true});
    QVERIFY(psnr(water({.model = merged}), wanted) > 55);

    fs::remove_all(run.folder.root);
    for (const auto& [path, content] : snapshotOf(run.scratch.path()))
        for (const fs::path& local : {run.scratch.path(), testsFolder()})
            QVERIFY2(content.find(local.string()) == std::string::npos, path.c_str());
}

void TestExport::everyAdapterCheckpointLeavesAFileForComfy() {
    TinyRun run(on("tiny-sdxl", "data.0.trigger=sks"));
    run.request.draft.addAssignment("save={every_steps: 1, keep: 2}");
    run.request.draft.addAssignment("validate.every_steps=0");
    QCOMPARE(run.train(), "");
    QCOMPARE(entriesOf(run.folder.exportsFolder()).size(), run.savedSteps().size());
    const fs::path left = run.folder.root / "exports/run-step-00000003.safetensors";
    QVERIFY(contentOf(left) ==
            contentOf(exported({.source = run.folder.root, .out = run.scratch / "again.safetensors"})));

    const SafetensorsFile file(left);
    const std::string layer = "lora_unet_input_blocks_4_1_transformer_blocks_0_attn2_to_k";
    QVERIFY(file.entries().at(layer + ".lora_down.weight").type == at::kHalf);
    QCOMPARE(file.read(layer + ".alpha").item<float>(), 2.0F);
    QCOMPARE(file.read("lora_te2_text_model_encoder_layers_0_mlp_fc1.alpha").item<float>(), 0.3F);
    QCOMPARE(file.metadata().at("modelspec.trigger_phrase"), "sks");
    QCOMPARE(file.metadata().at("modelspec.architecture"), "stable-diffusion-xl-v1-base/lora");
    QCOMPARE(file.metadata().at("ss_network_alpha") + file.metadata().at("ss_sd_model_name"), "2model");
}

void TestExport::doraAlongTheOutputsLeavesALora() {
    const fs::path base = tinyModel("tiny-sd1");
    TinyRun run(
        on("tiny-sd1", "groups=[{name: a, method: dora, dora_axis: outputs, match: 'unet.*', rank: 2, lr: 0.1}]"));
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.notices(), "exported as a LoRA, which keeps 100.0 %");
    const SafetensorsFile left(run.folder.exportOf(3));
    QVERIFY(left.entries().contains("lora_unet_conv_in.alpha") &&
            !left.entries().contains("lora_unet_conv_in.dora_scale"));
    QVERIFY(psnr(water({.model = base, .lora = left.path()}), water({.checkpoint = run.folder.root})) > 55);
    VERIFY_CONTAINS(noticesOf({.source = run.folder.root, .out = run.scratch / "a.safetensors"}), "keeps 100.0 %");
    VERIFY_CONTAINS(noticesOf({.source = run.folder.root, .format = Kohya, .out = run.scratch / "b.safetensors"}),
                    "export it as `comfy`");
}

void TestExport::everyExportKeepsTheRunsSettings() {
    const fs::path base = tinyModel("tiny-sd1");
    TinyRun run(on("tiny-sd1", "model={clip_skip: 2, prediction: v, zero_terminal_snr: true}"));
    QCOMPARE(run.train(), "");
    const at::Tensor wanted = water({.checkpoint = run.folder.root});
    for (const char* change : {"model.clip_skip=1", "model.zero_terminal_snr=false"})
        QVERIFY2(psnr(water({.model = base, .assignments = {change}, .lora = run.folder.exportOf(3)}), wanted) < 45,
                 change);
    for (const char* name : {"comfy", "kohya", "peft", "diffusers"}) {
        const fs::path out =
            exported({.source = run.folder.root, .format = exportFormats().at(name), .out = run.scratch / name});
        QVERIFY2(psnr(water({.model = base, .lora = out}), wanted) > 55, name);
        const fs::path again =
            exported({.source = out, .model = base, .format = SingleFile, .out = concat(out, "-whole")});
        QVERIFY2(psnr(water({.model = again}), wanted) > 55, name);
    }
    const fs::path merged =
        exported({.source = run.folder.root, .format = Diffusers, .out = run.scratch / "merged", .merge = true});
    QVERIFY(psnr(water({.model = merged}), wanted) > 55);

    TinyRun next({concat("model=", merged), adapters, "resolution=16", "steps=2", "preview.every_steps=0"});
    QCOMPARE(next.train(), "");
    QVERIFY(readManifest(next.folder.checkpoint(2)).draft().model().clipSkip == 2);
}

void TestExport::settingsForOneBaseStayOffAnother() {
    TinyRun run(on("tiny-sd1", "model={prediction: v, zero_terminal_snr: true}"));
    QCOMPARE(run.train(), "");
    const fs::path other = run.scratch.copy(tinyModel("tiny-sd1"), "other");
    QVERIFY(water({.model = other, .lora = run.folder.exportOf(3), .strength = 0}).equal(water({.model = other})));

    TinyRun onNamesake({concat("model=", run.scratch.copy(miniSd(), "v/model")), adapters, "steps=2"});
    QCOMPARE(onNamesake.train(), "");
    QVERIFY(!SafetensorsFile(onNamesake.folder.exportOf(2)).metadata().contains("burnish.model.prediction"));
}

void TestExport::saysWhatOtherToolsMustBeTold() {
    TinyRun run(on("tiny-sd1", "model={clip_skip: 2, prediction: v, zero_terminal_snr: true}"));
    for (const char* setting :
         {"data.0.trigger=zxy", "groups=[{name: a, match: unet.conv_in}, {name: w, method: embedding, token: zxy}]"})
        run.request.draft.addAssignment(setting);
    QCOMPARE(run.train(), "");
    for (const std::string& said :
         {run.notices(), noticesOf({.source = run.folder.root, .out = run.scratch / "a.safetensors"})})
        for (const char* hint :
             {"CLIP Set Last Layer at -2", "Clip skip 2", "v_prediction and zsnr", "`embedding:NAME`"})
            VERIFY_CONTAINS(said, hint);
    VERIFY_CONTAINS(SafetensorsFile(run.folder.exportOf(3)).metadata().at("modelspec.usage_hint"), "clip skip 2");
    const std::string forPeft = noticesOf({.source = run.folder.root, .format = Peft, .out = run.scratch / "peft"});
    VERIFY_CONTAINS(forPeft, "`clip_skip=1`");
    VERIFY_CONTAINS(forPeft, "`rescale_betas_zero_snr=True`");
    QCOMPARE(noticesOf({.source = tinyModel("tiny-sd1"), .out = run.scratch / "plain.safetensors"}), "");
}

void TestExport::takesThePrecisionAndWeightsAskedFor() {
    TinyRun run({loraGroups, "ema=0.9", "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    QVERIFY(!isFolder(run.folder.exportsFolder())); // It is not all adapters.
    const std::string name = "text_encoder.final_layer_norm.bias";
    const TensorFile useEma(exported({.source = run.folder.root,
                                      .format = Torch,
                                      .out = run.scratch / "ema.pt",
                                      .precision = Precision::Bf16,
                                      .useEma = true}));
    QVERIFY(useEma.weights.at(name).read().equal(
        SafetensorsFile(run.folder.checkpoint(4) / emaFileName).read(name).to(at::kBFloat16)));

    const fs::path single = exported({.source = run.folder.root, .out = run.scratch / "whole.safetensors"});
    QVERIFY(psnr(water({.model = single}), water({.checkpoint = run.folder.root})) > 55);
    const SafetensorsFile sd2(exported({.source = tinyModel("tiny-sd2"), .out = run.scratch / "sd2.safetensors"}));
    QVERIFY(sd2.entries().at("first_stage_model.quant_conv.bias").type == at::kHalf);
    VERIFY_CONTAINS(errorOf([] { LazyTensor::of(at::full({2}, 1e5)).as(at::kHalf).read(); }), "too large for fp16");
}

void TestExport::neverOverwritesUnaskedNorLeavesHalf() {
    const Scratch scratch;
    const fs::path model = scratch.copy(tinyModel("tiny-sd1"), "model");
    for (const ExportFormat format : {SingleFile, Diffusers, Torch}) {
        ExportRequest request{
            .source = model, .format = format, .out = scratch / concat("out", static_cast<int>(format))};
        exported(request);
        const auto before = snapshotOf(scratch.path());
        VERIFY_CONTAINS(errorOf([&] { exported(request); }), "already exists");
        request.overwrite = true;
        request.precision = Precision::Fp32;
        const auto stopLate = [](const std::string&, int64_t done, int64_t) {
            if (done > 100)
                throw StopRequested();
        };
        QVERIFY_THROWS_EXCEPTION(StopRequested, exportTo(request, [](const Notice&) {}, stopLate));
        QVERIFY(snapshotOf(scratch.path()) == before);
        exported(request);
        QCOMPARE(snapshotOf(scratch.path()).size(), before.size());
        QVERIFY(snapshotOf(scratch.path()) != before);
    }
    scratch.write("mine/notes.txt", "mine");
    const auto before = snapshotOf(scratch.path());
    const auto overwrite = [&](const fs::path& out) {
        return errorOf([&] { exported({.source = model, .format = Diffusers, .out = out, .overwrite = true}); });
    };
    VERIFY_CONTAINS(overwrite(scratch / "mine"), "notes.txt is no part of this export");
    VERIFY_CONTAINS(overwrite(model), "which the export is made from");
    QVERIFY(snapshotOf(scratch.path()) == before);
}

void TestExport::secondExportToOnePlaceIsRefused() {
    const Scratch scratch;
    for (const ExportFormat format : {SingleFile, Diffusers}) {
        const fs::path place = scratch / concat("format-", static_cast<int>(format));
        const ExportRequest first{.source = tinyModel("tiny-sd1"), .format = format, .out = place / "out"};
        exported(first);
        const auto alone = snapshotOf(place);
        fs::remove_all(place);
        std::string errorText;
        exportTo(
            first, [](const Notice&) {},
            [&](const std::string&, int64_t done, int64_t) {
                if (done == 100)
                    errorText = errorOf(
                        [&] { exported({.source = tinyModel("tiny-sd2"), .format = format, .out = first.out}); });
            });
        VERIFY_CONTAINS(errorText, "Another command is writing");
        QVERIFY(snapshotOf(place) == alone);
    }
}

void TestExport::writersOfOneFileNeverMix() {
    const Scratch scratch;
    const fs::path file = scratch / std::string(250, 'n');
    const auto write = [&](char letter) {
        bool isWhole = true;
        for (int round = 0; round < 20; ++round) {
            writeDurably(file, std::string(1 << 18, letter));
            const std::string found = contentOf(file);
            isWhole = isWhole && found == std::string(1 << 18, found.front());
        }
        return isWhole;
    };
    std::future<bool> other = std::async(std::launch::async, write, 'a');
    QVERIFY(write('b') && other.get());
    QCOMPARE(entriesOf(scratch.path()).size(), 1);
}

void TestExport::refusesWhatAFormatCannotHold() {
    const Scratch scratch;
    const auto errorText = [&](ExportRequest request) {
        request.out = scratch / "out";
        return errorOf([&] { exported(request); });
    };
    VERIFY_CONTAINS(errorText({.source = miniSd(), .format = Kohya}), "holds only adapters");
    VERIFY_CONTAINS(errorText({.source = "starter", .format = SingleFile}), "no names for a tiny autoencoder");
    VERIFY_CONTAINS(errorText({.source = tinyModel("tiny-ddpm")}), "no names for DDPM models");
    VERIFY_CONTAINS(errorText({.source = tinyModel("tiny-sdxl"), .format = Burn}),
                    "only the layers of Stable Diffusion 1.x");
    VERIFY_CONTAINS(errorText({.source = miniSd(), .useEma = true}), "has no EMA weights");
    VERIFY_CONTAINS(errorText({.source = fineTune("peft")}), "Give the model that it was trained on");
    QVERIFY(entriesOf(scratch.path()).empty());
}

REGISTER_SUITE(TestExport)
#include "test_export.moc"
