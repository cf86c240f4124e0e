#include "formats/safetensors.h"
#include "hub/comfy_folder.h"
#include "interop/rename_run.h"
#include "runs/samples.h"
#include "support/exchange.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

class TestRunNames : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void exportsCarryTheNameAndTheSettings();
    void aNewNameOutlivesAResume();
    void aCoverIsTheUsersOwnSample();
    void scenesTakeTheTrigger_data();
    void scenesTakeTheTrigger();
    void aTriggerFromTheCaptionsStaysOutOfSamples();
    void comfyFolderIsFoundFromNearIt();
};

namespace {

constexpr const char* twoLoras = "groups=[{name: u, match: 'unet.*.to_q', rank: 2, lr: 0.003},"
                                 " {name: t, match: 'text_encoder.*.fc1', rank: 2, lr: 0.0005}]";

std::string exportError(const ExportRequest& request) {
    try {
        exportTo(request, [](const Notice&) {}, [](const std::string&, int64_t, int64_t) {});
        return "";
    } catch (const Error& error) {
        return error.problem();
    }
}

} // namespace

void TestRunNames::exportsCarryTheNameAndTheSettings() {
    TinyRun run({twoLoras, "name=my dög", "optimizer.name=lion"});
    QCOMPARE(run.train(), "");
    const Metadata metadata =
        SafetensorsFile(run.folder.exportsFolder() / "my dög-step-00000004.safetensors").metadata();
    for (const auto& [key, value] : Metadata{{"modelspec.title", "my dög"},
                                             {"ss_output_name", "my dög"},
                                             {"ss_optimizer", "Lion"},
                                             {"ss_steps", "4"},
                                             {"ss_epoch", "2"},
                                             {"ss_lr_scheduler", "cosine"},
                                             {"ss_resolution", "(32, 32)"},
                                             {"ss_sd_model_name", "mini-sd"}})
        QCOMPARE(metadata.at(key), value);
    QCOMPARE(std::stod(metadata.at("ss_learning_rate")), 0.003);
    QCOMPARE(std::stod(metadata.at("ss_text_encoder_lr")), 0.0005);
    VERIFY_CONTAINS(TinyRun({"name=../up"}).train(), "`name` cannot be `../up`");
}

void TestRunNames::aNewNameOutlivesAResume() {
    TinyRun run({twoLoras, "name=first", "save={every_steps: 1, keep: 0}"});
    QCOMPARE(run.train(2), "");
    const NamedTensors before = SafetensorsFile(run.folder.exportOf(2)).readAll();
    renameRun(run.folder, "second");
    QVERIFY_THROWS_EXCEPTION(Error, renameRun(run.folder, "a/b"));
    QCOMPARE(run.resume({}, 3), "");
    QCOMPARE(entriesOf(run.folder.exportsFolder()).size(), 3);
    const SafetensorsFile renamed(run.folder.exportsFolder() / "second-step-00000002.safetensors");
    QCOMPARE(renamed.metadata().at("modelspec.title"), "second");
    for (const auto& [name, tensor] : before)
        QVERIFY(renamed.read(name).equal(tensor));

    QCOMPARE(run.perform({.from = run.folder.checkpoint(1)}), "");
    QCOMPARE(RunFolder{run.scratch / "run-from-1"}.name(), "second-from-1");
    QCOMPARE(run.resume({"name=third"}), "");
    QVERIFY(isFile(run.folder.exportsFolder() / "third-step-00000001.safetensors"));
}

void TestRunNames::aCoverIsTheUsersOwnSample() {
    TinyRun run({twoLoras, "preview.prompts=[rain, sun]"});
    QCOMPARE(run.train(), "");
    ExportRequest request{.source = run.folder.root, .out = run.scratch / "dog.v1.safetensors", .withCover = true};
    QCOMPARE(exportError(request), "");
    const ImageFile cover = readImage(run.scratch / "dog.v1.preview.png");
    QVERIFY(cover.image == readImage(run.folder.sample(4, 2)).image && cover.text.empty());

    fs::remove(request.out);
    VERIFY_CONTAINS(exportError(request), "dog.v1.preview.png already exists");
    request.overwrite = true;
    writeScores(run.folder, 4, {{2, {.nearness = 0.99, .copyLimit = 0.9}}});
    QCOMPARE(exportError(request), "");
    QVERIFY(readImage(run.scratch / "dog.v1.preview.png").image == readImage(run.folder.sample(4, 3)).image);
    fs::remove(request.out);
    fs::remove_all(run.folder.samplesFolder());
    VERIFY_CONTAINS(exportError(request), "no sample");
    QVERIFY(!isFile(request.out));
}

void TestRunNames::scenesTakeTheTrigger_data() {
    QTest::addColumn<QString>("goal");
    QTest::addColumn<QString>("trigger");
    QTest::addColumn<QString>("firstScene");
    QTest::newRow("subject") << "subject" << "zxy dog" << "a photo of zxy dog on a snowy mountain at sunset";
    QTest::newRow("subject with no trigger") << "subject" << "" << "";
    QTest::newRow("style") << "style" << "zxy" << "zxy, a lighthouse on a cliff in a storm";
    QTest::newRow("style with no trigger") << "style" << "" << "a lighthouse on a cliff in a storm";
}

void TestRunNames::scenesTakeTheTrigger() {
    QFETCH(const QString, goal);
    QFETCH(const QString, trigger);
    TinyRun run({"steps=1", "preview.pictures=0", "goal=" + goal.toStdString(),
                 "data.0.trigger='" + trigger.toStdString() + "'"});
    QCOMPARE(run.train(), "");
    const std::vector<SampleSlot> sampled = run.all<RunStarted>().front().sampleSlots;
    QTEST(sampled.empty() ? "" : toQString(sampled.front().prompt), "firstScene");
    QCOMPARE(readSamples(run.folder, 1).size(), sampled.size());
    QCOMPARE(run.notices().find("no trigger words") != std::string::npos, sampled.empty());
}

void TestRunNames::aTriggerFromTheCaptionsStaysOutOfSamples() {
    TinyRun run({"steps=1", "goal=subject", "preview.pictures=0", "preview.prompts=['[trigger] asleep', rain]"});
    for (const fs::path& file : entriesOf(run.scratch.copy(exampleImages(), "jane")))
        if (file.extension() == ".txt")
            run.scratch.write(file, "Jane Doe, " + contentOf(file));
    run.request.draft.addData({run.scratch / "jane"});
    QCOMPARE(run.train(), "");
    QCOMPARE(readSamples(run.folder, 1).at(3).file.text["prompt"], "Jane Doe asleep");
    for (const size_t slot : {0, 3})
        QVERIFY(!readImage(run.folder.sample(1, slot)).text.contains("prompt"));
    QCOMPARE(readImage(run.folder.sample(1, 4)).text["prompt"], "rain");
}

void TestRunNames::comfyFolderIsFoundFromNearIt() {
    const Scratch scratch;
    for (const char* folder : {"portable/ComfyUI/models/loras", "portable/ComfyUI/output"})
        createFolder(scratch / folder);
    for (const char* given :
         {"portable", "portable/ComfyUI/", "portable/ComfyUI/models", "portable/ComfyUI/models/loras"})
        QCOMPARE(findComfyFolder(scratch / given), scratch / "portable/ComfyUI");
    for (const char* given : {"", "portable/ComfyUI/output", "portable/ComfyUI/models/missing"})
        QVERIFY_THROWS_EXCEPTION(Error, findComfyFolder(scratch / given));
}

REGISTER_SUITE(TestRunNames)
#include "test_run_names.moc"
