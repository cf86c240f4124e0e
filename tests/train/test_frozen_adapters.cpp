#include "core/hub_cache.h"
#include "models/files/delta_reader.h"
#include "models/frozen_adapters.h"
#include "models/layer_groups.h"
#include "session/diff_samples.h"
#include "session/plan_views.h"
#include "support/exchange.h"
#include "support/local_hub.h"
#include "support/method_run.h"
#include "support/program.h"
#include "support/resized_model.h"
#include "train/gradient_accumulation.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

class TestFrozenAdapters : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void gradientsMatchPeft_data() { Golden::addRows("frozen.safetensors"); }
    void gradientsMatchPeft();
    void sampleMatchesDiffusers_data() { Golden::addRows("frozen.safetensors"); }
    void sampleMatchesDiffusers();
    void everyMethodActsAsIfMerged_data();
    void everyMethodActsAsIfMerged();
    void actsOnlyWhenItIsToldTo();
    void staysOutOfCheckpointsAndExports();
    void resumeRefusesAChangedFile();
    void unusableOnesAreRefusedBeforeTraining();
    void forecastCountsIt();
    void isFetchedFromTheHub();
    void presetGivesOneUnlessToldOtherwise();
    void planDoesWithoutThePresets();
};

namespace {

// It adapts the UNet and the text encoder of tiny-sd1.
fs::path helperLora() {
    return fineTune("kohya.safetensors");
}

std::string frozenSetting(const fs::path& path, const std::string& more = "during: both") {
    return concat("model.adapters=[{path: ", path, ", ", more, "}]");
}

TinyRun::Settings withSamples(const std::string& adapters) {
    return quickly("lora", {"steps=2", "preview={every_steps: 2, pictures: 1}", "validate.every_steps=2", adapters});
}

std::vector<uint8_t> sampleOf(const TinyRun& run, int64_t step) {
    return readImage(run.folder.sample(step, 0)).image.rgb;
}

NamedTensors gradientsFor(const Family& model, const Group& group, const NamedTensors& starts,
                          const std::vector<Example>& batch, const Objective& objective) {
    const NamedTensors tensors = matchGroups({group}, model.trainableLayers()).front().attach(1);
    for (const auto& [name, start] : starts)
        tensors.at(name).detach().copy_(start);
    for (const auto& [name, tensor] : tensors)
        tensor.set_requires_grad(true);
    NamedTensors found{{"loss", at::full({}, accumulateGradients(model, batch, objective).loss)}};
    for (const auto& [name, tensor] : tensors)
        if (tensor.grad().defined())
            found[name] = tensor.grad();
    return found;
}

} // namespace

void TestFrozenAdapters::gradientsMatchPeft() {
    const Golden golden("frozen.safetensors");
    const Golden inputs("flow.safetensors");
    std::vector<Example> batch;
    for (const std::string caption : inputs.input("captions")) {
        const int64_t place = std::ssize(batch);
        batch.push_back({inputs["latents"].narrow(0, place, 1), inputs["noise"].narrow(0, place, 1),
                         inputs["times"][place].item<double>(), caption});
    }
    const fs::path file = golden.folder() / "kohya.safetensors";
    for (const auto& [kind, group] :
         {std::pair{"lora", Group{.match = {"transformer.*"}, .rank = 2, .alpha = 3}},
          {"full", Group{.method = methods::full(), .match = {"transformer.*.attn.to_k"}}}}) {
        NamedTensors wanted = golden.withPrefix(concat(kind, "/gradient/"));
        wanted["loss"] = golden[concat(kind, "/loss")];
        for (const int64_t checkpointedBlocks : {0, 1000}) {
            const auto model =
                loadedModel({.base = golden.modelFolder(), .textTokens = inputs.input("tokens").get<int64_t>()});
            // Two on each layer add up to PEFT's 0.7, and the third is idle.
            attachFrozenAdapters(*model,
                                 {{file, 0.2, AdapterUse::Training}, {file, 0.5}, {file, 1, AdapterUse::Previews}},
                                 AdapterUse::Both, Precision::Fp32);
            QVERIFY(allWithin(gradientsFor(*model, group, inputs.withPrefix(concat(kind, "/start/")), batch,
                                           {.microBatch = 3, .checkpointedBlocks = checkpointedBlocks}),
                              wanted, 1e-3));
        }
    }
}

void TestFrozenAdapters::sampleMatchesDiffusers() {
    const Golden golden("frozen.safetensors");
    const SampleRequest request{.model = golden.modelFolder(),
                                .assignments = {frozenSetting(golden.folder() / "kohya.safetensors", "strength: 0.7")},
                                .prompt = "water",
                                .seed = 1,
                                .steps = 6,
                                .guidance = 3.5,
                                .width = 32,
                                .height = 32};
    const Image image = InferenceSession().generate(request, [](const Event&) {}).image;
    const double decibels = psnr(at::tensor(image.rgb, at::kByte), golden["sample"].flatten());
    qInfo("%.1f dB", decibels);
    QVERIFY(decibels >= 55);
}

void TestFrozenAdapters::everyMethodActsAsIfMerged_data() {
    QTest::addColumn<std::string>("method");
    for (const Method method : methodSpecs())
        if (method->isAdapter())
            QTest::newRow(method->key.c_str()) << method->key;
}

// On linear layers, a convolution and the text encoder, under a LoRA and under a full fine-tune of the same layers.
void TestFrozenAdapters::everyMethodActsAsIfMerged() {
    QFETCH(const std::string, method);
    TinyRun run(quickly(method));
    QCOMPARE(run.train(), "");
    const fs::path file = exported({.source = run.folder.root,
                                    .format = ExportFormat::Kohya,
                                    .out = run.scratch / "a.safetensors",
                                    .precision = Precision::Fp32});
    const fs::path merged = exported({.source = run.folder.root,
                                      .format = ExportFormat::Diffusers,
                                      .out = run.scratch / "merged",
                                      .precision = Precision::Fp32,
                                      .merge = true});
    at::manual_seed(1);
    const Shape shape = openModel({.base = merged}, at::kCPU)->info().latentShape({16, 16});
    const std::vector<Example> batch{{at::randn(shape), at::randn(shape), 400, "water"}};
    for (const Method trained : {methods::lora(), methods::full()}) {
        const Group group{.method = trained, .match = {"unet.*.attn?.to_*", "unet.conv_in", "*.fc1"}, .rank = 2};
        const auto model = loadedModel({.base = tinyModel("tiny-sd1")});
        attachFrozenAdapters(*model, {{file}}, AdapterUse::Training, Precision::Fp32);
        QVERIFY(allWithin(gradientsFor(*model, group, {}, batch, {}),
                          gradientsFor(*loadedModel({.base = merged}), group, {}, batch, {}), 1e-3));
    }
}

void TestFrozenAdapters::actsOnlyWhenItIsToldTo() {
    TinyRun none(withSamples("model.adapters=[]"));
    TinyRun training(withSamples(frozenSetting(helperLora(), "during: training")));
    TinyRun previews(withSamples(frozenSetting(helperLora(), "during: previews")));
    TinyRun both(withSamples(frozenSetting(helperLora())));
    for (TinyRun* run : {&none, &training, &previews, &both})
        QCOMPARE(run->train(), "");
    QCOMPARE(lossesOf(previews.folder), lossesOf(none.folder)); // With the validation losses.
    QCOMPARE(lossesOf(training.folder), lossesOf(both.folder));
    QVERIFY(lossesOf(both.folder) != lossesOf(none.folder));
    QVERIFY(sampleOf(training, 0) == sampleOf(none, 0) && sampleOf(previews, 0) == sampleOf(both, 0));
    QVERIFY(sampleOf(both, 0) != sampleOf(none, 0));

    const at::Tensor base = water({.model = tinyModel("tiny-sd1")});
    const at::Tensor adapted = water({.model = tinyModel("tiny-sd1"), .lora = helperLora()});
    QVERIFY(psnr(base, adapted) < 40);
    QVERIFY(water({.checkpoint = training.folder.root, .strength = 0}).equal(base));
    QVERIFY(psnr(water({.checkpoint = previews.folder.root, .strength = 0}), adapted) >= 55);
    for (const TinyRun* run : {&training, &previews}) {
        const SamplePair pair =
            generatePairs(openSides("", run->folder.root, [](const Notice&) {}), [](int64_t, int64_t) {}).front();
        QVERIFY(psnr(at::tensor(pair.a.rgb, at::kByte), at::tensor(sampleOf(*run, 0), at::kByte)) >= 50);
        QVERIFY(psnr(at::tensor(pair.b.rgb, at::kByte), at::tensor(sampleOf(*run, 2), at::kByte)) >= 50);
    }
}

// An adapter for previews leaves the trained weights as they are, so any trace of it would show.
void TestFrozenAdapters::staysOutOfCheckpointsAndExports() {
    for (const char* method : {"lora", "full"}) {
        TinyRun none(quickly(method));
        TinyRun frozen(quickly(method));
        const fs::path file = frozen.scratch.copy(helperLora(), "helper.safetensors");
        frozen.request.draft.addAssignment(
            concat("model.adapters=[{path: ", file, ", during: previews}, {path: ", file, ", strength: 0}]"));
        QCOMPARE(none.train() + frozen.train(), "");
        QVERIFY(frozen.stateAt(4) == none.stateAt(4));
        fs::remove(file);
        for (const bool merge : {false, true}) {
            const auto tensorsOf = [&](const TinyRun& run) {
                return SafetensorsFile(exported({.source = run.folder.root,
                                                 .out = run.scratch / concat(merge, ".safetensors"),
                                                 .precision = Precision::Fp32,
                                                 .merge = merge}))
                    .readAll();
            };
            QVERIFY(allWithin(tensorsOf(frozen), tensorsOf(none), 0));
        }
    }
}

void TestFrozenAdapters::resumeRefusesAChangedFile() {
    TinyRun straight(quickly("lora", {frozenSetting(helperLora())}));
    TinyRun run(quickly("lora"));
    const fs::path file = run.scratch.copy(helperLora(), "helper.safetensors");
    run.request.draft.addAssignment(frozenSetting(file));
    QCOMPARE(straight.train() + run.train(2), "");

    NamedTensors tensors = SafetensorsFile(file).readAll();
    tensors.rbegin()->second.mul_(2);
    const fs::path moved = run.scratch / "moved.safetensors";
    fs::rename(file, moved);
    VERIFY_CONTAINS(run.resume(), concat("There is no frozen adapter at ", file));
    writeSafetensors(file, tensors);
    VERIFY_CONTAINS(run.resume(),
                    concat("The frozen adapter ", file, " is not the one that the checkpoint was trained with."));
    QCOMPARE(run.resume({concat("model.adapters.0.path=", moved)}), "");
    QVERIFY(run.stateAt(4) == straight.stateAt(4));
    QCOMPARE(run.resume({"steps=5", "model.adapters.0.strength=0.5"}), "");
    QCOMPARE(run.resume({"steps=6", "model.adapters=[]"}), "");
    QCOMPARE(
        differingComponent({{frozenAdapterName(0), "a"}, {frozenAdapterName(1), "b"}}, {{frozenAdapterName(0), "b"}}),
        "");
}

void TestFrozenAdapters::unusableOnesAreRefusedBeforeTraining() {
    const Scratch scratch;
    NamedTensors tensors = SafetensorsFile(helperLora()).readAll();
    tensors.rbegin()->second.fill_(NAN);
    writeSafetensors(scratch / "nan.safetensors", tensors);
    const std::map<fs::path, std::string> refusals{
        {scratch / "gone.safetensors", "Get gone.safetensors and put it there"},
        {"org/name", "as in org/name/NAME.safetensors"},
        {testsFolder() / "golden/tiny-klein/kohya.safetensors", "Get a LoRA that was made for this"},
        {tinyModel("tiny-sd1") / "unet", "holds a model's own weights"},
        {scratch.write("cut.safetensors", contentOf(helperLora()).substr(0, 20'000)),
         "Download or copy the file again"},
        {scratch / "nan.safetensors", "not finite"}};
    for (const auto& [path, refusal] : refusals) {
        TinyRun run(quickly("lora", {frozenSetting(path)}));
        VERIFY_CONTAINS(run.train(), path);
        const Error error = run.all<RunFailed>().at(0).error;
        VERIFY_CONTAINS(error.withRemedy(), refusal);
        QVERIFY(error.isAbout("model.adapters") && !isFile(run.folder.recipe()));
        QCOMPARE(planModel(run.request.draft).problem.has_value(), refusal != "not finite"); // It reads no values.
    }
}

void TestFrozenAdapters::forecastCountsIt() {
    const auto peakWith = [](const std::string& adapters) {
        return forecastOnGpu(TinyRun(quickly("lora", {"precision=bf16", adapters})).request.draft, 8UL << 30U)
            .peakBytes;
    };
    uint64_t bytes = 0;
    for (const auto& [name, tensor] :
         readDelta(TensorFile(helperLora()), WeightsKind::Live, nullptr, [](const Notice&) {}).tensors)
        bytes += 2 * tensor.values();
    QCOMPARE(peakWith(frozenSetting(helperLora(), "during: previews")) - peakWith("model.adapters=[]"), bytes);
}

void TestFrozenAdapters::isFetchedFromTheHub() {
    LocalHub hub;
    const std::string id = "org/helper/v2.safetensors";
    TinyRun run(quickly("lora", {frozenSetting(id, "during: training")}));
    VERIFY_CONTAINS(run.train(), "A frozen adapter is missing. There is no file org/helper/v2.safetensors");
    VERIFY_CONTAINS(run.all<RunFailed>().at(0).error.remedy(), "`--set model.adapters.0.path=FILE`");
    VERIFY_CONTAINS(run.all<RunFailed>().at(0).error.remedy(), "`--set model.adapters=[]` goes without.");

    hub.publish("org/helper", {{"v2.safetensors", contentOf(helperLora())}});
    Burnish burnish;
    const auto planWith = [&](const std::string& path) {
        return burnish.json(toQString(
            concat("plan --gpu-memory 8GiB --model ", tinyModel("tiny-sd1"), " --set model.adapters=", path)));
    };
    const nlohmann::json plan = planWith(id);
    QVERIFY2(!plan.is_null(), qPrintable(burnish.messages));
    QCOMPARE(plan.at("download_bytes").get<uint64_t>(), fs::file_size(helperLora()));
    QVERIFY(plan.at("memory_bytes") > planWith("[]").at("memory_bytes") && !cachedModel(id));

    TinyRun local(quickly("lora", {frozenSetting(helperLora(), "during: training")}));
    QCOMPARE(run.train() + local.train(), "");
    VERIFY_CONTAINS(run.notices(), "v2.safetensors is about to be downloaded (");
    VERIFY_CONTAINS(run.notices(), "iB). Its licence: Apache 2.0.");
    QVERIFY(run.stateAt(4) == local.stateAt(4));

    fs::remove_all(hubCache()); // Sampling has no use for it.
    water({.checkpoint = run.folder.root});
    QVERIFY(!cachedModel(id));
}

void TestFrozenAdapters::presetGivesOneUnlessToldOtherwise() {
    LocalHub hub;
    const WideTurbo turbo;
    const auto turboWith = [&](const std::string& setting) {
        return TinyRun::Settings{turbo.setting(),
                                 "model.distilled=true",
                                 "groups=[{name: a, method: full, match: transformer.layers.0.attention.to_q}]",
                                 "model.text_tokens=16",
                                 "resolution=16",
                                 "steps=1",
                                 "batch_size=1",
                                 "preview.every_steps=0",
                                 "validate.every_steps=0",
                                 setting};
    };
    const std::string warning = describe(notices::TrainingAdapterMissing());
    TinyRun without(turboWith("model.adapters=[]"));
    QCOMPARE(without.train(), "");
    VERIFY_CONTAINS(without.notices(), warning);
    QVERIFY(hub.server.requests().empty());

    // As ai-toolkit names its tensors.
    const Scratch scratch;
    const int64_t width = openModel(without.request.draft.model(), at::kMeta)
                              ->metaLayers()
                              .at("transformer.layers.0.attention.to_v")
                              ->weight.tensor.size(0);
    writeSafetensors(scratch / "helper",
                     {{"diffusion_model.layers.0.attention.to_v.lora_A.weight", at::eye(2, width)},
                      {"diffusion_model.layers.0.attention.to_v.lora_B.weight", at::ones({width, 2})}});
    hub.publish("ostris/zimage_turbo_training_adapter",
                {{"zimage_turbo_training_adapter_v2.safetensors", contentOf(scratch / "helper")}});
    TinyRun with(turboWith("model.adapters.0.strength=0.5"));
    QCOMPARE(with.train(), "");
    QVERIFY(with.notices().find(warning) == std::string::npos && lossesOf(with.folder) != lossesOf(without.folder));
    const FrozenAdapterSettings stored =
        readManifest(with.folder.checkpoint(1)).draft().resolveStored().model.adapters.at(0);
    QVERIFY(stored.strength == 0.5 && stored.during == AdapterUse::Training);

    TinyRun withCopy(turboWith(concat("model.adapters.0.path=", scratch / "helper")));
    QCOMPARE(withCopy.train(), "");
    QVERIFY(withCopy.notices().find(warning) == std::string::npos);
}

void TestFrozenAdapters::planDoesWithoutThePresets() {
    const LocalHub emptyHub;
    const WideTurbo turbo;
    Burnish burnish;
    burnish.scratch.write("turbo.yaml", concat("model: ", turbo.setting().substr(std::string("model=").size()),
                                               "\ngoal: full\nmodel.distilled: true\nresolution: 16\n"));
    const QString plan = "plan turbo.yaml --gpu-memory 80GiB";
    QVERIFY2(burnish.run(plan) == 0, qPrintable(burnish.messages));
    VERIFY_CONTAINS(burnish.messages, "The plan leaves out this model's training adapter, ostris/");
    QVERIFY(!burnish.messages.contains("spelling") && !burnish.messages.contains("undoes"));
    QCOMPARE(burnish.run(plan + " --set model.adapters=[]"), 0);
    VERIFY_CONTAINS(burnish.messages, describe(notices::TrainingAdapterMissing()));
    QCOMPARE(burnish.run(plan + " --set model.adapters=org/mistyped/a.safetensors"), 2);
    VERIFY_CONTAINS(burnish.messages, "Check the spelling");
}

REGISTER_SUITE(TestFrozenAdapters)
#include "test_frozen_adapters.moc"
