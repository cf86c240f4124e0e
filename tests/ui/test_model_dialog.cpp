#include "core/hub_cache.h"
#include "hub/fetch.h"
#include "support/local_hub.h"
#include "support/studio.h"
#include "ui/dialogs/model_dialog.h"
#include "ui/dialogs/model_list.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

namespace {

constexpr const char* suggestedId = "nota-ai/bk-sdm-tiny";

// The dialog as the run bar opens it, with a hub that has mini-sd under two names.
class Chooser {
public:
    Chooser() {
        for (const char* id : {"org/mini", suggestedId})
            hub.publish(id, filesIn(miniSd()));
    }

    bool open() {
        auto& box = studio.find<QComboBox>("model");
        if (!QTest::qWaitFor([&] { return studio.window.findChild<ModelDialog*>() == nullptr; }, patience))
            return false;
        QTest::keyClick(&box, Qt::Key_End);
        QObject::connect(&studio.find<ModelDialog>(), &ModelDialog::chosen, &studio.window,
                         [this](const std::string& base) { chosen = base; });
        return QTest::qWaitFor([&] { return names().contains("Starter"); }, patience);
    }

    QStringList names() {
        const QAbstractItemModel& rows = *studio.find<ModelList>().model();
        QStringList names;
        for (int row = 0; row < rows.rowCount(); ++row)
            names << rows.index(row, 0).data().toString();
        return names;
    }

    void click(const QString& name) {
        studio.click("models", studio.find<ModelList>().model()->index(static_cast<int>(names().indexOf(name)), 0));
    }

    bool awaitDetails(const QString& part) {
        return QTest::qWaitFor([&] { return studio.text("details").contains(part); }, patience);
    }

    std::string awaitChoice() {
        return QTest::qWaitFor([&] { return !chosen.empty(); }, patience) ? std::exchange(chosen, {}) : "nothing";
    }

    QString action() { return studio.find<QPushButton>("proceed").text(); }

    LocalHub hub;
    Studio studio;
    std::string chosen;
};

} // namespace

class TestModelDialog : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { applyTheme(); }
    void listsWhatIsOnTheMachine();
    void saysWhatFits();
    void downloadsASuggestion();
    void showsLicenceAndSizeOfATypedIdFirst();
    void cancelledDownloadGoesOnNextTime();
    void explainsWhatCannotBeHad();
    void takesAFolderOrAFile();
    void trainsAModelGivenByItsIdOnADroppedFolder();
};

void TestModelDialog::listsWhatIsOnTheMachine() {
    Chooser chooser;
    const Scratch& home = chooser.hub.home;
    chooser.hub.publish("org/mini", filesIn(miniSd()), "v2");
    chooser.hub.publish("org/vae", filesIn(miniSd() / "vae"));
    chooser.hub.publish("org/files", {{"whole.safetensors", "whole"}, {"adapter.safetensors", "adapter"}});
    for (const char* id : {suggestedId, "org/mini", "org/mini@v2", "org/vae", "org/files/whole.safetensors",
                           "org/files/adapter.safetensors"})
        fetchModel(id, [](uint64_t, uint64_t) {});
    fs::resize_file(*cachedModel("org/files/whole.safetensors"), 2'000'000'000);
    fs::remove(*cachedModel("org/mini") / "unet/config.json");
    const fs::path dream = home.write("ComfyUI/models/checkpoints/sd15/dream.safetensors", "");
    home.write("ComfyUI/models/checkpoints/put_checkpoints_here", "");
    home.write("ComfyUI/models/loras/style.safetensors", "");
    const fs::path old = home.write("stable-diffusion-webui-forge/models/Stable-diffusion/old.ckpt", "");
    fs::create_symlink(dream, old.parent_path() / "linked.safetensors");
    const size_t asked = chooser.hub.server.requests().size();

    QVERIFY(chooser.open());
    QCOMPARE(chooser.names().join(", "),
             "On this machine, Starter, BK-SDM Tiny, whole, org/mini@v2, dream, old, To download from Hugging Face, "
             "DDPM CIFAR-10, Stable Diffusion 1.5, Stable Diffusion 2.1 base, Stable Diffusion XL");
    QCOMPARE(chooser.studio.text("subject"), "starter");
    chooser.click("dream");
    VERIFY_CONTAINS(chooser.studio.text("details"), "ComfyUI");
    QTest::keyClick(&chooser.studio.find<ModelList>(), Qt::Key_Down);
    QCOMPARE(chooser.action(), "Use");
    QTest::keyClick(&chooser.studio.find<ModelList>(), Qt::Key_Return);
    QCOMPARE(chooser.awaitChoice(), old.string());
    QCOMPARE(chooser.hub.server.requests().size(), asked);
}

void TestModelDialog::saysWhatFits() {
    const CatalogueModel large{.trainingBytes = 10};
    QCOMPARE(fitOf(large, {.hasGpu = true, .memoryBytes = 12}), Fit::Fits);
    QCOMPARE(fitOf(large, {.hasGpu = true, .memoryBytes = 8}), Fit::TooLarge);
    QCOMPARE(fitOf(large, {.memoryBytes = 12}), Fit::SlowOnCpu);
    QCOMPARE(fitOf({.trainingBytes = 10, .suitsCpu = true}, {.memoryBytes = 12}), Fit::Fits);
    QCOMPARE(fitOf({}, {.memoryBytes = 12}), Fit::Unknown);
}

void TestModelDialog::downloadsASuggestion() {
    Chooser chooser;
    QVERIFY(chooser.open());
    chooser.click("BK-SDM Tiny");
    VERIFY_CONTAINS(chooser.studio.text("details"), "Licence: CreativeML OpenRAIL-M.");
    QCOMPARE(chooser.action(), "Download 2.0 GiB");
    QVERIFY(chooser.hub.server.requests().empty());
    QVERIFY(chooser.studio.press("proceed"));
    QCOMPARE(chooser.awaitChoice(), suggestedId);
    QVERIFY(isFetched(suggestedId) && chooser.studio.shown<ModelDialog>(nullptr) == nullptr);
}

void TestModelDialog::showsLicenceAndSizeOfATypedIdFirst() {
    Chooser chooser;
    QVERIFY(chooser.open() && chooser.studio.type("hubId", "https://huggingface.co/org/mini/tree/main\n"));
    QVERIFY(chooser.awaitDetails("Licence: Apache 2.0."));
    QVERIFY(chooser.action().startsWith("Download ") && chooser.action().endsWith(" MiB"));
    QVERIFY(chooser.hub.server.requests(".safetensors").empty());
    QVERIFY(chooser.studio.press("proceed"));
    QCOMPARE(chooser.awaitChoice(), "org/mini");

    qputenv("HF_HUB_OFFLINE", "1");
    QVERIFY(chooser.open() && chooser.studio.type("hubId", " org/mini\n"));
    QCOMPARE(chooser.awaitChoice(), "org/mini");
}

void TestModelDialog::trainsAModelGivenByItsIdOnADroppedFolder() {
    Chooser chooser;
    Studio& studio = chooser.studio;
    chooser.hub.publish("org/ddpm", filesIn(testsFolder() / "golden/tiny-ddpm/model"));
    QVERIFY(chooser.open() && studio.type("hubId", "org/ddpm\n") && chooser.awaitDetails("Licence"));
    QVERIFY(studio.press("proceed"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.workspace().setup.model(), "org/ddpm", patience);
    studio.drop(examplePictures());
    QVERIFY(studio.awaitReady());
    studio.find<QSpinBox>("steps").setValue(3);
    QVERIFY(studio.awaitReady() && studio.press("start"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("status"), "Finished 3 steps", patience);
    QVERIFY(isFile(studio.onlyRun().sample(3, 3)));
}

void TestModelDialog::cancelledDownloadGoesOnNextTime() {
    Chooser chooser;
    constexpr const char* weights = "unet/diffusion_pytorch_model.safetensors";
    chooser.hub.meddle([](const ServerRequest& request, ServerReply& reply) {
        reply.stalls = request.path.ends_with(weights);
        reply.bytesSent = reply.stalls ? 100'000 : reply.bytesSent;
    });
    QVERIFY(chooser.open());
    chooser.click("BK-SDM Tiny");
    QVERIFY(chooser.studio.press("proceed") && chooser.awaitDetails("Downloaded"));
    const fs::path partial = repositoryFolder(suggestedId) / "blobs" /
                             (LocalHub::checksumOf(weights, contentOf(miniSd() / weights)) + ".incomplete");
    QTRY_COMPARE_WITH_TIMEOUT(stampOf(partial).bytes, 100'000U, patience);
    QVERIFY(chooser.studio.shown<ModelList>("models") == nullptr);
    QVERIFY(chooser.studio.press("cancel"));
    QVERIFY(chooser.chosen.empty() && chooser.studio.workspace().setup.model() == "starter");

    chooser.hub.meddle({});
    QVERIFY(chooser.open());
    chooser.click("BK-SDM Tiny");
    QVERIFY(chooser.studio.press("proceed"));
    QCOMPARE(chooser.awaitChoice(), suggestedId);
    VERIFY_CONTAINS(chooser.hub.server.requests(weights).back().header("range"), "=100000-");
}

void TestModelDialog::explainsWhatCannotBeHad() {
    Chooser chooser;
    QVERIFY(chooser.open() && chooser.studio.type("hubId", "org/nimi\n"));
    QVERIFY(chooser.awaitDetails("Hugging Face shows no model org/nimi"));
    chooser.hub.refuseFiles(401, "GatedRepo");
    chooser.click("BK-SDM Tiny");
    QVERIFY(chooser.studio.press("proceed") && chooser.awaitDetails("is gated"));
    chooser.click("Starter");
    QVERIFY(chooser.studio.press("proceed"));
    QCOMPARE(chooser.awaitChoice(), "starter");
}

void TestModelDialog::takesAFolderOrAFile() {
    Chooser chooser;
    QVERIFY(chooser.open() && chooser.studio.press("modelFolder") && chooser.studio.chooseFile(miniSd()));
    QCOMPARE(chooser.awaitChoice(), miniSd().string());
    QTRY_COMPARE_WITH_TIMEOUT(chooser.studio.find<QComboBox>("model").currentText(), "mini-sd", patience);

    const fs::path file = chooser.hub.home.write("mix.ckpt", "");
    QVERIFY(chooser.open() && chooser.studio.press("modelFile") && chooser.studio.chooseFile(file));
    QCOMPARE(chooser.awaitChoice(), file.string());
    QVERIFY(chooser.open() && chooser.studio.type("hubId", "~/mix.ckpt\n"));
    QCOMPARE(chooser.awaitChoice(), file.string());
}

QTEST_MAIN(TestModelDialog)
#include "test_model_dialog.moc"
