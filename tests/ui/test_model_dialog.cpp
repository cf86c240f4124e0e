#include "core/hub_cache.h"
#include "hub/model_download.h"
#include "interop/export.h"
#include "support/local_hub.h"
#include "support/studio.h"
#include "ui/data/image_list_model.h"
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
    void missingPartsAreChosenOrDownloaded();
    void imagesShowWhileTheModelLacksAPart();
    void modelStaysWhenASettingIsInItsWay_data();
    void modelStaysWhenASettingIsInItsWay();
    void pagesFollowWhatTheModelReads();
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
    home.write("ComfyUI/models/diffusion_models/flux1-dev-fp8.safetensors", "");
    home.write("ComfyUI/models/diffusion_models/wan2.2.safetensors", "");
    const fs::path old = home.write("stable-diffusion-webui-forge/models/Stable-diffusion/old.ckpt", "");
    fs::create_symlink(dream, old.parent_path() / "linked.safetensors");
    const size_t asked = chooser.hub.server.requests().size();

    QVERIFY(chooser.open());
    QStringList names{"On this machine", "Starter",     "BK-SDM Tiny",
                      "whole",           "org/mini@v2", "dream",
                      "flux1-dev-fp8",   "old",         "To download from Hugging Face"};
    for (const CatalogueModel& model : wellKnownModels(readModelCatalogue().hardware))
        if (model.base != suggestedId)
            names << toQString(model.name);
    QCOMPARE(chooser.names(), names);
    QCOMPARE(chooser.studio.text("subject"), "starter");
    chooser.click("dream");
    VERIFY_CONTAINS(chooser.studio.text("details"), "ComfyUI");
    chooser.click("flux1-dev-fp8");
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

    const LocalHub emptyCache;
    const auto recommendedFor = [models = readModelCatalogue().suggested](const Hardware& hardware) {
        std::string names;
        for (const CatalogueModel& model : models)
            names += fitOf(model, hardware) == Fit::Recommended ? model.name : "";
        return names;
    };
    QCOMPARE(recommendedFor({.hasGpu = true, .memoryBytes = 16'000'000'000}), "FLUX.2 klein base 4B");
    QCOMPARE(recommendedFor({.hasGpu = true, .memoryBytes = 8'000'000'000}), "");
    QCOMPARE(recommendedFor({.memoryBytes = 64'000'000'000}), "");

    const std::vector<CatalogueModel> onGpu = wellKnownModels({.hasGpu = true});
    QCOMPARE(onGpu.front().name, "Qwen-Image 2.1");
    QCOMPARE(onGpu.back().name, "DDPM CIFAR-10");
    QCOMPARE(wellKnownModels({}).front().name, "DDPM CIFAR-10");
    Chooser chooser;
    QVERIFY(chooser.open());
    const ModelList& list = chooser.studio.find<ModelList>();
    for (const CatalogueModel& model : onGpu)
        QVERIFY2(list.fontMetrics().horizontalAdvance(toQString(model.licence)) + 16 < list.columnWidth(1),
                 model.licence.c_str());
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
    chooser.hub.publish("org/ddpm", filesIn(tinyModel("tiny-ddpm")));
    QVERIFY(chooser.open() && studio.type("hubId", "org/ddpm\n") && chooser.awaitDetails("Licence"));
    QVERIFY(studio.press("proceed"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.workspace().setup.model(), "org/ddpm", patience);
    studio.drop(exampleImages());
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
    QVERIFY(chooser.studio.type("hubId", "/no/such.safetensors\n") && chooser.awaitDetails("There is nothing at"));
    chooser.hub.refuseFiles(401, "GatedRepo");
    chooser.click("BK-SDM Tiny");
    QVERIFY(chooser.studio.press("proceed") && chooser.awaitDetails("is gated"));
    chooser.click("Starter");
    QVERIFY(chooser.studio.press("proceed"));
    QCOMPARE(chooser.awaitChoice(), "starter");
}

void TestModelDialog::missingPartsAreChosenOrDownloaded() {
    Chooser chooser;
    Studio& studio = chooser.studio;
    const fs::path alone = studio.scratch.copy(tinyModel("tiny-klein") / "transformer", "parts/transformer") /
                           "diffusion_pytorch_model.safetensors";
    const fs::path encoder = studio.scratch.copy(tinyModel("tiny-klein") / "text_encoder", "elsewhere/encoder");
    const fs::path checkpoint = studio.scratch / "whole.safetensors"; // It tells what a tiny VAE's shapes cannot.
    exportTo(
        {.source = tinyModel("tiny-klein"), .format = ExportFormat::SingleFile, .out = checkpoint}, [](const auto&) {},
        [](const auto&...) {});
    chooser.hub.publish("Comfy-Org/flux2-dev", {{"split_files/vae/flux2-vae.safetensors", contentOf(checkpoint)}});
    chooser.hub.publish("Qwen/Qwen3-4B", filesIn(tinyModel("tiny-klein") / "tokenizer"));
    RunSetup& setup = studio.workspace().setup;
    studio.drop(exampleImages());
    QVERIFY(studio.awaitReady());
    setup.setModel(alone);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWords").contains("holds no VAE of FLUX.2 and no "), patience);
    QCOMPARE(setup.model(), alone.string());
    VERIFY_CONTAINS(studio.text("model.vae help"), "The model needs flux2-vae.safetensors.");
    QVERIFY(studio.shown<QWidget>("method") == nullptr && studio.shown<QWidget>("groups.0.lr field") == nullptr);

    QVERIFY(studio.press("model.text_encoder choose") && studio.press("modelFolder") && studio.chooseFile(encoder));
    for (const std::string key : {"model.vae", "model.tokenizer"}) {
        QTRY_VERIFY_WITH_TIMEOUT(setup.wanted().size() == 1 && setup.wanted().contains(key) &&
                                     studio.window.findChild<ModelDialog*>() == nullptr,
                                 patience);
        const std::string id = setup.wanted().at(key);
        QVERIFY(studio.press((key + " choose").c_str()) && studio.press("proceed"));
        QVERIFY(chooser.awaitDetails("Licence: Apache 2.0.") && !isFetched(id));
        QVERIFY(studio.press("proceed"));
    }
    QTRY_VERIFY_WITH_TIMEOUT(setup.wanted().contains("model.distilled"), patience); // Its name does not tell.
    setup.set("model.distilled", "false");
    QVERIFY(studio.awaitReady());
    QCOMPARE(setup.plan().resolved.recipe.model.tokenizer, "Qwen/Qwen3-4B/tokenizer.json");
    QCOMPARE(setup.plan().resolved.recipe.preview.sampler, "euler");

    const std::string chosen = setup.choices().yaml();
    for (const std::string& other :
         {miniSd().string(), std::string("starter"), (studio.scratch / "nothing").string()}) {
        setup.setModel(other); // The parts stay behind with their model.
        QVERIFY(studio.awaitReady());
        QCOMPARE(setup.choices().isChosen("model.vae"), setup.model() == alone);
        setup.setModel(alone);
        QVERIFY(studio.awaitReady());
        QCOMPARE(setup.choices().yaml(), chosen);
    }
}

void TestModelDialog::imagesShowWhileTheModelLacksAPart() {
    const LocalHub emptyCache;
    Studio studio;
    RunSetup& setup = studio.workspace().setup;
    QTRY_VERIFY_WITH_TIMEOUT(!setup.isChecking(), patience);
    setup.setModel(studio.scratch.copy(tinyModel("tiny-klein") / "transformer", "parts/transformer") /
                   "diffusion_pytorch_model.safetensors");
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWords").contains("holds no VAE"), patience);
    QCOMPARE(setup.choices().recipe().batchSize, 1); // The family's settings are shown, and not the starter's.
    QVERIFY(setup.choices().recipe().groups.front().match.front().starts_with("transformer"));
    studio.openSection("Model");
    QVERIFY(studio.shown<QWidget>("model.tokenizer field") != nullptr);
    QVERIFY(studio.shown<QWidget>("model.unet field") == nullptr);

    QVERIFY(studio.press("data"));
    studio.drop(exampleImages());
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("dataSummary").startsWith("16 images"), patience);
    VERIFY_CONTAINS(studio.text("plan"), "Start is waiting for a change on the Set up page.");
    QTRY_VERIFY_WITH_TIMEOUT(!studio.tile("images", Qt::DecorationRole).isNull(), patience);
    QVERIFY(!setup.isReady());
}

void TestModelDialog::modelStaysWhenASettingIsInItsWay_data() {
    QTest::addColumn<std::string>("key");
    QTest::addColumn<std::string>("value");
    QTest::newRow("prediction") << std::string("model.prediction") << std::string("v");
    QTest::newRow("family") << std::string("model.family") << std::string("sd1");
    QTest::newRow("random") << std::string("model.random") << std::string("unet");
}

void TestModelDialog::modelStaysWhenASettingIsInItsWay() {
    QFETCH(const std::string, key);
    QFETCH(const std::string, value);
    Studio studio;
    RunSetup& setup = studio.workspace().setup;
    studio.drop(exampleImages());
    setup.set(key, value);
    QTRY_VERIFY_WITH_TIMEOUT(!setup.isChecking() && !setup.choices().recipe().data.empty(), patience);
    setup.setModel(tinyModel("tiny-klein"));
    QTRY_VERIFY_WITH_TIMEOUT(!setup.isChecking() && setup.wanted().contains(key), patience);
    QVERIFY(studio.press((key + " reset").c_str()) && studio.awaitReady());
    QCOMPARE(setup.model(), tinyModel("tiny-klein").string());
}

void TestModelDialog::pagesFollowWhatTheModelReads() {
    Studio studio;
    RunSetup& setup = studio.workspace().setup;
    const auto offers = [&](const char* field) { return studio.shown<QWidget>(field) != nullptr; };
    studio.drop(exampleImages());
    QVERIFY(studio.awaitReady() && studio.press("setup"));
    studio.openSection("Model");
    QTRY_VERIFY(offers("model.clip_skip field") && offers("model.unet field"));
    QVERIFY(!offers("model.text_tokens field") && !offers("model.transformer field"));
    setup.setModel(tinyModel("tiny-klein"));
    QTRY_VERIFY_WITH_TIMEOUT(offers("model.text_tokens field") && offers("model.transformer field"), patience);
    QVERIFY(!offers("model.clip_skip field") && !offers("model.unet field"));

    const auto info = [&] {
        return studio.find<TileView>("images").model()->index(0, 0).data(ImageListModel::infoRole).toString();
    };
    QVERIFY(!info().contains("too long"));
    setup.set("model.text_tokens", "16");
    setup.set("data.0.trigger", "one two three four five six seven eight nine ten eleven twelve");
    QTRY_VERIFY_WITH_TIMEOUT(info().contains("tokens, too long"), patience);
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

REGISTER_SUITE(TestModelDialog)
#include "test_model_dialog.moc"
