#include "optim/lr_schedule.h"
#include "optim/optimizer.h"
#include "recipe/recipe_draft.h"
#include "support/golden.h"
#include "support/updates.h"
#include "train/train_step.h"

using namespace burnish;
using namespace burnish::testing;

class TestStep : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void gradientsMatchAtAnyMicroBatch_data();
    void gradientsMatchAtAnyMicroBatch();
    void tenStepsMatch_data();
    void tenStepsMatch();
    void halfPrecisionGradientsStayClose_data();
    void halfPrecisionGradientsStayClose();
    void overflowSkipsTheUpdate_data();
    void overflowSkipsTheUpdate();
    void averageMatchesDiffusers();
    void lossScaleMatchesPyTorch();
    void nonFiniteGradientChangesNothing();
    void groupsAreMeasured_data();
    void groupsAreMeasured();
    void faultChangesNothingAndIsTraced_data();
    void faultChangesNothingAndIsTraced();
    void noiseDependsOnlyOnSeedStepAndPlace();
};

namespace {

constexpr const char* recording = "training.safetensors";

// The recorded run, ready for its first step.
struct Replay {
    Replay() {
        RecipeDraft draft;
        draft.addText(golden.input("recipe").dump(), "the recording");
        recipe = draft.resolve("sd");
        for (const MatchedGroup& group : matchGroups(recipe.groups, model->trainableLayers()))
            groups.push_back({group.settings.name, group.settings.learningRate, group.attach(1)});
        tensors = tensorsOf(groups);
        for (const auto& [name, tensor] : tensors)
            tensor.set_requires_grad(true);
        for (const auto& [name, start] : golden.withPrefix("start/"))
            tensors.at(name).detach().copy_(start);
    }

    std::vector<Example> batchAt(int64_t index) const {
        std::vector<Example> batch;
        for (const std::string caption : golden.input("captions")) {
            const int64_t place = std::ssize(batch);
            batch.push_back({golden["latents"][index][place].unsqueeze(0), golden["noise"][index][place].unsqueeze(0),
                             golden["times"][index][place].item<double>(), caption});
        }
        return batch;
    }

    Golden golden{recording};
    std::unique_ptr<Family> model = golden.load(std::array{Role::TextEncoder, Role::Denoiser});
    Recipe recipe;
    std::vector<TrainedGroup> groups;
    NamedTensors tensors;
};

} // namespace

void TestStep::gradientsMatchAtAnyMicroBatch_data() {
    Golden::addRows(recording);
}

void TestStep::gradientsMatchAtAnyMicroBatch() {
    const Replay replay;
    for (const int64_t microBatch : {3, 2, 1}) {
        const double loss = accumulateGradients(*replay.model, replay.batchAt(0), {.microBatch = microBatch}).loss;
        QVERIFY(std::abs(loss / replay.golden["losses"][0].item<double>() - 1) < 1e-5);
        NamedTensors gradients;
        for (const auto& [name, tensor] : replay.tensors)
            gradients[name] = std::exchange(tensor.mutable_grad(), {});
        QVERIFY(allWithin(gradients, replay.golden.withPrefix("gradient/"), 1e-3));
    }
}

void TestStep::tenStepsMatch_data() {
    Golden::addRows(recording);
}

void TestStep::tenStepsMatch() {
    Replay replay;
    NamedTensors start;
    for (const auto& [name, tensor] : replay.tensors)
        start[name] = tensor.detach().cpu().clone();

    replay.recipe.microBatch = 3;
    TrainStep trainStep(*replay.model, replay.recipe,
                        matchGroups(replay.recipe.groups, replay.model->trainableLayers()));
    const LrSchedule schedule{replay.recipe.schedule, 10};
    std::vector<float> losses;
    for (int64_t step = 1; step <= schedule.totalSteps; ++step) {
        const TrainStep::Outcome outcome = trainStep.run(step, replay.batchAt(step - 1), schedule.factorAt(step));
        QVERIFY(!outcome.skipped());
        losses.push_back(static_cast<float>(outcome.loss.loss));
    }
    QVERIFY(isWithin(relativeError(at::tensor(losses), replay.golden["losses"]), 1e-5, "losses"));

    // The changes are compared, because the weights themselves would agree even with no training.
    NamedTensors ours;
    NamedTensors theirs;
    for (const auto& [name, tensor] : replay.tensors) {
        ours[name] = tensor.detach().cpu() - start.at(name);
        theirs[name] = replay.golden["end/" + name] - start.at(name);
    }
    QVERIFY(allWithin(ours, theirs, 3e-3));
}

void TestStep::halfPrecisionGradientsStayClose_data() {
    Golden::addRows(recording);
}

void TestStep::halfPrecisionGradientsStayClose() {
    const Replay replay;
    for (const auto& [precision, scale, tolerance] :
         {std::tuple(Precision::Bf16, 1.0, 0.1), {Precision::Fp16, 1024.0, 0.01}}) {
        accumulateGradients(*replay.model, replay.batchAt(0), {.precision = precision, .microBatch = 3}, scale);
        std::vector<at::Tensor> ours;
        std::vector<at::Tensor> theirs;
        for (const auto& [name, tensor] : replay.tensors) {
            QCOMPARE(tensor.grad().scalar_type(), at::kFloat);
            ours.push_back(std::exchange(tensor.mutable_grad(), {}).flatten() / scale);
            theirs.push_back(replay.golden["gradient/" + name].flatten());
        }
        const double error = relativeError(at::cat(ours), at::cat(theirs));
        QVERIFY(isWithin(error, tolerance, "all gradients"));
        QVERIFY(error > tolerance / 100); // Or it was computed in fp32 after all.
    }
}

void TestStep::overflowSkipsTheUpdate_data() {
    Golden::addRows(recording);
}

void TestStep::overflowSkipsTheUpdate() {
    Replay replay;
    replay.recipe.precision = Precision::Fp16;
    replay.recipe.microBatch = 3;
    replay.recipe.ema = 0.9;
    TrainStep trainStep(*replay.model, replay.recipe,
                        matchGroups(replay.recipe.groups, replay.model->trainableLayers()), {}, LossScaler{0x1p26, 7});
    const auto& [name, weight] = *replay.tensors.begin();
    const at::Tensor before = weight.detach().clone();

    int64_t step = 1;
    for (; trainStep.run(step, replay.batchAt(0), 1).skipped(); ++step) {
        QCOMPARE(trainStep.scaler(), (LossScaler{std::ldexp(1, static_cast<int>(26 - step)), 0}));
        QVERIFY(weight.equal(before) && !trainStep.state().optimizer.at(name + ".step").item<bool>());
    }
    QVERIFY(step > 1 && !weight.equal(before));
    const SavedState state = trainStep.state();
    QCOMPARE(state.optimizer.at(name + ".step").item<double>(), 1.0);
    QCOMPARE(state.averageUpdates.at(name), 1);
    // The moment is of the true gradient, clipped to a norm of 1 at most, and not of the scaled one.
    QVERIFY(state.optimizer.at(name + ".exp_avg").norm().item<double>() <
            1.1 * 0.1 * replay.golden["gradient/" + name].norm().item<double>());

    std::vector<Example> huge = replay.batchAt(0); // The forward pass overflows too, at any scale.
    huge[0].latents = huge[0].latents * 1e9;
    while (trainStep.scaler()->canShrink())
        QVERIFY(trainStep.run(++step, huge, 1).skipped());
    VERIFY_CONTAINS(trainStep.run(++step, huge, 1).fault, "the first layer affected is `unet.conv_in`");
    QCOMPARE(trainStep.scaler()->scale, 1.0);
}

void TestStep::averageMatchesDiffusers() {
    const nlohmann::json golden = readJsonObject(testsFolder() / "golden/rules.json").at("ema");
    Ema average(golden.at("decay"));
    const std::string name = "w";
    for (size_t step = 0; step < golden.at("weights").size(); ++step) {
        const NamedTensors live{{"w", at::tensor(golden["weights"][step].get<float>())}};
        average.update(std::array{Stack{{&name, 1}, live.at(name).unsqueeze(0)}});
        QVERIFY(std::abs(average.averagesOf(live).at("w").item<double>() - golden["averages"][step].get<double>()) <
                1e-6);
        QCOMPARE(live.at("w").item<float>(), golden["weights"][step].get<float>());
    }
}

void TestStep::lossScaleMatchesPyTorch() {
    const nlohmann::json golden = readJsonObject(testsFolder() / "golden/rules.json").at("scaler");
    const std::set<int64_t> overflows = golden.at("overflows");
    LossScaler scaler;
    nlohmann::json changes;
    for (int64_t step = 1; step <= golden.at("steps"); ++step) {
        const double before = scaler.scale;
        scaler.record(overflows.contains(step));
        if (scaler.scale != before)
            changes.push_back({step, scaler.scale});
    }
    QCOMPARE(changes.dump(), golden.at("changes").dump());
}

void TestStep::nonFiniteGradientChangesNothing() {
    const at::Tensor weight = at::ones({2}).requires_grad_();
    const Updater updater({{"group", 0.1, {{"weight", weight}}}}, {});
    weight.backward(at::tensor({1.0F, NAN}));
    QVERIFY(updater.apply(1, 1).empty());
    QVERIFY(weight.equal(at::ones({2})));
    for (const auto& [name, state] : updater.optimizer->state())
        QVERIFY(!state.any().item<bool>());
}

void TestStep::groupsAreMeasured_data() {
    Golden::addRows(recording);
}

void TestStep::groupsAreMeasured() {
    const Replay replay;
    NamedTensors before;
    for (const auto& [name, tensor] : replay.tensors)
        before[name] = tensor.detach().cpu().clone();
    const Updater updater(replay.groups, replay.recipe.optimizer);
    accumulateGradients(*replay.model, replay.batchAt(0), {.microBatch = 3});
    const std::vector<GroupMetrics> measured = updater.apply(replay.recipe.optimizer.clip, 1);

    QCOMPARE(measured.size(), replay.groups.size());
    for (size_t index = 0; index < measured.size(); ++index) {
        const auto normOf = [&](const auto& valuesOf) {
            std::vector<at::Tensor> parts;
            for (const auto& [name, tensor] : replay.groups[index].tensors)
                parts.push_back(valuesOf(name).flatten());
            return at::cat(parts).to(at::kDouble).norm().item<double>();
        };
        const double gradient = normOf([&](const std::string& name) { return replay.golden["gradient/" + name]; });
        const double change =
            normOf([&](const std::string& name) { return replay.tensors.at(name).detach().cpu() - before.at(name); });
        const double size = normOf([&](const std::string& name) { return before.at(name); });
        QVERIFY(isWithin(std::abs(measured[index].gradientNorm / gradient - 1), 1e-4, "the gradient's norm"));
        QVERIFY(isWithin(std::abs(measured[index].updateRatio * size / change - 1), 1e-4, "the update's ratio"));
    }
}

void TestStep::faultChangesNothingAndIsTraced_data() {
    Golden::addRows(recording);
}

void TestStep::faultChangesNothingAndIsTraced() {
    Replay replay;
    replay.recipe.microBatch = 3;
    replay.recipe.ema = 0.9;
    TrainStep trainStep(*replay.model, replay.recipe,
                        matchGroups(replay.recipe.groups, replay.model->trainableLayers()));
    const auto digest = [&] {
        const SavedState state = trainStep.state();
        std::string bytes = toText(state.averageUpdates.begin()->second);
        for (const NamedTensors* tensors : {&state.weights, &state.optimizer, &state.averages})
            for (const auto& [name, tensor] : *tensors)
                bytes += bytesOf(tensor.detach().cpu().contiguous());
        return bytes;
    };
    QVERIFY(!trainStep.run(1, replay.batchAt(0), 1).skipped());
    const std::string before = digest();

    std::vector<Example> poisoned = replay.batchAt(1);
    poisoned[1].noise = poisoned[1].noise * NAN;
    QCOMPARE(trainStep.run(2, poisoned, 1).fault,
             "the loss is not finite, and the first layer affected is `unet.conv_in`");
    QVERIFY(digest() == before);

    const std::string early = "unet.down_blocks.0.resnets.0.conv1";
    const std::string late = "unet.up_blocks.1.resnets.0.conv1";
    for (const auto& [name, tensor] : replay.tensors) // What is already there, the backward pass adds to.
        if (name.starts_with(early) || name.starts_with(late))
            tensor.mutable_grad() = at::full_like(tensor, INFINITY);
    QCOMPARE(trainStep.run(3, replay.batchAt(1), 1).fault,
             concat("the gradient is not finite, and the first layer affected is `", late, "`"));
    QVERIFY(digest() == before);
    QVERIFY(!trainStep.run(4, replay.batchAt(1), 1).skipped() && digest() != before);
}

void TestStep::noiseDependsOnlyOnSeedStepAndPlace() {
    const auto model = openModel({}, at::kCPU);
    const auto exampleAt = [&](RngKey where) { return makeExample(*model, at::ones({1, 4, 4, 4}), "cat", where); };
    const Example first = exampleAt({1, 7, 2});
    QVERIFY(exampleAt({1, 7, 2}).noise.equal(first.noise));
    for (const RngKey other : {RngKey{2, 7, 2}, RngKey{1, 8, 2}, RngKey{1, 7, 3}, RngKey{1, 2, 7}})
        QVERIFY(!exampleAt(other).noise.equal(first.noise));

    std::set<double> times;

    for (int64_t step = 1; step <= 20'000; ++step)
        times.insert(exampleAt({1, step, 0}).time);
    QCOMPARE(times.size(), 1000);
    QCOMPARE(*times.rbegin(), 999.0);
}

REGISTER_SUITE(TestStep)
#include "test_step.moc"
