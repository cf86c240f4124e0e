#include "compute/image_tensor.h"
#include "compute/random.h"
#include "hub/lpips_download.h"
#include "models/lpips_loader.h"
#include "sample/image_similarity.h"
#include "support/golden.h"
#include "support/local_hub.h"
#include "support/tiny_run.h"
#include "train/gradient_accumulation.h"

using namespace burnish;
using namespace burnish::testing;

// Against what tests/reference/objectives.py recorded. The rows that need LPIPS download its trunk into the build
// folder, and are skipped without a network.
class TestObjectives : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void objectiveAndGradientMatch_data();
    void objectiveAndGradientMatch();
    void noiseOffsetMovesEachChannelAsAWhole();
    void pyramidNoiseMatchesKohyas();
    void perturbationMovesTheInputAndNotTheTarget();
    void debiasedEstimationWeighsAsKohya();
    void maxNormScalesAsKohya();
    void noiseAndMaxNormResumeExactly();
    void psnrAndSsimMatchScikitImage();
    void lpipsAndItsGradientMatch();
    void perceptualRunResumesExactlyAndIsScored();
    void unusableTrunkIsExplained();

private:
    at::Device m_device = chooseDevice("").device;
    NamedTensors m_golden = SafetensorsFile(testsFolder() / "golden/objectives.safetensors").readAll();
    std::unique_ptr<Lpips> m_lpips;
};

#define NEED_LPIPS()                                                                                                   \
    if (!m_lpips)                                                                                                      \
    QSKIP("The trunk of LPIPS could not be downloaded.")

void TestObjectives::initTestCase() {
    qputenv("BURNISH_MODELS", (QCoreApplication::applicationDirPath() + "/models").toLocal8Bit());
    try {
        if (!hasLpipsWeights())
            fetchLpipsWeights(lpipsTrunkFile(), [](uint64_t, uint64_t) {});
    } catch (const Error& error) {
        VERIFY_CONTAINS(error.problem(), "Cannot download");
        return;
    }
    m_lpips = std::make_unique<Lpips>(loadLpips(m_device));
}

void TestObjectives::objectiveAndGradientMatch_data() {
    QTest::addColumn<QString>("prediction");
    QTest::addColumn<QString>("objective");
    for (const char* prediction : {"epsilon", "v_prediction"})
        for (const char* objective : {"mse", "huber", "min_snr", "perceptual"})
            QTest::addRow("%s, %s", prediction, objective) << prediction << objective;
}

void TestObjectives::objectiveAndGradientMatch() {
    QFETCH(const QString, prediction);
    QFETCH(const QString, objective);
    if (objective == "perceptual") {
        NEED_LPIPS();
    }
    const std::map<QString, LossSettings> settings{{"mse", {}},
                                                   {"huber", {.kind = LossKind::Huber}},
                                                   {"min_snr", {.minSnr = 5}},
                                                   {"perceptual", {.perceptual = 2}}};
    const auto model = openModel(
        {.base = miniSd(), .prediction = prediction == "epsilon" ? Prediction::Epsilon : Prediction::Velocity},
        m_device);
    for (const Role role : allRoles)
        model->load(role);
    const at::Tensor watched =
        model->trainableLayers().at("unet.conv_in")->unfreeze().at("unet.conv_in.weight").requires_grad_();
    std::vector<Example> batch;
    for (const char* caption : {"one", "tree", "rain"}) {
        const int64_t place = std::ssize(batch);
        batch.push_back({m_golden["latents"][place].unsqueeze(0), m_golden["noise"][place].unsqueeze(0),
                         m_golden["times"][place].item<double>(), caption});
    }

    const BatchLoss loss =
        accumulateGradients(*model, batch, {settings.at(objective), m_lpips.get(), Precision::Fp32, 2});
    const std::string name = (prediction + "/" + objective).toStdString();
    QVERIFY(isWithin(std::abs(loss.loss / m_golden.at(name).item<double>() - 1), 1e-5, "loss"));
    QVERIFY(isWithin(relativeError(watched.grad(), m_golden.at(name + "/gradient")), 2e-3, "gradient"));
    QVERIFY(relativeError(at::tensor(loss.errors), m_golden.at(prediction.toStdString() + "/errors")) < 1e-5);
}

// diffusers adds noise_offset * randn(batch, channels, 1, 1) to the noise.
void TestObjectives::noiseOffsetMovesEachChannelAsAWhole() {
    const auto model = openModel({}, at::kCPU);
    const at::Tensor latents = at::zeros({1, 4000, 3, 2});
    const at::Tensor plain = makeExample(*model, latents, "", {1, 2, 3}).noise;
    const at::Tensor offsets =
        (makeExample(*model, latents, "", {1, 2, 3}, {.noiseOffset = 0.25}).noise - plain).flatten(2)[0];
    QVERIFY(offsets.std(1).max().item<double>() < 1e-6);
    QVERIFY(std::abs(offsets.std().item<double>() - 0.25) < 0.01 && std::abs(offsets.mean().item<double>()) < 0.015);
    QVERIFY(std::abs((offsets * plain.flatten(2)[0]).mean().item<double>()) < 0.005); // It is a draw of its own.
}

// Every 769th value of sd-scripts' pyramid_noise_like (48d368f), given the same random numbers.
void TestObjectives::pyramidNoiseMatchesKohyas() {
    const auto some = [](int64_t iterations, double discount) {
        return pyramidNoise(randomNormal({1, 4, 40, 24}, 1), iterations, discount, 7).flatten().slice(0, 0, {}, 769);
    };
    QVERIFY(relativeError(some(6, 0.3), at::tensor({-2.094587F, 0.739059F, 0.824947F, -1.09332F, -0.291312F})) < 1e-5);
    QVERIFY(relativeError(some(2, 0.8), at::tensor({-1.692513F, 0.671076F, 0.329313F, -1.048182F, -0.441516F})) < 1e-5);
}

// kohya's input is add_noise(latents, noise + gamma * randn), and its target has the noise alone.
void TestObjectives::perturbationMovesTheInputAndNotTheTarget() {
    const auto model = openModel({.base = miniSd()}, at::kCPU);
    const auto inputsWith = [&](double gamma) {
        Example example = makeExample(*model, at::ones({1, 4, 64, 64}), "", {1, 2, 3}, {.inputPerturbation = gamma});
        example.text.emplace();
        return inputsOf(*model, {&example, 1}, {});
    };
    const NamedTensors plain = inputsWith(0);
    const NamedTensors perturbed = inputsWith(0.25);
    const double noise = model->schedule().levelAt(plain.at(".times").item<double>()).noise;
    QVERIFY(perturbed.at(".targets").equal(plain.at(".targets")));
    QVERIFY(std::abs((perturbed.at(".noisy") - plain.at(".noisy")).std().item<double>() / noise - 0.25) < 0.005);
}

void TestObjectives::debiasedEstimationWeighsAsKohya() {
    for (const Prediction prediction : {Prediction::Epsilon, Prediction::Velocity}) {
        const auto model = openModel({.base = miniSd(), .prediction = prediction}, at::kCPU);
        for (const double time : {0.0, 300.0, 999.0}) {
            const Example example{at::ones({1, 4, 2, 2}), at::ones({1, 4, 2, 2}), time, "", Conditioning()};
            const double snr = std::min(model->schedule().levelAt(time).signalToNoise(), 1000.0);
            QCOMPARE(inputsOf(*model, {&example, 1}, {{.debiased = true}}).at(".snr_weights").item<float>(),
                     static_cast<float>(prediction == Prediction::Velocity ? 1 / (snr + 1) : 1 / std::sqrt(snr)));
        }
    }
}

// As its apply_max_norm_regularization, on the weights of a step without it. LyCORIS limits LoHa and LoKr by the same
// norm.
void TestObjectives::maxNormScalesAsKohya() {
    constexpr double limit = 0.02;
    const auto weightsWith = [](double maxNorm) {
        constexpr const char* groups =
            "groups=[{name: a, match: ['unet.*.attn?.to_*', unet.conv_in], rank: 2, alpha: 5, lr: 0.001},"
            " {name: b, method: loha, match: 'unet.mid*.conv1', rank: 2, alpha: 2, lr: 0.1}]";
        TinyRun run({groups, "steps=1", "schedule={name: constant, warmup: 0}", "preview.every_steps=0",
                     "validate.every_steps=0", concat("optimizer.max_norm=", maxNorm)});
        run.train();
        return SafetensorsFile(run.folder.checkpoint(1) / weightsName).readAll();
    };
    const NamedTensors free = weightsWith(0);
    const NamedTensors limited = weightsWith(limit);
    std::set<bool> wereScaled;
    for (const auto& entry : free) {
        const std::string& name = entry.first;
        const auto product = [&](const NamedTensors& weights, const char* up, const char* down) {
            return weights.at(layerOf(name) + up).flatten(1).mm(weights.at(layerOf(name) + down).flatten(1));
        };
        if (name.find(".hada_") != std::string::npos) {
            const at::Tensor delta =
                product(limited, ".hada_w1_a", ".hada_w1_b") * product(limited, ".hada_w2_a", ".hada_w2_b");
            QVERIFY(std::abs(delta.norm().item<double>() / limit - 1) < 1e-4);
            continue;
        }
        const double norm = std::max(2.5 * product(free, upSuffix, downSuffix).norm().item<double>(), limit / 2);
        const double ratio = std::min(norm, limit) / norm;
        QVERIFY2(relativeError(limited.at(name), entry.second * std::sqrt(ratio)) < 1e-5, name.c_str());
        wereScaled.insert(ratio < 1);
    }
    QCOMPARE(wereScaled.size(), 2);
}

void TestObjectives::noiseAndMaxNormResumeExactly() {
    const TinyRun::Settings settings{everyMethodGroups,
                                     "data.0.trigger=zxy",
                                     "optimizer={name: prodigy, d0: 0.01, max_norm: 0.01}",
                                     "loss={multires_iterations: 6, input_perturbation: 0.1, debiased: true}",
                                     "preview.every_steps=0",
                                     "validate.every_steps=0",
                                     "batch_size=2"};
    TinyRun straight(settings);
    TinyRun resumed(settings);
    QCOMPARE(straight.train(), "");
    QCOMPARE(resumed.train(2), "");
    QCOMPARE(resumed.resume(), "");
    QVERIFY(resumed.stateAt(4) == straight.stateAt(4));
}

void TestObjectives::psnrAndSsimMatchScikitImage() {
    const Image a = toImage(m_golden["a"][0]);
    const Scores scores = score(a, toImage(m_golden["b"][0]), nullptr, m_device);
    QVERIFY(isWithin(std::abs(*scores.psnr - m_golden["psnr"].item<double>()), 1e-5, "PSNR"));
    QVERIFY(isWithin(std::abs(*scores.ssim - m_golden["ssim"].item<double>()), 1e-6, "SSIM"));
    QVERIFY(!scores.lpips);

    const Image smallest = cropToFit(a, {8, 8});
    const Scores perfect = score(smallest, smallest, m_lpips.get(), m_device);
    QCOMPARE(*perfect.psnr, 100.0);
    QCOMPARE(*perfect.ssim, 1.0);
}

void TestObjectives::lpipsAndItsGradientMatch() {
    NEED_LPIPS();
    const at::Tensor a = m_golden["a"].to(m_device).clone().requires_grad_();
    const at::Tensor distance = (*m_lpips)(a, m_golden["b"].to(m_device)).sum();
    distance.backward();
    QVERIFY(isWithin(relativeError(distance.detach(), m_golden["lpips"]), 1e-5, "LPIPS"));
    QVERIFY(isWithin(relativeError(a.grad(), m_golden["lpips_gradient"]), 1e-3, "its gradient"));
}

void TestObjectives::perceptualRunResumesExactlyAndIsScored() {
    NEED_LPIPS();
    TinyRun plain({loraGroups});
    TinyRun straight({loraGroups, "loss.perceptual=0.05", "preview.every_steps=0"});
    TinyRun resumed({loraGroups, "loss.perceptual=0.05", "preview.lpips=false"});
    for (TinyRun* run : {&plain, &straight, &resumed})
        QCOMPARE(run->train(run == &resumed ? 2 : 0), "");
    QCOMPARE(resumed.resume(), "");
    QVERIFY(resumed.stateAt(4) == straight.stateAt(4) && straight.stateAt(4) != plain.stateAt(4));
    QVERIFY(readScoreHistory(plain.folder).at(4).at(1) == plain.all<SampleReady>().back().scores);
    QVERIFY(meanOf(readScoreHistory(plain.folder).at(4)).lpips &&
            !meanOf(readScoreHistory(resumed.folder).at(4)).lpips);
}

void TestObjectives::unusableTrunkIsExplained() {
    const OwnCache cache;
    LocalHub hub;
    const auto errorText = [](const char* setting) {
        TinyRun run({loraGroups, setting});
        return run.train().empty() ? run.notices() : run.all<RunFailed>().front().error.withRemedy();
    };
    VERIFY_CONTAINS(errorText("loss.perceptual=1"), concat("put a copy at ", modelsFolder()));
    hub.publish("timm/vgg16.tv_in1k", {{"model.safetensors", "<html>"}});
    VERIFY_CONTAINS(errorText("preview.lpips=true"), "Cannot download");
    hub.publish("timm/vgg16.tv_in1k", {{"model.safetensors", std::string(lpipsDownloadBytes, ' ')}});
    VERIFY_CONTAINS(errorText("loss.perceptual=1"), "did not give the published weights");
    QVERIFY(!hasLpipsWeights());
    QCOMPARE(errorText("preview.lpips=auto"), "");

    writeDurably(modelsFolder() / "vgg16/model.safetensors", "cut short");
    VERIFY_CONTAINS(errorText("loss.perceptual=1"), "it is downloaded again");
    VERIFY_CONTAINS(errorText("preview.lpips=auto"), "Samples are scored without LPIPS");
}

REGISTER_SUITE(TestObjectives)
#include "test_objectives.moc"
