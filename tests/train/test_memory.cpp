#include "compute/random.h"
#include "runs/saved_state.h"
#include "support/golden.h"
#include "support/resized_model.h"
#include "support/tiny_run.h"
#include "support/updates.h"
#include "train/memory/plan_search.h"
#include "train/plan_summary.h"
#include "train/requires_grad_guard.h"
#include "train/run_plan.h"

#include <c10/core/CPUAllocator.h>

using namespace burnish;
using namespace burnish::testing;

class TestMemory : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void savingLeavesTheGradientsAlone_data();
    void savingLeavesTheGradientsAlone();
    void exactSavingsLeaveTheRunAlone();
    void lossyOptionLearnsAndResumesExactly_data();
    void lossyOptionLearnsAndResumesExactly();
    void adafactorMatchesTransformers();
    void eightBitsFollowAdamW();
    void eightBitSquaresDecay();
    void planGivesUpLittleByLittle();
    void planAllowsForTheLargestSample();
    void checkpointsOnlyTheBlocksThatItMust();
    void eightBitMatmulsComeBeforeBlockSwap();
    void speedSettingsTakeEffectOrSayWhyNot();
    void refusalSaysWhatWouldFit();
    void nearMissIsLeftToTheProbe();
    void closeFitIsProbedFirst();
    void resumeInLessMemoryKeepsItsNumbers();
    void runningOutSavesACheckpoint();
};

namespace {

constexpr uint64_t mebibyte = 1 << 20;

struct Planned {
    explicit Planned(const TinyRun::Settings& settings, bool isOnCpu = true)
        : run(settings), asked(settleRecipe(run.request.draft, *openModel(run.request.draft.model(), at::kCPU))),
          budget{.bytes = 1UL << 40U, .isOnCpu = isOnCpu}, costs(asked, isOnCpu, 1) {}

    MemoryPlan within(std::optional<uint64_t> budgetBytes) {
        recipe = asked;
        recipe.memory.budgetBytes = budgetBytes;
        return planMemory(recipe, costs, budget);
    }

    TinyRun run;
    Recipe asked;
    MemoryBudget budget;
    CostModel costs;
    Recipe recipe;
};

std::vector<double> valLossesOf(const TinyRun& run) {
    std::vector<double> losses{run.all<RunStarted>().at(0).firstValLoss.value()};
    for (const StepMetrics& metrics : readMetrics(run.folder.metrics()))
        if (metrics.validation)
            losses.push_back(metrics.validation->loss);
    return losses;
}

// Once it is told to, refuses every block that is as large as an activation.
struct FullAllocator final : c10::Allocator {
    c10::DataPtr allocate(size_t bytes) override {
        TORCH_CHECK_WITH(OutOfMemoryError, bytes < 100'000 || !isFull, "DefaultCPUAllocator");
        return usual->allocate(bytes);
    }
    c10::DeleterFnPtr raw_deleter() const override { return usual->raw_deleter(); }
    void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

    c10::Allocator* usual = c10::GetCPUAllocator();
    std::atomic<bool> isFull = false;
};

} // namespace

void TestMemory::savingLeavesTheGradientsAlone_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("groups");
    QTest::addColumn<QString>("precision");
    QTest::newRow("adapters, with nothing trained before the first")
        << "tiny-sd1" << "[{name: a, match: 'unet.*.to_*'}]" << "fp32";
    QTest::newRow("everything") << "tiny-sd2" << "[{name: a, method: full, match: '*'}]" << "fp32";
    QTest::newRow("only the text, in bf16") << "tiny-sdxl" << "[{name: a, match: 'text_encoder*.fc1'}]" << "bf16";
}

void TestMemory::savingLeavesTheGradientsAlone() {
    QFETCH(const QString, model);
    QFETCH(const QString, groups);
    QFETCH(const QString, precision);
    const TinyRun run({concat("model=", tinyModel(model.toStdString())), "groups=" + groups.toStdString(),
                       "precision=" + precision.toStdString(), "micro_batch=2"});
    const auto gradientsWith = [&](const MemorySettings& memory) {
        const std::unique_ptr<Family> family = openModel(run.request.draft.model(), chooseDevice("").device);
        Recipe recipe = settleRecipe(run.request.draft, *family);
        recipe.memory = memory;
        const PlacementPlan placement = placementFor(recipe, MetaModel(recipe));
        loadComponents(*family, "", [](auto&&...) {}, placement.whileEncoding);
        placement.beginTraining(*family);
        const std::vector<MatchedGroup> matched = matchGroups(recipe.groups, family->trainableLayers());
        const NamedTensors trained = matched.front().attach(1);
        for (const auto& [name, tensor] : trained)
            if (name.ends_with(upSuffix))
                tensor.fill_(0.01);
        const RequiresGradGuard requiresGrad(matched, 1);
        const Example example =
            makeExample(*family, randomNormal(family->info().latentShape({16, 16}), 0), "water", {});
        accumulateGradients(*family, std::vector(3, example), Objective::of(recipe, nullptr));
        std::vector<at::Tensor> gradients;
        for (const auto& [name, tensor] : trained)
            gradients.push_back(tensor.grad().defined() ? tensor.grad().flatten().cpu() : at::zeros({0}));
        return at::cat(gradients);
    };
    const at::Tensor plain = gradientsWith({});
    QVERIFY(plain.count_nonzero().item<int64_t>() > plain.numel() / 2);
    QVERIFY(gradientsWith({.recompute = true}).equal(plain));
    QVERIFY(gradientsWith({.recompute = true, .recomputeBlocks = 9}).equal(plain));
    QVERIFY(gradientsWith({.recompute = true, .unloadEncoders = true, .offloadBlocks = 3}).equal(plain));
}

void TestMemory::exactSavingsLeaveTheRunAlone() {
    TinyRun plain({loraGroups, "steps=2", "ema=0.9"});
    TinyRun lean(
        {loraGroups, "steps=2", "ema=0.9", "memory={recompute: true, unload_encoders: true, offload_blocks: 4}"});
    QCOMPARE(plain.train(), "");
    const OwnCache empty;
    QCOMPARE(lean.train(), "");
    QCOMPARE(lossesOf(lean.folder), lossesOf(plain.folder));
    QVERIFY(lean.stateAt(2) == plain.stateAt(2));
    QVERIFY(lean.all<SampleReady>().back().image.rgb == plain.all<SampleReady>().back().image.rgb);
    VERIFY_CONTAINS(lean.all<RunStarted>().at(0).summary,
                    "gradient checkpointing is on, the encoders are unloaded and block swap keeps 4 blocks in RAM");
}

void TestMemory::lossyOptionLearnsAndResumesExactly_data() {
    QTest::addColumn<QString>("setting");
    QTest::addColumn<QString>("words");
    QTest::newRow("int8") << "memory.base=int8" << "frozen weights are in int8";
    QTest::newRow("int8 matmuls") << "matmul=int8" << "frozen weights are in int8 and matmuls are in 8 bits";
    QTest::newRow("fp8 matmuls") << "matmul=fp8" << "frozen weights are in fp8 and matmuls are in 8 bits";
    QTest::newRow("NF4") << "memory.base=nf4" << "frozen weights are in NF4";
    QTest::newRow("8-bit AdamW") << "optimizer=adamw8bit" << "AdamW's moments are in 8 bits";
    QTest::newRow("Adafactor") << "optimizer=adafactor" << "the optimiser is Adafactor";
    QTest::newRow("tiles") << "memory.tile_vae=always" << "images are encoded in tiles";
}

void TestMemory::lossyOptionLearnsAndResumesExactly() {
    QFETCH(const QString, setting);
    QFETCH(const QString, words);
    TinyRun run({"groups=[{name: a, method: full, match: 'unet.up_blocks.*', lr: 1.0e-3}]", "steps=16",
                 "validate.draws=16", "preview.every_steps=0", "save={every_steps: 14, keep: 0}",
                 setting.toStdString()});
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.all<RunStarted>().at(0).summary, "Lossy savings: " + words);
    const std::vector<double> losses = valLossesOf(run);
    QCOMPARE_LT(losses.back(), 0.7 * losses.front());

    const std::string straight = run.stateAt(16);
    fs::remove_all(run.folder.checkpoint(16));
    QCOMPARE(run.resume(), "");
    QVERIFY(run.stateAt(16) == straight);
}

void TestMemory::adafactorMatchesTransformers() {
    const NamedTensors recorded = SafetensorsFile(testsFolder() / "fixtures/savings.safetensors").readAll();
    for (const auto& [name, shape] : {std::pair<std::string, Shape>("matrix", {6, 2, 3, 3}), {"vector", {7}}}) {
        const at::Tensor& start = recorded.at("start/" + name);
        const at::Tensor weight = start.clone().view(shape);
        const auto optimizer = makeOptimizer({.kind = optimizers::adafactor(), .weightDecay = 0.1});
        optimizer->initState({{name, weight}});
        for (const at::Tensor& gradient : recorded.at("gradients/" + name).unbind()) {
            const at::Tensor before = weight.clone();
            const at::Tensor ratio = updateAlone(*optimizer, name, weight, gradient.view(shape), 0.01);
            QCOMPARE_LT(relativeError(ratio, (weight - before).norm() / before.norm()), 1e-5);
        }
        QVERIFY(isWithin(relativeError(weight.view_as(start) - start, recorded.at("end/" + name) - start), 1e-4, name));
    }
}

void TestMemory::eightBitsFollowAdamW() {
    const Shape shape{64, 128};
    const auto changeAfter = [&](const std::vector<const OptimizerSpec*>& kinds) {
        const NamedTensors weights{{"w", at::zeros(shape)}};
        NamedTensors state;
        uint64_t step = 0;
        for (const OptimizerSpec* kind : kinds) {
            const auto optimizer = makeOptimizer({.kind = kind}, state);
            optimizer->initState(weights);
            for (int index = 0; index < 30; ++index)
                updateAlone(*optimizer, "w", weights.at("w"),
                            (randomNormal(shape, ++step) + 0.3) * at::logspace(-2, 0, 128), 0.01);
            state = optimizer->state();
        }
        return std::pair(weights.at("w"), SavedState{.optimizer = state}.bytes());
    };
    using namespace optimizers;
    const auto [plain, plainBytes] = changeAfter({adamW(), adamW()});
    const auto [coded, codedBytes] = changeAfter({adamW(), adamW8Bit()});
    QVERIFY(isWithin(relativeError(coded, plain), 0.05, "into 8 bits"));
    QVERIFY(isWithin(relativeError(changeAfter({adamW8Bit(), adamW()}).first, plain), 0.05, "out of 8 bits"));
    QCOMPARE(codedBytes, optimizerBytes({.kind = adamW8Bit()}, {{"w", shape}}));
    QCOMPARE_LT(codedBytes, plainBytes * 27 / 100);
}

// Beside a neighbour that holds the block's scale steady.
void TestMemory::eightBitSquaresDecay() {
    const at::Tensor weight = at::zeros({64, 64});
    const auto optimizer = makeOptimizer({.kind = optimizers::adamW8Bit(), .beta2 = 0.998});
    optimizer->initState({{"w", weight}});
    for (int step = 0; step < 2000; ++step) {
        const at::Tensor gradient = at::full_like(weight, step < 1000 ? 0.5 : 0);
        gradient.select(1, 0).fill_(1);
        updateAlone(*optimizer, "w", weight, gradient, 0.01);
    }
    const at::Tensor squares =
        (optimizer->state().at("w.exp_avg_sq.codes") / 255).pow(4) * optimizer->state().at("w.exp_avg_sq.scales");
    const double left = std::pow(0.998, 1000);
    QVERIFY(isWithin(std::abs(squares.slice(1, 1).mean().item<double>() / (0.25 * (1 - left) * left) - 1), 0.1,
                     "the squares"));
}

// Each budget is just below the last plan's peak.
void TestMemory::planAllowsForTheLargestSample() {
    const auto peakWith = [](const std::string& setting) { return Planned({setting}).within({}).peakBytes; };
    const uint64_t large = peakWith("preview={prompts: [a], size: 512}");
    QCOMPARE(peakWith("preview.prompts=[{prompt: a, width: 512, height: 512}]"), large);
    QCOMPARE_LT(peakWith("preview.prompts=[a]"), large);
}

void TestMemory::planGivesUpLittleByLittle() {
    for (const bool isOnCpu : {true, false}) {
        Planned planned({"resolution=256", "batch_size=4", "ema=0.9", "preview.size=64",
                         "groups=[{name: a, method: full, match: 'unet.up_blocks.*'}]"},
                        isOnCpu);
        uint64_t peak = planned.within({}).peakBytes;
        QCOMPARE(describeSavings(planned.recipe) + describeLossySavings(planned.recipe), "");
        QCOMPARE(settled(planned.recipe.microBatch), 4);
        std::vector<std::string> plans;
        while (errorOf([&] { planned.within(peak - 1); }) == "no error") {
            const uint64_t budget = peak - 1;
            peak = planned.within(budget).peakBytes;
            QCOMPARE_LE(peak, budget);
            plans.push_back(describeSavings(planned.recipe) + describeLossySavings(planned.recipe));
        }
        const auto firstWith = [&](const char* words) {
            return std::ranges::find_if(plans,
                                        [&](const std::string& plan) { return plan.find(words) != std::string::npos; });
        };
        QVERIFY(firstWith("gradient checkpointing") < firstWith("Lossy savings"));
        QVERIFY(firstWith("Lossy savings") != plans.end());
        QCOMPARE(firstWith("block swap keeps") == plans.end(), isOnCpu);
        QCOMPARE(firstWith("EMA") == plans.end(), isOnCpu);
        planned.within(peak);
        QCOMPARE(settled(planned.recipe.microBatch), 1);
    }
}

void TestMemory::checkpointsOnlyTheBlocksThatItMust() {
    Planned planned({"resolution=256", "batch_size=1", "preview.every_steps=0", loraGroups});
    const MemoryPlan plain = planned.within({});
    planned.asked.memory.recompute = true;
    const MemoryPlan whole = planned.within({});
    QCOMPARE(settled(planned.recipe.memory.recomputeBlocks), 0);

    planned.asked.memory.recompute.reset();
    const MemoryPlan partial = planned.within((plain.peakBytes + whole.peakBytes) / 2);
    QCOMPARE_GT(settled(planned.recipe.memory.recomputeBlocks), 0);
    QCOMPARE_GT(partial.stepCost.flops, plain.stepCost.flops);
    QCOMPARE_LT(partial.stepCost.flops, whole.stepCost.flops);
}

void TestMemory::eightBitMatmulsComeBeforeBlockSwap() {
    const ResizedModel wide("tiny-flux1", "transformer", {{"num_attention_heads", 192}, {"num_single_layers", 20}});
    Planned planned({wide.setting(), "resolution=64", "batch_size=1", "precision=bf16", "preview.every_steps=0",
                     "groups=[{name: a, match: 'transformer.*_blocks.*'}]"},
                    /*isOnCpu=*/false);
    const uint64_t budget = planned.within({}).peakBytes / 10 * 7;
    planned.within(budget);
    QCOMPARE_GT(settled(planned.recipe.memory.offloadBlocks), 0);
    QCOMPARE(planned.recipe.matmul, Matmul::Plain);

    planned.budget.fastMatmuls = {Matmul::Int8};
    planned.within(budget);
    QCOMPARE(settled(planned.recipe.memory.offloadBlocks), 0);
    QCOMPARE(planned.recipe.matmul, Matmul::Int8);
    planned.within({});
    QCOMPARE(planned.recipe.memory.base, BaseFormat::Stored);
    planned.asked.memory.base = BaseFormat::Int8;
    planned.within({});
    QCOMPARE(planned.recipe.matmul, Matmul::Int8);
}

void TestMemory::speedSettingsTakeEffectOrSayWhyNot() {
    TinyRun run({"steps=1", "preview.every_steps=0", "matmul=int8", "memory.recompute_blocks=999"});
    QCOMPARE(run.train(), "");
    VERIFY_CONTAINS(run.notices(), "`matmul` does nothing"); // All of the UNet is trained.
    const Recipe recipe = readManifest(run.folder.checkpoint(1)).draft().resolveStored();
    QCOMPARE(describeLossySavings(recipe), "");
    QVERIFY(recipe.memory.recompute.value() && recipe.memory.recomputeBlocks < 99);
}

void TestMemory::refusalSaysWhatWouldFit() {
    Planned planned({"resolution=1024", "memory.recompute=false", "preview.every_steps=0"});
    const std::string errorText = errorOf([&] { planned.within(700 * mebibyte); });
    VERIFY_CONTAINS(errorText, "but `memory.budget` is 700 MiB");
    VERIFY_CONTAINS(errorText, "set `memory` to `auto`");
    VERIFY_CONTAINS(errorText, "lower `resolution` to ");
    const std::string advised = split(errorText.substr(errorText.find("`memory.budget` to ") + 19), ',').front();
    RecipeDraft draft;
    draft.addAssignment("memory.budget=" + advised);
    draft.addAssignment("memory=auto");
    const uint64_t budget = draft.resolve("sd").memory.budgetBytes.value();
    planned.within(budget);
    QVERIFY(errorOf([&] { planned.within(budget - 110 * mebibyte); }) != "no error");
}

void TestMemory::nearMissIsLeftToTheProbe() {
    Planned planned({"resolution=512", "batch_size=1"}, /*isOnCpu=*/false);
    const PlanSearch search(planned.costs, planned.budget);
    const uint64_t least = search.minBytes(planned.asked);
    planned.budget.bytes = least - mebibyte;
    QCOMPARE(planned.within({}).peakBytes, least);
    for (const MemoryPhase phase : memoryPhases)
        QCOMPARE_LE(planned.costs.peakBytes(planned.recipe, phase),
                    std::max(planned.budget.bytes, search.minBytes(planned.asked, phase)));
    planned.budget.bytes = least / 10 * 9;
    VERIFY_CONTAINS(errorOf([&] { planned.within({}); }), "what the GPU can spare");
}

void TestMemory::closeFitIsProbedFirst() {
    const uint64_t peak = Planned({"steps=1"}).within({}).peakBytes;
    TinyRun roomy({"steps=1"});
    TinyRun tight({"steps=1", concat("memory.budget=", peak / mebibyte + 1, "MiB")});
    const auto probes = [](TinyRun& run) {
        run.request.devices = "cpu";
        const std::string error = run.train();
        return error + toText(std::ranges::count_if(run.all<StageReached>(), [](const StageReached& each) {
                   return each.activity.starts_with("Trying");
               }));
    };
    QCOMPARE(probes(roomy), "0");
    QCOMPARE(probes(tight), "2");
    QVERIFY(tight.stateAt(1) == roomy.stateAt(1));
}

void TestMemory::resumeInLessMemoryKeepsItsNumbers() {
    Planned planned({"resolution=256", "batch_size=1", "preview.every_steps=0"});
    const uint64_t peak = planned.within({}).peakBytes;
    Recipe resumed = planned.recipe;
    planMemory(resumed, planned.costs, planned.budget, &planned.recipe);
    QVERIFY(resumed.memory == planned.recipe.memory);
    resumed.memory.budgetBytes = peak - mebibyte;
    planMemory(resumed, planned.costs, planned.budget, &planned.recipe);
    VERIFY_CONTAINS(describeSavings(resumed), "To save memory, gradient checkpointing is on for ");
    resumed.memory.recompute = false; // Now it is this resume's own choice.
    planned.recipe.memory.recompute = true;
    VERIFY_CONTAINS(errorOf([&] { planMemory(resumed, planned.costs, planned.budget, &planned.recipe); }),
                    "To make it fit");

    TinyRun run({"preview.every_steps=0", "steps=2"});
    QCOMPARE(run.train(1), "");
    VERIFY_CONTAINS(run.resume({"optimizer=adafactor"}), "cannot go on from another's state");
    QCOMPARE(run.resume({"optimizer=adamw8bit"}), "");
    QCOMPARE_LT(fs::file_size(run.folder.checkpoint(2) / optimizerName),
                fs::file_size(run.folder.checkpoint(1) / optimizerName) / 2);
}

void TestMemory::runningOutSavesACheckpoint() {
    chooseDevice("cpu");
    static FullAllocator allocator;
    c10::SetCPUAllocator(&allocator, 1);
    const auto restore = qScopeGuard([] { c10::SetCPUAllocator(allocator.usual, 1); });
    TinyRun run({loraGroups, "steps=100000", "preview.every_steps=0", "validate.every_steps=0"});
    run.request.devices = "cpu";
    const std::jthread filler([&] {
        catchMoment([&] { return isFile(run.folder.metrics()) && fs::file_size(run.folder.metrics()) > 0; });
        allocator.isFull = true;
    });
    QCOMPARE(run.train(), "The machine ran out of memory.");
    VERIFY_CONTAINS(run.all<RunFailed>().at(0).error.remedy(), "`memory.budget`");
    VERIFY_CONTAINS(run.notices(), "gradient checkpointing is on");
    QCOMPARE(run.savedSteps(), std::vector{run.all<StepFinished>().back().metrics.step});
}

REGISTER_SUITE(TestMemory)
#include "test_memory.moc"
