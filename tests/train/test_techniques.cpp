#include "models/files/delta_reader.h"
#include "models/files/weights_source.h"
#include "optim/lr_schedule.h"
#include "optim/table.h"
#include "recipe/recipe_draft.h"
#include "sample/sampler.h"
#include "support/golden.h"
#include "support/updates.h"
#include "train/train_step.h"

using namespace burnish;
using namespace burnish::testing;

class TestTechniques : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void methodMatchesItsReference_data();
    void methodMatchesItsReference();
    void newAdapterChangesNothing();
    void dropoutIsFairAndDrawnByExample();
    void maskPriorAndZeroSnrMatch();
    void optimizerMatchesItsPackage_data();
    void optimizerMatchesItsPackage();
    void muonMatchesPyTorch();
    void scheduleMatchesItsReference_data();
    void scheduleMatchesItsReference();
    void timestepsFallAsInDiffusers_data();
    void timestepsFallAsInDiffusers();
    void samplerDrawsDiffusersImage_data();
    void samplerDrawsDiffusersImage();
};

namespace {

// tests/reference/techniques.py records these.
fs::path recordingOf(const std::string& name) {
    return testsFolder() / "golden/techniques" / name;
}

at::Tensor golden(const std::string& name) {
    return SafetensorsFile(recordingOf("results.safetensors")).read(name);
}

nlohmann::json cases(const char* kind) {
    return readJsonObject(recordingOf("cases.json")).at(kind);
}

void addCases(const char* kind) {
    QTest::addColumn<QString>("settings");
    QTest::addColumn<QString>("result");
    for (int index = 0; const nlohmann::json& each : cases(kind))
        QTest::newRow(each.dump().c_str()) << toQString(each.is_string() ? each.get<std::string>() : each.dump())
                                           << toQString(concat(kind, " ", index++));
}

Recipe recipeOfRow() {
    QFETCH(const QString, settings);
    RecipeDraft draft;
    draft.addText("{schedule.warmup: 4, optimizer.weight_decay: 0.1}", "the test");
    draft.addText(settings.toStdString(), "the recording");
    return draft.layOver(RecipeDraft().resolve("sd"));
}

at::Tensor resultOfRow() {
    QFETCH(const QString, result);
    return golden(result.toStdString());
}

std::unique_ptr<Family> load(const ModelSettings& settings) {
    auto model = openModel(settings, chooseDevice("").device);
    for (const Role role : allRoles)
        model->load(role);
    return model;
}

std::vector<Example> recordedBatch() {
    std::vector<Example> batch;
    for (const std::string caption : cases("captions")) {
        const int64_t place = std::ssize(batch);
        batch.push_back({golden("latents")[place].unsqueeze(0), golden("noise")[place].unsqueeze(0),
                         golden("times")[place].item<double>(), caption});
    }
    return batch;
}

bool isRecordedLoss(double loss, const std::string& name) {
    return isWithin(std::abs(loss / golden(name + "/loss").item<double>() - 1), 2e-5, "loss");
}

} // namespace

void TestTechniques::methodMatchesItsReference_data() {
    QTest::addColumn<QString>("file");
    QTest::addColumn<QString>("settings");
    QTest::newRow("DoRA, by PEFT") << "dora" << "groups.0: {method: dora, rank: 3, dora_axis: outputs}";
    QTest::newRow("DoRA along the inputs, by LyCORIS") << "dora-inputs" << "groups.0: {method: dora, rank: 3}";
    QTest::newRow("LoHa, by LyCORIS") << "loha" << "groups.0: {method: loha, rank: 3}";
    QTest::newRow("LoKr, by LyCORIS") << "lokr" << "groups.0: {method: lokr, rank: 3}";
    QTest::newRow("LoKr with a factor") << "lokr-factor" << "groups.0: {method: lokr, rank: 3, factor: 3}";
    QTest::newRow("textual inversion, by diffusers")
        << "zxy" << "groups.0: {method: embedding, token: zxy, vectors: 2}";
}

void TestTechniques::methodMatchesItsReference() {
    QFETCH(const QString, file);
    const std::string name = file.toStdString();
    const auto model = load({.base = miniSd()});
    std::string warnings;
    const WeightDelta theirs = readDelta(openWeights(recordingOf(name + ".safetensors")), WeightsKind::Live,
                                         model.get(), [&](const Notice& notice) { warnings += describe(notice); });
    QCOMPARE(warnings, "");
    const NamedTensors tensors = theirs.applyTo(model->trainableLayers());

    Group group = recipeOfRow().groups.front();
    group.match.clear();
    for (const std::string layer : cases("adapted"))
        group.match.push_back("unet." + layer);
    QVERIFY(shapesOf(matchGroups({group}, model->metaLayers())) == shapesOf(tensors));

    TensorFile gradientsFile = openWeights(recordingOf(name + "-gradients.safetensors"));
    gradientsFile.path = recordingOf(name + ".safetensors"); // A word is named after its file.
    const WeightDelta gradients = readDelta(gradientsFile, WeightsKind::Live, model.get(), [](const Notice&) {});
    for (const auto& [tensorName, tensor] : tensors)
        tensor.set_requires_grad(true);
    for (const int64_t checkpointedBlocks : {0, 1000}) {
        QVERIFY(isRecordedLoss(
            accumulateGradients(*model, recordedBatch(), {.microBatch = 2, .checkpointedBlocks = checkpointedBlocks})
                .loss,
            name));
        double worst = 0;
        for (const auto& [tensorName, tensor] : tensors)
            worst = std::max(worst, relativeError(tensor.grad(), gradients.tensors.at(tensorName).read()));
        QVERIFY(isWithin(worst, 1e-3, "the worst gradient"));
        dropGradients(tensors);
    }
}

void TestTechniques::newAdapterChangesNothing() {
    const auto model = load({.base = miniSd()});
    const double before = accumulateGradients(*model, recordedBatch(), {}).loss;
    for (const Method method : methodSpecs()) {
        if (!method->isAdapter())
            continue;
        const LayerTable layers = model->trainableLayers();
        matchGroups({{.name = "all", .method = method, .match = {"*"}, .rank = 2}}, layers).front().attach(1);
        QCOMPARE(accumulateGradients(*model, recordedBatch(), {}).loss, before);
        for (const auto& [name, layer] : layers)
            layer->adapter.reset();
    }
}

void TestTechniques::dropoutIsFairAndDrawnByExample() {
    const AdapterDropout both{.values = 0.25, .keys = {{1, 7, 0}, {1, 7, 1}}};
    const at::Tensor thinned = both.maskFor({4, 500, 8}, "a", at::kCPU);
    QVERIFY(std::abs(thinned.eq(0).to(at::kFloat).mean().item<double>() - 0.25) < 0.015);
    QVERIFY(std::abs(thinned.mean().item<double>() - 1) < 0.02);
    QVERIFY(thinned.slice(0, 2).equal(
        AdapterDropout{.values = 0.25, .keys = {{1, 7, 1}}}.maskFor({2, 500, 8}, "a", at::kCPU)));
    QVERIFY(!thinned.slice(0, 2).equal(thinned.slice(0, 0, 2)) &&
            !thinned.equal(both.maskFor({4, 500, 8}, "b", at::kCPU)));

    const Adapter adapter{{{downSuffix, at::ones({8, 3})}, {upSuffix, at::ones({5, 8})}}, 8};
    double strengths = 0;
    double ranks = 0;
    for (int64_t step = 1; step <= 1000; ++step) {
        const Adapter left = AdapterDropout{.ranks = 0.5, .modules = 0.2, .keys = {{1, step}}}.apply(adapter, "a");
        strengths += left.strength / 1000;
        ranks += left.parts.at(upSuffix)[0].count_nonzero().item<double>() / 1000;
    }
    QVERIFY(std::abs(strengths - 0.8) < 0.04 && std::abs(ranks - 4) < 0.15);
}

void TestTechniques::maskPriorAndZeroSnrMatch() {
    std::vector<Example> batch = recordedBatch();
    batch[0].mask = golden("mask");
    batch[1].isRegularisation = true;
    QVERIFY(isRecordedLoss(
        accumulateGradients(*load({.base = miniSd()}), batch, {.microBatch = 2, .priorWeight = 0.3}).loss,
        "masked_and_prior"));

    batch = recordedBatch();
    batch[0].time = 999;
    batch[1].time = 900;
    const auto model = load({.base = miniSd(), .zeroTerminalSnr = true});
    QVERIFY(isRecordedLoss(accumulateGradients(*model, batch, {}).loss, "zero_snr"));
    QCOMPARE(model->schedule().levelAt(999).signal, 0.0);
    QVERIFY(model->pipeline().scheduler.flag(zeroSnrKey, false)); // So an export has it too.
}

void TestTechniques::optimizerMatchesItsPackage_data() {
    addCases("optimizer");
}

void TestTechniques::optimizerMatchesItsPackage() {
    const Recipe recipe = recipeOfRow();
    const Group& settings = recipe.groups.front();
    const at::Device device = chooseDevice("").device;
    const at::Tensor down = golden("down").to(device).requires_grad_();
    const at::Tensor up = golden("up").to(device).requires_grad_();
    const at::Tensor target = golden("target").to(device);
    const std::vector<TrainedGroup> groups{
        {"a", settings.learningRate, {{concat("a", downSuffix), down}}, settings.loraPlus},
        {"b", settings.learningRate, {{concat("a", upSuffix), up}}, settings.loraPlus}};
    const Updater updater(groups, recipe.optimizer);
    const std::vector<Stack>& stacks = updater.parameters.stacks();
    const LrSchedule schedule{{.kind = ScheduleKind::Constant, .warmup = 3}, 30};
    for (int64_t step = 1; step <= schedule.totalSteps; ++step) {
        updater.optimizer->beginPasses(stacks);
        (up.mm(down) - target).square().mean().backward();
        updater.optimizer->endPasses(stacks);
        QVERIFY(!updater.apply(0, schedule.factorAt(step)).empty());
    }
    const at::Tensor before = up.clone();
    updater.optimizer->beginPasses(stacks); // A step that is cut short leaves every bit as it was.
    updater.optimizer->endPasses(stacks);
    QVERIFY(up.equal(before));

    const at::Tensor start = at::cat({golden("down").flatten(), golden("up").flatten()});
    QVERIFY(isWithin(relativeError(at::cat({down.flatten(), up.flatten()}).cpu() - start, resultOfRow() - start), 1e-4,
                     "the change"));
}

void TestTechniques::muonMatchesPyTorch() {
    const SafetensorsFile recorded(testsFolder() / "golden/muon.safetensors");
    const at::Device device = chooseDevice("").device;
    for (const std::string name : {"wide", "tall", "square", "convolution", "bias"}) {
        const at::Tensor start = recorded.read("start/" + name);
        const at::Tensor weight = start.clone().to(device);
        const auto optimizer = makeOptimizer({.kind = optimizers::muon(), .weightDecay = 0.1, .momentum = 0.95});
        optimizer->initState({{name, weight}});
        for (const at::Tensor& gradient : recorded.read("gradients/" + name).unbind())
            updateAlone(*optimizer, name, weight, gradient.to(device), 0.01);
        const at::Tensor change = weight.cpu() - start;
        QVERIFY(isWithin(relativeError(change, recorded.read("fp32/" + name) - start), 1e-4, "iterated in fp32"));
        QVERIFY(isWithin(relativeError(change, recorded.read("bf16/" + name) - start), 0.03, "iterated in bf16"));
    }
}

void TestTechniques::scheduleMatchesItsReference_data() {
    addCases("schedule");
}

void TestTechniques::scheduleMatchesItsReference() {
    const at::Tensor theirs = resultOfRow();
    const LrSchedule schedule{recipeOfRow().schedule, theirs.size(0)};
    for (int64_t step = 1; step <= schedule.totalSteps; ++step)
        QVERIFY2(std::abs(schedule.factorAt(step) - theirs[step - 1].item<double>()) < 1e-6, toText(step).c_str());
}

void TestTechniques::timestepsFallAsInDiffusers_data() {
    addCases("timesteps");
}

void TestTechniques::timestepsFallAsInDiffusers() {
    const TimestepSettings settings = recipeOfRow().timesteps;
    std::vector<float> deciles;
    for (int tenths = 1; tenths < 10; ++tenths)
        deciles.push_back(static_cast<float>(timestepFraction(settings, tenths / 10.0)));
    std::ranges::sort(deciles);
    QVERIFY(isWithin(relativeError(at::tensor(deciles), resultOfRow()), 2e-3, "deciles"));
    for (const double end : {0.0, std::nextafter(1.0, 0.0)})
        QVERIFY(timestepFraction(settings, end) >= settings.min / 1000 &&
                timestepFraction(settings, end) < settings.max / 1000);
}

void TestTechniques::samplerDrawsDiffusersImage_data() {
    addCases("sampler");
}

void TestTechniques::samplerDrawsDiffusersImage() {
    QFETCH(const QString, settings);
    const auto job = nlohmann::json::parse(settings.toStdString());
    const Scratch scratch;
    const fs::path config = scratch.copy(miniSd(), "model") / "scheduler/scheduler_config.json";
    nlohmann::json scheduler = readJsonObject(config);
    scheduler.update(job["scheduler"]);
    writeDurably(config, scheduler.dump());
    const Image image =
        generateImage(*load({.base = scratch / "model"}), {"tree", "", job["sampler"], 7, 2, 1, {32, 32}});
    const double decibels = psnr(at::tensor(image.rgb, at::kByte), resultOfRow().flatten());
    qInfo("%.1f dB", decibels);
    QVERIFY(decibels >= 55);
}

REGISTER_SUITE(TestTechniques)
#include "test_techniques.moc"
