#include "compute/determinism.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "compute/precision.h"
#include "session/inference_session.h"
#include "support/edit_run.h"
#include "support/generated_tokens.h"
#include "support/local_chat.h"
#include "support/stand_in_device.h"
#include "support/tiny_run.h"

#include <ATen/ATen.h>
#include <QTemporaryFile>
#include <unistd.h>

using namespace burnish;
using namespace burnish::testing;

// Trains, samples, saves and resumes on a device that is as strict about placement as a GPU.
class TestStandIn : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { registerStandIn(); }
    void refusesMixedDevices();
    void takesFromTheCpuWhatCudaDoes();
    void memoryCannotBeReadDirectly();
    void countsReads();
    void castsAsCudaDoes();
    void followsTheCpuAndResumesExactly_data();
    void followsTheCpuAndResumesExactly();
    void checkpointsMoveBetweenDevices();
    void samplesAsTheCpuDoes();
    void captionsAsTheCpuDoes();
    void sampleMatchesTheRuns_data();
    void sampleMatchesTheRuns();
    void microBatchesAddNoReads();
    void determinismGoesByTheCard();
    void aSampleLeavesARunsKernelsAlone();
};

namespace {

at::Tensor onStandIn(const at::Tensor& tensor) {
    return tensor.to(at::kPrivateUse1);
}

bool isRefused(const std::function<void()>& action) {
    try {
        action();
    } catch (const c10::Error& error) {
        return error.msg().find("mixes devices") != std::string::npos;
    }
    return false;
}

std::string modelSetting(const char* name) {
    return concat("model=", tinyModel(name));
}

struct RunOn : TinyRun {
    RunOn(const char* device, const Settings& settings)
        : TinyRun({modelSetting("tiny-sd1"), "steps=2", "resolution=16", "batch_size=3", "micro_batch=2", "ema=0.9",
                   "validate.draws=1", "preview={pictures: 1, steps: 1}"}) {
        request.devices = device;
        for (const std::string& setting : settings)
            request.draft.addAssignment(setting);
    }

    std::string resumeOn(const char* device, int64_t stopAt = 0) {
        TrainRequest asked{.stopAt = stopAt, .from = folder.root};
        asked.devices = device;
        return perform(asked);
    }

    bool wasOnStandIn() const { return all<DeviceChosen>().at(0).name.starts_with(standInName); }
};

std::vector<double> allLossesOf(const TinyRun& run) {
    std::vector<double> losses;
    for (const StepMetrics& metrics : readMetrics(run.folder.metrics())) {
        losses.push_back(metrics.loss);
        if (metrics.validation)
            losses.push_back(metrics.validation->loss);
    }
    return losses;
}

bool follows(const TinyRun& run, const TinyRun& reference, double tolerance) {
    return std::ranges::equal(allLossesOf(run), allLossesOf(reference), [&](double loss, double wanted) {
        return std::abs(loss - wanted) <= tolerance * wanted;
    });
}

bool lookAlike(const Image& a, const Image& b) {
    return std::ranges::equal(a.rgb, b.rgb, [](int one, int other) { return std::abs(one - other) <= 1; });
}

} // namespace

void TestStandIn::refusesMixedDevices() {
    const at::Tensor here = at::ones({2, 2});
    const at::Tensor there = onStandIn(here);
    const at::Tensor indices = at::zeros({1}, at::kLong);
    QVERIFY(isRefused([&] { there.add(here); }));
    QVERIFY(isRefused([&] { here.add(there); }));
    QVERIFY(isRefused([&] { here.mul(there.sum()); }));
    QVERIFY(isRefused([&] { here.sum().add_(there.sum()); }));
    QVERIFY(isRefused([&] { at::linear(there, here); }));
    QVERIFY(isRefused([&] { at::conv2d(there.view({1, 1, 2, 2}), here.view({1, 1, 2, 2})); }));
    QVERIFY(isRefused([&] { at::cat({there, here}); }));
    QVERIFY(isRefused([&] { at::embedding(there, indices); }));
    QVERIFY(isRefused([&] { here.index({onStandIn(indices)}); }));
    QVERIFY(isRefused([&] { at::_foreach_add_({there}, std::vector{here}); }));
    QVERIFY(isRefused([&] { there.normal_(0, 1, at::globalContext().defaultGenerator(at::kCPU)); }));
}

void TestStandIn::takesFromTheCpuWhatCudaDoes() {
    const at::Tensor here = at::arange(4.0);
    const at::Tensor there = onStandIn(here);
    QVERIFY(there.is_privateuseone());
    QCOMPARE((there * here.sum()).sum().item<float>(), 36);
    QCOMPARE(there.index({at::full({1}, 2, at::kLong)}).item<float>(), 2);
    there.narrow(0, 2, 2).copy_(here.narrow(0, 0, 2));
    QCOMPARE(there.cpu().sum().item<float>(), 2);
}

void TestStandIn::memoryCannotBeReadDirectly() {
    // The kernel answers with an error where this process would crash.
    QTemporaryFile file;
    QVERIFY(file.open());
    const auto isReadable = [&](const at::Tensor& tensor) {
        return write(file.handle(), tensor.const_data_ptr(), 1) == 1;
    };
    const at::Tensor there = onStandIn(at::ones({4}));
    QVERIFY(!isReadable(there));
    QVERIFY(!isReadable(there[1]));
    QVERIFY(!isReadable(there + 1));
    QVERIFY(isReadable(there.cpu()));
}

void TestStandIn::countsReads() {
    const int64_t before = standInReads();
    const at::Tensor there = onStandIn(at::ones({4})).square();
    QCOMPARE(standInReads(), before);
    there.cpu();
    there.sum().item();
    there.nonzero();
    QCOMPARE(standInReads(), before + 3);
}

void TestStandIn::castsAsCudaDoes() {
    const at::Tensor there = onStandIn(at::ones({2, 2}));
    const Autocast autocast(there.device(), Precision::Bf16);
    const at::Tensor product = at::linear(there, there);
    QCOMPARE(product.scalar_type(), at::kBFloat16);
    QCOMPARE(at::layer_norm(product, {2}).scalar_type(), at::kFloat);
}

void TestStandIn::followsTheCpuAndResumesExactly_data() {
    QTest::addColumn<TinyRun::Settings>("settings");
    QTest::addColumn<QString>("precision");
    const auto add = [](const char* name, const TinyRun::Settings& settings, const QString& precision = "fp32") {
        QTest::newRow(name) << settings << precision;
    };
    add("full, with Min-SNR", {"loss.min_snr=5"});
    add("adapters and the text encoder in bf16", {loraGroups, "captions.dropout=0.3"}, "bf16");
    add("fp16", {loraGroups, "loss.kind=huber"}, "fp16");
    add("v-prediction, and an adapter that follows a full group",
        {modelSetting("tiny-sd2"), "loss.min_snr=5",
         "groups=[{name: a, method: full, match: unet.conv_in, until_step: 1},"
         " {name: b, match: unet.conv_in, rank: 2, from_step: 1}]"});
    add("SDXL",
        {modelSetting("tiny-sdxl"), "groups=[{name: a, match: [unet.mid_block.*, text_encoder_2.*], rank: 2}]"});
    add("every way to save memory",
        {concat("model=", miniSd()), "optimizer=adamw8bit",
         "groups=[{name: a, method: full, match: unet.mid_block.*}, {name: b, match: unet.down*.to_q}]",
         "memory={recompute: true, unload_encoders: true, ema_on_host: true, offload_blocks: 3, tile_vae: always, "
         "base: nf4}"});
    add("Adafactor, on int8",
        {concat("model=", miniSd()), loraGroups, "optimizer=adafactor", "memory={base: int8, offload_blocks: 99}"});
    add("DDPM", {modelSetting("tiny-ddpm")});
    add("FLUX.1 and its encoders, in fp16",
        {modelSetting("tiny-flux1"), "model.text_tokens=16", "groups=[{name: a, method: full, match: '*'}]"}, "fp16");
    add("FLUX.2 klein, lean and in bf16",
        {modelSetting("tiny-klein"), "model.text_tokens=16", "goal=subject", "preview.guidance=2",
         "memory={recompute: true, unload_encoders: true, offload_blocks: 2, base: nf4}"},
        "bf16");
    add("an edit, with the encoders unloaded",
        {modelSetting("tiny-klein"), "model.text_tokens=16", "data=" + thinToBold(), "preview.guidance=2",
         "memory.unload_encoders=true"});
    const std::string frozenLora = concat("model.adapters=", testsFolder() / "golden/tiny-klein/kohya.safetensors");
    add("GGUF and a frozen LoRA, offloaded",
        {modelSetting("tiny-klein"), concat("model.transformer=", quantisedFile("klein.gguf")), frozenLora,
         "model.text_tokens=16", "goal=subject", "memory={recompute: true, offload_blocks: 2}"});
    add("int8_convrot and a frozen LoRA, in bf16",
        {modelSetting("tiny-klein"), concat("model.transformer=", quantisedFile("klein_int8_convrot.safetensors")),
         frozenLora, "model.text_tokens=32", "goal=subject", "matmul=int8"},
        "bf16");
    const TinyRun::Settings everyMethod{concat("model=", miniSd()), everyMethodGroups, "data.0.trigger=zxy",
                                        "schedule.warmup=0"};
    const auto with = [&](const TinyRun::Settings& more) {
        TinyRun::Settings all = everyMethod;
        all.insert(all.end(), more.begin(), more.end());
        return all;
    };
    add("every method, with Prodigy", with({"optimizer={name: prodigy, d0: 0.001}", "preview.sampler=dpmpp_2m"}));
    add("every method, schedule-free, offloaded and in bf16",
        with({"optimizer={name: schedule_free, epsilon: 1}",
              "memory={recompute: true, offload_blocks: 99, base: int8}"}),
        "bf16");
    add("Lion", {loraGroups, "optimizer=lion"});
    add("SGD", {loraGroups, "optimizer=sgd", "groups.a.lora_plus=4"});
}

void TestStandIn::followsTheCpuAndResumesExactly() {
    QFETCH(TinyRun::Settings, settings);
    QFETCH(const QString, precision);
    RunOn reference("cpu", settings);
    settings.push_back("precision=" + precision.toStdString());
    RunOn unbroken(standInName, settings);
    RunOn broken(standInName, settings);
    QCOMPARE(reference.train(), "");
    QCOMPARE(unbroken.train(), "");
    QVERIFY(unbroken.wasOnStandIn());
    QVERIFY2(follows(unbroken, reference, precision == "fp32" ? 1e-4 : 0.05),
             (lossesOf(unbroken.folder) + lossesOf(reference.folder)).c_str());
    QVERIFY(unbroken.all<CheckpointSaved>().back().changed);
    QCOMPARE(readManifest(unbroken.folder.checkpoint(2)).scaler.has_value(), precision == "fp16");

    QCOMPARE(broken.train(1), "");
    QCOMPARE(broken.resume(), "");
    QVERIFY(broken.wasOnStandIn());
    QVERIFY(broken.stateAt(2) == unbroken.stateAt(2));
    QCOMPARE(lossesOf(broken.folder), lossesOf(unbroken.folder));
    QVERIFY(contentOf(broken.folder.sample(2, 0)) == contentOf(unbroken.folder.sample(2, 0)));
}

void TestStandIn::checkpointsMoveBetweenDevices() {
    const TinyRun::Settings settings{loraGroups, "steps=3", "preview.every_steps=0"};
    RunOn reference("cpu", settings);
    RunOn moved(standInName, settings);
    QCOMPARE(reference.train(), "");
    QCOMPARE(moved.train(1), "");
    QCOMPARE(moved.resumeOn("cpu", 2), "");
    QVERIFY(!moved.wasOnStandIn());
    QCOMPARE(moved.resumeOn(standInName), "");
    QVERIFY(moved.wasOnStandIn());
    QVERIFY2(follows(moved, reference, 1e-4), (lossesOf(moved.folder) + lossesOf(reference.folder)).c_str());
}

void TestStandIn::samplesAsTheCpuDoes() {
    RunOn run("cpu", {loraGroups, "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    // Each image first undoes the last one's changes to the model that is already on the device.
    const auto generateOn = [&](const char* device) {
        SampleRequest request{
            .checkpoint = run.folder.root, .device = device, .prompt = "tree", .steps = 2, .guidance = 3};
        InferenceSession inference;
        std::vector<Image> images;
        for (const char* sampler : {"ddim", "ddpm", "euler"}) {
            request.sampler = sampler;
            images.push_back(inference.generate(request, [](const Event&) {}).image);
            request.useEma = true;
            request.strength /= 2;
        }
        return images;
    };
    const int64_t before = standInReads();
    QVERIFY(std::ranges::equal(generateOn(standInName), generateOn("cpu"), lookAlike));
    QVERIFY(standInReads() > before);
}

// A token costs one read of the device, however many images share the batch.
void TestStandIn::captionsAsTheCpuDoes() {
    const at::Device device(at::kPrivateUse1, 0);
    const std::vector images{captionerGolden("tall.png"), captionerGolden("wide.png")};
    for (const char* name : {"smol-vlm", "qwen3-vl"}) {
        const auto tokensOf = [&](const Captioner& model) { return generatedTokens(model, images, "a cat", 10); };
        QVERIFY2(tokensOf(*openCaptioner(captionerGolden(name), device)) ==
                     tokensOf(*openCaptioner(captionerGolden(name))),
                 name);
        const auto inBf16 = openCaptioner(captionerGolden(name), device, Precision::Bf16);
        const int64_t readsBefore = standInReads();
        tokensOf(*inBf16);
        QCOMPARE(standInReads() - readsBefore, 10);
    }
    std::set<std::string> tags;
    const CaptionQuery query{readImage(images.front()).image};
    for (const at::Device each : {device, at::Device(at::kCPU)})
        openCaptioner(captionerGolden("tagger"), each)
            ->caption({&query, 1}, {.threshold = 0.5},
                      [&](size_t, const CaptionResult& result) { tags.insert(std::get<std::string>(result)); });
    QCOMPARE(tags.size(), 1);
}

void TestStandIn::sampleMatchesTheRuns_data() {
    QTest::addColumn<QString>("precision");
    QTest::newRow("bf16") << "bf16";
    QTest::newRow("fp16") << "fp16";
}

void TestStandIn::sampleMatchesTheRuns() {
    QFETCH(const QString, precision);
    RunOn run(standInName,
              {loraGroups, "precision=" + precision.toStdString(), "preview={pictures: 0, prompts: tree}"});
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.all<RunStarted>().at(0).summary, "in " + precision + " with deterministic kernels");
    const auto sampleIn = [&](Precision asked) {
        const SampleRequest request{
            .checkpoint = run.folder.root, .device = standInName, .prompt = "tree", .seed = 1, .precision = asked};
        return InferenceSession().generate(request, [](const Event&) {}).image.rgb;
    };
    QVERIFY(sampleIn(Precision::Auto) == run.all<SampleReady>().back().image.rgb);
    if (precision == "bf16") // The errors of fp16 are too small to show in 8 bits.
        QVERIFY(sampleIn(Precision::Fp32) != sampleIn(Precision::Auto));
}

void TestStandIn::determinismGoesByTheCard() {
    Recipe recipe{.precision = Precision::Bf16};
    for (const int cheap : {80, 86, 89, 120})
        QVERIFY(isDeterminismCheap(cheap, recipe));
    for (const int costly : {75, 90, 100})
        QVERIFY(!isDeterminismCheap(costly, recipe));
    QVERIFY(!isDeterminismCheap(89, {.precision = Precision::Fp32}));
    QVERIFY(!isDeterminismCheap(89, {.precision = Precision::Bf16, .loss = {.perceptual = 0.1}}));
    QVERIFY(isDeterministic(at::kCPU, recipe));
    recipe.deterministic = false;
    QVERIFY(!isDeterministic(at::kCPU, recipe));
}

void TestStandIn::aSampleLeavesARunsKernelsAlone() {
    using enum DeviceLease::Holder;
    const at::Device device = chooseDevice(standInName).device;
    const auto kernels = [&context = at::globalContext()] {
        return std::tuple(context.deterministicAlgorithms(), context.allowTF32CuBLAS(), context.benchmarkCuDNN());
    };
    std::optional<DeviceLease> sample(std::in_place, device, Sample, KernelChoice{true, true});
    QCOMPARE(kernels(), std::tuple(true, true, false));
    std::optional<DeviceLease> run(std::in_place, device, Run, KernelChoice{false, false});
    sample.emplace(device, Sample, KernelChoice{true, true});
    QCOMPARE(kernels(), std::tuple(false, false, false));
    sample.reset();
    QCOMPARE(kernels(), std::tuple(false, false, false));
    run.reset();
    QCOMPARE(kernels(), std::tuple(true, false, false));
}

void TestStandIn::microBatchesAddNoReads() {
    const auto readsIn = [](int steps, int microBatch) {
        RunOn run(standInName, {loraGroups, concat("steps=", steps), concat("micro_batch=", microBatch),
                                "loss.min_snr=5", "validate.every_steps=0", "preview.every_steps=0"});
        const int64_t before = standInReads();
        return run.train().empty() ? standInReads() - before : 0;
    };
    QVERIFY(readsIn(6, 3) > 0); // Filling the cache takes reads of its own, and so does proving the graph.
    for (const int microBatch : {3, 1})
        QCOMPARE(readsIn(4, microBatch) - readsIn(3, microBatch), 1);
}

REGISTER_SUITE(TestStandIn)
#include "test_stand_in.moc"
