#include "core/hub_cache.h"
#include "formats/comfy_quant.h"
#include "formats/json_file.h"
#include "hub/model_catalogue.h"
#include "models/files/delta_reader.h"
#include "models/layer_groups.h"
#include "support/exchange.h"
#include "support/local_hub.h"
#include "support/program.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

// tests/reference/check_flow.py gives the same kinds of file to diffusers.
class TestFlowFiles : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void kohyaLoraMatchesDiffusers_data() { Golden::addRows(recording); }
    void kohyaLoraMatchesDiffusers();
    void adaptersSurviveEveryFormat_data();
    void adaptersSurviveEveryFormat();
    void fusedLoraComesBackWithItsOwnRanks();
    void wholeModelsSurviveEveryFormat_data() { Golden::addRows(recording); }
    void wholeModelsSurviveEveryFormat();
    void findsComfyUisFiles_data();
    void findsComfyUisFiles();
    void tellsKleinsApartOrAsks();
    void tellsZImagesApartOrAsks();
    void tellsKrea2sApartOrAsks();
    void animasFileHoldsItsTextAdapter();
    void tellsKontextByItsName();
    void readsFlux3WithFusedAttention();
    void schnellReads256Tokens();
    void fullFineTunesTakePublishedRates();
    void otherCommandsNeedNoChange();
    void readsFp8();
    void namesTheFileToGet();
    void tellsTheLicenceBeforeDownloading();
    void tellsWhatALicenceForbids();

private:
    static constexpr const char* recording = "flow.safetensors";
};

namespace {

using enum ExportFormat;

NamedTensors tensorsIn(const fs::path& file) {
    return SafetensorsFile(file).readAll();
}

// As others save one: with no configs inside.
fs::path savePart(const fs::path& checkpoint, const std::string& prefix, const fs::path& file) {
    createFolder(file.parent_path());
    streamSafetensors(file, under(prefix, TensorFile(checkpoint).weights), {});
    return file;
}

std::unique_ptr<TinyRun> trained(const std::string& model, const std::string& groups) {
    auto run = std::make_unique<TinyRun>(
        TinyRun::Settings{concat("model=", tinyModel(model)), "resolution=16", "steps=2", "batch_size=2",
                          "schedule=constant", "preview.every_steps=0", "validate.every_steps=0", "groups=" + groups});
    if (const std::string problem = run->train(); !problem.empty())
        qWarning("%s", problem.c_str());
    return run;
}

} // namespace

void TestFlowFiles::kohyaLoraMatchesDiffusers() {
    const Golden golden(recording);
    const fs::path kohya = golden.folder() / "kohya.safetensors";
    const Scratch scratch;
    NamedTensors asAiToolkit; // It has dots, PEFT's lora_A and lora_B, and no alpha.
    for (const auto& [name, tensor] : tensorsIn(kohya)) {
        const QString dotted =
            toQString(name).replace("lora_unet_", "diffusion_model.").replace(QRegularExpression(R"(_(\d)_)"), ".\\1.");
        if (!name.ends_with(".alpha"))
            asAiToolkit[QString(dotted).replace("lora_down", "lora_A").replace("lora_up", "lora_B").toStdString()] =
                dotted.contains("lora_up") ? tensor * 1.5 : tensor;
    }
    writeSafetensors(scratch / "toolkit.safetensors", asAiToolkit);
    for (const fs::path& file : {kohya, scratch / "toolkit.safetensors"}) {
        const SampleRequest request{.model = golden.modelFolder(),
                                    .lora = file,
                                    .prompt = "water",
                                    .seed = 1,
                                    .steps = 6,
                                    .guidance = 3.5,
                                    .width = 32,
                                    .height = 32};
        const Image image = InferenceSession().generate(request, [](const Event&) {}).image;
        QVERIFY(psnr(levelsOf(image), golden["with kohya"].flatten()) >= 55);
    }

    const fs::path again = exported(
        {.source = kohya, .model = golden.modelFolder(), .format = Kohya, .out = scratch / "again.safetensors"});
    QVERIFY(allWithin(tensorsIn(again), tensorsIn(kohya), 0));
}

void TestFlowFiles::adaptersSurviveEveryFormat_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("groups");
    QTest::addColumn<QString>("formats");
    QTest::addColumn<QString>("kohyaName");
    QTest::newRow("FLUX.1") << "tiny-flux1"
                            << "[{name: a, match: ['transformer.*', 'text_encoder.*'], rank: 2, alpha: 3, lr: 0.03}]"
                            << "kohya comfy diffusers peft" << "lora_unet_single_blocks_1_linear1.lora_up.weight";
    QTest::newRow("unlike q and v, and T5") << "tiny-flux1"
                                            << "[{name: q, match: '*.to_q', rank: 2, alpha: 1, lr: 0.05}, {name: v, "
                                               "match: ['*.to_v', '*_2.*.q'], rank: 3, lr: 0.05}]"
                                            << "kohya peft" << "lora_te3_encoder_block_1_layer_0_SelfAttention_q.alpha";
    QTest::newRow("klein") << "tiny-klein" << "[{name: a, match: 'transformer.*', rank: 2, lr: 0.03}]"
                           << "kohya comfy diffusers peft" << "lora_unet_double_blocks_0_txt_attn_qkv.lora_down.weight";
    QTest::newRow("FLUX.3") << "tiny-flux3"
                            << "[{name: a, match: '*.to_*', rank: 2, alpha: 3, lr: 0.03}, {name: b, match: '*_out', "
                               "rank: 3, lr: 0.03}, {name: c, match: '*.norm_out.*', rank: 1, lr: 0.03}]"
                            << "kohya comfy diffusers peft" << "diffusion_model.single_blocks.1.q_proj.lora_B.weight";
    QTest::newRow("FLUX.3, LoHa and Qwen3-VL")
        << "tiny-flux3" << "[{name: a, method: loha, match: ['transformer.*', '*.1.mlp.*'], rank: 2, lr: 0.1}]"
        << "kohya peft" << "text_encoders.qwen3vl_4b.transformer.model.layers.1.mlp.up_proj.hada_w1_a";
    QTest::newRow("Z-Image") << "tiny-z-image" << "[{name: a, match: 'transformer.*', rank: 2, alpha: 3, lr: 0.03}]"
                             << "kohya comfy diffusers peft" << "diffusion_model.layers.0.attention.to_q.lora_A.weight";
    QTest::newRow("Anima and its text adapter")
        << "tiny-anima" << "[{name: a, match: ['transformer.*', 'text_conditioner.*'], rank: 2, alpha: 3, lr: 0.03}]"
        << "kohya comfy diffusers peft" << "diffusion_model.llm_adapter.blocks.1.self_attn.q_proj.lora_A.weight";
    QTest::newRow("Anima, LoKr and Qwen3")
        << "tiny-anima" << "[{name: a, method: lokr, match: ['*.attn?.*', 'text_encoder.*.mlp.*'], rank: 2, lr: 0.4}]"
        << "kohya peft" << "diffusion_model.blocks.0.cross_attn.output_proj.lokr_w1";
    QTest::newRow("Krea 2") << "tiny-krea2" << "[{name: a, match: 'transformer.*', rank: 2, alpha: 3, lr: 0.03}]"
                            << "kohya comfy diffusers peft"
                            << "diffusion_model.txtfusion.refiner_blocks.0.mlp.gate.lora_B.weight";
    QTest::newRow("Qwen-Image 2.1") << "tiny-qwen21"
                                    << "[{name: a, match: 'transformer.*', rank: 2, alpha: 3, lr: 0.03}]"
                                    << "kohya comfy diffusers peft"
                                    << "transformer.transformer_blocks.0.img_mlp.proj.lora_A.weight";
    QTest::newRow("DoRA, LoKr and Qwen3") << "tiny-klein"
                                          << "[{name: a, method: dora, match: '*.to_[qko]*', rank: 2, lr: 0.3}, {name: "
                                             "b, method: lokr, match: ['*.to_v', '*.1.mlp.*'], rank: 2, lr: 0.1}]"
                                          << "kohya" << "lora_transformer_transformer_blocks_0_attn_to_q.dora_scale";
}

void TestFlowFiles::adaptersSurviveEveryFormat() {
    QFETCH(const QString, model);
    QFETCH(const QString, groups);
    QFETCH(const QString, formats);
    QFETCH(const QString, kohyaName);
    const fs::path base = tinyModel(model.toStdString());
    const auto run = trained(model.toStdString(), groups.toStdString());
    const at::Tensor wanted = water({.checkpoint = run->folder.root});
    QVERIFY(psnr(wanted, water({.model = base})) < 40);
    for (const std::string& name : split(formats.toStdString(), ' ')) {
        const ExportFormat format = exportFormats().at(name);
        const fs::path out = run->scratch / (isFolderFormat(format) ? name : name + ".safetensors");
        exported({.source = run->folder.root, .format = format, .out = out});
        QVERIFY2(psnr(water({.model = base, .lora = out}), wanted) >= 50, name.c_str());
    }
    QVERIFY(tensorsIn(run->scratch / "kohya.safetensors").contains(kohyaName.toStdString()));
    if (!formats.contains("diffusers"))
        VERIFY_CONTAINS(
            errorOf([&] { exported({.source = run->folder.root, .format = Diffusers, .out = run->scratch / "no"}); }),
            "diffusers would leave out the adapters of this model's text_encoder");
}

void TestFlowFiles::fusedLoraComesBackWithItsOwnRanks() {
    const auto run =
        trained("tiny-flux1", "[{name: a, match: ['*.to_[qv]', '*.proj_mlp'], rank: 2, alpha: 3, lr: 0.03}]");
    const fs::path file =
        exported({.source = run->folder.root, .format = Kohya, .out = run->scratch / "a.safetensors"});
    QCOMPARE(tensorsIn(file).at("lora_unet_single_blocks_0_linear1.lora_up.weight").sizes().vec(), (Shape{7L * 32, 8}));
    const WeightDelta delta =
        readDelta(TensorFile(file), WeightsKind::Live, openModel({.base = tinyModel("tiny-flux1")}, at::kMeta).get(),
                  [](const Notice&) {});
    NamedTensors read;
    for (const auto& [name, tensor] : delta.tensors)
        read[name] = tensor.read();
    QVERIFY(allWithin(read, tensorsIn(run->folder.checkpoint(2) / "weights.safetensors"), 0));
    QVERIFY(std::ranges::all_of(delta.alphas, [](const auto& each) { return each.second == 3; }));
}

void TestFlowFiles::wholeModelsSurviveEveryFormat() {
    const fs::path base = Golden(recording).modelFolder();
    const auto run = trained(QTest::currentDataTag(), "[{name: a, method: full, match: 'transformer.*', lr: 0.01}]");
    const at::Tensor wanted = water({.checkpoint = run->folder.root});
    const auto as = [&](ExportFormat format, const char* name) {
        return exported(
            {.source = run->folder.root, .format = format, .out = run->scratch / name, .precision = Precision::Fp32});
    };
    QVERIFY(water({.model = as(Diffusers, "folder")}).equal(wanted));
    const fs::path checkpoint = as(SingleFile, "whole.safetensors");
    QVERIFY(water({.model = checkpoint, .assignments = {concat("model.tokenizer=", base)}}).equal(wanted));
    const fs::path alone = as(Comfy, "alone.safetensors");
    const NamedTensors original = tensorsIn(alone);
    QVERIFY(
        std::ranges::any_of(std::array{"double_blocks.0.img_attn.norm.key_norm.scale", "single_blocks.0.q_proj.weight",
                                       "layers.0.attention.qkv.weight", "blocks.0.mod.lin", "llm_adapter.embed.weight",
                                       "transformer_blocks.0.img_mlp.gate_up.weight"},
                            [&](const char* name) { return original.contains(name); }));
    QVERIFY(water({.model = base, .assignments = {concat("model.transformer=", alone)}}).equal(wanted));
    for (const fs::path& file : {checkpoint, alone})
        QVERIFY(water({.model = base, .lora = file}).equal(wanted));

    const std::vector<std::string> fewTokens{"model.text_tokens=16"};
    const fs::path brief =
        exported({.source = base, .assignments = fewTokens, .format = Diffusers, .out = run->scratch / "brief"});
    QVERIFY(water({.model = brief}).equal(water({.model = base, .assignments = fewTokens})));
    QCOMPARE(openModel({.base = brief}, at::kMeta)->info().maxTokens, 16);
}

void TestFlowFiles::findsComfyUisFiles_data() {
    QTest::addColumn<QString>("qwenName");
    QTest::addColumn<QString>("qwenFile");
    QTest::addColumn<QString>("vaeFile");
    QTest::newRow("tiny-flux1") << "" << "" << "ae";
    QTest::newRow("tiny-klein") << "qwen3_4b" << "qwen_3_4b" << "flux2-vae";
    QTest::newRow("tiny-flux3") << "qwen3vl_4b" << "qwen3vl_4b_bf16" << "flux2-vae";
    QTest::newRow("tiny-z-image") << "qwen3_4b" << "qwen_3_4b" << "ae";
    QTest::newRow("tiny-krea2") << "qwen3vl_4b" << "qwen3vl_4b_fp8_scaled" << "qwen_image_vae";
}

void TestFlowFiles::findsComfyUisFiles() {
    QFETCH(const QString, qwenName);
    QFETCH(const QString, qwenFile);
    QFETCH(const QString, vaeFile);
    const fs::path base = tinyModel(QTest::currentDataTag());
    const Scratch comfy;
    const fs::path checkpoint = exported({.source = base, .format = SingleFile, .out = comfy / "whole.safetensors"});
    const fs::path file =
        savePart(checkpoint, "model.diffusion_model.", comfy / "models/diffusion_models/flux/mine.safetensors");
    ModelSettings settings{.base = file, .vae = base}; // Shapes cannot tell a tiny VAE's groups.
    if (!qwenName.isEmpty()) {
        savePart(checkpoint, concat("text_encoders.", qwenName.toStdString(), ".transformer."),
                 comfy / concat("models/text_encoders/", qwenFile.toStdString(), ".safetensors"));
        VERIFY_CONTAINS(errorOf([&] { openModel(settings, at::kCPU); }),
                        "`model.tokenizer` to the hub id Qwen/Qwen3-4B/tokenizer.json");
        comfy.copy(tinyModel("tiny-klein") / "tokenizer", "comfy/text_encoders/qwen25_tokenizer");
    } else {
        savePart(checkpoint, "text_encoders.clip_l.transformer.", comfy / "models/clip/clip_l.safetensors");
        savePart(checkpoint, "text_encoders.t5xxl.transformer.", comfy / "models/text_encoders/t5xxl_fp16.safetensors");
        settings.tokenizer = base / "tokenizer_2/tokenizer.json";
    }
    QVERIFY(loadedModel(settings)->fingerprints() == loadedModel({.base = base})->fingerprints());
    const at::Tensor wanted = water({.model = base});
    const fs::path vae = comfy / concat("models/vae/", vaeFile.toStdString(), ".safetensors");
    createFolder(vae.parent_path());
    streamSafetensors(vae, under("vae.", TensorFile(checkpoint).weights), TensorFile(checkpoint).metadata);
    TinyRun run({concat("model=", file), concat("model.tokenizer='", settings.tokenizer, "'"), "resolution=16",
                 "steps=1", "model.distilled=false"});
    QCOMPARE(run.train(), "");
    QCOMPARE(readManifest(run.folder.checkpoint(1)).draft().model().vae, vae.string());
    QVERIFY(water({.model = file, .assignments = {"model.vae=" + settings.vae, concat("model.tokenizer=", base)}})
                .equal(wanted));
    QVERIFY(water({.model = base,
                   .assignments = {concat("model.vae=", savePart(checkpoint, "vae.", comfy / "ae.safetensors"))}})
                .equal(wanted));

    const at::Tensor trained = water({.checkpoint = run.folder.root});
    const Scratch elsewhere;
    fs::rename(comfy.path(), elsewhere / "moved");
    QVERIFY(water({.model = elsewhere / "moved" / file.lexically_relative(comfy.path()), .checkpoint = run.folder.root})
                .equal(trained));
}

void TestFlowFiles::tellsKleinsApartOrAsks() {
    const std::string base = tinyModel("tiny-klein");
    const Scratch scratch;
    const fs::path checkpoint = exported({.source = base, .format = SingleFile, .out = scratch / "whole.safetensors"});
    const auto named = [&](const std::string& stem) {
        return ModelSettings{.base = savePart(checkpoint, "model.diffusion_model.", scratch / (stem + ".safetensors")),
                             .vae = base,
                             .textEncoder = base,
                             .tokenizer = base};
    };
    const auto isBase = [](const ModelSettings& settings) {
        return openModel(settings, at::kCPU)->info().readsNegative;
    };
    QVERIFY(isBase(named("flux-2-klein-base-4b")) && isBase(named("flux-2-klein-base-9b-fp8")));
    QVERIFY(!isBase(named("flux-2-klein-4b")) && !isBase(named("flux-2-klein-9b-fp8")));
    QVERIFY(!isBase({.base = base, .transformer = named("flux-2-klein-4b").base}));
    QVERIFY(isBase({.base = checkpoint, .tokenizer = base}));
    ModelSettings stored = named("flux-2-klein-4b"); // By a run that began as base.
    stored.prediction = Prediction::Flow;
    QVERIFY(!isBase(stored));
    stored.isOfFormat1 = true;
    QVERIFY(isBase(stored));

    TinyRun run({concat("model={base: ", named("mine").base, ", vae: ", base, ", text_encoder: ", base,
                        ", tokenizer: ", base, ", text_tokens: 16}"),
                 "resolution=16", "steps=1"});
    VERIFY_CONTAINS(run.train(), "does not show whether it is FLUX.2 klein base or the distilled klein");
    run.request.draft.addAssignment("model.distilled=true");
    QCOMPARE(run.train(), "");
    QVERIFY(!isBase(
        {.base = exported({.source = run.folder.root, .format = SingleFile, .out = scratch / "tuned.safetensors"}),
         .tokenizer = base}));
}

void TestFlowFiles::tellsZImagesApartOrAsks() {
    const Scratch scratch;
    const auto opened = [&](const std::string& name) { // As wide as is published. No weight is read.
        const fs::path config = scratch.copy(tinyModel("tiny-z-image"), name) / "transformer/config.json";
        writeJson(config, ConfigFile(config).with({{"dim", 3840}, {"n_heads", 240}}).values());
        return openModel({.base = scratch / name}, at::kMeta);
    };
    for (const auto& [name, preset] : {std::pair{"Z-Image", "z-image"},
                                       {"z_image_bf16", "z-image"},
                                       {"z-image-Q4_K_M", "z-image"},
                                       {"Z-Image-De-Turbo", "z-image"},
                                       {"z_image_turbo_int8_convrot", "z-image-turbo"},
                                       {"myZImageTurbo_v2", "z-image-turbo"}}) {
        const auto model = opened(name);
        QCOMPARE(model->info().preset, preset);
        QCOMPARE(model->info().needsTrainingAdapter, model->info().preset == "z-image-turbo");
        QVERIFY(!model->pipeline().unknownDistillation);
    }
    VERIFY_CONTAINS(errorOf([&] { requireKnownDistillation(opened("mine")->pipeline()); }),
                    "whether it is Z-Image or Z-Image Turbo");
    QCOMPARE(openModel({.base = scratch / "mine", .distilled = true}, at::kMeta)->info().preset, "z-image-turbo");

    const fs::path turbo = scratch.copy(tinyModel("tiny-z-image"), "turbo");
    const fs::path file = exported({.source = turbo, .format = SingleFile, .out = scratch / "base.safetensors"});
    QCOMPARE(openPipeline({.base = file, .tokenizer = turbo}).settings.distilled, true);
}

void TestFlowFiles::tellsKrea2sApartOrAsks() {
    const Scratch scratch;
    const std::string base = tinyModel("tiny-krea2");
    const auto isTurbo = [&](const std::string& stem) {
        const fs::path file = exported({.source = base, .format = Comfy, .out = scratch / (stem + ".safetensors")});
        return openPipeline({.base = base, .transformer = file}).settings.distilled;
    };
    QCOMPARE(isTurbo("raw"), false);
    QCOMPARE(isTurbo("krea2_raw_int8_convrot"), false);
    QCOMPARE(isTurbo("krea2_turbo_fp8_scaled"), true);
    QCOMPARE(isTurbo("drawings_v2"), std::nullopt);

    const auto turbo = openModel({.base = base, .distilled = true}, at::kMeta);
    QCOMPARE(turbo->schedule().plan("euler", 2, {32, 32}).steps.back().time, 1000 * shiftTimestep(0.5, std::exp(1.15)));
}

// As it is published, under `net.` and with no config, and here with one block more than the folder's.
void TestFlowFiles::animasFileHoldsItsTextAdapter() {
    const std::string base = tinyModel("tiny-anima");
    const Scratch comfy;
    const fs::path checkpoint = exported({.source = base, .format = SingleFile, .out = comfy / "whole.safetensors"});
    savePart(checkpoint, "first_stage_model.", comfy / "models/vae/qwen_image_vae.safetensors");
    savePart(checkpoint, "cond_stage_model.qwen3_06b.transformer.",
             comfy / "models/text_encoders/qwen_3_06b_base.safetensors");
    comfy.copy(tinyModel("tiny-anima") / "tokenizer", "comfy/text_encoders/qwen25_tokenizer");
    LazyTensors tensors = under("model.diffusion_model.", TensorFile(checkpoint).weights);
    const auto save = [&](const char* name) {
        const fs::path file = comfy / "models/diffusion_models" / name;
        createFolder(file.parent_path());
        streamSafetensors(file, prefixed("net.", tensors), {});
        return file;
    };
    QVERIFY(water({.model = save("anima-base-v1.0.safetensors")}).equal(water({.model = base})));

    QCOMPARE(openPipeline({.base = save("anima-turbo-v1.0.safetensors")}).settings.distilled, true);

    tensors.merge(prefixed("blocks.2.", under("blocks.1.", tensors)));
    tensors["llm_adapter.out_proj.bias"] = LazyTensor::zeros({4}, at::kFloat);
    const fs::path deeper = save("deeper.safetensors");
    const auto model = loadedModel({.base = deeper});
    QCOMPARE(describe(model->warnings()), "");
    QVERIFY(model->layers().contains("transformer.transformer_blocks.2.attn1.to_q"));
    QVERIFY(model->fingerprints() == loadedModel({.base = base, .transformer = deeper})->fingerprints());

    for (const char* goal : {"auto", "subject", "style", "full"}) {
        RecipeDraft draft;
        draft.addAssignment(concat("goal=", goal));
        QVERIFY(!anyTrains(matchGroups(draft.resolve("anima").groups, model->trainableLayers()),
                           model->layersOf(Role::TextEncoder)));
    }
}

void TestFlowFiles::tellsKontextByItsName() {
    const std::string base = tinyModel("tiny-flux1");
    const Scratch scratch;
    const auto referencesWith = [&](const char* name) {
        const fs::path file = exported({.source = base, .format = Comfy, .out = scratch / name});
        return openModel({.base = base, .transformer = file}, at::kMeta)->info().maxReferences;
    };
    QCOMPARE(referencesWith("flux1-dev.safetensors"), 0);
    QCOMPARE(referencesWith("flux1-dev-kontext_fp8_scaled.safetensors"), 1);
}

// As ComfyUI's quantised files have it.
void TestFlowFiles::readsFlux3WithFusedAttention() {
    const std::string base = tinyModel("tiny-flux3");
    const Scratch scratch;
    const NamedTensors apart = tensorsIn(exported(
        {.source = base, .format = Comfy, .out = scratch / "apart.safetensors", .precision = Precision::Bf16}));
    NamedTensors fused = apart;
    std::erase_if(fused, [](const auto& each) { return each.first.ends_with("_proj.weight"); });
    for (const auto& [name, query] : apart)
        if (const std::string block = name.substr(0, name.rfind("q_proj.weight")); block != name)
            fused[block + "qkv.weight"] =
                at::cat({query, apart.at(block + "k_proj.weight"), apart.at(block + "v_proj.weight")});
    writeSafetensors(scratch / "fused.safetensors", fused);
    const auto model = loadedModel({.base = base, .transformer = scratch / "fused.safetensors"});
    QCOMPARE(describe(model->warnings()), "");
    QVERIFY(model->fingerprints() == loadedModel({.base = base})->fingerprints());
}

// As kohya's flux_train_network.py, and ComfyUI's least length.
void TestFlowFiles::schnellReads256Tokens() {
    const Scratch scratch;
    const fs::path schnell = scratch.copy(tinyModel("tiny-flux1"), "schnell");
    const fs::path config = schnell / "transformer/config.json";
    writeJson(config, ConfigFile(config).with({{"guidance_embeds", false}}).values());
    const auto tokensOf = [](const ModelSettings& settings) { return openModel(settings, at::kCPU)->info().maxTokens; };
    QCOMPARE(tokensOf({.base = schnell}), 256);
    QCOMPARE(tokensOf({.base = tinyModel("tiny-flux1")}), 512);
    QCOMPARE(tokensOf({.base = schnell, .isOfFormat1 = true}), 512);

    TinyRun run({concat("model=", schnell), "resolution=16", "steps=1", "batch_size=1", "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    QCOMPARE(tokensOf(readManifest(run.folder.checkpoint(1)).draft().model()), 256);
}

// The sources are in resources/presets/goals/full.yaml.
void TestFlowFiles::fullFineTunesTakePublishedRates() {
    RecipeDraft draft;
    draft.addAssignment("goal=full");
    for (const auto& [preset, rate] : {std::pair{"flux1", 1e-5}, {"flux2", 1e-6}, {"flux-distilled", 1e-6}})
        QCOMPARE(draft.resolve(preset).groups.at(0).learningRate, rate);
    QCOMPARE(draft.resolve("krea2").captions.dropout, 0.1);
    QCOMPARE(draft.resolve("krea2-turbo").captions.dropout, 0);
}

void TestFlowFiles::otherCommandsNeedNoChange() {
    Burnish burnish;
    burnish.scratch.copy(tinyModel("tiny-klein"), "klein");
    for (const char* command :
         {"train --model klein --data images --out run --devices cpu,cpu --stop-at 2 --set goal=subject --set "
          "steps=3 "
          "--set resolution=16 --set batch_size=2 --set validate.draws=2 --set memory.unload_encoders=true "
          "--set model.text_tokens=32 --set preview.pictures=1 --set preview.steps=1",
          "resume run", "health run", "resize run --rank 2 --out small.safetensors",
          "merge run small.safetensors --out sum.safetensors", "import sum.safetensors --model klein --out imported",
          "resume imported --data images --set batch_size=2 --set preview.every_steps=0 "
          "--stop-at 1"})
        QVERIFY2(burnish.run(command) == 0, qPrintable(command + burnish.messages));
    const nlohmann::json diff = burnish.json("diff run");
    QCOMPARE(diff.at("tensors").size(), 16U); // The double block's 12 layers, and two for each single one.
    QVERIFY(std::ranges::all_of(diff.at("tensors"), [](const auto& each) { return each.at("relative_change") > 0; }));
}

void TestFlowFiles::readsFp8() {
    const at::Tensor values = at::tensor({0.5F, -448.0F, 3.0F, 0.0F}).view({2, 2});
    const Scratch scratch;
    writeSafetensors(scratch / "a.safetensors", {{"plain.weight", values.to(at::kFloat8_e5m2)},
                                                 {"old.weight", values.to(at::kFloat8_e4m3fn)},
                                                 {"old.scale_weight", at::full({1}, 0.25)},
                                                 {"scaled_fp8", at::empty({0}, at::kFloat8_e4m3fn)},
                                                 {"new.weight", values.to(at::kFloat8_e4m3fn)},
                                                 {"new.weight_scale", at::full({}, 2.0)},
                                                 {"new.input_scale", at::full({}, 9.0)},
                                                 {"new.comfy_quant", at::zeros({3}, at::kByte)}});
    const LazyTensors read = applyQuantisation(TensorFile(scratch / "a.safetensors").weights);
    QCOMPARE(read.size(), 3U);
    for (const auto& [name, scale] : {std::pair{"plain.weight", 1.0}, {"old.weight", 0.25}, {"new.weight", 2.0}})
        QVERIFY(read.at(name).read().equal((values * scale).to(at::kBFloat16)));
    VERIFY_CONTAINS(errorOf([&] { applyQuantisation({{"nf4.weight", LazyTensor::zeros({2, 1}, at::kByte)}}); }),
                    "is stored as packed bytes");

    const fs::path base = tinyModel("tiny-flux1");
    NamedTensors inFp8 = tensorsIn(exported({.source = base, .format = Comfy, .out = scratch / "whole.safetensors"}));
    NamedTensors rounded;
    for (auto& [name, tensor] : inFp8)
        rounded[name] = (tensor = tensor.to(at::kFloat8_e4m3fn)).to(at::kFloat);
    writeSafetensors(scratch / "fp8.safetensors", inFp8);
    writeSafetensors(scratch / "rounded.safetensors", rounded);
    QVERIFY(loadedModel({.base = base, .transformer = scratch / "fp8.safetensors"})->fingerprints() ==
            loadedModel({.base = base, .transformer = scratch / "rounded.safetensors"})->fingerprints());
}

void TestFlowFiles::namesTheFileToGet() {
    const Scratch scratch;
    const std::string flux1 = tinyModel("tiny-flux1");
    const std::string klein = tinyModel("tiny-klein");
    const std::string flux3 = tinyModel("tiny-flux3");
    const std::string zImage = tinyModel("tiny-z-image");
    const std::string alone = exported({.source = flux1, .format = Comfy, .out = scratch / "alone.safetensors"});
    const std::vector<std::pair<ModelSettings, const char*>> cases{
        {{.base = alone}, "holds no VAE of FLUX.1 and no CLIP-L encoder and no T5-XXL encoder"},
        {{.base = klein + "/text_encoder/model.safetensors"}, "is a text encoder, and not a model"},
        {{.base = klein + "/vae/diffusion_pytorch_model.safetensors"}, "is a VAE, and not a model"},
        {{.base = tinyModel("tiny-anima") / "transformer/diffusion_pytorch_model.safetensors"},
         "Get anima-base-v1.0.safetensors, the transformer of Anima, and name it with `model.transformer`"},
        {{.base = alone}, "Get ae.safetensors"},
        {{.base = alone}, "the hub id Comfy-Org/z_image_turbo/split_files/vae/ae.safetensors"},
        {{.base = flux1, .vae = scratch / "typo.safetensors"}, "but nothing is there. Get ae.safetensors"},
        {{.base = alone, .vae = flux1, .textEncoder = flux1}, "Get t5xxl_fp16.safetensors"},
        {{.base = tinyModel("tiny-krea2"), .vae = flux1}, "Get qwen_image_vae.safetensors"},
        {{.base = flux1, .vae = tinyModel("tiny-krea2")}, "Get ae.safetensors"},
        {{.base = tinyModel("tiny-qwen21"), .vae = tinyModel("tiny-anima") / "vae/diffusion_pytorch_model.safetensors"},
         "Get qwen_image_2.1_vae_bf16.safetensors"},
        {{.base = tinyModel("tiny-qwen21"), .textEncoder = klein}, "Get qwen3vl_8b_int8_convrot.safetensors"},
        {{.base = tinyModel("tiny-anima"), .textEncoder = flux3}, "Get qwen_3_06b_base.safetensors"},
        {{.base = flux1, .vae = miniSd()}, "it gives 4 latent channels"},
        {{.base = flux1, .textEncoder = flux1 + "/text_encoder_2"}, "Get clip_l.safetensors"},
        {{.base = flux1, .textEncoder = miniSd()}, "Get clip_l.safetensors"},
        {{.base = flux1, .secondTextEncoder = flux1 + "/text_encoder/model.safetensors"}, "holds no T5-XXL encoder"},
        {{.base = flux1, .tokenizer = resourcesFolder() / "t5"}, "but the text encoder has 1,000 tokens"},
        {{.base = flux1, .tokenizer = klein}, "has neither tokenizer.json nor spiece.model"},
        {{.base = flux1, .tokenizer = klein + "/tokenizer"}, "is not a whole tokenizer of T5"},
        {{.base = flux1, .prediction = Prediction::Velocity}, "is a flow model"},
        {{.base = klein, .vae = miniSd()}, "Get flux2-vae.safetensors"},
        {{.base = klein, .textEncoder = flux1}, "Get qwen_3_4b.safetensors"},
        {{.base = klein, .transformer = alone}, "Get flux-2-klein-base-4b.safetensors"},
        {{.base = klein, .textEncoder = flux3 + "/text_encoder/model.safetensors"}, "holds no Qwen3 4B encoder"},
        {{.base = flux3, .textEncoder = klein + "/text_encoder/model.safetensors"}, "Get qwen3vl_4b_int8_convrot"},
        {{.base = flux3, .textEncoder = klein}, "Get qwen3vl_4b_int8_convrot"},
        {{.base = flux3, .transformer = klein}, "Get flux3-image-klein-base-bf16.safetensors"},
        {{.base = zImage, .vae = miniSd()}, "Get ae.safetensors"},
        {{.base = zImage, .textEncoder = flux3}, "Get qwen_3_4b.safetensors"},
        {{.base = zImage, .transformer = alone}, "Get z_image_bf16.safetensors"},
        {{.base = klein, .unet = miniSd()}, "has no use for one"},
        {{.base = miniSd(), .prediction = Prediction::Flow}, "is no flow model"},
    };
    for (const auto& [settings, errorText] : cases)
        VERIFY_CONTAINS(errorOf([&, &asked = settings] { openModel(asked, at::kCPU); }), errorText);
}

void TestFlowFiles::tellsTheLicenceBeforeDownloading() {
    LocalHub hub;
    for (const std::string name :
         {"tiny-flux1", "tiny-klein", "tiny-flux3", "tiny-z-image", "tiny-anima", "tiny-krea2", "tiny-qwen21"}) {
        RepositoryFiles files = filesIn(tinyModel(name));
        files[name + "-twice.safetensors"] = "The same again, as a single file.";
        hub.publish("org/" + name, files);
        std::string told;
        const auto listen = [&](const Event& event) {
            if (const auto* given = std::get_if<NoticeGiven>(&event))
                told += concat(describe(given->notice),
                               isFolder(repositoryFolder("org/" + name)) ? " too late" : " in time");
        };
        InferenceSession().generate({.model = "org/" + name, .steps = 1, .width = 8, .height = 8}, listen);
        VERIFY_CONTAINS(told, "Its licence: Apache 2.0. in time");
        QVERIFY(hub.server.requests("-twice.safetensors").empty());
    }
    hub.publish("org/qwen", filesIn(tinyModel("tiny-klein") / "tokenizer"));
    QVERIFY(water({.model = "org/tiny-klein", .assignments = {"model.tokenizer=org/qwen/tokenizer.json"}})
                .equal(water({.model = tinyModel("tiny-klein")})));
}

// The local hub calls every licence Apache 2.0, as a repackager's card might.
void TestFlowFiles::tellsWhatALicenceForbids() {
    LocalHub hub;
    hub.publish("Qwen/Qwen-Image-2.1", filesIn(tinyModel("tiny-qwen21")));
    std::string told;
    fetchModel(
        "Qwen/Qwen-Image-2.1", [](uint64_t, uint64_t) {}, [&](const Notice& notice) { told += describe(notice); });
    VERIFY_CONTAINS(told, "Its licence: Qwen Research, non-commercial. It forbids commercial use");
    VERIFY_CONTAINS(licenceOf("krea-2-community-license", "someone/fine-tune").terms, "$1 million");
    VERIFY_CONTAINS(licenceOf("other", "circlestone-labs/Anima").terms, "forbids commercial use");
    QCOMPARE(licenceOf("apache-2.0", "black-forest-labs/FLUX.1-schnell").terms, "");
    for (const CatalogueModel& model : wellKnownModels({}))
        QVERIFY2(model.licenceTerms.empty() == (model.licence.find("commercial") == std::string::npos),
                 model.name.c_str());
}

REGISTER_SUITE(TestFlowFiles)
#include "test_flow_files.moc"
