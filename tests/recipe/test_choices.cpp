#include "recipe/recipe_choices.h"
#include "recipe/recipe_writer.h"
#include "recipe/stored_recipe.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

// What the user chose, as against what was settled for a run.
class TestChoices : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void anUnchangedRecipeRepeatsItsRun();
    void anotherModelGetsOnlyWhatWasChosen();
    void anEditToASettledValueStands();
    void aChangeToAPresetsGroupIsAChoiceOfThatKey();
    void thoseOfFormat1AreInferred();
    void aResumeOfFormat1ChoosesNothing();
    void aDoraOfFormat1KeepsItsAxis();
    void commentsOutliveTheForm();
    void controlCharactersAreEscaped();
    void aPathThatIsNotUtf8IsRefused();
};

namespace {

// As a run of the starter stores it.
std::string storedStarterRun() {
    RecipeDraft draft;
    draft.addText("data: /photos\nseed: 7\nmicro_batch: auto\npreview.size: 32\n"
                  "groups: [{name: a, match: x, rank: 4}, {name: b, match: y, rank: 4, alpha: 4}]",
                  "");
    const Recipe asked = draft.resolve("starter");
    Recipe recipe = asked;
    recipe.resolution = 64;
    recipe.microBatch = 16;
    recipe.precision = Precision::Fp32;
    recipe.model.prediction = Prediction::Velocity;
    recipe.groups[0].alpha = 4;
    recipe.groups[0].isAlphaSettled = true;
    markSettled(recipe, asked);
    return toStoredYaml(recipe);
}

Recipe newRunFrom(const std::string& yaml, const std::vector<std::string>& assignments = {}) {
    RecipeDraft draft;
    draft.addText(yaml, "run.yaml");
    for (const std::string& assignment : assignments)
        draft.addAssignment(assignment);
    return draft.forNewRun().resolve("sdxl");
}

std::string replaced(std::string text, const std::string& part, const std::string& by) {
    return text.replace(text.find(part), part.size(), by);
}

std::string format1Recipe() {
    return contentOf(testsFolder() / "fixtures/format-1/run.yaml");
}

} // namespace

void TestChoices::anUnchangedRecipeRepeatsItsRun() {
    QCOMPARE(toStoredYaml(newRunFrom(storedStarterRun())), storedStarterRun());
}

void TestChoices::anotherModelGetsOnlyWhatWasChosen() {
    const std::string edited = replaced(storedStarterRun(), "base: \"starter\"", "base: /sdxl");
    for (const Recipe& recipe : {newRunFrom(storedStarterRun(), {"model=/sdxl"}), newRunFrom(edited)}) {
        QCOMPARE(recipe.model.base, "/sdxl");
        QVERIFY(!recipe.resolution && !recipe.microBatch && !recipe.groups[0].alpha);
        QCOMPARE(recipe.precision, Precision::Auto);
        QCOMPARE(recipe.model.prediction, Prediction::Auto);
        QCOMPARE(recipe.batchSize, 1); // SDXL's, where the starter's is 16.
        QCOMPARE(recipe.seed, 7);
        QCOMPARE(recipe.preview.size, 32);
        QCOMPARE(recipe.groups[1].alpha, 4.0);
        QCOMPARE(recipe.data.at(0).path, "/photos");
    }
}

void TestChoices::anEditToASettledValueStands() {
    const Recipe recipe = newRunFrom(replaced(storedStarterRun(), "resolution: 64", "resolution: 768"));
    QCOMPARE(recipe.resolution, 768);
    QCOMPARE(recipe.precision, Precision::Auto);
}

void TestChoices::aChangeToAPresetsGroupIsAChoiceOfThatKey() {
    RecipeDraft draft;
    for (const char* change : {"groups.unet.rank=2", "groups.1={lr: 0.5}"})
        draft.addAssignment(change);
    RecipeChoices form({}, RecipeDraft().defaults("starter"));
    form.set("groups.0.lr", "0.003");
    QCOMPARE(form.yaml(), "groups.0.lr: 0.003\n");
    const std::string stored = toStoredYaml(draft.resolve("starter"));

    Group wanted = RecipeDraft().defaults("sdxl").groups.at(0);
    wanted.rank = 2;
    QCOMPARE(newRunFrom(stored, {"model=/sdxl"}).groups, std::vector{wanted});
    wanted.learningRate = 0.003;
    QCOMPARE(newRunFrom(replaced(stored, "lr: 0.001", "lr: 0.003")).groups, std::vector{wanted});
    wanted.rank = 16;
    form.setDefaults(RecipeDraft().defaults("sdxl"));
    QCOMPARE(form.recipe().groups, std::vector{wanted});
}

void TestChoices::aResumeOfFormat1ChoosesNothing() {
    RecipeDraft resumed; // The checkpoint's recipe, and run.yaml over it.
    resumed.addText(format1Recipe(), "manifest.json");
    resumed.addText(format1Recipe(), "run.yaml");
    const Recipe recipe = resumed.resolveStored();
    QVERIFY(recipe.model.exclamationPads && !recipe.save.withSamples);
    const Recipe next = newRunFrom(toStoredYaml(recipe), {"model=/sdxl"});
    QVERIFY(!next.model.exclamationPads && next.save.withSamples);

    const Recipe edited = newRunFrom(replaced(format1Recipe(), "save:\n", "save:\n  with_samples: true\n"));
    QVERIFY(edited.model.exclamationPads && edited.save.withSamples);
}

void TestChoices::thoseOfFormat1AreInferred() {
    const Recipe other = newRunFrom(replaced(format1Recipe(), "resolution: 32", "resolution: 64"), {"model=/sdxl"});
    QVERIFY(!other.resolution && !other.buckets.minSide && !other.memory.recompute);
    QCOMPARE(other.precision, Precision::Auto);
    QCOMPARE(other.model.prediction, Prediction::Auto);
    QCOMPARE(other.ema, 0.9);
    QCOMPARE(other.groups.at(0).learningRate, 0.01);
    QVERIFY(other.save.withSamples);

    const Recipe same = newRunFrom(format1Recipe(), {"seed=2"});
    QCOMPARE(same.precision, Precision::Fp32);
    QCOMPARE(same.resolution, 32);
}

void TestChoices::aDoraOfFormat1KeepsItsAxis() {
    const std::string dora = replaced(format1Recipe(), "method: \"lora\"", "method: dora");
    QCOMPARE(newRunFrom(dora).groups.at(0).doraAxis, DoraAxis::Outputs);
    QCOMPARE(newRunFrom(toStoredYaml(newRunFrom(dora))).groups.at(0).doraAxis, DoraAxis::Outputs);
    QCOMPARE(newRunFrom(dora, {"model=/sdxl"}).groups.at(0).doraAxis, DoraAxis::Inputs);
}

void TestChoices::commentsOutliveTheForm() {
    RecipeDraft draft;
    draft.addTyped("# For the dog\nsteps: 800 # 600 was too few\nseed: 3 # lucky\npreview:\n  # Unseen scenes\n"
                   "  prompts: ['dog #1', a#b] # both\n  negative: |-\n    # no comment\n# The end\n",
                   "");
    RecipeChoices choices(draft, {});
    choices.set("steps", "900");
    choices.set("batch_size", "2");
    choices.reset("seed");
    QCOMPARE(choices.yaml(), "# For the dog\nsteps: 900  # 600 was too few\nbatch_size: 2\npreview:\n"
                             "  # Unseen scenes\n  prompts: [\"dog #1\", \"a#b\"]  # both\n"
                             "  negative: \"# no comment\"\n# lucky\n# The end\n");

    RecipeDraft listed;
    listed.addTyped("data:\n  - path: /thin\n  - path: /bold # heavy\n", "");
    RecipeChoices datasets(listed, {});
    datasets.setData({{"/bold"}, {"/other"}});
    QCOMPARE(datasets.yaml(), "data:\n  - path: \"/bold\"  # heavy\n  - path: \"/other\"\n");
}

void TestChoices::controlCharactersAreEscaped() {
    Recipe recipe;
    recipe.preview.negative = "a\x7f b\u2028 c\x1b";
    VERIFY_CONTAINS(toYaml(recipe), R"("a\x7f b\L c\x1b")");
    QCOMPARE(newRunFrom(toStoredYaml(recipe)).preview.negative, recipe.preview.negative);
}

void TestChoices::aPathThatIsNotUtf8IsRefused() {
    for (const char* key : {"model.base", "model.vae", "data.0.path"}) {
        RecipeDraft draft;
        draft.addLiteral(key, "/caf\xe9", "");
        VERIFY_CONTAINS(errorOf([&] { requireTrainable(draft.resolve("sd")); }), "is not valid UTF-8");
    }
}

REGISTER_SUITE(TestChoices)
#include "test_choices.moc"
