#include "compute/fused/proof.h"
#include "compute/random.h"
#include "formats/safetensors.h"
#include "recipe/family_spec.h"
#include "support/resized_model.h"
#include "support/stand_in_device.h"
#include "support/tiny_run.h"
#include "support/updates.h"
#include "train/loaded_model.h"
#include "train/train_step.h"

using namespace burnish;
using namespace burnish::testing;

// What makes a step fast on a GPU, counted on the stand-in device.
class TestFastStep : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { registerStandIn(); }
    void cleanup();
    void everyFamilyKeepsToItsBudget();
    void sdxlTakesHalfOfDiffusersOperators();
    void optimizersMakeNoCallsForEachTensor();
    void skippedStepWaitsOnceAndChangesNothing();
    void maxNormAddsNoWaitAndFewOperators();
    void quantisedWeightsAreNeverWidened();
    void replaysMatchPlainSteps_data();
    void replaysMatchPlainSteps();
    void checkpointedBlocksKeepAttention();
    void swappedBlocksAreFetchedAhead();
    void faultyGraphsAreGivenUp();
    void faultyKernelsAreGivenUpForGood();
    void layersWithOutliersStayPlain();
};

namespace {

// A model on the stand-in, with its TrainStep, as a run sets them up.
class Stepper {
public:
    explicit Stepper(const TinyRun::Settings& settings, bool allowsGraphs = false) {
        RecipeDraft draft;
        for (const char* setting : {"precision=bf16", "micro_batch=1", "memory.base=stored"})
            draft.addAssignment(setting);
        for (const std::string& setting : settings)
            draft.addAssignment(setting);
        std::unique_ptr<Family> opened = openModel(draft.model(), chooseDevice(standInName).device);
        m_recipe = settleRecipe(draft, *opened);
        m_model.emplace(std::move(opened), m_recipe, placementFor(m_recipe, MetaModel(m_recipe)), true,
                        [](auto&&...) {});
        if (!anyTrains(m_model->groups, m_model->family->layersOf(Role::TextEncoder))) {
            m_text = encodeAlone(*m_model->family, m_recipe, Prompt{"water"});
            for (auto& [name, tensor] : *m_text)
                tensor = tensor.cpu();
        }
        m_trainStep.emplace(*m_model->family, m_recipe, m_model->groups, SavedState(), LossScaler{256});
        m_trainStep->allowGraphs(allowsGraphs);
    }

    // One example for each side, times `factor`.
    TrainStep::Outcome step(const std::vector<int64_t>& sides = {16}, double factor = 1) {
        const Family& family = *m_model->family;
        std::vector<Example> batch;
        ++m_steps;
        for (const int64_t side : sides) {
            const at::Tensor latents = factor * randomNormal(family.info().latentShape({side, 16}), m_steps);
            batch.push_back(makeExample(family, latents, m_steps % 2 == 0 ? "water" : "tree", {1, m_steps, side}));
            batch.back().text = m_text;
        }
        return m_trainStep->run(m_steps, batch, 1);
    }

    StandInWork workOfAStep() {
        step();
        takeStandInWork();
        step();
        return takeStandInWork();
    }

    std::string stateBytes() const {
        const SavedState state = m_trainStep->state();
        std::string bytes;
        for (const NamedTensors* tensors : {&state.weights, &state.optimizer})
            for (const auto& [name, tensor] : *tensors)
                bytes += bytesOf(tensor.detach().cpu().contiguous());
        return bytes;
    }

private:
    Recipe m_recipe;
    std::optional<LoadedModel> m_model;
    std::optional<Conditioning> m_text;
    std::optional<TrainStep> m_trainStep;
    int64_t m_steps = 0;
};

constexpr const char* attentionLora = "groups=[{name: a, match: 'unet.*.to_*', lr: 0.01}]";
constexpr const char* blocksLora = "groups=[{name: a, match: 'transformer.*_blocks.*', lr: 0.01}]";
constexpr const char* layersLora = "groups=[{name: a, match: 'transformer.layers.*', lr: 0.01}]";

std::string tiny(const std::string& name) {
    return concat("model=", tinyModel(name));
}

// Its layers are large enough to be quantised.
ResizedModel widerFlux() {
    return {"tiny-flux1", "transformer", {{"num_attention_heads", 16}}};
}

struct StandInRun : TinyRun {
    explicit StandInRun(const Settings& settings) : TinyRun(settings) {
        for (const char* setting : {"preview.every_steps=0", "validate.every_steps=0"})
            request.draft.addAssignment(setting);
        request.devices = standInName;
    }
};

} // namespace

void TestFastStep::cleanup() {
    standInFaults() = {};
    forgetFusedKernelProofs();
}

// A LoRA step of its tiny model. Lower a budget when a change allows.
void TestFastStep::everyFamilyKeepsToItsBudget() {
    struct Budget {
        const char* model;
        int64_t operators;
        int64_t elementwiseKilobytes;
        const char* lora = attentionLora;
    };
    const std::map<std::string, Budget> budgets{{"sd1", {"tiny-sd1", 500, 1200}},
                                                {"sd2", {"tiny-sd2", 920, 2400}},
                                                {"sdxl", {"tiny-sdxl", 1950, 5900}},
                                                {"ddpm", {"tiny-ddpm", 570, 2800}},
                                                {"flux1", {"tiny-flux1", 540, 13400, blocksLora}},
                                                {"flux2", {"tiny-klein", 410, 12300, blocksLora}},
                                                {"flux3", {"tiny-flux3", 490, 4600, blocksLora}},
                                                {"z-image", {"tiny-z-image", 470, 3700, layersLora}},
                                                {"anima", {"tiny-anima", 540, 4200, blocksLora}},
                                                {"krea2", {"tiny-krea2", 560, 3250, blocksLora}},
                                                {"qwen-image-2.1", {"tiny-qwen21", 385, 2300, blocksLora}}};
    for (const FamilySpec& family : familySpecs()) {
        QVERIFY2(budgets.contains(family.id), (family.id + " has no budget").c_str());
        const Budget& budget = budgets.at(family.id);
        const StandInWork work =
            Stepper({tiny(budget.model), budget.lora, "memory.unload_encoders=false"}).workOfAStep();
        QCOMPARE_LE(work.operators, budget.operators);
        QCOMPARE_LE(work.elementwiseBytes / 1000, budget.elementwiseKilobytes);
    }
}

// `./run bench operators` counts theirs.
void TestFastStep::sdxlTakesHalfOfDiffusersOperators() {
    constexpr int64_t ofDiffusers = 13'235;
    const ResizedModel sdxl("tiny-sdxl", "unet",
                            {{"transformer_layers_per_block", {1, 2, 10}}, {"block_out_channels", {4, 32, 48}}});
    for (const char* optimizer : {"optimizer=adamw", "optimizer=adamw8bit"}) {
        Stepper stepper({sdxl.setting(), optimizer, "groups=[{name: a, match: 'unet.*.attn?.to_*', rank: 128}]"});
        QCOMPARE_LE(stepper.workOfAStep().operators, ofDiffusers / 2);
    }
}

// With clipping and an EMA.
void TestFastStep::optimizersMakeNoCallsForEachTensor() {
    for (const OptimizerSpec* optimizer : optimizerSpecs()) {
        const auto operatorsFor = [&](int tensors) {
            TrainedGroup group{"a", 0.01};
            for (int index = 0; index < tensors; ++index)
                group.tensors[concat(index, ".weight")] = at::ones({64, 64}, at::kPrivateUse1).requires_grad_();
            const Updater updater({group}, {.kind = optimizer});
            Ema ema(0.9, at::Device(at::kPrivateUse1, 0));
            ema.reserve(updater.parameters.stacks());
            for (const auto& [name, tensor] : group.tensors)
                tensor.sum().backward();
            takeStandInWork();
            updater.apply(1, 1);
            ema.update(updater.parameters.stacks());
            return takeStandInWork().operators;
        };
        QCOMPARE(operatorsFor(30), operatorsFor(3));
    }
}

void TestFastStep::skippedStepWaitsOnceAndChangesNothing() {
    for (const OptimizerSpec* optimizer : optimizerSpecs()) {
        Stepper stepper({tiny("tiny-sd1"), "precision=fp16", "optimizer=" + optimizer->key,
                         "groups=[{name: a, match: 'unet.*.to_q', rank: 512, lr: 0.01}]"});
        QVERIFY(!stepper.step().skipped());
        const std::string before = stepper.stateBytes();
        const int64_t reads = standInReads();
        QVERIFY(stepper.step({16}, NAN).skipped());
        QCOMPARE(standInReads(), reads + 1);
        QVERIFY2(stepper.stateBytes() == before, optimizer->key.c_str());
        QVERIFY(!stepper.step().skipped() && stepper.stateBytes() != before);
    }
}

void TestFastStep::maxNormAddsNoWaitAndFewOperators() {
    Stepper plain({tiny("tiny-sd1"), attentionLora});
    Stepper limited({tiny("tiny-sd1"), attentionLora, "optimizer.max_norm=0.001"});
    const int64_t operators = plain.workOfAStep().operators;
    QCOMPARE_LE(limited.workOfAStep().operators, operators + 50);
    const int64_t reads = standInReads();
    limited.step();
    QCOMPARE(standInReads(), reads + 1);
}

// Each pass reads a weight's codes and writes it in bf16, which is 3 bytes or less. Through fp32 it would be over 10.
void TestFastStep::quantisedWeightsAreNeverWidened() {
    const ResizedModel flux = widerFlux();
    RecipeDraft draft;
    draft.addAssignment(flux.setting());
    int64_t weights = 0;
    for (const auto& [name, layer] : openModel(draft.model(), at::kCPU)->metaLayers())
        weights += name.starts_with("transformer.") ? layer->weight.tensor.numel() : 0;
    const auto bytesWith = [&](const std::string& base) {
        return Stepper({flux.setting(), blocksLora, "memory.base=" + base}).workOfAStep().elementwiseBytes;
    };
    const int64_t plain = bytesWith("stored");
    for (const char* base : {"int8", "fp8", "nf4"}) {
        QCOMPARE_GT(bytesWith(base), plain + 2 * weights);
        QCOMPARE_LT(bytesWith(base), plain + 2 * weights * 31 / 10);
    }
}

void TestFastStep::replaysMatchPlainSteps_data() {
    QTest::addColumn<TinyRun::Settings>("settings");
    const auto add = [](const char* name, const TinyRun::Settings& settings) { QTest::newRow(name) << settings; };
    add("SDXL, with Min-SNR", {tiny("tiny-sdxl"), attentionLora, "loss.min_snr=5"});
    add("a text encoder and convolutions, in fp16",
        {tiny("tiny-sd1"), "precision=fp16", "groups=[{name: a, match: [unet.up*, text_encoder.*], lr: 0.01}]"});
    add("in full, checkpointed", {tiny("tiny-ddpm"), "memory={recompute: true, recompute_blocks: 99}"});
    add("FLUX.1, schedule-free", {tiny("tiny-flux1"), blocksLora, "optimizer=schedule_free"});
    add("FLUX.3", {tiny("tiny-flux3"), blocksLora});
    for (const char* model : {"tiny-anima", "tiny-krea2", "tiny-qwen21"})
        add(model, {tiny(model), blocksLora, "memory={recompute: true, recompute_blocks: 99, unload_encoders: false}"});
    add("Z-Image, checkpointed",
        {tiny("tiny-z-image"), layersLora, "memory={recompute: true, recompute_blocks: 99, unload_encoders: false}"});
    add("klein, as a DoRA", {tiny("tiny-klein"), blocksLora, "groups.a.method=dora"});
    for (const char* file : {"klein.gguf", "klein_int8_convrot.safetensors"})
        add(file, {tiny("tiny-klein"), blocksLora, concat("model.transformer=", quantisedFile(file)),
                   concat("model.adapters=", testsFolder() / "golden/tiny-klein/kohya.safetensors")});
}

void TestFastStep::replaysMatchPlainSteps() {
    QFETCH(const TinyRun::Settings, settings);
    Stepper plain(settings);
    Stepper replayed(settings, /*allowsGraphs=*/true);
    for (const std::vector<int64_t>& sides : {std::vector<int64_t>{16, 32}, {32}, {16, 16}}) {
        const TrainStep::Outcome outcome = replayed.step(sides);
        QCOMPARE(outcome.graphProblem, "");
        QVERIFY(!outcome.skipped() && outcome.loss.errors == plain.step(sides).loss.errors);
    }
    QVERIFY(replayed.stateBytes() == plain.stateBytes());

    takeStandInWork();
    const int64_t reads = standInReads();
    replayed.step({32, 16});
    QCOMPARE(takeStandInWork().replays, 2);
    QCOMPARE(standInReads(), reads + 1);
}

// The only operators that it saves are the three attentions.
void TestFastStep::checkpointedBlocksKeepAttention() {
    Stepper lean({tiny("tiny-flux1"), blocksLora, "memory.recompute=true"});
    Stepper keeping({tiny("tiny-flux1"), blocksLora, "memory={recompute: true, recompute_blocks: 3}"});
    QCOMPARE(lean.workOfAStep().operators, keeping.workOfAStep().operators + 3);
    QVERIFY(keeping.stateBytes() == lean.stateBytes());
}

void TestFastStep::swappedBlocksAreFetchedAhead() {
    const ResizedModel flux = widerFlux();
    for (const char* recompute : {"memory.recompute=false", "memory.recompute=true"}) {
        Stepper resident({flux.setting(), blocksLora, recompute});
        Stepper swapped({flux.setting(), blocksLora, recompute, "memory.offload_blocks=99"});
        const int64_t operators = resident.workOfAStep().operators;
        const StandInWork work = swapped.workOfAStep();
        QCOMPARE_GE(work.copiesAhead, (work.operators - operators) * 9 / 10);
        QCOMPARE_LE(work.copiesAhead, work.operators - operators);
        QVERIFY(swapped.stateBytes() == resident.stateBytes());
    }
}

void TestFastStep::faultyGraphsAreGivenUp() {
    StandInRun sound({loraGroups, "steps=2"});
    takeStandInWork();
    QCOMPARE(sound.train(), "");
    QCOMPARE_GE(takeStandInWork().replays, 2);
    for (const auto& [fault, words] : {std::pair(&StandInFaults::refusesCapture, "a step could not be captured"),
                                       {&StandInFaults::breaksReplays, "a replayed step differs"}}) {
        standInFaults() = {};
        standInFaults().*fault = true;
        StandInRun run({loraGroups, "steps=2"});
        QCOMPARE(run.train(), "");
        VERIFY_CONTAINS(run.notices(), concat("CUDA graphs are off on this device: ", words));
        QVERIFY(run.stateAt(2) == sound.stateAt(2));
    }
}

void TestFastStep::faultyKernelsAreGivenUpForGood() {
    const TinyRun::Settings settings{loraGroups, "steps=2", "memory.base=nf4"};
    StandInRun sound(settings);
    QCOMPARE(sound.train(), "");
    QVERIFY(readManifest(sound.folder.checkpoint(2)).numerics.usesFusedKernels);

    cleanup();
    standInFaults().breaksFusedKernels = true;
    StandInRun unbroken(settings);
    StandInRun resumed(settings);
    QCOMPARE(unbroken.train(), "");
    VERIFY_CONTAINS(unbroken.notices(), "fused kernels are off on this device: their GEGLU differs");
    const auto lastLoss = [](const TinyRun& run) { return run.all<StepFinished>().back().metrics.loss; };
    QCOMPARE_LT(std::abs(lastLoss(unbroken) / lastLoss(sound) - 1), 1e-4);
    QCOMPARE(resumed.train(1), "");
    cleanup();
    QCOMPARE(resumed.resume(), "");
    QVERIFY(resumed.stateAt(2) == unbroken.stateAt(2));
}

// One channel of a norm's output is huge, and the layer after it ignores that channel.
void TestFastStep::layersWithOutliersStayPlain() {
    const Scratch scratch;
    const fs::path file = scratch.copy(miniSd(), "model") / "unet/diffusion_pytorch_model.safetensors";
    const std::string block = "up_blocks.1.attentions.0.transformer_blocks.0.";
    const NamedTensors weights = SafetensorsFile(file).readAll();
    weights.at(block + "norm3.bias")[0] = 300;
    weights.at(block + "ff.net.0.proj.weight").select(1, 0).zero_();
    writeSafetensors(file, weights);

    const TinyRun::Settings settings{concat("model=", scratch / "model"),
                                     attentionLora,
                                     "steps=2",
                                     "resolution=64",
                                     "matmul=int8",
                                     "precision=bf16"};
    StandInRun unbroken(settings);
    QCOMPARE(unbroken.train(), "");
    VERIFY_CONTAINS(unbroken.notices(), "In 1 of ");
    VERIFY_CONTAINS(unbroken.notices(), concat("`unet.", block, "ff.net.0.proj`, 8-bit matmuls are too far"));
    const std::vector<std::string> plain = readManifest(unbroken.folder.checkpoint(2)).plainLayers.value();
    QCOMPARE(std::ranges::count(plain, concat("unet.", block, "ff.net.0.proj")), 1);
    QCOMPARE(std::ranges::count(plain, concat("unet.", block, "ff.net.2")), 0);

    StandInRun resumed(settings);
    QCOMPARE(resumed.train(1), "");
    QCOMPARE(resumed.resume(), "");
    QCOMPARE(resumed.notices(), "");
    QVERIFY(resumed.stateAt(2) == unbroken.stateAt(2));
    VERIFY_CONTAINS(resumed.resume({"steps=3", "memory.base=nf4"}), "needs `memory.base: int8`, but that is `nf4`");
}

REGISTER_SUITE(TestFastStep)
#include "test_fast_step.moc"
