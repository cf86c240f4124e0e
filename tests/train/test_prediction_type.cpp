#include "formats/json_file.h"
#include "models/prediction_check.h"
#include "support/exchange.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

// Whether a run trains on what its model predicts.
class TestPredictionType : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void measuresWhatAModelPredicts_data();
    void measuresWhatAModelPredicts();
    void wrongLabelStopsTheRun();
    void realModelOfNoiseIsKnownUnderEitherLabel();
    void conversionGoesOnAndResumes();
    void unmarkedFileTrainsOnWhatItShows_data();
    void unmarkedFileTrainsOnWhatItShows();
    void unmarkedFileSamplesAndExportsAsWhatItShows();

private:
    Scratch m_scratch;
    fs::path m_unmarked = m_scratch / "unmarked.safetensors";
};

// mini-sd, in a file that keeps what shapes cannot tell of its networks, but has no scheduler.
void TestPredictionType::initTestCase() {
    const SafetensorsFile whole(
        exported({.source = miniSd(), .format = ExportFormat::SingleFile, .out = m_scratch / "whole.safetensors"}));
    nlohmann::json configs = nlohmann::json::parse(whole.metadata().at("burnish.configs"));
    configs.erase("scheduler");
    streamSafetensors(m_unmarked, whole.lazy(), {{"burnish.configs", configs.dump()}});
}

void TestPredictionType::measuresWhatAModelPredicts_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<bool>("isTrained");
    QTest::newRow("mini-sd") << toQString(miniSd()) << true;
    QTest::newRow("starter") << "starter" << true;
    for (const char* name : {"tiny-sd1", "tiny-sd2", "tiny-sd14", "tiny-sdxl", "tiny-ddpm"})
        QTest::newRow(name) << toQString(tinyModel(name)) << false;
}

void TestPredictionType::measuresWhatAModelPredicts() {
    QFETCH(const QString, model);
    QFETCH(const bool, isTrained);
    const PredictionFit fit = measurePrediction(*loadedModel({.base = model.toStdString()}), Precision::Fp32);
    qInfo("The error is %.3f against noise, and %.3f against v.", fit.noiseError, fit.velocityError.value());
    QCOMPARE(fit.shown, isTrained ? Prediction::Velocity : Prediction::Auto);
    QCOMPARE_GT(fit.noiseError, 0.9);
    QVERIFY(isTrained ? fit.velocityError < 0.4 : fit.velocityError > 0.9);
}

void TestPredictionType::wrongLabelStopsTheRun() {
    const fs::path mislabelled = m_scratch.copy(miniSd(), "mislabelled");
    const fs::path scheduler = mislabelled / "scheduler/scheduler_config.json";
    writeJson(scheduler, ConfigFile(scheduler).with({{"prediction_type", "epsilon"}}).values());
    for (const std::string& setting : {concat("model=", mislabelled), concat("model.prediction=epsilon")}) {
        TinyRun run({setting});
        VERIFY_CONTAINS(run.train(), "its output shows that it predicts v");
        QCOMPARE(run.all<RunFailed>().at(0).error.wanted().at("model.prediction"), "v");
        QVERIFY(!fs::exists(run.folder.root));
    }
    VERIFY_CONTAINS(errorOf([&] { water({.model = mislabelled}); }), "Set `model.prediction` to v.");

    TinyRun withClass(
        {concat("model=", mislabelled), "prior.pictures=1",
         concat("data=[{path: ", exampleImages(), "}, {path: ", m_scratch / "class", ", prior: true, caption: sun}]")});
    VERIFY_CONTAINS(withClass.train(), "it predicts v");
    QVERIFY(!fs::exists(m_scratch / "class"));
}

void TestPredictionType::realModelOfNoiseIsKnownUnderEitherLabel() {
    constexpr const char* id = "google/ddpm-cifar10-32";
    FETCH_OR_SKIP(id);
    const auto model = loadedModel({.base = id});
    const PredictionFit fit = measurePrediction(*model, Precision::Fp32);
    qInfo("The error is %.5f against noise.", fit.noiseError);
    QCOMPARE_LT(fit.noiseError, 0.001);
    QCOMPARE(errorOf([&] { requirePredictionFits(*model, Precision::Fp32); }), "no error");
    TinyRun run({concat("model=", id), "model.prediction=v"});
    VERIFY_CONTAINS(run.train(), "its output shows that it predicts noise");
}

void TestPredictionType::conversionGoesOnAndResumes() {
    TinyRun run({"model.prediction=epsilon", "model.convert_prediction=true", "steps=2",
                 "groups={name: a, match: unet.conv_in}", "preview.every_steps=0"});
    QCOMPARE(run.train(1), "");
    QCOMPARE(errorOf([&] { water({.model = miniSd(), .lora = run.folder.exportOf(1)}); }), "no error");
    QCOMPARE(run.resume({"model.convert_prediction=false"}), ""); // As a run that was stored without that key.
    QCOMPARE(readManifest(run.folder.checkpoint(2)).draft().model().prediction, Prediction::Epsilon);
}

void TestPredictionType::unmarkedFileTrainsOnWhatItShows_data() {
    QTest::addColumn<QString>("devices");
    QTest::newRow("alone") << "cpu";
    QTest::newRow("two workers") << "cpu,cpu";
}

void TestPredictionType::unmarkedFileTrainsOnWhatItShows() {
    QFETCH(const QString, devices);
    TinyRun unmarked({concat("model=", m_unmarked), "steps=2", "preview.every_steps=0"});
    TinyRun told({concat("model=", m_unmarked), "steps=2", "preview.every_steps=0", "model.prediction=v"});
    unmarked.request.devices = told.request.devices = devices.toStdString();
    QCOMPARE(unmarked.train(1), "");
    VERIFY_CONTAINS(unmarked.notices(), "does not say what it predicts. Its output shows v");
    QCOMPARE(unmarked.resume() + told.train(), "");
    QVERIFY(unmarked.stateAt(2) == told.stateAt(2));
}

void TestPredictionType::unmarkedFileSamplesAndExportsAsWhatItShows() {
    QVERIFY(water({.model = m_unmarked}).equal(water({.model = m_unmarked, .assignments = {"model.prediction=v"}})));
    const fs::path folder =
        exported({.source = m_unmarked, .format = ExportFormat::Diffusers, .out = m_scratch / "out"});
    QCOMPARE(ConfigFile(folder / "scheduler/scheduler_config.json").text("prediction_type", ""), "v_prediction");

    const fs::path scheduler = folder / "scheduler/scheduler_config.json";
    nlohmann::json silent = readJsonObject(scheduler);
    silent.erase("prediction_type");
    writeJson(scheduler, silent);
    QVERIFY(water({.model = folder}).equal(water({.model = folder, .assignments = {"model.prediction=v"}})));
}

REGISTER_SUITE(TestPredictionType)
#include "test_prediction_type.moc"
