#include "models/model_location.h"
#include "session/plan_views.h"
#include "support/exchange.h"
#include "support/local_hub.h"
#include "support/program.h"
#include "support/tiny_run.h"
#include "train/memory/placement.h"
#include "train/run_plan.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

// Models whose files are quantised.
class TestQuantisedBase : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void predictsAsDiffusersDoes_data();
    void predictsAsDiffusersDoes();
    void trainsAndResumesExactly_data();
    void trainsAndResumesExactly();
    void forecastCountsTheCodes();
    void ggufNeedsTheFusedKernels();
    void int8FileKeepsItsCodesForMatmuls();
    void exportsAreDequantised_data() { predictsAsDiffusersDoes_data(); }
    void exportsAreDequantised();
    void encodersAreReadFromGguf();
    void quantisedCompanionsAreFound();
    void planReadsAGgufOnTheHub();
};

namespace {

constexpr const char* int8Klein = "klein_int8_convrot.safetensors";

ModelSettings kleinWith(const std::string& file) {
    return {.base = tinyModel("tiny-klein"), .transformer = quantisedFile(file), .textTokens = 48};
}

TinyRun::Settings quantisedRun(const std::string& file, const std::string& more) {
    TinyRun::Settings settings{
        concat("model={base: ", tinyModel("tiny-klein"), ", transformer: ", quantisedFile(file), ", text_tokens: 32}"),
        "resolution=16", "goal=subject"};
    std::ranges::copy(split(more, ';'), std::back_inserter(settings));
    return settings;
}

at::Tensor recordedPrediction(const Family& model) {
    const SafetensorsFile inputs(testsFolder() / "golden/tiny-klein/flow.safetensors");
    return model.predict(inputs.read("latents"), inputs.read("times"), {{"text", inputs.read("told/text")}});
}

} // namespace

void TestQuantisedBase::predictsAsDiffusersDoes_data() {
    QTest::addColumn<std::string>("file");
    for (const char* file : {"klein.gguf", int8Klein})
        QTest::newRow(file) << std::string(file);
}

void TestQuantisedBase::predictsAsDiffusersDoes() {
    QFETCH(const std::string, file);
    const at::Tensor wanted = SafetensorsFile(quantisedFile("predictions.safetensors")).read(file);
    const auto model = loadedModel(kleinWith(file));
    const Fingerprints fingerprints = model->fingerprints();
    QVERIFY(isWithin(relativeError(recordedPrediction(*model), wanted), 1e-4, "in memory"));
    const LayerTable layers = model->layersOf(Role::Denoiser);
    for (const char* name : {"transformer.transformer_blocks.0.attn.to_k", "transformer.norm_out.linear"})
        QVERIFY2(std::holds_alternative<Quantised>(layers.at(name)->weight.stored()), name);

    for (const auto& [name, layer] : layers)
        layer->setPlacement({Place::File});
    QVERIFY(isWithin(relativeError(recordedPrediction(*model), wanted), 1e-4, "in its file"));
    for (const auto& [name, layer] : layers)
        QVERIFY2(layer->unfreeze().at(name + ".weight").equal(model->storedTensor(name + ".weight")), name.c_str());
    QVERIFY(isWithin(relativeError(recordedPrediction(*model), wanted), 1e-4, "unfrozen"));
    QVERIFY(model->fingerprints() == fingerprints);
}

void TestQuantisedBase::trainsAndResumesExactly_data() {
    QTest::addColumn<TinyRun::Settings>("settings");
    QTest::newRow("GGUF") << quantisedRun("klein.gguf", "memory={recompute: true, unload_encoders: true}");
    QTest::newRow("GGUF, made int8") << quantisedRun("klein.gguf", "matmul=int8");
    QTest::newRow("GGUF, DoRA and full") << quantisedRun(
        "klein.gguf", "groups=[{name: a, method: dora, match: '*.to_out'}, {name: b, method: full, match: '*.to_q'}]");
    QTest::newRow("int8") << quantisedRun(int8Klein, "matmul=plain");
    QTest::newRow("int8, multiplied so") << quantisedRun(int8Klein, "matmul=int8");
    QTest::newRow("int8, made NF4") << quantisedRun(int8Klein, "memory.base=nf4");
}

void TestQuantisedBase::trainsAndResumesExactly() {
    QFETCH(const TinyRun::Settings, settings);
    TinyRun straight(settings);
    TinyRun interrupted(settings);
    QCOMPARE(straight.train(), "");
    QCOMPARE(interrupted.train(2), "");
    QCOMPARE(interrupted.resume(), "");
    QCOMPARE(lossesOf(interrupted.folder), lossesOf(straight.folder));
    QVERIFY(interrupted.stateAt(4) == straight.stateAt(4));
    QVERIFY(straight.all<CheckpointSaved>().back().changed);
    VERIFY_CONTAINS(interrupted.resume({"steps=6", concat("model.transformer=", tinyModel("tiny-klein"))}),
                    "The base model differs");
}

void TestQuantisedBase::forecastCountsTheCodes() {
    const auto peakWith = [](const fs::path& transformer) {
        const TinyRun run(quantisedRun("klein.gguf", concat("matmul=plain;model.transformer=", transformer)));
        return static_cast<double>(forecastOnGpu(run.request.draft, 8UL << 30U).peakBytes);
    };
    const fs::path plain = tinyModel("tiny-klein") / "transformer/diffusion_pytorch_model.safetensors";
    const auto saved = static_cast<double>(fs::file_size(plain) - fs::file_size(quantisedFile("klein.gguf")));
    const double largestLayer = 4 * 288 * 32; // It is decoded to fp32 for each product.
    QVERIFY(isWithin(
        std::abs((peakWith(plain.parent_path()) - peakWith(quantisedFile("klein.gguf")) + largestLayer) / saved - 1),
        0.05, "the saving"));
}

void TestQuantisedBase::ggufNeedsTheFusedKernels() {
    const auto refusalOf = [](const std::string& file, const std::string& setting) -> std::string {
        const TinyRun run(quantisedRun(file, setting));
        Channel channel;
        try {
            planRun({run.request.draft}, *openModel(run.request.draft.model(), at::kCPU),
                    {.device = {.usesFusedKernels = false}, .vramBytes = 8UL << 30U, .skipsDataset = true}, channel);
        } catch (const Error& error) {
            return error.withRemedy();
        }
        return "";
    };
    VERIFY_CONTAINS(refusalOf("klein.gguf", "matmul=plain"), "klein.gguf is a GGUF file, which a GPU decodes only");
    QCOMPARE(refusalOf("klein.gguf", "memory.base=int8"), "");
    QCOMPARE(refusalOf(int8Klein, "matmul=plain"), "");
}

void TestQuantisedBase::int8FileKeepsItsCodesForMatmuls() {
    TinyRun run(quantisedRun(int8Klein, "matmul=int8"));
    QCOMPARE(run.train(), "");
    const Manifest manifest = readManifest(run.folder.checkpoint(4));
    const Recipe recipe = manifest.draft().resolveStored();
    QVERIFY(recipe.matmul == Matmul::Int8 && recipe.memory.base == BaseFormat::Stored);
    const WeightPlacements placements = placementFor(recipe, MetaModel(recipe)).whileTraining;
    const std::string layer = "transformer.single_transformer_blocks.0.attn.to_out";
    QVERIFY(placements.at(layer).multipliesIn8Bits && std::ranges::count(manifest.plainLayers.value(), layer) == 0);
    QVERIFY(!placements.at("transformer.context_embedder").multipliesIn8Bits); // Its file has it in bf16.
}

void TestQuantisedBase::exportsAreDequantised() {
    QFETCH(const std::string, file);
    TinyRun run(quantisedRun(
        file, "matmul=plain;schedule.warmup=0;groups=[{name: a, match: 'transformer.*_blocks.*', lr: 0.1}]"));
    QCOMPARE(run.train(), "");
    const fs::path merged = exported({.source = run.folder.root,
                                      .format = ExportFormat::Diffusers,
                                      .out = run.scratch / "merged",
                                      .precision = Precision::Fp32,
                                      .merge = true});
    const at::Tensor wanted = water({.checkpoint = run.folder.root});
    QVERIFY(psnr(water({.model = merged}), wanted) >= 50);
    QVERIFY(psnr(water({.checkpoint = run.folder.root, .strength = 0}), wanted) < 40);
}

void TestQuantisedBase::encodersAreReadFromGguf() {
    for (const auto& [tiny, key, file] : {std::tuple{"tiny-klein", &ModelSettings::textEncoder, "qwen3.gguf"},
                                          {"tiny-flux1", &ModelSettings::secondTextEncoder, "t5.gguf"}}) {
        ModelSettings settings{.base = tinyModel(tiny), .textTokens = 16};
        const Conditioning wanted = loadedModel(settings)->encodeText({"water"});
        settings.*key = quantisedFile(file);
        QVERIFY(allWithin(loadedModel(settings)->encodeText({"water"}), wanted, 0));
    }
}

void TestQuantisedBase::quantisedCompanionsAreFound() {
    const Scratch scratch;
    scratch.write("Qwen3-4B-Instruct-2507-Q8_0.gguf", "another model");
    QVERIFY(findQuantisedFile({scratch.path()}, {"qwen_3_4b"}).empty());
    for (const auto& [name, bytes] : {std::pair{"Qwen3-4B-Q4_K_M.gguf", 4},
                                      {"Qwen3-4B-UD-Q6_K_XL.gguf", 6},
                                      {"qwen_3_4b_int8_convrot.safetensors", 8}}) {
        const fs::path largest = scratch.write(name, std::string(bytes, ' '));
        QCOMPARE(findQuantisedFile({scratch.path()}, {"qwen_3_4b"}), largest);
    }
    ModelSettings named = kleinWith("klein.gguf");
    named.transformer = scratch.copy(named.transformer, "flux-2-klein-4b-Q4_K_M.gguf");
    QCOMPARE(openPipeline(named).settings.distilled, true);
    QVERIFY(isModel(quantisedFile("klein.gguf")) && !isModel(quantisedFile("t5.gguf")));
}

void TestQuantisedBase::planReadsAGgufOnTheHub() {
    LocalHub hub;
    hub.publish("org/klein-GGUF", {{"klein-Q4_0.gguf", contentOf(quantisedFile("klein.gguf"))}});
    Burnish burnish;
    const auto planWith = [&](const std::string& transformer) {
        return burnish.json(toQString(concat("plan --gpu-memory 8GiB --model ", tinyModel("tiny-klein"),
                                             " --set model.transformer=", transformer)));
    };
    const nlohmann::json plan = planWith("org/klein-GGUF/klein-Q4_0.gguf");
    QVERIFY2(!plan.is_null(), qPrintable(burnish.messages));
    QCOMPARE(plan.at("download_bytes").get<uint64_t>(), fs::file_size(quantisedFile("klein.gguf")));
    QVERIFY(plan.at("memory_bytes") == planWith(quantisedFile("klein.gguf")).at("memory_bytes"));
}

REGISTER_SUITE(TestQuantisedBase)
#include "test_quantised_base.moc"
