#include "data/image_file.h"
#include "formats/safetensors.h"
#include "runs/run_summaries.h"
#include "sample/image_similarity.h"
#include "support/program.h"
#include "support/tiny_run.h"

#include <ATen/ATen.h>
#include <csignal>
#include <nlohmann/json.hpp>

using namespace burnish;
using namespace burnish::testing;

class TestCommands : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void reportsAndDumpsADataset();
    void trainsThenSamples();
    void samplesACaptionInItsImagesShape();
    void badInputExitsWith2_data();
    void badInputExitsWith2();
    void signalSavesACheckpoint_data();
    void signalSavesACheckpoint();
    void failedSaveIsHeldAndTriedAgain_data();
    void failedSaveIsHeldAndTriedAgain();
    void killDuringSavesLosesNothing();
    void resumeReusesItsThreadsOrSaysSo();
    void listsInspectsAndDiffs();
    void importsAConfigAndSweepsIt();
    void combinesAndShrinks();
    void writesTheExample();
    void failedExampleLeavesNothing();
    void lostOutputExitsWith1();
    void showsEscapeSequencesAsText();
    void writesEveryKanji();
    void reportsARunsHealth();
};

void TestCommands::trainsThenSamples() {
    Burnish burnish;
    burnish.scratch.write("recipes/small.yaml", "data: ../images\nsteps: 50\npreview: {steps: 2, pictures: 1}\n");
    QCOMPARE(burnish.run("train --set batch_size=2 recipes/small.yaml --out run --stop-at 3 --devices cpu"), 0);
    VERIFY_CONTAINS(burnish.messages, "Using CPU");
    VERIFY_CONTAINS(burnish.messages, "for 50 steps in batches of up to 2");
    VERIFY_CONTAINS(burnish.messages, "Stopped at step 3");
    QVERIFY(burnish.process.readAllStandardOutput().isEmpty());

    QCOMPARE(burnish.run(
                 "sample --checkpoint run --prompt night --sampler euler --seed 7 --width 48 --height 32 --out a.png"),
             0);
    const ImageFile file = readImage(burnish.scratch / "a.png");
    QCOMPARE(file.image.size, (Size{48, 32}));
    QCOMPARE(file.text.at("seed"), "7");
    QCOMPARE(file.text.at("sampler"), "euler");
    QCOMPARE(burnish.run("sample --checkpoint run --strength 0 --guidance 1 --out none.png"), 0);
    QCOMPARE(burnish.run("sample --steps 2 --guidance 1 --out base.png"), 0);
    QCOMPARE(readImage(burnish.scratch / "none.png").image, readImage(burnish.scratch / "base.png").image);
    QCOMPARE(burnish.run("sample --model run --out a.png"), 2);
    VERIFY_CONTAINS(burnish.messages, "sample --checkpoint");
}

void TestCommands::samplesACaptionInItsImagesShape() {
    Burnish burnish;
    QCOMPARE(burnish.run("sample --width 128 --height 32 --steps 1 --out wide/a.png"), 0);
    burnish.scratch.write("wide/a.txt", "a banner\n");
    QCOMPARE(burnish.run("train --data wide --out run --set steps=2 --set preview.steps=1"), 0);
    const Size learnt = readImage(burnish.scratch / "run/targets/00.png").image.size;
    QVERIFY(learnt.width > learnt.height);
    for (const auto& [options, size] : {std::pair("--prompt \"a banner\"", learnt),
                                        {"--prompt \"a banner\" --width 32", {32, 64}},
                                        {"--prompt tree", {64, 64}}}) {
        QCOMPARE(burnish.run(QString("sample --checkpoint run --out a.png ") + options), 0);
        QCOMPARE(readImage(burnish.scratch / "a.png").image.size, size);
    }
}

void TestCommands::badInputExitsWith2_data() {
    QTest::addColumn<QString>("arguments");
    const auto add = [](const char* arguments, const char* message) { QTest::newRow(message) << arguments; };
    add("", "no display");
    add("trian --out run", "`trian` is neither a command nor a path");
    add("train --data images", "--out is required");
    add("train --out run", "no images to train on");
    add("train images --out run", "Give a folder of images with --data");
    add("train --data none --out run", "There is no folder");
    add("train none.yaml --out run", "none.yaml: No such file");
    add("train --data images --out run --model images", "has no model_index.json");
    add("train --data images --out run --set resolution=66", "multiple of 4");
    add("train --data images --out run --set preview.sampler=heun", "no sampler `heun`");
    add("train --data images --out run --devices cuda:99", "Cannot use cuda:99");
    add("train --data images --out run --devices cpu,", "Name one device");
    add("train --data images --out run --devices cpu,cuda:0", "mixes the CPU with GPUs");
    add("train --data images --out run --devices cuda,cuda:0", "names cuda:0 twice");
    add("sample --out a.png --devices cpu,cpu", "only training uses several");
    add("resume run", "does not exist, so it is neither a run nor a checkpoint");
    add("checkpoints images", "is not a run");
    add("diff starter", "Neither side is a checkpoint");
    add("sample --out a.png --ema", "--ema needs a checkpoint");
    add("example kanji images", "already holds files");
    add("example cats run", "cats not in {kanji}");
    add("example kanji run --resolution 0", "--resolution");
    add("health images", "Give a folder that holds run.yaml");
    add("sample --out a.jpg", "ends in .png");
    add("sample --out a.png --seed -1", "--seed");
    add("sample --out a.png --checkpoint images", "neither a run nor a checkpoint");
}

void TestCommands::badInputExitsWith2() {
    QFETCH(const QString, arguments);
    Burnish burnish;
    QCOMPARE(burnish.run(arguments), 2);
    VERIFY_CONTAINS(burnish.messages, QTest::currentDataTag());
    QVERIFY(!fs::exists(burnish.scratch / "run"));
}

void TestCommands::signalSavesACheckpoint_data() {
    QTest::addColumn<int>("number");
    QTest::newRow("SIGINT") << SIGINT;
    QTest::newRow("SIGTERM") << SIGTERM;
    QTest::newRow("SIGHUP") << SIGHUP;
}

void TestCommands::signalSavesACheckpoint() {
    QFETCH(const int, number);
    std::signal(number, SIG_DFL); // In case the tests run under nohup.
    Burnish burnish;
    const RunFolder run{burnish.scratch / "run"};
    burnish.start("train --data images --out run --set steps=100000 --set preview.every_steps=0");
    QTRY_VERIFY_WITH_TIMEOUT(!readMetrics(run.metrics()).empty(), patience);
    kill(static_cast<pid_t>(burnish.process.processId()), number);
    QCOMPARE(burnish.finish(), 128 + number);
    QVERIFY(run.checkpoints().contains(readMetrics(run.metrics()).back().step));
}

void TestCommands::failedSaveIsHeldAndTriedAgain_data() {
    QTest::addColumn<bool>("mended");
    QTest::newRow("until there is room") << true;
    QTest::newRow("until a signal gives up") << false;
}

void TestCommands::failedSaveIsHeldAndTriedAgain() {
    QFETCH(const bool, mended);
    Burnish burnish;
    burnish.limitFilesToOneMegabyte();
    burnish.start("train --data images --out run --set steps=1 --set preview.every_steps=0");
    QString messages;
    QTRY_VERIFY_WITH_TIMEOUT(messages.append(burnish.process.readAllStandardError()).contains("File too large"),
                             patience);
    if (mended)
        burnish.liftFileLimit();
    else
        burnish.process.terminate();
    QCOMPARE(burnish.finish(), mended ? 0 : 1);
    VERIFY_CONTAINS(burnish.messages, mended ? "Finished 1 step" : "Step 1 was not saved");
    QCOMPARE(entriesOf(burnish.scratch / "run/checkpoints").size(), mended ? 1 : 0);
}

// Each kill comes as soon as a save is seen to be at one of its stages. The first comes before any checkpoint exists.
void TestCommands::killDuringSavesLosesNothing() {
    Burnish burnish;
    burnish.scratch.write("recipe.yaml", "{data: images, steps: 30, batch_size: 3, resolution: 32, ema: 0.9,"
                                         " save: {every_steps: 1, keep: 2}, preview: {every_steps: 7, steps: 2}}");
    QCOMPARE(burnish.run("train recipe.yaml --out unbroken"), 0);
    const RunFolder run{burnish.scratch / "run"};

    int cutShort = 0;
    for (const char* stage : {weightsName, optimizerName, emaFileName, manifestName, "after the rename", weightsName,
                              optimizerName, manifestName, "after the rename"}) {
        const int64_t step = run.exists() ? (run.checkpoints().empty() ? 0 : run.checkpoints().rbegin()->first) + 2 : 1;
        burnish.start(run.exists() ? "resume run" : "train recipe.yaml --out run");
        QVERIFY(catchMoment([&] {
            return isFile(partialOf(run.checkpoint(step)) / stage) ||
                   (!run.checkpoints().empty() && run.checkpoints().rbegin()->first >= step);
        }));
        burnish.process.kill();
        QCOMPARE(burnish.finish(), -1);
        QVERIFY(wasInterrupted(run));
        cutShort += std::ranges::any_of(entriesOf(run.checkpointsFolder()), isPartial) ? 1 : 0;
        Verifier verifier;
        QVERIFY(std::ranges::all_of(summariseRun(run, &verifier).checkpoints, &CheckpointSummary::isWhole));
    }
    qInfo("%d of the kills cut a save short", cutShort);
    QVERIFY(cutShort > 0);

    QCOMPARE(burnish.run("resume run"), 0);
    QVERIFY(!burnish.messages.contains("warning"));
    const RunFolder unbroken{burnish.scratch / "unbroken"};
    QVERIFY(stateOf(run.checkpoint(30)) == stateOf(unbroken.checkpoint(30)));
    QCOMPARE(lossesOf(run), lossesOf(unbroken));
    QVERIFY(std::ranges::none_of(entriesOf(run.checkpointsFolder()), isPartial));
}

void TestCommands::resumeReusesItsThreadsOrSaysSo() {
    Burnish burnish;
    const auto runWith = [&](const QString& threads, const QString& arguments) {
        QProcessEnvironment environment = burnish.process.processEnvironment();
        environment.remove("OMP_NUM_THREADS");
        if (!threads.isEmpty())
            environment.insert("OMP_NUM_THREADS", threads);
        burnish.process.setProcessEnvironment(environment);
        return burnish.run(arguments);
    };
    QCOMPARE(runWith("1", "train --data images --out run --set preview.every_steps=0 --stop-at 1"), 0);
    QCOMPARE(runWith("", "resume run --stop-at 2"), 0);
    QVERIFY(!burnish.messages.contains("exact"));
    QCOMPARE(readManifest(RunFolder{burnish.scratch / "run"}.checkpoint(2)).numerics.threads, 1);
    if (std::thread::hardware_concurrency() < 2)
        QSKIP("One core allows no other number of threads.");
    QCOMPARE(runWith("2", "resume run --stop-at 3"), 0);
    VERIFY_CONTAINS(burnish.messages, "no longer exact to the last bit: `threads` was 1 and is now 2");
}

void TestCommands::listsInspectsAndDiffs() {
    Burnish burnish;
    burnish.scratch.write("recipe.yaml", "{data: images, steps: 2, save: {every_steps: 1}, preview: {every_steps: 0},"
                                         " groups: {name: a, match: unet.conv_in, rank: 2, lr: 0.01}}");
    QCOMPARE(burnish.run("train recipe.yaml --out run"), 0);
    VERIFY_CONTAINS(burnish.messages, "A checkpoint takes about");
    QCOMPARE(burnish.run("resume run --set steps=3"), 0);
    VERIFY_CONTAINS(burnish.messages, "steps: 2 → 3");
    VERIFY_CONTAINS(burnish.messages, "learning rate of any group now is");
    QCOMPARE(burnish.run("resume run --set steps=4 --set groups.a.rank=4"), 2);
    VERIFY_CONTAINS(burnish.messages, "add --weights-only");

    const nlohmann::json diff = burnish.json("diff run/checkpoints/step-00000002 run");
    QCOMPARE(diff.at("identical").dump(), "false");
    QCOMPARE(diff.at("settings").dump(), R"([{"a":2,"b":3,"key":"steps"},{"a":0,"b":2,"key":"schedule.from_step"}])");
    QCOMPARE(diff.at("tensors").at(0).at("name").get<std::string>(), "unet.conv_in.weight");
    QVERIFY(diff.at("tensors").at(0).at("relative_change") > 0);
    QCOMPARE(burnish.json("diff run run").at("identical").dump(), "true");
    QCOMPARE(burnish.json("diff starter run").dump(), burnish.json("diff run").dump());
    QCOMPARE(burnish.json("inspect run").at("tensors").at(1).at("shape").at(1).dump(), "2");
    QCOMPARE(burnish.run("inspect run --tensor unet.conv_in.lora_A.wieght"), 2);
    VERIFY_CONTAINS(burnish.messages, "Did you mean `unet.conv_in.lora_A.weight`?");

    damage(RunFolder{burnish.scratch / "run"}.checkpoint(2) / optimizerName);
    std::string listed;
    for (const nlohmann::json& each : burnish.json("checkpoints run --pin 1"))
        listed += concat(each.at("step").dump(), " ", each.at("whole").dump(), " ", each.at("pinned").dump(), "; ");
    QCOMPARE(listed, "1 true true; 2 false false; 3 true false; ");
}

void TestCommands::importsAConfigAndSweepsIt() {
    Burnish burnish;
    burnish.scratch.write("kohya.toml", "network_module = 'networks.lora'\nnetwork_dim = 2\nresolution = '64'\n"
                                        "network_train_unet_only = true\nunheard_of = 3\n");
    QCOMPARE(burnish.run("train kohya.toml --data images --out run"), 2);
    VERIFY_CONTAINS(burnish.messages, "burnish import CONFIG");
    QCOMPARE(burnish.run("import kohya.toml --model starter --data images --out recipe.yaml"), 0);
    VERIFY_CONTAINS(burnish.messages, "unheard_of");
    QCOMPARE(burnish.run("import kohya.toml --out recipe.yaml"), 2);
    QCOMPARE(burnish.run("train recipe.yaml --out first --stop-at 1 --set preview.every_steps=0"), 0);
    QCOMPARE(burnish.run("export first --format kohya --out lora.safetensors"), 0);
    QCOMPARE(burnish.run("import lora.safetensors recipe.yaml --out second"), 0);
    VERIFY_CONTAINS(contentOf(burnish.scratch / "second/run.yaml"), "steps: 1600"); // kohya's default.

    burnish.scratch.write("musubi.toml", "[[datasets]]\nimage_directory = 'images'\nnum_repeats = 3\n");
    QCOMPARE(burnish.json("data musubi.toml").at("pictures").front().at("repeats"), 3);
    burnish.scratch.write("job.yaml", "config: {process: [{type: sd_trainer}]}");
    QCOMPARE(burnish.run("data job.yaml"), 2);
    VERIFY_CONTAINS(burnish.messages, "is a config of ai-toolkit");

    const nlohmann::json sweep = burnish.json("sweep recipe.yaml --steps 12");
    QVERIFY(sweep.at("points").size() >= 3);
    QVERIFY(sweep.at("suggestion") > sweep.at("points").front().at("lr"));
    QVERIFY(sweep.at("suggestion") < sweep.at("points").back().at("lr"));
    QCOMPARE(sweep.at("groups").front().dump(), sweep.at("suggestion").dump());
}

void TestCommands::combinesAndShrinks() {
    Burnish burnish;
    const auto keptBy = [&](const QString& arguments) { return burnish.json(arguments).at("kept").get<double>(); };
    burnish.scratch.write("recipe.yaml", "{data: images, steps: 2, save: {every_steps: 1}, preview: {every_steps: 0},"
                                         " groups: {name: a, method: full, match: unet.conv_in, lr: 0.01}}");
    QCOMPARE(burnish.run("train recipe.yaml --out run"), 0);
    QCOMPARE_GT(keptBy("average run --last 2 --out mean"), 0.999);
    const double byRankEight = keptBy("extract mean --rank 8 --out lora");
    QVERIFY(keptBy("extract mean --rank 1 --out thin") < byRankEight && byRankEight < 1);
    QCOMPARE_GT(keptBy("merge lora thin --weights 1,-0.5 --out both.safetensors"), 0.999);
    QCOMPARE_LT(keptBy("resize both.safetensors --model starter --rank 2 --out small.safetensors"), 0.999);
    QCOMPARE(burnish.json("diff small.safetensors --model starter").at("identical").dump(), "false");
    QCOMPARE(burnish.run("resize lora --rank 2 --out small.safetensors"), 2);
    VERIFY_CONTAINS(burnish.messages, "--overwrite");
}

void TestCommands::reportsAndDumpsADataset() {
    Burnish burnish;
    burnish.scratch.copy(testsFolder() / "fixtures/messy/jsonl", "set");
    QCOMPARE(burnish.run("data set --resolution 512 --json --dump out --set epochs=3"), 0);
    const auto report = burnish.printedJson();
    QCOMPARE(report["pictures"][1].dump(),
             nlohmann::json::parse(R"({"path": "images/b.png", "caption": "007", "width": 96, "height": 64,
        "bucket": [640, 384], "repeats": 1, "crop": [0, 3, 96, 58], "tokens": 3, "captions": ["007"],
        "prior": false, "masked": false, "buckets": [[640, 384]], "references": []})")
                 .dump());
    QCOMPARE(report["problems"][0]["path"].get<std::string>(), "images/gone.png");
    QCOMPARE(report["steps"].get<int>(), 3);
    const Image source = readImage(burnish.scratch / "set/images/b.png").image;
    QCOMPARE(readImage(burnish.scratch / "out/images/b.png.png").image, cropToFit(source, {640, 384}));

    QCOMPARE(burnish.run("data set"), 0);
    VERIFY_CONTAINS(burnish.process.readAllStandardOutput().toStdString(), "2 images at 64 px");
    QCOMPARE(burnish.run("data set out"), 0);
    VERIFY_CONTAINS(burnish.process.readAllStandardOutput().toStdString(), "4 images at 64 px");
    burnish.scratch.write("set/a.toml", "[[datasets]]\n[[datasets.subsets]]\nimage_dir = 'images'");
    for (const char* command :
         {"data set --dump set/images/out", "data set/a.toml --dump set", "data set/images/b.png --dump set/images"}) {
        QCOMPARE(burnish.run(command), 2);
        VERIFY_CONTAINS(burnish.messages, "inside the dataset");
    }
    QCOMPARE(burnish.run("data set --resolution big"), 2);
}

void TestCommands::writesTheExample() {
    Burnish burnish;
    QCOMPARE(burnish.run("example kanji set --resolution 50"), 0);
    QCOMPARE(readImage(burnish.scratch / "set/06d77.png").image.size, (Size{50, 50}));
    QCOMPARE(contentOf(burnish.scratch / "set/06d77.txt"), "sea\n");
    VERIFY_CONTAINS(contentOf(burnish.scratch / "set/CREDITS.md"), "Ulrich Apel");
    for (const fs::path& file : entriesOf(burnish.scratch / "set"))
        QVERIFY(!isFile(testsFolder() / "fixtures/thin" / file.filename())); // The starter has seen those.

    QCOMPARE(burnish.run("data set --json --set validate.hold_out=0.25"), 0);
    const auto report = burnish.printedJson();
    QCOMPARE(concat(report["pictures"].size(), " ", report["held_out"].size(), report["problems"].dump(),
                    report["notes"].dump()),
             "9 3[][]");
    QCOMPARE(burnish.run("train kanji-sd14 --model starter --data set --out run --stop-at 1 --set resolution=32 --set "
                         "preview.every_steps=0 --set precision=fp32"),
             0);
    VERIFY_CONTAINS(burnish.messages, "on 11 images (and 1 held out)");
    VERIFY_CONTAINS(burnish.messages, "No weight has changed yet");
}

void TestCommands::failedExampleLeavesNothing() {
    Burnish burnish;
    createFolder(burnish.scratch / "empty");
    burnish.process.setChildProcessModifier([] {
        const rlimit limit{10, RLIM_INFINITY};
        setrlimit(RLIMIT_FSIZE, &limit);
    });
    QCOMPARE(burnish.run("example kanji new"), 1);
    QCOMPARE(burnish.run("example kanji empty"), 1);
    QVERIFY(!fs::exists(burnish.scratch / "new") && fs::is_empty(burnish.scratch / "empty"));
    burnish.process.setChildProcessModifier([] {});
    QCOMPARE(burnish.run("example kanji empty"), 0);
}

void TestCommands::lostOutputExitsWith1() {
    Burnish burnish;
    burnish.process.setStandardOutputFile("/dev/full");
    for (const char* command : {"data images --json", "completions bash", "--version"}) {
        QCOMPARE(burnish.run(command), 1);
        VERIFY_CONTAINS(burnish.messages, "Cannot write to standard output: No space left on device.");
    }
}

void TestCommands::showsEscapeSequencesAsText() {
    const std::string name = "猫\x1b[2J\r\x7f\xc2\x9b";
    const std::string shown = R"(猫\u001b[2J\u000d\u007f\u009b)";
    Burnish burnish;
    burnish.scratch.write("images/" + name + ".png", "no image");
    writeSafetensors(burnish.scratch / "a.safetensors", {{name, at::ones({2})}});
    for (const char* command : {"data images", "inspect a.safetensors"}) {
        burnish.run(command);
        VERIFY_CONTAINS(QString(burnish.process.readAllStandardOutput()), shown);
    }
    QCOMPARE(burnish.json("inspect a.safetensors").at("tensors").at(0).at("name").get<std::string>(), name);
    burnish.process.start(toQString(programPath()), {"inspect", toQString(name)});
    QCOMPARE(burnish.finish(), 2);
    VERIFY_CONTAINS(burnish.messages, shown);
}

void TestCommands::writesEveryKanji() {
    Burnish burnish;
    QCOMPARE(burnish.run("example kanji all --all"), 0);
    const fs::path all = burnish.scratch / "all";
    QVERIFY(entriesOf(all).size() > 2UL * 6400 && !isFile(all / "03042.png")); // A kana.
    QCOMPARE(contentOf(all / "06728.txt"), "tree, wood\n");
    QCOMPARE(contentOf(all / "04e00.txt"), "one\n"); // Without "one radical (no.1)".
    QCOMPARE(contentOf(all / "05ce0.txt").find("kokuji"), std::string::npos);
    for (const fs::path& file : entriesOf(exampleImages())) // Another program drew these.
        if (file.extension() == ".png")
            QVERIFY(score(readImage(all / file.filename()).image, readImage(file).image, nullptr, at::kCPU).psnr > 25);
}

void TestCommands::reportsARunsHealth() {
    Burnish burnish;
    QCOMPARE(burnish.run("train --data images --out run --set steps=8 --set groups.unet.lr=1e-4 --set preview.steps=2"),
             0);
    VERIFY_CONTAINS(burnish.messages, "The run has made progress: the fixed-noise loss on the training images is");
    VERIFY_CONTAINS(burnish.messages, "Samples against their targets: PSNR");
    QCOMPARE(burnish.run("health run --json"), 0);
    const auto report = burnish.printedJson();
    QCOMPARE(report["course"].get<std::string>(), "learning");
    QCOMPARE(report["scores"][1]["step"].get<int>(), 8);
    QVERIFY(report["groups"][1]["update_ratio"] > 0 && report["timesteps"].size() > 10);
    QVERIFY(isFile(report["hardest"][0]["path"].get<std::string>()));
    QVERIFY(!burnish.messages.contains("warning"));

    std::string lines = contentOf(burnish.scratch / "run/metrics.jsonl");
    burnish.scratch.write("run/metrics.jsonl", lines.insert(lines.find("{\"step\":3"), "damaged"));
    QCOMPARE(burnish.run("health run"), 0);
    VERIFY_CONTAINS(burnish.messages, "metrics.jsonl has no readable line for 1 step");
}

REGISTER_SUITE(TestCommands)
#include "test_commands.moc"
