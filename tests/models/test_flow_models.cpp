#include "compute/image_tensor.h"
#include "compute/precision.h"
#include "compute/random.h"
#include "core/glob.h"
#include "core/hub_cache.h"
#include "hub/model_download.h"
#include "models/vae_tiling.h"
#include "nn/networks/t5.h"
#include "nn/tokenizers/qwen_tokenizer.h"
#include "nn/tokenizers/t5_tokenizer.h"
#include "sample/sampler.h"
#include "support/exchange.h"
#include "support/tiny_run.h"
#include "train/gradient_accumulation.h"
#include "train/run_plan.h"

using namespace burnish;
using namespace burnish::testing;

// The flow models' numbers, against those of diffusers, transformers and PEFT. test_sampler has its images.
class TestFlowModels : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void tokenizerMatchesTransformers_data();
    void tokenizerMatchesTransformers();
    void publishedT5TokenizerMatchesTransformers();
    void realT5MatchesTransformers();
    void networksMatchDiffusers_data() { Golden::addRows(recording); }
    void networksMatchDiffusers();
    void gradientsMatch_data() { Golden::addRows(recording); }
    void gradientsMatch();
    void editsAsDiffusersDoes_data() { Golden::addRows("editing.safetensors"); }
    void editsAsDiffusersDoes();
    void zImageOutgrowsFp16Safely();
    void flux3TrainsJustTheLayersThatItsDataReaches();
    void shiftFollowsTheImagesSize();
    void resumesExactly_data();
    void resumesExactly();
    void textEncoderIsNotReadOnceTrainingBegins();
    void samplesTheSameInLittleMemory();
    void offloadsNoMoreThanTheHostHolds();
    void baseIsGuidedAfterARunOfTheDistilledModel();
    void learnsFromRandomWeights();

private:
    static constexpr const char* recording = "flow.safetensors";
};

namespace {

using Ids = std::vector<int64_t>;

// The first text that comes out otherwise, or nothing.
template <class Tokenizer>
std::string firstMisread(const Tokenizer& tokenizer, const fs::path& recordings) {
    const nlohmann::json pairs = readJsonObject(recordings / "inputs.json").at("ids");
    for (const nlohmann::json& pair : pairs)
        if (const Ids ids = tokenizer.tokenize(pair[0]); ids != pair[1].get<Ids>())
            return concat(pair.dump(), " gives ", join(ids, ","));
    return pairs.size() > 20 ? "" : "too few texts";
}

fs::path flanT5() {
    return testsFolder() / "golden/flan-t5-small";
}

std::unique_ptr<Family> loadAsRecorded(const Golden& golden) {
    auto model = openModel({.base = golden.modelFolder(),
                            .textTokens = golden.input("tokens").get<int64_t>(),
                            .trainingGuidance = golden.input("training_guidance")},
                           chooseDevice("").device);
    for (const Role role : allRoles)
        model->load(role);
    return model;
}

// Of the recorded batch, for each tensor that the loss reaches.
NamedTensors gradientsOf(const Family& model, const Golden& golden, const std::string& kind,
                         const Objective& objective) {
    const Group group = kind == "lora" ? Group{.match = {"transformer.*"}, .rank = 2, .alpha = 3}
                                       : Group{.method = methods::full(), .match = {"*"}};
    const NamedTensors tensors = matchGroups({group}, model.trainableLayers()).front().attach(1);
    for (const auto& [name, start] : golden.withPrefix(kind + "/start/"))
        tensors.at(name).detach().copy_(start);
    for (const auto& [name, tensor] : tensors)
        tensor.set_requires_grad(true);
    std::vector<Example> batch;
    for (const std::string caption : golden.input("captions")) {
        const int64_t place = std::ssize(batch);
        batch.push_back({golden["latents"].narrow(0, place, 1), golden["noise"].narrow(0, place, 1),
                         golden["times"][place].item<double>(), caption});
    }
    NamedTensors found{{"loss", at::full({}, accumulateGradients(model, batch, objective).loss)}};
    for (const auto& [name, tensor] : tensors)
        if (tensor.grad().defined()) // Of a large one, only the first rows were recorded.
            found[name] = tensor.grad().cpu().slice(0, 0, tensor.numel() > 10'000 ? 4 : INT64_MAX);
    return found;
}

struct FlowRun : TinyRun {
    FlowRun(const fs::path& model, const Settings& settings)
        : TinyRun({concat("model=", model), "model.text_tokens=32", "resolution=16"}) {
        for (const std::string& setting : settings)
            request.draft.addAssignment(setting);
    }
};

} // namespace

void TestFlowModels::tokenizerMatchesTransformers_data() {
    QTest::addColumn<QString>("folder");
    for (const char* name : {"tiny-flux1", "tiny-flux3", "tiny-klein", "tiny-z-image"})
        QTest::newRow(name) << toQString(tinyModel(name).parent_path());
}

void TestFlowModels::tokenizerMatchesTransformers() {
    const Golden golden(recording);
    const Pipeline pipeline = openPipeline({.base = golden.modelFolder()});
    const TokenizerFiles& files = pipeline.tokenizers.rbegin()->second;
    const auto chat = pipeline.family->id == "flux2" ? PromptTemplate::chatWithoutThinking() : PromptTemplate::chat();
    QCOMPARE(pipeline.tokenizers.size() > 1 ? firstMisread(T5Tokenizer(files, INT32_MAX), golden.folder())
                                            : firstMisread(QwenTokenizer(files, INT32_MAX, chat), golden.folder()),
             "");
}

void TestFlowModels::publishedT5TokenizerMatchesTransformers() {
    const T5Tokenizer tokenizer({resourcesFolder() / "t5"}, 32128);
    QCOMPARE(firstMisread(tokenizer, flanT5()), "");
    VERIFY_CONTAINS(errorOf([&] { tokenizer.tokenize("Caf\xe9"); }), "not in UTF-8");
}

void TestFlowModels::realT5MatchesTransformers() {
    constexpr const char* id = "google/flan-t5-small";
    qputenv("HF_HUB_CACHE", (QCoreApplication::applicationDirPath() + "/models").toLocal8Bit());
    try {
        fetchModel(id, [](uint64_t, uint64_t) {});
    } catch (const Error& error) {
        QSKIP(error.problem().c_str());
    }
    const fs::path folder = cachedModel(id).value();
    QCOMPARE(firstMisread(T5Tokenizer({folder}, 32128), flanT5()), ""); // From its tokenizer.json.

    const at::Device device = chooseDevice("").device;
    WeightReader reader(textEncoder2Name, WeightFiles(folder), device);
    const T5Encoder encoder(Weights(reader), T5Config(ConfigFile(folder / "config.json")));
    QVERIFY(!reader.warning());
    const NamedTensors golden = SafetensorsFile(flanT5() / "t5.safetensors").readAll();
    const at::Tensor states = encoder(golden.at("ids").to(device)).slice(1, 0, std::nullopt, 8);
    QVERIFY(isWithin(relativeError(states, golden.at("every eighth state")), 1e-4, "states"));
}

void TestFlowModels::networksMatchDiffusers() {
    const Golden golden(recording);
    const auto model = loadAsRecorded(golden);
    if (const NamedTensors told = golden.withPrefix("told/"); !told.empty()) // Where all texts have one length.
        QVERIFY(allWithin(model->encodeText(golden.input("captions")), told, 1e-4));
    Tensors predictions;
    for (const std::string caption : golden.input("captions")) {
        const auto own = [&](const char* name) { return golden.onDevice(name).narrow(0, std::ssize(predictions), 1); };
        predictions.push_back(model->predict(own("latents"), own("times"), model->encodeText({caption})));
    }
    const at::Tensor prediction = at::cat(predictions);
    QVERIFY(isWithin(relativeError(prediction, golden["prediction"]), 1e-4, "prediction"));
    QVERIFY(
        isWithin(relativeError(model->encodeImages(golden.onDevice("pixels")), golden["encoding"]), 1e-4, "encoding"));
    QVERIFY(describe(model->warnings()).find("no use for") == std::string::npos);
}

void TestFlowModels::gradientsMatch() {
    const Golden golden(recording);
    for (const std::string kind : {"lora", "full"}) {
        NamedTensors wanted = golden.withPrefix(kind + "/gradient/");
        wanted["loss"] = golden[kind + "/loss"];
        const auto ours = [&](const Objective& objective) {
            return gradientsOf(*loadAsRecorded(golden), golden, kind, objective);
        };
        const NamedTensors plain = ours({.microBatch = 3});
        QVERIFY(allWithin(plain, wanted, 1e-3));
        QVERIFY(allWithin(ours({.microBatch = 3, .checkpointedBlocks = 1000}), plain, 0));
        const NamedTensors inHalf = ours(
            {.precision = bestPrecision(chooseDevice("").device) == Precision::Fp16 ? Precision::Fp16 : Precision::Bf16,
             .microBatch = 4});
        QVERIFY(isWithin(relativeError(inHalf.at("loss"), wanted["loss"]), 0.02, "the loss in half precision"));
    }
}

// FLUX.1's recording is of Kontext's pipeline, with one reference. The others have two, of other shapes.
void TestFlowModels::editsAsDiffusersDoes() {
    const Golden golden("editing.safetensors");
    const nlohmann::json job = golden.input("edit");
    SampleSettings settings{
        job["prompt"], "", "euler", job["steps"], job["guidance"], job["seed"], {job["width"], job["height"]}};
    const auto model = golden.load(allRoles);
    for (const auto& [index, bytes] : golden.withPrefix("reference/"))
        settings.references.push_back(toImage(bytes.permute({2, 0, 1}) / 127.5 - 1));
    QCOMPARE_GE(psnr(levelsOf(generateImage(*model, settings)), golden["edited"].flatten()), 55);

    // References change a random model's image too little to show their positions, which its first prediction does.
    Conditioning conditioning = model->encodePrompt(promptsOf(*model, settings).front());
    for (size_t index = 0; index < settings.references.size(); ++index)
        conditioning[referenceKey(index)] = encodeInTiles(*model, settings.references[index], 0);
    conditioning.merge(model->encodeStep(model->schedule().plan("euler", settings.steps, settings.size).steps.front()));
    const at::Tensor noise = randomNormal(model->info().latentShape(settings.size), settings.seed).to(model->device());
    const at::Tensor velocity =
        model->predictWithGuidance(noise, at::full({1}, 1000, noise.options()), conditioning, {}, settings.guidance);
    const at::Tensor wanted = golden["first tokens"];
    const at::Tensor tokens = toTokens(velocity.size(1) == wanted.size(2) ? velocity : toPatches(velocity));
    QVERIFY(isWithin(relativeError(tokens.narrow(1, 0, wanted.size(1)), wanted), 5e-5, "the first prediction"));
}

// The published weights overflow fp16 in the MLP's product, and in the layers before a norm.
void TestFlowModels::zImageOutgrowsFp16Safely() {
    const auto model = loadedModel({.base = tinyModel("tiny-z-image")});
    for (const auto& [name, layer] : model->layersOf(Role::Denoiser))
        if (matchesGlob("*.feed_forward.w[13]", name) || matchesGlob("*.to_v", name) || matchesGlob("*.to_out.0", name))
            layer->unfreeze().at(name + ".weight").mul_(600);
    const Conditioning text = model->encodeText({"a fox"});
    const auto outcomeIn = [&](Precision precision) {
        const at::Tensor noise = randomNormal({1, 16, 6, 4}, 1).requires_grad_();
        const Autocast autocast(at::kCPU, precision);
        const at::Tensor prediction = model->predict(noise, at::full({1}, 500.0), text).to(at::kFloat);
        prediction.square().sum().backward();
        return NamedTensors{{"prediction", prediction.detach()}, {"gradient", noise.grad()}};
    };
    QVERIFY(allWithin(outcomeIn(Precision::Fp16), outcomeIn(Precision::Fp32), 0.02));
}

void TestFlowModels::flux3TrainsJustTheLayersThatItsDataReaches() {
    const LayerTable layers = openModel({.base = tinyModel("tiny-flux3")}, at::kMeta)->metaLayers();
    const auto trained = [&](const char* goal, const char* data) {
        RecipeDraft draft;
        draft.addAssignment(concat("goal=", goal));
        draft.addAssignment(data);
        return matchGroups(draft.resolve("flux3").groups, layers).at(0).layers;
    };
    for (const char* goal : {"auto", "subject", "style", "full"}) {
        const char* ownLayer = "transformer.mode_blocks.image_cond.0.attn.to_q";
        QVERIFY(!trained(goal, "data=[{path: /after}]").contains(ownLayer));
        QVERIFY(trained(goal, "data=[{path: /after, references: /before}]").contains(ownLayer));
    }
    const LayerTable whole = trained("full", "data=[{path: /after}]");
    for (const auto& [name, layer] : layers)
        QVERIFY2(whole.contains(name) == (name.starts_with("transformer.") && !matchesGlob("*image_cond*", name)),
                 name.c_str());
}

// The published shift is e^0.5 for 256 tokens and e^1.15 for 4096, and a token of this model is 4 px wide.
void TestFlowModels::shiftFollowsTheImagesSize() {
    const auto model = openModel({.base = tinyModel("tiny-flux1")}, at::kCPU);
    for (const auto& [side, shift] : {std::pair{64, std::exp(0.5)}, {256, std::exp(1.15)}}) {
        const auto timeWith =
            [&, latents = at::zeros(model->info().latentShape({side, side}))](std::optional<double> chosen) {
                return makeExample(*model, latents, "", {1, 2, 3}, {}, {.shift = chosen}).time / 1000;
            };
        const double plain = timeWith(1);
        QVERIFY(std::abs(timeWith(std::nullopt) - shift / (shift + 1 / plain - 1)) < 1e-9);
    }
    VERIFY_CONTAINS(errorOf([&] { model->schedule().plan("ddim", 4, {}); }), "Choose euler.");
}

void TestFlowModels::resumesExactly_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("settings");
    QTest::newRow("FLUX.1, whole") << "tiny-flux1"
                                   << "groups=[{name: all, method: full, match: '*'}];ema=0.9;loss.min_snr=5";
    QTest::newRow("klein, lean") << "tiny-klein"
                                 << "goal=subject;memory={base: nf4, recompute: true, unload_encoders: true}";
}

void TestFlowModels::resumesExactly() {
    QFETCH(const QString, model);
    QFETCH(const QString, settings);
    FlowRun straight(tinyModel(model.toStdString()), split(settings.toStdString(), ';'));
    FlowRun interrupted(tinyModel(model.toStdString()), split(settings.toStdString(), ';'));
    QCOMPARE(straight.train(), "");
    QCOMPARE(interrupted.train(2), "");
    QCOMPARE(interrupted.resume(), "");
    QCOMPARE(lossesOf(interrupted.folder), lossesOf(straight.folder));
    QVERIFY(interrupted.stateAt(4) == straight.stateAt(4));
    QCOMPARE(contentOf(interrupted.folder.sample(4, 1)), contentOf(straight.folder.sample(4, 1)));
}

// Reading a weight again would find its file changed.
void TestFlowModels::textEncoderIsNotReadOnceTrainingBegins() {
    const Scratch scratch;
    const fs::path model = scratch.copy(tinyModel("tiny-klein"), "model");
    const FlowRun run(model, {"memory.unload_encoders=true", "captions.dropout=0.3", "steps=12",
                              "preview={every_steps: 6, prompts: [a cat], guidance: 3}"});
    Channel channel;
    std::jthread trainer([&] { train(run.request, channel); });
    QVERIFY(catchMoment([&] { return isFile(run.folder.root / "run.yaml"); }));
    const fs::path weights = model / "text_encoder/model.safetensors";
    std::fstream(weights, std::ios::in | std::ios::out).seekp(-20'000, std::ios::end) << std::string(20'000, 0);
    QVERIFY(!isFile(run.folder.sample(12, 0)));
    trainer.join();
    QVERIFY(std::holds_alternative<RunEnded>(channel.takeEvents().back()));
    QVERIFY(isFile(run.folder.sample(12, 2)));
}

void TestFlowModels::samplesTheSameInLittleMemory() {
    const ModelSettings settings{.base = tinyModel("tiny-flux1")};
    const WeightPlacements placements = placementsForInference({.model = settings}, {}, 100'000, 60'000);
    QCOMPARE(placementOf(placements, "vae.decoder.conv_in").place, Place::Device);
    QCOMPARE(placementOf(placements, "text_encoder_2.shared").place, Place::File);
    QVERIFY(std::ranges::any_of(placements, [](const auto& each) { return each.second.place == Place::Host; }));
    for (const auto& [name, placement] : placementsForInference({.model = settings}, {}, 1'000'000, 0))
        QCOMPARE(placement.place, Place::Device);
    const WeightDelta large{.tensors = {{"transformer.proj_out.weight", LazyTensor::zeros({500, 500}, at::kHalf)}}};
    QCOMPARE(
        placementOf(placementsForInference({.model = settings}, {large}, 1'000'000, 0), "text_encoder_2.shared").place,
        Place::File);

    const auto lean = openModel(settings, at::kCPU);
    for (const Role role : allRoles)
        lean->load(role, placements);
    const SampleSettings job{"water", "", "euler", 2, 3.5, 1, {16, 16}};
    QVERIFY(generateImage(*lean, job) == generateImage(*loadedModel(settings), job));
}

void TestFlowModels::offloadsNoMoreThanTheHostHolds() {
    const FlowRun run(tinyModel("tiny-flux1"), {"goal=subject", "micro_batch=1", "optimizer=adamw",
                                                "memory={tile_vae: always, unload_encoders: true, recompute: true}"});
    const Recipe asked = settleRecipe(run.request.draft, *openModel(run.request.draft.model(), at::kMeta));
    CostModel costs(asked, /*isOnCpu=*/false, 1);
    const auto planWith = [&](uint64_t bytes, uint64_t hostBytes) {
        Recipe recipe = asked;
        const MemoryPlan fit = planMemory(recipe, costs, {bytes, false, 1, hostBytes});
        return std::pair(recipe.memory, fit.peakBytes);
    };
    const uint64_t tooFew = planWith(1UL << 40U, 0).second - 1;
    const MemorySettings ample = planWith(tooFew, UINT64_MAX).first;
    QVERIFY(ample.offloadBlocks > 0 && ample.base == BaseFormat::Stored);
    const MemorySettings scant = planWith(tooFew, 0).first;
    QVERIFY(scant.offloadBlocks == 0 && scant.base != BaseFormat::Stored);

    Recipe exact = asked;
    exact.memory.base = BaseFormat::Stored;
    exact.memory.budgetBytes = tooFew;
    VERIFY_CONTAINS(errorOf([&] { planMemory(exact, costs, {tooFew, false, 1, 0}); }), "free more RAM");
}

// Both kinds of klein have one text encoder, and so share their cache.
void TestFlowModels::baseIsGuidedAfterARunOfTheDistilledModel() {
    const OwnCache cache;
    const Scratch scratch;
    const fs::path distilled = scratch.copy(tinyModel("tiny-klein"), "model");
    writeJson(distilled / "model_index.json", {{"_class_name", "Flux2KleinPipeline"}, {"is_distilled", true}});
    const auto firstSample = [](const fs::path& model, const char* unloads) {
        FlowRun run(model, {"steps=1", "preview.guidance=4", concat("memory.unload_encoders=", unloads)});
        return run.train().empty() ? contentOf(run.folder.sample(0, 0)) : "";
    };
    const std::string unguided = firstSample(distilled, "true");
    const std::string guided = firstSample(tinyModel("tiny-klein"), "true");
    QVERIFY(!unguided.empty() && guided != unguided);
    QVERIFY(guided == firstSample(tinyModel("tiny-klein"), "false"));
}

// tests/reference/check_flow.py runs it to the end.
void TestFlowModels::learnsFromRandomWeights() {
    TinyRun run;
    run.request.draft = {};
    run.request.draft.addFile(presetFile("kanji-flux"));
    run.request.draft.addData({exampleImages()});
    for (const char* setting :
         {"steps=100", "batch_size=8", "resolution=32", "preview.every_steps=0", "validate.draws=16"})
        run.request.draft.addAssignment(setting);
    QCOMPARE(run.train(), "");
    const double first = run.all<RunStarted>().at(0).firstValLoss.value();
    const double last = readMetrics(run.folder.metrics()).back().validation.value().loss;
    QVERIFY2(last < first / 2, concat(first, " to ", last).c_str());
}

REGISTER_SUITE(TestFlowModels)
#include "test_flow_models.moc"
