#include "data/scan.h"
#include "session/setup_state.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

class TestSetupState : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aModelThatFailsGivesWayToTheLast();
    void componentsStayWithTheirModel();
    void aDatasetThatFailsOrAddsNothingIsDropped();
    void aTypedPathThatFailsStaysChosen();
    void invalidTextKeepsTheLastValue();
    void aSnapshotKeepsInvalidYamlAndRemovedDatasets();
};

namespace {

// A SetupState on mini-sd and the example images, whose effects are carried out at once.
struct HeadlessSetup {
    HeadlessSetup() {
        state.editor().set("resolution", "32");
        open({.data = {exampleImages()}, .model = miniSd()});
    }

    // These two return how many errors were reported.
    int open(const OpenedPaths& paths) {
        state.openModelAndData(paths, SetupState::Datasets::Add);
        return settle();
    }

    int settle() {
        for (int errors = 0;;) {
            const SetupEffects effects = state.takeEffects();
            errors += effects.error ? 1 : 0;
            if (effects.plan)
                plan();
            else if (effects.scan && !effects.scan->empty())
                scan(*effects.scan);
            else
                return errors;
        }
    }

    void plan() {
        try {
            state.onPlanned(planModel(state.editor().choices().draft()));
        } catch (const Error& error) {
            state.onPlanFailed(error);
        }
    }

    void scan(const std::vector<DataSource>& sources) {
        try {
            dataset = scanDataset(sources);
            state.onScanned(dataset, sources);
        } catch (const Error& error) {
            state.onScanFailed(error);
        }
    }

    Scratch scratch;
    Dataset dataset;
    SetupState state;
};

} // namespace

void TestSetupState::aModelThatFailsGivesWayToTheLast() {
    HeadlessSetup setup;
    QVERIFY(setup.state.length() && !setup.state.problem());
    QCOMPARE(setup.open({.model = setup.scratch.write("broken.safetensors", "broken")}), 1);
    QCOMPARE(setup.state.editor().model(), miniSd().string());
    QVERIFY(setup.state.length() && !setup.state.problem());
}

void TestSetupState::componentsStayWithTheirModel() {
    SetupState state;
    const ModelSettings& model = state.editor().choices().recipe().model;
    state.editor().setModel("/first");
    state.editor().set("model.vae", "/vae");
    state.setModel("/second");
    state.takeEffects();
    state.onPlanFailed(badInput("The VAE does not fit.", "Choose another."));
    const SetupEffects retry = state.takeEffects();
    QVERIFY(retry.plan && !retry.error && model.base == "/second" && model.vae.empty());

    state.onPlanFailed(badInput("It has no VAE.", "Choose one.", {{"model.vae", ""}}));
    const SetupEffects question = state.takeEffects();
    QVERIFY(question.settingsWanted && !question.error && model.base == "/second" && state.problem());

    state.setModel("/first");
    QCOMPARE(model.vae, "/vae");
}

void TestSetupState::aDatasetThatFailsOrAddsNothingIsDropped() {
    HeadlessSetup setup;
    fs::create_directory(setup.scratch / "empty");
    for (const char* name : {"missing", "empty"}) {
        QCOMPARE(setup.open({.data = {setup.scratch / name}}), 1);
        QCOMPARE(setup.state.dataName(), exampleImages().filename().string());
        QVERIFY(setup.state.length());
    }
}

void TestSetupState::aTypedPathThatFailsStaysChosen() {
    HeadlessSetup setup;
    setup.state.editor().set("data.0.path", setup.scratch / "missing");
    setup.state.onEdited();
    QCOMPARE(setup.settle(), 0); // It shows beside the form instead.
    QVERIFY(setup.state.problem() && !setup.state.length());
    QCOMPARE(setup.state.dataName(), "missing");
}

void TestSetupState::invalidTextKeepsTheLastValue() {
    SetupState state;
    RecipeEditor& editor = state.editor();
    editor.set("steps", "7");
    editor.set("steps", "12");
    editor.set("steps", "12x", Setting{.text = "7", .isChosen = true});
    QVERIFY(editor.choices().recipe().steps == 7 && state.problem());
    QCOMPARE(editor.invalidInputs().at("steps").text, "12x");
    editor.reset("steps");
    QVERIFY(!state.problem() && !editor.choices().isChosen("steps"));
}

void TestSetupState::aSnapshotKeepsInvalidYamlAndRemovedDatasets() {
    SetupState before;
    QVERIFY(before.editor().setYaml("{steps: 7, data: [{path: /images, repeats: 3}]}"));
    const std::vector<DataSource> datasets = before.editor().datasets();
    before.removeDatasets(0, 1);
    QVERIFY(!before.editor().setYaml("steps: ["));

    SetupState after;
    after.restore(before.editor().snapshot());
    QVERIFY(after.editor().choices().recipe().steps == 7 && after.editor().hasEdits());
    QCOMPARE(after.editor().invalidInputs().at(RecipeEditor::yamlKey).text, "steps: [");
    after.openModelAndData({.data = {"/images"}}, SetupState::Datasets::Add);
    QVERIFY(after.editor().datasets() == datasets);
}

REGISTER_SUITE(TestSetupState)
#include "test_setup_state.moc"
