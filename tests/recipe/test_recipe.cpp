#include "core/hash.h"
#include "recipe/recipe_draft.h"
#include "recipe/recipe_writer.h"
#include "recipe/stored_recipe.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

class TestRecipe : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aRunFromBeforeAKeyStillRepeats();
    void laterLayersWin();
    void takesOneResolutionOrSeveral();
    void aShareStandsAlone();
    void pathsFollowLinks();
    void readsBackWhatItWrites();
    void explainsMistakes_data();
    void explainsMistakes();
    void explainsMistakenAssignments();
    void manualListsEveryKey();
};

namespace {

Recipe resolve(const Scratch& scratch, const std::string& yaml, const std::vector<std::string>& assignments = {}) {
    RecipeDraft draft;
    draft.addFile(scratch.write("recipe.yaml", yaml));
    for (const std::string& assignment : assignments)
        draft.addAssignment(assignment);
    return draft.resolve("sd");
}

} // namespace

void TestRecipe::laterLayersWin() {
    const Scratch scratch;
    const Recipe recipe =
        resolve(scratch, "model: {base: sd, prediction: v}\ndata: images\nseed: 5\nepochs: 3\nschedule: constant\n",
                {"seed=6", "groups.attention.lr=2e-4", "data.0.caption=007", "preview={steps: 9}"});
    QCOMPARE(recipe.model.base, (scratch / "sd").string());
    QCOMPARE(recipe.model.prediction, Prediction::Velocity);
    QCOMPARE(recipe.data.at(0).path, scratch / "images");
    QCOMPARE(recipe.data.at(0).caption, "007");
    QCOMPARE(recipe.seed, 6);
    QCOMPARE(recipe.epochs, 3);
    QCOMPARE(recipe.steps, 0);
    QCOMPARE(recipe.schedule.kind, ScheduleKind::Constant);
    QCOMPARE(recipe.groups.at(0).learningRate, 2e-4);
    QCOMPARE(recipe.preview.steps, 9);
    QCOMPARE(recipe.preview.everySteps, 250); // The preset's.
}

void TestRecipe::takesOneResolutionOrSeveral() {
    const Scratch scratch;
    const auto written = [&](const std::string& text) {
        return toYaml(resolve(scratch, "resolution: [64, 128]", {"resolution=" + text}), {"resolution"});
    };
    for (const char* text : {"[512, 768, 1024]", "1024,512,768", "512 768  1024", "512, 768, 1024, 512,"})
        QCOMPARE(written(text), "resolution: [512, 768, 1024]\n");
    for (const char* text : {"512", "[512]", "512,512"})
        QCOMPARE(written(text), "resolution: 512\n");
    QCOMPARE(written("auto"), "resolution: \"auto\"\n");
    for (const char* text : {"[]", "[512, auto]", "512x768", "1,024", "[[512]]", "{a: 512}", "''"})
        VERIFY_CONTAINS(errorOf([&] { written(text); }), "`resolution` cannot be");
}

void TestRecipe::aShareStandsAlone() {
    const Scratch scratch;
    const auto errorWith = [&](const char* setting) {
        return errorOf([&] { requireTrainable(resolve(scratch, "data: [a, {path: b, share: 0.5}]", {setting})); });
    };
    VERIFY_CONTAINS(errorWith("data.1.repeats=2"), "b has both `repeats` and a `share`");
    VERIFY_CONTAINS(errorWith("data.1.prior=true"), "b cannot have a `share`");
    VERIFY_CONTAINS(errorWith("data.1.share=50"), "a number from 0 to 1");
}

void TestRecipe::pathsFollowLinks() {
    const Scratch scratch;
    fs::create_directory_symlink(scratch.write("real/recipes/a.yaml", "data: ../images").parent_path(),
                                 scratch / "link");
    RecipeDraft draft;
    draft.addFile(scratch / "link/a.yaml");
    QCOMPARE(draft.resolve("sd").data.at(0).path, fs::canonical(scratch.path()) / "real/images");
}

void TestRecipe::readsBackWhatItWrites() {
    const Scratch scratch;
    const Recipe recipe =
        resolve(scratch, "data: [{path: 'a: b #1', trigger: 'null'}]\npreview: {prompts: ['水', '~', 'x, \"y\"']}\n"
                         "groups: [{name: 1, match: '*.to_q', lr: 1e-5, alpha: 0.5}]");
    const Recipe again = resolve(scratch, toYaml(recipe));
    QCOMPARE(toYaml(again), toYaml(recipe));
    QCOMPARE(again.data, recipe.data);
    QCOMPARE(again.preview.prompts, (std::vector<SamplePrompt>{{"水"}, {"~"}, {"x, \"y\""}}));
    VERIFY_CONTAINS(toYaml(recipe), "lr: 1.0e-05");
}

void TestRecipe::explainsMistakes_data() {
    QTest::addColumn<QString>("yaml");
    const auto add = [](const QString& yaml, const char* errorText) { QTest::newRow(errorText) << yaml; };
    add("seed: 1\nstpes: 5", "recipe.yaml, line 2: there is no key `stpes`. Did you mean `steps`?");
    add("optimizer: {clp: 1}", "Did you mean `optimizer.clip`?");
    add("groups: [{rnak: 4}]", "no key `groups.0.rnak`. Did you mean `rank`?");
    add("batch_size: 0", "`batch_size` cannot be `0`. Make it a whole number from 1 to");
    add("steps: 1.000", "`steps` cannot be `1.000`");
    add("learning_rate: 1", "Did you mean `groups.0.lr`?");
    add("warmup: 1", "Did you mean `schedule.warmup`?");
    add("samples.every_steps: 5", "Did you mean `preview.every_steps`?");
    add("optimiser.name: muon", "Did you mean `optimizer.name`?");
    add("scheduler.name: cosine", "Did you mean `schedule.name`?");
    add("network_dim: 8", "Did you mean `groups.0.rank`?");
    add("gradient_checkpointing: true", "Did you mean `memory.recompute`?");
    add("memory.block_swap: 4", "Did you mean `memory.offload_blocks`?");
    add("preview.cfg: 4", "Did you mean `preview.guidance`?");
    add("prior.images: 4", "Did you mean `prior.pictures`?");
    add("xformers: true", "no key `xformers`. docs/recipe.md");
    add("steps: 2.5", "`steps` cannot be `2.5`");
    add("steps:", "`steps` cannot be empty");
    add("captions:\n  dropout: 0,1", "with a point for decimals");
    add("captions: {dropout: nan}", "cannot be `nan`");
    add("schedule: {name: step}", "`constant` or `cosine`");
    add("data: x\ngroups: [{name: a, match: b, from_step: 5, until_step: 5}]", "would leave before it trains");
    add("loss: huber", "a set of keys");
    add("memory: 6GiB", "keys such as `{budget: 6GiB}`");
    add("memory: {budget: 6}", "a size such as `6GiB`");
    add("memory: {budget: -1GiB}", "a size such as `6GiB`");
    add("data: {path: a, prior: true}", "nothing new to learn");
    add("steps: 1\nsteps: 2", "`steps` is given twice");
    add("steps: 1\nepochs: 2", "line 2: both `steps` and `epochs`");
    add("steps: [1", "not valid YAML");
    add("- steps", "a recipe cannot be a list");
    add("steps: 1\n---\nsteps: 2", "several YAML documents");
    add("ema: auto", "`ema` cannot be `auto`");
    add("data: x\ngroups: []", "nothing would be trained");
    add("data: x\ngroups: [{name: a}]", "has no `match`");
    add("data: x\ngroups: [{name: a, match: b}, {name: a, match: c}]", "Two groups are named `a`");
    add("a: " + QString(70, '[') + QString(70, ']'), "limit of 64 levels");
    add("a: " + QString(5000, '['), "deeper than the limit");
    add("a: &a [*a]", "no alias refers to itself");
    add(QString(1024 * 1024 + 1, '#'), "over the limit of 1 MiB");
    QString laughs = "a0: &a0 x\n";
    for (int level = 1; level < 30; ++level)
        laughs += QString("a%1: &a%1 [*a%2, *a%2]\n").arg(level).arg(level - 1);
    add(laughs, "limit of 100,000 nodes");
    add("preview.prompts: [&a " + QString(500'000, 'x') + QString(",*a").repeated(90'000) + "]", "limit of 4 MiB");
}

void TestRecipe::explainsMistakes() {
    QFETCH(const QString, yaml);
    VERIFY_CONTAINS(errorOf([&] { requireTrainable(resolve(Scratch(), yaml.toStdString())); }),
                    QTest::currentDataTag());
}

void TestRecipe::explainsMistakenAssignments() {
    const auto errorText = [](const char* assignment) {
        return errorOf([&] { resolve(Scratch(), "", {assignment}); });
    };
    VERIFY_CONTAINS(errorText("steps"), "KEY=VALUE");
    VERIFY_CONTAINS(errorText("preview.stesp=4"),
                    "--set preview.stesp=4: there is no key `preview.stesp`. Did you mean `preview.steps`?");
    VERIFY_CONTAINS(errorText("groups.text.lr=1"), "no item `text`. Name one of these: attention");
}

void TestRecipe::manualListsEveryKey() {
    const fs::path page = testsFolder() / "../docs/recipe.md";
    const std::string text = contentOf(page);
    const std::string current = text.substr(0, text.find("### The recipe")) + recipeReference();
    if (qEnvironmentVariableIsSet("BURNISH_WRITE_DOCS"))
        writeDurably(page, current);
    QVERIFY2(contentOf(page) == current, "docs/recipe.md is out of date. Run this test with BURNISH_WRITE_DOCS=1.");
}

void TestRecipe::aRunFromBeforeAKeyStillRepeats() {
    Recipe recipe = RecipeDraft().resolve("sd");
    recipe.precision = Precision::Fp16; // As if `auto` had become that.
    recipe.data = {{"/images"}};
    auto stored = nlohmann::ordered_json::parse(toStoredJson(recipe));
    auto settled = stored.at("settled");
    stored.erase("settled");
    for (auto* keys : {&stored, &settled["values"]})
        keys->erase("matmul");
    stored["memory"].erase("recompute_blocks");
    stored["data"][0].erase("share");
    settled["checksum"] = Hasher().add(compactJson(stored)).hex();
    stored["settled"] = settled;

    RecipeDraft draft;
    draft.addText(stored.dump(), "run.yaml");
    const Recipe repeated = draft.forNewRun().resolve("sd");
    QCOMPARE(repeated.precision, Precision::Fp16);
    QCOMPARE(repeated.matmul, Matmul::Plain);
}

REGISTER_SUITE(TestRecipe)
#include "test_recipe.moc"
