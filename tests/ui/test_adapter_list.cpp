#include "hub/model_download.h"
#include "support/local_hub.h"
#include "support/resized_model.h"
#include "support/studio.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

class TestAdapterList : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { applyTheme(); }
    void addsChangesAndRemoves();
    void offersToDownloadOrGoWithout();
    void saysWhatHappensWithoutThePresets();
    void aFailedDownloadPointsToThePage();
    void theyStayBehindWithTheirModel();
    void aRefusedResumeKeepsTheRunInView();
};

namespace {

fs::path loraForTinySd() {
    return testsFolder() / "fixtures/fine-tunes/kohya.safetensors";
}

struct AdapterStudio : Studio {
    bool open(const std::string& adapters) {
        drop(scratch.write("recipe.yaml", concat("model: {base: ", tinyModel("tiny-sd1"), adapters,
                                                 "}\ndata: ", exampleImages(), "\nresolution: 16\n")));
        return QTest::qWaitFor([this] { return workspace().setup.model() != starterModel; }, patience) &&
               awaitReady() && press("setup");
    }
    bool add(const fs::path& file) { return press("addAdapter") && press("modelFile") && chooseFile(file); }
    const std::vector<FrozenAdapterSettings>& adapters() { return workspace().setup.choices().recipe().model.adapters; }
};

} // namespace

void TestAdapterList::addsChangesAndRemoves() {
    AdapterStudio studio;
    QVERIFY(studio.open("") && studio.shown<QWidget>("addAdapter") == nullptr);
    QVERIFY(studio.type("settingSearch", "frozen ad"));
    QVERIFY(studio.add(loraForTinySd()) && studio.awaitReady());
    QVERIFY(studio.type("adapterStrength 0", "0.5\n"));
    QTest::keyClick(studio.shown<QComboBox>("adapterDuring 0"), Qt::Key_Up);
    QVERIFY((studio.adapters() == std::vector<FrozenAdapterSettings>{{loraForTinySd(), 0.5, AdapterUse::Previews}}));

    QVERIFY(studio.add(testsFolder() / "golden/tiny-klein/kohya.safetensors"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("model.adapters help").contains("does not fit this model"), patience);
    QVERIFY(studio.shown<QPushButton>("start") == nullptr);
    QVERIFY(studio.press("removeAdapter 1") && studio.awaitReady());
    QCOMPARE(studio.adapters().size(), 1U);
    QVERIFY(studio.press("removeAdapter 0") && studio.awaitReady());
    QVERIFY(studio.adapters().empty() && !studio.workspace().setup.choices().isChosen("model.adapters"));
}

void TestAdapterList::offersToDownloadOrGoWithout() {
    LocalHub hub;
    hub.publish("org/helper", {{"v1.safetensors", "unused"}, {"v2.safetensors", contentOf(loraForTinySd())}});
    AdapterStudio studio;
    QVERIFY(
        studio.open(", adapters: [org/helper/v1.safetensors, {path: org/helper/v2.safetensors, during: training}]"));
    QVERIFY(studio.press("skipAdapter 0") && studio.awaitReady());
    QVERIFY(studio.adapters().size() == 1 && hub.server.requests().empty());

    QVERIFY(studio.press("downloadAdapter 0"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.find<QPushButton>("proceed").text(),
                              toQString("Download " + formatBytes(fs::file_size(loraForTinySd()))), patience);
    VERIFY_CONTAINS(studio.text("details"), "Licence: Apache 2.0.");
    QVERIFY(studio.press("proceed"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("downloadAdapter 0") == nullptr, patience);
    QVERIFY(isFetched(studio.adapters().at(0).path) && studio.awaitReady());
}

void TestAdapterList::saysWhatHappensWithoutThePresets() {
    const LocalHub hub;
    const WideTurbo turbo;
    AdapterStudio studio;
    studio.drop(studio.scratch.write(
        "turbo.yaml", concat("model: ", turbo.setting().substr(std::string("model=").size()),
                             "\ngoal: full\nmodel.distilled: true\nresolution: 16\ndata: ", exampleImages())));
    QVERIFY(studio.awaitReady() && studio.press("setup"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("downloadAdapter 0") != nullptr, patience);
    VERIFY_CONTAINS(studio.text("adapterPurpose"), "keeps training from undoing that");
    QVERIFY(!studio.text("planWarnings").contains("distillation"));
    QVERIFY(studio.press("skipAdapter 0") && studio.awaitReady());
    VERIFY_CONTAINS(studio.text("planWarnings"), "training undoes the distillation");
    QCOMPARE(studio.text("adapterPurpose"), "");
    VERIFY_CONTAINS(studio.workspace().setup.choices().yaml(), "adapters: []");

    QVERIFY(studio.press("model.adapters reset") && studio.awaitReady());
    QVERIFY(studio.adapters().size() == 1 && !studio.text("planWarnings").contains("distillation") &&
            hub.server.requests().empty());
}

void TestAdapterList::aFailedDownloadPointsToThePage() {
    const LocalHub hub;
    qputenv("HF_HUB_OFFLINE", "1");
    AdapterStudio studio;
    QVERIFY(studio.open(", adapters: [org/helper/v1.safetensors]") && studio.press("start"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("remedy").endsWith("press Go without."), patience);
    const QString banner = studio.text("problem") + studio.text("remedy");
    QVERIFY(banner.count("v1.safetensors") == 1 && !banner.contains("--set") && !banner.contains("spelling"));
    QVERIFY(studio.press("openSetup") && studio.press("skipAdapter 0") && studio.awaitReady());
    QCOMPARE(studio.text("problem"), "");

    studio.drop(studio.scratch.write(
        "other.yaml", concat("model: {base: ", tinyModel("tiny-klein"), ", adapters: [", loraForTinySd(), "]}")));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("does not fit this model"), patience);
    QVERIFY(studio.press("removeAdapter 0"));
    QCOMPARE(studio.text("problem"), "");
}

void TestAdapterList::theyStayBehindWithTheirModel() {
    AdapterStudio studio;
    const RunSetup& setup = studio.workspace().setup;
    QVERIFY(studio.open(concat(", vae: ", tinyModel("tiny-sd1") / "vae", ", adapters: [", loraForTinySd(), "]")));
    const std::string chosen = setup.choices().yaml();
    for (const fs::path& other : {tinyModel("tiny-klein"), miniSd()}) {
        studio.drop(other);
        QTRY_COMPARE_WITH_TIMEOUT(setup.model(), other.string(), patience);
        QVERIFY(studio.awaitReady() && studio.adapters().empty() && !setup.choices().isChosen("model.vae"));
    }
    studio.drop(tinyModel("tiny-sd1"));
    QTRY_COMPARE_WITH_TIMEOUT(setup.choices().yaml(), chosen, patience);
}

void TestAdapterList::aRefusedResumeKeepsTheRunInView() {
    AdapterStudio studio;
    const fs::path file = studio.scratch.copy(loraForTinySd(), "helper.safetensors");
    QVERIFY(studio.open(concat(", adapters: [", file, "]")));
    studio.workspace().setup.set("preview.every_steps", "0");
    QVERIFY(studio.awaitReady() && studio.press("start"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 1, patience);
    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped"));
    const int steps = studio.points();

    fs::rename(file, studio.scratch / "away");
    QVERIFY(studio.press("resumeRun"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("There is no frozen adapter"), patience);
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("resumeRun") != nullptr, patience);
    QVERIFY(studio.awaitStatus("Stopped") && studio.points() == steps);
    VERIFY_CONTAINS(studio.text("problem"), "There is no frozen adapter");

    fs::rename(studio.scratch / "away", file);
    QVERIFY(studio.press("resumeRun"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > steps, patience);
    QVERIFY(studio.text("problem").isEmpty() && studio.press("stop") && studio.awaitStatus("Stopped"));
}

REGISTER_SUITE(TestAdapterList)
#include "test_adapter_list.moc"
