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
    QCOMPARE(studio.text("adapterWarning"), "");
    QVERIFY(studio.press("skipAdapter 0") && studio.awaitReady());
    VERIFY_CONTAINS(studio.text("adapterWarning"), "training undoes the distillation");
    VERIFY_CONTAINS(studio.workspace().setup.choices().yaml(), "adapters: []");

    QVERIFY(studio.press("model.adapters reset") && studio.awaitReady());
    QVERIFY(studio.adapters().size() == 1 && studio.text("adapterWarning").isEmpty() && hub.server.requests().empty());
}

REGISTER_SUITE(TestAdapterList)
#include "test_adapter_list.moc"
