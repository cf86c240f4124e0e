#include "recipe/recipe_writer.h"
#include "runs/manifest.h"
#include "support/studio.h"
#include "ui/setup/layer_tree_model.h"
#include "ui/setup/settings_search.h"
#include "ui/theme.h"

#include <QAbstractItemModelTester>

using namespace burnish;
using namespace burnish::testing;

class TestSetupPage : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void aGoalFillsInWhatIsNotChosen();
    void fieldsAreCheckedAsTheyAreTyped();
    void searchKnowsOtherTrainersNames_data();
    void searchKnowsOtherTrainersNames();
    void searchPutsTheLikeliestFirst();
    void theShortFormHoldsWhatPeopleChange();
    void eachPromptHasItsOwnSettings();
    void thePlanNamesTheModelAndSuitsAnotherCard();
    void theYamlKeepsInStep();
    void theTreeEditsTheGroupsAndThePlanComesTrue();
    void theForecastFollowsTheBudget();
    void oneSwitchTurnsOnEightBitMatmuls();
    void anotherMethodDropsTheKeysOfTheOld();
    void offersAnEmbeddingOnlyToAModelThatTakesOne();
    void aSweepDrawsItsCurveAndSetsTheRate();
    void aSavedRecipeOpensAsItWas();
    void settingsLockWhileTheirRunTrains();
};

namespace {

class SetupStudio : public Studio {
public:
    bool open() {
        drop(exampleImages());
        return QTest::qWaitFor([&] { return shown<QPushButton>("start") != nullptr; }, patience) && press("setup");
    }

    const Recipe& recipe() { return workspace().setup.choices().recipe(); }
    QString field(const char* name) {
        return shown<QLineEdit>(name) != nullptr ? shown<QLineEdit>(name)->text() : "not shown";
    }
    LayerTreeModel& layers() { return *qobject_cast<LayerTreeModel*>(find<QTreeView>("network").model()); }

    bool tick(const std::string& name) {
        click("network", layers().indexOf(name), true);
        return QTest::qWaitFor([&] { return !workspace().setup.isChecking(); }, patience);
    }
};

} // namespace

void TestSetupPage::initTestCase() {
    applyTheme();
}

void TestSetupPage::aGoalFillsInWhatIsNotChosen() {
    SetupStudio studio;
    QVERIFY(studio.open());
    QCOMPARE(studio.field("groups.0.rank field"), "not shown");
    QVERIFY(studio.type("batch_size field", "5"));
    QVERIFY(studio.press("goal subject") && studio.awaitReady());
    QCOMPARE(studio.recipe().groups.front().name, "attention");
    QCOMPARE(studio.field("groups.0.rank field"), "16");
    QCOMPARE(studio.field("batch_size field"), "5");
    QCOMPARE(studio.text("plannedEpochs"), "150"); // 16 images take four steps.

    QVERIFY(studio.type("groups.1.lr field", "")); // The next goal has no such group.
    for (const char* goal : {"goal style", "goal full", "goal auto"})
        QVERIFY2(studio.press(goal) && studio.awaitReady(), goal);
    QCOMPARE(studio.recipe().groups.front().method, methods::full());
}

void TestSetupPage::fieldsAreCheckedAsTheyAreTyped() {
    SetupStudio studio;
    QVERIFY(studio.open());
    QVERIFY(studio.type("groups.0.lr field", "0,002"));
    VERIFY_CONTAINS(studio.text("groups.0.lr help"), "with a point for decimals");
    QTRY_VERIFY_WITH_TIMEOUT(!studio.workspace().setup.isChecking(), patience);
    QVERIFY(studio.shown<QPushButton>("start") == nullptr);
    QCOMPARE(studio.recipe().groups.front().learningRate, 0.001); // And not the 0 that it began with.
    QVERIFY(studio.type("groups.0.lr field", "2e-3") && studio.awaitReady());
    QCOMPARE(studio.field("groups.0.lr field"), "2e-3");
    QCOMPARE(studio.recipe().groups.front().learningRate, 0.002);
    QVERIFY(studio.press("groups.0.lr reset") && studio.awaitReady());
    QCOMPARE(studio.field("groups.0.lr field"), "0.001");
    QVERIFY(!studio.workspace().setup.choices().isChosen("groups"));

    QVERIFY(studio.type("resolution field", "66")); // Only the model knows that this is wrong.
    QTRY_VERIFY_WITH_TIMEOUT(
        studio.text("planWords").contains("“resolution”") && studio.text("planWords").contains("66"), patience);
    VERIFY_CONTAINS(studio.text("resolution help"), "66");
    QCOMPARE(studio.text("problem"), "");
    QVERIFY(studio.press("resolution reset") && studio.awaitReady());

    QVERIFY(studio.type("settingSearch", "optimizer_type"));
    auto& choice = studio.find<QComboBox>("optimizer.name field");
    QTest::keyClicks(&choice, "8");
    QCOMPARE(choice.currentText(), "8-bit AdamW");
    QCOMPARE(studio.recipe().optimizer.kind, optimizers::adamW8Bit());
    QVERIFY(studio.press("optimizer.name reset") && studio.awaitReady());
    QCOMPARE(choice.currentText(), "auto");

    QCOMPARE(studio.field("validate.hold_out field"), "not shown");
    QVERIFY(studio.type("settingSearch", "never trained"));
    QCOMPARE(studio.field("steps field"), "not shown");
    QCoreApplication::sendPostedEvents(nullptr, QEvent::MetaCall);
    QCOMPARE(std::ranges::count_if(QApplication::topLevelWidgets(), &QWidget::isVisible), 1);
    QVERIFY(studio.type("validate.hold_out field", "0.25") && studio.awaitReady());
    QCOMPARE(studio.workspace().setup.length()->itemsPerEpoch, 12);
    QVERIFY(studio.type("settingSearch", ""));
    // What is chosen stays in sight.
    QTRY_COMPARE_WITH_TIMEOUT(studio.field("validate.hold_out field"), "0.25", patience);
}

void TestSetupPage::searchKnowsOtherTrainersNames_data() {
    QTest::addColumn<QString>("key");
    QTest::newRow("gradient checkpointing") << "memory.recompute";
    QTest::newRow("network dim") << "groups.0.rank";
    QTest::newRow("--network_alpha") << "groups.0.alpha";
    QTest::newRow("cfg") << "preview.guidance";
    QTest::newRow("regularisation") << "data.0.prior";
    QTest::newRow("regularization") << "prior.weight";
    QTest::newRow("blocks to swap") << "memory.offload_blocks";
    QTest::newRow("vram") << "memory.budget";
    QTest::newRow("gradient accumulation") << "micro_batch";
    QTest::newRow("lr_scheduler") << "schedule.name";
    QTest::newRow("layer_offload_fraction") << "memory.offload_blocks";
    QTest::newRow("min_noising_strength") << "timesteps.min";
    QTest::newRow("quantize") << "memory.base";
    QTest::newRow("caption extension") << "data.0.caption";
    QTest::newRow("trigger_word") << "data.0.trigger";
}

void TestSetupPage::searchKnowsOtherTrainersNames() {
    QFETCH(const QString, key);
    RecipeDraft draft;
    draft.addData({exampleImages()});
    std::vector<Setting> found = formSettingsOf(RecipeChoices(draft, draft.defaults("sd")));
    std::erase_if(found, [](const Setting& setting) { return !matches(setting, QTest::currentDataTag()); });
    QVERIFY(std::ranges::count(found, key.toStdString(), &Setting::key) == 1);
    QVERIFY(found.size() < 10);
}

void TestSetupPage::searchPutsTheLikeliestFirst() {
    RecipeDraft draft;
    draft.addData({exampleImages()});
    const auto firstFor = [&](const char* search) {
        std::vector<Setting> found = formSettingsOf(RecipeChoices(draft, draft.defaults("starter")));
        std::erase_if(found, [&](const Setting& setting) { return !matches(setting, search); });
        sortByRelevance(found, search);
        return found.at(0).key;
    };
    QCOMPARE(firstFor("cfg"), "preview.guidance");
    QCOMPARE(firstFor("warmup"), "schedule.warmup");
    QCOMPARE(firstFor("class prompt"), "data.0.caption");
    QCOMPARE(firstFor("network dim"), "groups.0.method"); // A full fine-tune has no rank, as that row's help says.
}

void TestSetupPage::theShortFormHoldsWhatPeopleChange() {
    SetupStudio studio;
    studio.window.resize(1280, 720);
    QVERIFY(studio.open() && studio.press("goal subject") && studio.awaitReady());
    for (const char* name : {"name field", "data.0.trigger field", "groups.0.rank field", "groups.0.alpha field",
                             "groups.0.lr field", "optimizer.name field", "steps field", "epochs field",
                             "resolution field", "save.every_steps field", "prompt 0"})
        QTRY_VERIFY2(studio.shown<QWidget>(name) != nullptr &&
                         studio.shown<QWidget>(name)->visibleRegion() == studio.shown<QWidget>(name)->rect(),
                     name);
    QVERIFY(studio.shown<QWidget>("network") == nullptr && studio.shown<QWidget>("schedule.warmup field") == nullptr);

    QVERIFY(studio.type("name field", "a/b"));
    VERIFY_CONTAINS(studio.text("name help"), "fit for a file");
    QVERIFY(studio.type("name field", "my dog") && studio.awaitReady());
    QCOMPARE(studio.text("barTitle"), "my dog");

    studio.openSection("Learning rate schedule");
    QVERIFY(studio.type("schedule.warmup field", "7") && studio.awaitReady());
    QCOMPARE(studio.field("name field"), "not shown");
    QCOMPARE(studio.recipe().schedule.warmup, 7);
}

void TestSetupPage::eachPromptHasItsOwnSettings() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe("steps: 1\ngoal: style"));
    QVERIFY(studio.awaitReady());
    VERIFY_CONTAINS(studio.text("otherSamples"), "3 scenes that your images do not show");
    QVERIFY(studio.type("prompt 0", "gone") && studio.type("prompt 1", "rain") && studio.type("negative 1", "sun") &&
            studio.type("width 1", "50") && studio.type("seed 1", "4294967295") && studio.press("removePrompt 0"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("preview.prompts help").contains("multiple of 4"), patience);
    QVERIFY(studio.type("width 0", "48") && studio.awaitReady());
    QCOMPARE(studio.recipe().preview.prompts, (std::vector<SamplePrompt>{{"rain", 48, {}, 4294967295, "sun"}}));
    QVERIFY(studio.shown<QWidget>("prompt 2") == nullptr);

    QVERIFY(studio.press("start") && studio.awaitStatus("Finished"));
    const QImage sample(toQString(studio.onlyRun().sample(1, 5)));
    QCOMPARE(sample.size(), QSize(48, 32));
    QVERIFY(sample.text("seed") == "4294967295" && sample.text("negative") == "sun");
}

void TestSetupPage::thePlanNamesTheModelAndSuitsAnotherCard() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe(""));
    QVERIFY(studio.awaitReady());
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plannedTime").startsWith('~'), patience);
    VERIFY_CONTAINS(studio.text("planWords"), "mini-sd (Stable Diffusion 1.x, v-prediction, 64 px)");
    QTest::keyClick(&studio.find<QComboBox>("planCard"), Qt::Key_Down);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plannedMemory").contains(" of 5."), patience);
    QCOMPARE(studio.text("plannedTime"), "–");
    QTest::keyClick(&studio.find<QComboBox>("planCard"), Qt::Key_Home);
    QVERIFY(studio.text("plannedTime").startsWith('~'));
}

void TestSetupPage::theYamlKeepsInStep() {
    SetupStudio studio;
    QVERIFY(studio.open());
    QVERIFY(studio.type("data.0.trigger field", "007: x") && studio.awaitReady());
    QCOMPARE(studio.workspace().setup.data().images().front().caption().substr(0, 7), "007: x,");
    studio.selectTab("setupViews", 2);
    const auto& yaml = studio.find<QPlainTextEdit>("yaml");
    VERIFY_CONTAINS(yaml.toPlainText(), "trigger: \"007: x\"");

    const QString data = toQString(concat("data: ", exampleImages(), " # mine\n"));
    QVERIFY(studio.type("yaml", data + "stpes: 7"));
    QVERIFY(studio.shown<QPushButton>("start") == nullptr);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWords").contains("line 2: there is no key “stpes”"), patience);
    QVERIFY(studio.type("yaml", data + "epochs: 7") && studio.awaitReady());
    QCOMPARE(yaml.toPlainText(), data + "epochs: 7");
    studio.selectTab("setupViews", 0);
    QCOMPARE(studio.field("epochs field"), "7");
    QCOMPARE(studio.field("data.0.trigger field"), "");

    QVERIFY(studio.type("steps field", "9") && studio.awaitReady());
    studio.selectTab("setupViews", 2);
    QVERIFY(yaml.toPlainText().contains("steps: 9") && !yaml.toPlainText().contains("epochs"));
    studio.find<QPlainTextEdit>("yaml").undo();
    studio.selectTab("setupViews", 0);
    QVERIFY(studio.press("goal style") && studio.awaitReady()); // Before the pause in the typing.
    QVERIFY(studio.recipe().epochs == 7 && studio.recipe().goal == Goal::Style);

    studio.selectTab("setupViews", 2);
    studio.workspace().setup.reset("groups.7.lr"); // As when the typing has just removed that group.
    QVERIFY(studio.type("yaml", data + "epochs: 9\nbatch_size: 3"));
    studio.workspace().setup.reset("epochs");
    QVERIFY(studio.awaitReady() && studio.recipe().epochs == 0 && studio.recipe().batchSize == 3);
    QVERIFY(studio.type("yaml", data + "epochs: 7"));
    studio.workspace().setup.setGroups({{.name = "b", .match = {"unet.conv_out"}}});
    QVERIFY(studio.awaitReady() && studio.recipe().groups.front().name == "b");

    studio.keys("Ctrl+N");
    QCOMPARE(studio.recipe().epochs, 7);
    QVERIFY(studio.press("confirm"));
    QCOMPARE(yaml.toPlainText(), "");
}

void TestSetupPage::theTreeEditsTheGroupsAndThePlanComesTrue() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe("steps: 2\ngroups: {name: a, match: 'unet.*.attn?.to_q', rank: 2}"));
    QVERIFY(studio.awaitReady());
    studio.selectTab("setupViews", 1);
    const QAbstractItemModelTester tester(&studio.layers());
    const auto patterns = [&](size_t group) { return join(studio.recipe().groups.at(group).match, " "); };
    QCOMPARE(studio.layers().indexOf("unet").data(Qt::CheckStateRole), Qt::PartiallyChecked);

    QVERIFY(studio.tick("unet.conv_in") && studio.tick("unet.mid_block"));
    QCOMPARE(patterns(0), "unet.*.attn?.to_q unet.conv_in unet.mid_block.*");
    QVERIFY(studio.tick("unet.mid_block"));
    QCOMPARE(studio.layers().indexOf("unet.mid_block").data(Qt::CheckStateRole), Qt::Unchecked);
    QCOMPARE(studio.layers().indexOf("unet.up_blocks").data(Qt::CheckStateRole), Qt::PartiallyChecked);

    QVERIFY(studio.press("addGroup"));
    QTest::keyClick(&studio.find<QComboBox>("method"), Qt::Key_Up);
    QVERIFY(studio.tick("unet.conv_in")); // The first group's, so nothing happens.
    VERIFY_CONTAINS(studio.text("planWords"), "Tick the layers");
    QVERIFY(studio.tick("text_encoder") && studio.awaitReady());
    QCOMPARE(patterns(1), "text_encoder.*");

    const ModelPlan plan = studio.workspace().setup.plan();
    QCOMPARE(studio.find<QCustomPlot>("plannedRates").graphCount(), 2);
    QVERIFY(studio.press("start") && studio.awaitStatus("Finished"));
    const Manifest manifest = readManifest(studio.onlyRun().checkpoint(2));
    QCOMPARE(manifest.trainedParameters, plan.trainedParameters);
    QVERIFY(std::abs(static_cast<double>(manifest.totalBytes()) / static_cast<double>(plan.checkpointBytes) - 1) <
            0.02);
}

void TestSetupPage::theForecastFollowsTheBudget() {
    SetupStudio studio;
    QVERIFY(studio.open());
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("plannedMemory").endsWith(" GiB"), patience);
    QVERIFY(studio.text("plannedTime").startsWith('~'));
    studio.workspace().setup.set("memory.base", "nf4");
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWarnings").contains("in NF4"), patience);
    studio.workspace().setup.set("memory.budget", "100MiB");
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWords").contains("To make it fit"), patience);
    QCOMPARE(studio.text("plannedMemory"), "–");
}

void TestSetupPage::oneSwitchTurnsOnEightBitMatmuls() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe("goal: style\nmatmul: plain\nmemory.base: nf4"));
    QVERIFY(studio.awaitReady() && studio.press("setup"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QCheckBox>("eightBitMatmuls") != nullptr, patience);
    auto& eightBits = studio.find<QCheckBox>("eightBitMatmuls");
    QVERIFY(!eightBits.isChecked());
    eightBits.click();
    QCOMPARE(studio.recipe().matmul, Matmul::Int8);
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWarnings").contains("int8 and matmuls are in 8 bits"), patience);
    QVERIFY(eightBits.isChecked() && eightBits.text().startsWith("8-bit matmuls (lossy): "));
    eightBits.click();
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("planWarnings").contains("in NF4"), patience);
    QCOMPARE(studio.recipe().matmul, Matmul::Plain);
}

void TestSetupPage::offersAnEmbeddingOnlyToAModelThatTakesOne() {
    Studio studio;
    const QModelIndex newWord =
        studio.find<QComboBox>("method").model()->index(studio.find<QComboBox>("method").findText("Embedding"), 0);
    QTRY_VERIFY_WITH_TIMEOUT(studio.workspace().setup.knowsLayers(), patience);
    QTRY_VERIFY_WITH_TIMEOUT(newWord.flags().testFlag(Qt::ItemIsEnabled), patience);
    studio.workspace().setup.setModel(tinyModel("tiny-klein"));
    QTRY_VERIFY_WITH_TIMEOUT(!newWord.flags().testFlag(Qt::ItemIsEnabled) && studio.workspace().setup.knowsLayers(),
                             patience);
}

void TestSetupPage::anotherMethodDropsTheKeysOfTheOld() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe("groups: [{name: all, method: lokr, match: unet.*, factor: 4, rank_dropout: 0.1}]"));
    QVERIFY(studio.awaitReady() && studio.press("setup"));
    QCOMPARE(studio.find<QComboBox>("method").currentText(), "LoKr");
    studio.workspace().setup.set("groups.0.method", "dora");
    QVERIFY(studio.awaitReady());
    QVERIFY(!studio.recipe().groups.front().factor && studio.recipe().groups.front().rankDropout == 0.1);
}

void TestSetupPage::aSweepDrawsItsCurveAndSetsTheRate() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe("groups: [{name: all, method: full, match: unet.*, lr: 1.0e-9}]"));
    QVERIFY(studio.awaitReady() && studio.press("setup") && studio.press("sweep"));
    studio.find<QSpinBox>("sweepSteps").setValue(16);
    QVERIFY(studio.press("perform"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").contains("Try "), patience);
    const QCustomPlot& plot = studio.find<QCustomPlot>("sweepCurve");
    QVERIFY(plot.isVisible() && plot.graph(0)->dataCount() > 4);
    const double suggested = plot.graph(1)->dataMainKey(0);
    QVERIFY(studio.press("perform"));
    QCOMPARE(studio.recipe().groups.front().learningRate, suggested);
}

void TestSetupPage::aSavedRecipeOpensAsItWas() {
    SetupStudio studio;
    QVERIFY(studio.open() && studio.press("goal style") && studio.awaitReady());
    QVERIFY(studio.type("prompt 0", "a: b") && studio.type("prompt 1", "[c]") && studio.awaitReady());
    studio.workspace().setup.editor().setLeftOut({3}, true);
    studio.keys("Ctrl+S");
    QVERIFY(studio.chooseFile(studio.scratch / "mine"));
    QTRY_VERIFY_WITH_TIMEOUT(isFile(studio.scratch / "mine.yaml"), patience);

    SetupStudio later;
    later.keys("Ctrl+O");
    QVERIFY(later.chooseFile(studio.scratch / "mine.yaml") && later.awaitReady());
    QCOMPARE(toYaml(later.recipe()), toYaml(studio.recipe()));
    QCOMPARE(later.recipe().preview.prompts, (std::vector<SamplePrompt>{{"a: b"}, {"[c]"}}));
    QCOMPARE(later.workspace().setup.length()->itemsPerEpoch, 15);

    studio.selectTab("setupViews", 2);
    QVERIFY(studio.type("yaml", "steps: 7"));
    const std::string before = toYaml(later.recipe());
    studio.keys("Ctrl+S"); // Before the pause in the typing.
    QTRY_COMPARE_WITH_TIMEOUT(contentOf(studio.scratch / "mine.yaml"), "steps: 7\n", patience);

    later.drop(later.scratch.write("bad.yaml", "steps: many"));
    QTRY_VERIFY_WITH_TIMEOUT(later.text("problem").contains("bad.yaml, line 1"), patience);
    QCOMPARE(toYaml(later.recipe()), before);
}

void TestSetupPage::settingsLockWhileTheirRunTrains() {
    SetupStudio studio;
    studio.drop(studio.tinyRecipe("steps: 100000"));
    QVERIFY(studio.press("start") && studio.press("setup"));
    QCOMPARE(studio.field("steps field"), "not shown");
    QVERIFY(studio.shown<QPushButton>("enqueue") == nullptr);

    QVERIFY(studio.press("unlock") && studio.type("steps field", "3") && studio.press("enqueue"));
    QVERIFY(studio.workspace().queue.isRunning());
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 3, patience);
    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped"));
    QVERIFY(!studio.workspace().queue.isRunning());
}

REGISTER_SUITE(TestSetupPage)
#include "test_setup_page.moc"
