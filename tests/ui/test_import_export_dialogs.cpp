#include "support/studio.h"
#include "support/tiny_run.h"
#include "ui/dialogs/export_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

#include <QDesktopServices>

using namespace burnish;
using namespace burnish::testing;

class TestImportExportDialogs : public QObject {
    Q_OBJECT

Q_SIGNALS:
    void folderOpened(const QUrl&);

private Q_SLOTS:
    void initTestCase() { applyTheme(); }
    void importsADroppedLoraAndExportsIt();
    void offersOnlyToolsThatKnowTheModel();
    void explainsADroppedFileThatIsBroken();
    void takesADroppedConfigAsTheRecipe();
};

void TestImportExportDialogs::importsADroppedLoraAndExportsIt() {
    Studio studio;
    studio.drop(testsFolder() / "fixtures/fine-tunes/kohya.safetensors");
    QVERIFY(studio.press("perform"));
    QVERIFY(studio.awaitOutcome("does not fit this model"));
    QVERIFY(studio.type("base", toQString(tinyModel("tiny-sd1"))));
    QVERIFY(studio.press("perform"));
    QVERIFY(studio.awaitOutcome("Imported at step 0"));
    QVERIFY(studio.press("cancel"));

    QVERIFY(studio.press("exportCheckpoint"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("perform") != nullptr, patience);
    QVERIFY(studio.shown<QCheckBox>("averaged") == nullptr);
    QCOMPARE(studio.shown<QComboBox>("format")->currentText(), "ComfyUI and A1111");
    QVERIFY(studio.shown<QComboBox>("format")->findData("burn") >= 0);
    QTest::keyClicks(studio.shown<QComboBox>("format"), "PEFT");
    const fs::path out = toPath(studio.shown<QLineEdit>("out")->text());
    QCOMPARE(out.parent_path(), studio.onlyRun().exportsFolder());
    QVERIFY(studio.shown<QPushButton>("revealExport") == nullptr);
    QVERIFY(studio.press("perform"));
    QVERIFY(studio.awaitOutcome("Wrote"));
    QVERIFY(isFile(out / "adapter_config.json"));
    QVERIFY(studio.press("perform"));
    QVERIFY(studio.awaitOutcome("already exists"));
    studio.shown<QComboBox>("format")->setCurrentIndex(0);
    QVERIFY(studio.type("out", toQString(studio.scratch / "dog-v1.5")) && studio.press("perform"));
    QVERIFY(studio.awaitOutcome("Wrote"));
    QVERIFY(isFile(studio.scratch / "dog-v1.5.safetensors"));
    const QSignalSpy opened(this, &TestImportExportDialogs::folderOpened);
    QDesktopServices::setUrlHandler("file", this, "folderOpened");
    QVERIFY(studio.press("revealExport"));
    QDesktopServices::unsetUrlHandler("file");
    QCOMPARE(toPath(opened.value(0).value(0).toUrl().toLocalFile()) / "dog-v1.5", studio.scratch / "dog-v1.5");
    QVERIFY(studio.press("cancel"));

    QVERIFY(studio.press("change"));
    QVERIFY(studio.type("data.0.path", toQString(exampleImages())));
    QVERIFY(studio.type("more", "steps=2\npreview.every_steps=0"));
    QVERIFY(studio.press("continue"));
    QVERIFY(studio.press("confirm"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("problem") + studio.text("status"), "Finished 2 steps", patience);
}

void TestImportExportDialogs::offersOnlyToolsThatKnowTheModel() {
    TinyRun run(
        {concat("model=", tinyModel("tiny-klein")), "model.text_tokens=16", "steps=1", "preview.every_steps=0"});
    QCOMPARE(run.train(), "");
    Studio studio;
    (new ExportDialog(&studio.window, run.folder.checkpoint(1), "run", studio.workspace().preferences))->open();
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("perform") != nullptr, patience);
    QCOMPARE(studio.shown<QComboBox>("format")->currentText(), "ComfyUI");
    QCOMPARE(studio.shown<QComboBox>("format")->findData("burn"), -1);
}

void TestImportExportDialogs::explainsADroppedFileThatIsBroken() {
    Studio studio;
    studio.drop(testsFolder() / "fixtures/fine-tunes/empty.pt");
    QVERIFY(studio.awaitOutcome("The state dict is empty"));
    QVERIFY(studio.shown<QPushButton>("perform") == nullptr);
}

void TestImportExportDialogs::takesADroppedConfigAsTheRecipe() {
    Studio studio;
    const fs::path config = studio.scratch.write("kohya.json", R"({"LoRA_type": "Standard", "network_dim": 2,
        "max_resolution": "32,32", "epoch": 5, "train_batch_size": 4, "lr_scheduler": "cosine", "lr_warmup": 10,
        "flip_aug": true, "color_aug": true})");
    studio.dropAll({config, miniSd(), exampleImages()});
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPlainTextEdit>("configReport") != nullptr, patience);
    VERIFY_CONTAINS(studio.shown<QPlainTextEdit>("configReport")->toPlainText(), "- color_aug = true");
    QVERIFY(studio.press("close") && studio.awaitReady());

    const RunSetup& setup = studio.workspace().setup;
    const Recipe& recipe = setup.choices().recipe();
    QCOMPARE(recipe.groups.front().rank, 2);
    QVERIFY(recipe.data.at(0).flip);
    QVERIFY(recipe.schedule.warmup == 2); // 16 images take four steps.
    QVERIFY(setup.recipeFile().empty() && setup.hasEdits());

    studio.drop(studio.scratch.write("lumina.toml", "network_module = 'networks.lora_lumina'"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("problem").contains("Lumina"), patience);
    QCOMPARE(recipe.groups.front().rank, 2);
}

REGISTER_SUITE(TestImportExportDialogs)
#include "test_import_export_dialogs.moc"
