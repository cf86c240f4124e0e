#include "formats/tensor_file.h"
#include "models/layer_groups.h"
#include "support/exchange.h"
#include "support/method_run.h"

using namespace burnish;
using namespace burnish::testing;

// Every row of the tables of families, methods and optimisers.
class TestTables : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void familyLoads_data();
    void familyLoads();
    void familyHasAPresetForEveryGoal_data();
    void familyHasAPresetForEveryGoal();
    void familyTrainsResumesSamplesAndExports_data();
    void familyTrainsResumesSamplesAndExports();
    void everyMethodResumesExactlyWithEveryOptimizer_data();
    void everyMethodResumesExactlyWithEveryOptimizer();
};

namespace {

const FamilySpec& familyUnderTest() {
    QFETCH(const QString, id);
    return familySpec(id.toStdString());
}

// The first tests/golden/tiny-*/model that the loader takes for this family. Empty if there is none.
fs::path tinyModelOf(const FamilySpec& family) {
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(testsFolder() / "golden"), {}))
        if (folder.filename().string().starts_with("tiny-") &&
            openPipeline({.base = folder / "model"}).family == &family)
            return folder / "model";
    return {};
}

// A LoRA on every layer of the denoiser that can take one.
TinyRun::Settings loraOnDenoiser(const FamilySpec& family, const fs::path& model) {
    return {concat("model=", model),
            concat("groups=[{name: a, match: '", family.denoiser().name, ".*', rank: 2, alpha: 3, lr: 0.03}]"),
            "resolution=16",
            "steps=3",
            "batch_size=2",
            "schedule=constant",
            "preview={pictures: 0, prompts: [water], steps: 2}"};
}

void addFamilies() {
    QTest::addColumn<QString>("id");
    for (const FamilySpec& family : familySpecs())
        QTest::newRow(family.id.c_str()) << toQString(family.id);
}

} // namespace

void TestTables::familyLoads_data() {
    addFamilies();
}

void TestTables::familyLoads() {
    const FamilySpec& family = familyUnderTest();
    const fs::path base = tinyModelOf(family);
    QVERIFY2(!base.empty(), "It needs a model in tests/golden/tiny-NAME/model.");
    const auto model = loadedModel({.base = base});
    QCOMPARE(describe(model->warnings()), "");
    QCOMPARE(model->fingerprints().size(), family.components.size());
    const auto keys = ModelSettings::partKeys();
    for (const ComponentSpec& component : family.components)
        QVERIFY2(component.isInDenoiserFile() ||
                     std::ranges::any_of(keys, [&](const auto& key) { return key.first == component.name; }),
                 concat("It needs the key `model.", component.name, "`.").c_str());
}

void TestTables::familyHasAPresetForEveryGoal_data() {
    addFamilies();
}

void TestTables::familyHasAPresetForEveryGoal() {
    const FamilySpec& family = familyUnderTest();
    const LayerTable layers = openModel({.base = tinyModelOf(family)}, at::kMeta)->metaLayers();
    for (const char* goal : {"auto", "subject", "style", "full"}) {
        RecipeDraft draft;
        draft.addAssignment(concat("goal=", goal));
        QVERIFY2(!matchGroups(draft.resolve(family.preset).groups, layers).empty(), goal);
    }
}

void TestTables::familyTrainsResumesSamplesAndExports_data() {
    addFamilies();
}

void TestTables::familyTrainsResumesSamplesAndExports() {
    const FamilySpec& family = familyUnderTest();
    const fs::path base = tinyModelOf(family);
    TinyRun straight(loraOnDenoiser(family, base));
    TinyRun interrupted(loraOnDenoiser(family, base));
    QCOMPARE(straight.train(), "");
    QCOMPARE(interrupted.train(2), "");
    QCOMPARE(interrupted.resume(), "");
    QCOMPARE(lossesOf(interrupted.folder), lossesOf(straight.folder));
    QVERIFY(interrupted.stateAt(3) == straight.stateAt(3));
    QVERIFY(contentOf(interrupted.folder.sample(3, 0)) == contentOf(straight.folder.sample(3, 0)));

    const at::Tensor wanted = water({.checkpoint = straight.folder.root});
    QVERIFY(psnr(wanted, water({.model = base})) < 40);
    const auto exportAs = [&](const std::string& name, bool merges) {
        const ExportFormat format = exportFormats().at(name);
        const std::string file = concat(name, merges ? "-merged" : "", isFolderFormat(format) ? "" : ".safetensors");
        return exported({.source = straight.folder.root,
                         .format = format,
                         .out = straight.scratch / file,
                         .precision = Precision::Fp32,
                         .merge = merges});
    };
    for (const char* format : {"comfy", "kohya", "diffusers", "peft"})
        QVERIFY2(psnr(water({.model = base, .lora = exportAs(format, false)}), wanted) >= 50, format);
    QVERIFY(psnr(water({.model = exportAs("diffusers", true)}), wanted) >= 50);
    if (family.detect == nullptr)
        return;

    SampleRequest fromFile{.model = exportAs("single-file", true)};
    if (family.replaceableTokenizerOwner() != nullptr) // The published one does not fit a tiny encoder.
        fromFile.assignments = {concat("model.tokenizer=", base)};
    QVERIFY(family.detect(TensorFile(fromFile.model)));
    QVERIFY(psnr(water(fromFile), wanted) >= 50);
}

void TestTables::everyMethodResumesExactlyWithEveryOptimizer_data() {
    QTest::addColumn<QString>("method");
    QTest::addColumn<QString>("optimizer");
    QTest::addColumn<bool>("findsLearningRate");
    for (const Method method : methodSpecs())
        for (const OptimizerSpec* optimizer : optimizerSpecs())
            QTest::addRow("%s, %s", method->key.c_str(), optimizer->key.c_str())
                << toQString(method->key) << toQString(optimizer->key) << optimizer->findsLearningRate;
}

void TestTables::everyMethodResumesExactlyWithEveryOptimizer() {
    QFETCH(const QString, method);
    QFETCH(const QString, optimizer);
    QFETCH(const bool, findsLearningRate);
    const auto settings =
        quickly(method.toStdString(), {"optimizer=" + optimizer.toStdString(), "optimizer.d0=0.01", "ema=0.9",
                                       "steps=5", "schedule={name: wsd, warmup: 1, decay: 2}",
                                       findsLearningRate ? "groups.a.lr=1" : "groups.a.lr=0.05"});
    TinyRun unbroken(settings);
    TinyRun broken(settings);
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(broken.train(3), "");
    QCOMPARE(broken.resume(), "");
    QVERIFY(broken.all<ResumeChangesFound>().empty());
    QVERIFY(broken.stateAt(5) == unbroken.stateAt(5));
    QCOMPARE(lossesOf(broken.folder), lossesOf(unbroken.folder));
    QVERIFY(contentOf(broken.folder.checkpoint(3) / weightsName) !=
            contentOf(broken.folder.checkpoint(5) / weightsName));
}

REGISTER_SUITE(TestTables)
#include "test_tables.moc"
