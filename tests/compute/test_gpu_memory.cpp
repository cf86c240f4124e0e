#include "data/references.h"
#include "formats/safetensors.h"
#include "session/inference_session.h"
#include "session/plan_views.h"
#include "support/edit_run.h"
#include "support/resized_model.h"
#include "support/stand_in_device.h"
#include "support/tiny_run.h"
#include "train/exception_to_error.h"
#include "train/run_plan.h"

using namespace burnish;
using namespace burnish::testing;

// On the stand-in device, as on a desktop's card that the screen and other programs use too.
class TestGpuMemory : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { registerStandIn(); }
    void init() { standInMemory() = {}; }
    void forecastFollowsTheRealPeak_data();
    void forecastFollowsTheRealPeak();
    void plansForWhatIsFree();
    void streamsATextEncoderThatDoesNotFit();
    void refusesBeforeLoadingWhatCannotFit();
    void aFullGpuStopsTheRun();
    void runningOutBeforeStepOnePlansAgain();
    void runningOutLaterKeepsTheNumbers_data();
    void runningOutLaterKeepsTheNumbers();
    void aPassingShortageChangesNothing();
    void aShortageOfTheHostMovesNothingThere();
    void sampleOutOfMemoryIsRetriedInTiles();
    void withNoExactPlanLeftTheRunIsSaved();
    void whatTheUserChoseStays();
    void swapsBlocksWithoutPinnedMemory();
    void everyLibrarysShortageCounts_data();
    void everyLibrarysShortageCounts();
    void givesItsMemoryBack();
};

namespace {

// Its activations are several times its weights.
struct GpuRun : TinyRun {
    explicit GpuRun(const Settings& settings = {})
        : TinyRun({"groups=[{name: a, match: 'unet.*.attn?.to_*', rank: 2, lr: 0.01}]", "steps=3", "batch_size=4",
                   "resolution=64", "schedule.warmup=0", "validate.draws=1", "preview.every_steps=0"}) {
        request.devices = standInName;
        for (const std::string& setting : settings)
            request.draft.addAssignment(setting);
    }

    // Returns its peak.
    uint64_t trainAlone(bool withGraphs = false) {
        standInFaults().refusesCapture = !withGraphs;
        const auto mend = qScopeGuard([] { standInFaults() = {}; });
        takeStandInPeakBytes();
        return train().empty() ? takeStandInPeakBytes() : 0;
    }

    // Before each allocation from the start of its second step on.
    void afterStepOne(const std::function<void()>& action) const {
        standInMemory().onAllocation = [action, metrics = folder.metrics(), hasBegun = false]() mutable {
            hasBegun = hasBegun || (isFile(metrics) && !readMetrics(metrics).empty());
            if (hasBegun)
                action();
        };
    }

    void loseAllBut(uint64_t bytes) const {
        afterStepOne([bytes] { standInMemory().othersBytes = standInMemory().totalBytes - bytes; });
    }

    Recipe savedRecipe(int64_t step) const { return readManifest(folder.checkpoint(step)).draft().resolveStored(); }
};

void hideAllBut(uint64_t bytes) {
    standInMemory().hiddenBytes = standInMemory().totalBytes - bytes;
}

// Other programs take so much that a run may plan on `bytes`.
void leaveForThePlan(uint64_t bytes) {
    const DeviceChoice device = chooseDevice(standInName);
    while (const uint64_t surplus = MemoryBudget::on(device).bytes - bytes) // The margin shrinks with what is free.
        standInMemory().othersBytes += surplus;
}

} // namespace

void TestGpuMemory::forecastFollowsTheRealPeak_data() {
    QTest::addColumn<TinyRun::Settings>("settings");
    for (const char* precision : {"fp32", "bf16"}) {
        const auto add = [&](const char* name, TinyRun::Settings settings) {
            settings.push_back(concat("precision=", precision));
            QTest::addRow("%s in %s", name, precision) << settings;
        };
        const auto flux = [](const char* model) {
            return TinyRun::Settings{concat("model=", tinyModel(model)), "model.text_tokens=16", "resolution=32",
                                     "groups=[{name: a, match: 'transformer.*.attn.to_*', rank: 2}]"};
        };
        add("a UNet's LoRA", {});
        add("one with gradient checkpointing", {"memory.recompute=true"});
        add("one that keeps attention's output", {"memory={recompute: true, recompute_blocks: 99}"});
        add("a whole UNet", {"groups=[{name: a, method: full, match: 'unet.*'}]"});
        add("FLUX.1", flux("tiny-flux1"));
        add("klein", flux("tiny-klein"));
        TinyRun::Settings edit = flux("tiny-klein");
        edit.push_back("data=" + thinToBold());
        add("an edit", edit);
    }
}

// The forecast adds a fifth to what it has traced, for the allocator's gaps, which the stand-in does not have.
void TestGpuMemory::forecastFollowsTheRealPeak() {
    QFETCH(TinyRun::Settings, settings);
    settings.emplace_back("steps=1");
    const uint64_t withGraphs = GpuRun(settings).trainAlone(/*withGraphs=*/true);
    GpuRun run(settings);
    const uint64_t peak = run.trainAlone();
    Recipe recipe = run.savedRecipe(1);
    recipe.largestExample = largestExampleOf(run.folder.readData(), recipe);
    CostModel costs(recipe, /*isOnCpu=*/false, 1);
    QCOMPARE_LE(withGraphs, costs.peakBytes(recipe) - costs.overheadBytes() + costs.graphBytes(recipe));
    const double ratio =
        static_cast<double>(costs.peakBytes(recipe) - costs.overheadBytes()) / static_cast<double>(peak);
    qInfo("The forecast is %.3f of the peak of %s", ratio, formatBytes(peak).c_str());
    QVERIFY(ratio >= 1 && ratio <= 1.3);
}

void TestGpuMemory::plansForWhatIsFree() {
    GpuRun alone;
    GpuRun beside;
    const RunForecast ample = forecastRun(alone.request.draft, standInName);
    QCOMPARE(ample.savings, "");
    QCOMPARE_LT(ample.availableBytes, standInMemory().totalBytes);
    const uint64_t peak = alone.trainAlone();

    leaveForThePlan(ample.peakBytes - peak / 2);
    QCOMPARE_LT(beside.trainAlone(), peak / 4 * 3);
    QCOMPARE(beside.savedRecipe(3).memory.base, BaseFormat::Stored);
    QVERIFY(!toQString(beside.notices()).contains("ran out"));
}

void TestGpuMemory::streamsATextEncoderThatDoesNotFit() {
    const ResizedModel model("tiny-klein", "text_encoder", {{"intermediate_size", 4096}});
    const auto random = openModel(GpuRun({model.setting()}).request.draft.model(), at::kMeta);
    streamSafetensors(random->pipeline().source / "text_encoder/model.safetensors",
                      random->pipeline().tensorsOf("text_encoder"));
    const TinyRun::Settings settings{concat("model=", random->pipeline().source),
                                     "model.text_tokens=16",
                                     "resolution=16",
                                     "steps=1",
                                     "batch_size=1",
                                     "validate.every_steps=0",
                                     "groups.a.match=transformer.*.to_q",
                                     "memory.unload_encoders=true"};
    GpuRun resident(settings);
    const RunForecast ample = forecastRun(resident.request.draft, standInName);
    const auto peakOf = [](GpuRun& run) {
        const OwnCache empty;
        return run.trainAlone();
    };
    const uint64_t peak = peakOf(resident);

    GpuRun streamed(settings);
    leaveForThePlan(ample.peakBytes - peak / 2);
    const RunForecast lean = forecastRun(streamed.request.draft, standInName);
    VERIFY_CONTAINS(lean.savings, "of the text encoder is read from disk for each caption");
    QVERIFY(lean.lossySavings.empty() && lean.time.value().perEncodedImage > ample.time.value().perEncodedImage);
    const uint64_t leanPeak = peakOf(streamed);
    QVERIFY2(leanPeak > peak / 3 && leanPeak < peak / 2, concat(leanPeak, " of ", peak).c_str());
    QVERIFY(streamed.stateAt(1) == resident.stateAt(1));

    GpuRun surprised(settings); // The forecast fits, and the encoder does not.
    standInMemory() = {};
    hideAllBut(peak * 3 / 4);
    QVERIFY(peakOf(surprised) > 0 && surprised.stateAt(1) == resident.stateAt(1));
    VERIFY_CONTAINS(surprised.notices(), "Memory ran out before the first step");
}

void TestGpuMemory::refusesBeforeLoadingWhatCannotFit() {
    GpuRun run;
    leaveForThePlan(500UL << 20U);
    takeStandInPeakBytes();
    VERIFY_CONTAINS(run.train(), "but what the GPU can spare is 500 MiB");
    VERIFY_CONTAINS(run.all<RunFailed>().at(0).error.remedy(), "that other programs hold of the GPU");
    QCOMPARE_LT(takeStandInPeakBytes(), 100);
    QVERIFY(forecastRun(run.request.draft, standInName).refusal.has_value());
}

void TestGpuMemory::aFullGpuStopsTheRun() {
    standInMemory().othersBytes = standInMemory().totalBytes;
    GpuRun run;
    VERIFY_CONTAINS(run.train(), "other programs have filled the memory");
    QVERIFY(!isFolder(run.folder.root));
    const RunForecast forecast = forecastRun(run.request.draft, standInName);
    QVERIFY(forecast.refusal && forecast.peakBytes > forecast.availableBytes);

    // Nor does a resume slip away to the CPU.
    standInMemory() = {};
    QCOMPARE(run.train(1), "");
    standInMemory().othersBytes = standInMemory().totalBytes;
    VERIFY_CONTAINS(run.resume(), "other programs have filled the memory");
}

void TestGpuMemory::runningOutBeforeStepOnePlansAgain() {
    GpuRun alone({"batch_size=1"});
    GpuRun tight({"batch_size=1"});
    hideAllBut(alone.trainAlone() / 10 * 7);
    QCOMPARE(tight.train(), "");
    VERIFY_CONTAINS(tight.notices(), "Memory ran out before the first step");
    QCOMPARE(tight.all<RunStarted>().size(), 1);
    QVERIFY(tight.stateAt(3) == alone.stateAt(3));

    GpuRun hopeless({"batch_size=1"});
    hideAllBut(10'000);
    QCOMPARE(hopeless.train(), "The GPU ran out of memory.");
    QVERIFY(!isFolder(hopeless.folder.root));
}

void TestGpuMemory::runningOutLaterKeepsTheNumbers_data() {
    QTest::addColumn<TinyRun::Settings>("settings");
    QTest::newRow("a LoRA in bf16") << TinyRun::Settings{"precision=bf16"};
    QTest::newRow("after a micro-batch's gradients, in fp16")
        << TinyRun::Settings{"precision=fp16", "batch_size=8", "micro_batch=4"};
    QTest::newRow("schedule-free, with an EMA") << TinyRun::Settings{"optimizer=schedule_free", "ema=0.9"};
}

void TestGpuMemory::runningOutLaterKeepsTheNumbers() {
    QFETCH(const TinyRun::Settings, settings);
    GpuRun alone(settings);
    GpuRun crowded(settings);
    crowded.loseAllBut(alone.trainAlone() / 10 * 7);
    QCOMPARE(crowded.train(2), "");
    VERIFY_CONTAINS(crowded.notices(), "takes a leaner plan");
    QVERIFY(crowded.savedRecipe(2).memory.recompute.value());
    QVERIFY(std::ranges::count(readManifest(crowded.folder.checkpoint(2)).changes, "memory.recompute",
                               [](const Manifest::Change& change) { return change.setting.key; }) == 1);

    standInMemory() = {};
    QCOMPARE(crowded.resume(), "");
    QVERIFY(crowded.all<ResumeChangesFound>().empty());
    QCOMPARE(lossesOf(crowded.folder), lossesOf(alone.folder));
    QVERIFY(crowded.stateAt(3) == alone.stateAt(3));
}

// Refuses one allocation after another, through a group's joining and into the passes.
void TestGpuMemory::aPassingShortageChangesNothing() {
    const char* groups = "groups=[{name: a, match: unet.conv_in, rank: 2},"
                         " {name: b, method: full, match: 'unet.*.attn1.to_k', from_step: 1}]";
    const TinyRun::Settings settings{concat("model=", tinyModel("tiny-sd1")),
                                     "steps=2",
                                     "batch_size=1",
                                     "resolution=16",
                                     "ema=0.9",
                                     "optimizer=schedule_free",
                                     "memory.offload_blocks=1",
                                     groups};
    GpuRun alone(settings);
    QCOMPARE(alone.train(), "");
    for (int refused = 0; refused < 400; refused += 1 + refused / 3) {
        GpuRun run(settings);
        int count = 0;
        run.afterStepOne([&] { TORCH_CHECK_WITH(OutOfMemoryError, count++ != refused, "CUDA out of memory"); });
        const std::string error = run.train();
        standInMemory() = {};
        QCOMPARE(error, "");
        QCOMPARE_GT(count, refused);
        QVERIFY2(run.stateAt(2) == alone.stateAt(2), toText(refused).c_str());
        QVERIFY(run.savedRecipe(2).memory == alone.savedRecipe(2).memory);
    }
}

void TestGpuMemory::aShortageOfTheHostMovesNothingThere() {
    GpuRun run;
    run.afterStepOne([] { throw std::bad_alloc(); });
    QCOMPARE(run.train(), "The machine ran out of memory.");
    QVERIFY(!toQString(run.notices()).contains("leaner"));
    QCOMPARE(run.savedSteps(), std::vector<int64_t>{1});
}

void TestGpuMemory::sampleOutOfMemoryIsRetriedInTiles() {
    const TinyRun::Settings settings{"batch_size=1", "resolution=16", "steps=2",
                                     "preview={every_steps: 2, pictures: 1, steps: 1, size: 128, guidance: 1}"};
    GpuRun alone(settings);
    GpuRun crowded(settings);
    crowded.loseAllBut(alone.trainAlone() / 10 * 8);
    QCOMPARE(crowded.train(), "");
    VERIFY_CONTAINS(crowded.notices(), "samples are decoded in tiles");
    QCOMPARE(crowded.all<SampleReady>().back().step, 2);
    QVERIFY(crowded.stateAt(2) == alone.stateAt(2));
}

void TestGpuMemory::withNoExactPlanLeftTheRunIsSaved() {
    GpuRun run;
    run.loseAllBut(10'000);
    QCOMPARE(run.train(), "The GPU ran out of memory.");
    QCOMPARE(run.savedSteps(), std::vector<int64_t>{1});
    VERIFY_CONTAINS(run.notices(), "block swap keeps");
    QVERIFY(!toQString(run.notices()).contains("Lossy savings"));

    // Plans that did not help are forgotten, so the resume is as fast as the start was.
    standInMemory() = {};
    GpuRun alone;
    QCOMPARE(alone.train() + run.resume(), "");
    QVERIFY(run.stateAt(3) == alone.stateAt(3));
    QVERIFY(run.savedRecipe(3).memory == alone.savedRecipe(3).memory);
}

void TestGpuMemory::whatTheUserChoseStays() {
    GpuRun run({"memory={recompute: false, offload_blocks: 1}"});
    run.loseAllBut(10'000);
    QCOMPARE(run.train(), "The GPU ran out of memory.");
    VERIFY_CONTAINS(run.notices(), "To save memory, the encoders are unloaded and block swap keeps 1 block in RAM.");
    QVERIFY(!toQString(run.notices()).contains("gradient checkpointing"));
}

void TestGpuMemory::swapsBlocksWithoutPinnedMemory() {
    const TinyRun::Settings settings{"steps=1", "resolution=16", "memory.offload_blocks=99"};
    GpuRun pinned(settings);
    GpuRun pageable(settings);
    QCOMPARE(pinned.train(), "");
    standInMemory().canPin = false;
    QVERIFY_THROWS_EXCEPTION(c10::Error, at::ones({1}).pin_memory());
    QCOMPARE(pageable.train(), "");
    QVERIFY(pageable.stateAt(1) == pinned.stateAt(1));
}

void TestGpuMemory::everyLibrarysShortageCounts_data() {
    QTest::addColumn<QString>("message");
    QTest::addColumn<bool>("isShortage");
    QTest::newRow("pinning") << "CUDA error: out of memory" << true;
    QTest::newRow("cuBLAS") << "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`" << true;
    QTest::newRow("its handle") << "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"
                                << true;
    QTest::newRow("cuDNN's engines") << "GET was unable to find an engine to execute this computation" << true;
    QTest::newRow("cuDNN") << "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED" << true;
    QTest::newRow("another fault") << "CUDA error: an illegal memory access was encountered" << false;
}

void TestGpuMemory::everyLibrarysShortageCounts() {
    QFETCH(const QString, message);
    QFETCH(const bool, isShortage);
    try {
        TORCH_CHECK(false, message.toStdString());
    } catch (...) {
        QCOMPARE(currentError().kind() == ErrorKind::OutOfGpuMemory, isShortage);
        VERIFY_CONTAINS(currentError().problem(), message);
    }
}

void TestGpuMemory::givesItsMemoryBack() {
    GpuRun run({"steps=1", "resolution=16", "ema=0.9"});
    QVERIFY(run.trainAlone() > 0);
    QCOMPARE(standInReservedBytes(), 0);
    forecastRun(run.request.draft, standInName);
    QCOMPARE(standInReservedBytes(), 0);

    std::optional<InferenceSession> inference(std::in_place);
    inference->generate({.checkpoint = run.folder.root, .device = standInName, .steps = 1}, [](const Event&) {});
    QVERIFY(standInReservedBytes() > 0 && standInReservedBytes() < takeStandInPeakBytes());
    inference.reset();
    QCOMPARE(standInReservedBytes(), 0);
}

REGISTER_SUITE(TestGpuMemory)
#include "test_gpu_memory.moc"
