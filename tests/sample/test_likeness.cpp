#include "core/stopwatch.h"
#include "runs/recommendation.h"
#include "support/local_hub.h"
#include "support/program.h"
#include "support/tiny_dinov2.h"
#include "support/tiny_run.h"

#include <thread>

using namespace burnish;
using namespace burnish::testing;

// Against what tests/reference/check_likeness.py recorded.
class TestLikeness : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void scoreMatchesTransformers();
    void scoreExplainsBadInput();
    void runsScoreEverySampleAndTrainTheSame();
    void captionsOfAFullFineTuneAreNotJudged();
    void weightsAreFetchedOnceAndNotForTheStarter();
    void aRunGoesOnWithoutTheWeights_data();
    void aRunGoesOnWithoutTheWeights();
    void lateWeightsScoreEarlierSamples();
    void stopDoesNotWaitForTheNetwork();
    void recommends_data();
    void recommends();
    void recommendsNothingWithoutScores();
};

namespace {

constexpr const char* dinov2Id = "facebook/dinov2-small";
constexpr const char* ownPrompt = "preview.prompts=[sun]";

bool hasLikenessThroughout(const RunFolder& run) {
    const ScoreHistory history = readScoreHistory(run);
    return !history.empty() && std::ranges::all_of(history, [](const auto& round) {
        return std::ranges::all_of(round.second, [](const auto& slot) { return slot.second.likeness.has_value(); });
    });
}

void stallWeights(LocalHub& hub) {
    hub.meddle([](const ServerRequest& request, ServerReply& reply) {
        if (request.path.ends_with(".safetensors")) {
            reply.bytesSent = 10;
            reply.stalls = true;
        }
    });
}

} // namespace

void TestLikeness::scoreMatchesTransformers() {
    const UsingDinov2 tiny;
    const auto golden = nlohmann::json::parse(contentOf(testsFolder() / "golden/random-dinov2/scores.json"));
    std::string command = "score --data images";
    for (const auto& [name, scores] : golden.items())
        command += concat(" \"", testsFolder() / name, "\"");
    Burnish burnish;
    const nlohmann::json found = burnish.json(toQString(command));
    QVERIFY2(found.size() == golden.size(), qPrintable(burnish.messages));
    QVERIFY(burnish.json(toQString(command)) == found); // From the cache.
    QCOMPARE(burnish.run(toQString(command)), 0);
    const QStringList lines = QString(burnish.process.readAllStandardOutput()).split('\n');
    for (int index = 0; const auto& [name, scores] : golden.items()) {
        QCOMPARE(found[index].size(), 3U);
        QCOMPARE(found[index]["path"].get<std::string>(), (testsFolder() / name).string());
        for (const char* key : {"likeness", "nearest"})
            QVERIFY2(std::abs(found[index][key].get<double>() - scores[key].get<double>()) < 1e-3, name.c_str());
        VERIFY_CONTAINS(lines.at(++index), scores["name"].get<std::string>());
    }
}

void TestLikeness::scoreExplainsBadInput() {
    const LocalHub hub;
    const UsingDinov2 fromHub("");
    Burnish burnish;
    QCOMPARE(burnish.run("score missing.png --data images"), 2);
    VERIFY_CONTAINS(burnish.messages, "There is no image at missing.png");
    QCOMPARE(burnish.run("score images/098df.png --data missing"), 2);
    QVERIFY(hub.server.requests().empty());
    QCOMPARE(burnish.run("score images/098df.png --data images"), 1);
    VERIFY_CONTAINS(burnish.messages, "set BURNISH_DINOV2 to a folder");

    const UsingDinov2 tiny;
    Burnish other;
    other.scratch.write("bad.png", "not an image");
    QCOMPARE(other.run("score bad.png --data images"), 2);
    VERIFY_CONTAINS(other.messages, "bad.png");
}

void TestLikeness::runsScoreEverySampleAndTrainTheSame() {
    const UsingDinov2 tiny;
    const TinyRun::Settings settings{
        loraGroups, ownPrompt, "preview.every_steps=2",
        concat("data=[{path: '", exampleImages(), "'}, {path: '", testsFolder(), "/fixtures/thin', prior: true}]")};
    TinyRun run(settings);
    TinyRun resumed(settings);
    TinyRun unscored(settings);
    unscored.request.draft.addAssignment("preview.likeness=false");
    QCOMPARE(run.train() + resumed.train(2) + unscored.train(), "");
    QCOMPARE(resumed.resume(), "");
    QVERIFY(hasLikenessThroughout(run.folder));
    QVERIFY(readScoreHistory(run.folder) == readScoreHistory(resumed.folder));
    QVERIFY(!meanOf(readScoreHistory(unscored.folder).at(4)).likeness);
    QVERIFY(run.stateAt(4) == unscored.stateAt(4));

    const SampleReady last = run.all<SampleReady>().back();
    const SavedSample saved = readSamples(run.folder, 4).at(2);
    QVERIFY(last.scores == saved.scores && !saved.scores.psnr && saved.scores.sameness);
    QVERIFY(last.nearestImage && last.nearestImage == saved.nearestImage);
    QVERIFY(*saved.nearestImage == cropToFit(readImage(exampleImages() / saved.scores.nearestName).image, {32, 32}));
    VERIFY_CONTAINS(
        QString::fromLatin1(QByteArray::fromStdString(contentOf(entriesOf(run.folder.tensorBoardFolder()).at(0)))),
        "scores/likeness");

    Burnish burnish; // Its `images` has no regularisation images.
    const nlohmann::json scored = burnish.json(toQString(concat("score ", run.folder.sample(4, 2), " --data images")));
    QVERIFY(std::abs(scored.at(0)["likeness"].get<double>() - *saved.scores.likeness) < 1e-5);
    QVERIFY(std::abs(scored.at(0)["nearest"].get<double>() - *saved.scores.nearness) < 1e-5);

    QCOMPARE(burnish.run(toQString(concat("resume ", run.folder.root, " --set steps=6"))), 0);
    const Recommendation recommended = recommendCheckpoint(run.folder).value();
    VERIFY_CONTAINS(burnish.messages, "Samples against the dataset: Likeness 0.");
    VERIFY_CONTAINS(burnish.messages, concat("Step ", recommended.step, " is recommended. ", recommended.reason));
    const nlohmann::json health = burnish.json(toQString(concat("health ", run.folder.root)));
    QCOMPARE(health["recommended"]["step"].get<int64_t>(), recommended.step);
    QCOMPARE(health["scores"][2]["nearest"].get<double>(), *meanOf(readScoreHistory(run.folder).at(4)).nearness);
}

void TestLikeness::captionsOfAFullFineTuneAreNotJudged() {
    const UsingDinov2 tiny;
    TinyRun run({"steps=1"});
    QCOMPARE(run.train(), "");
    QVERIFY(hasLikenessThroughout(run.folder));
    QVERIFY(!run.all<SampleReady>().back().scores.leadsWithLikeness());
    QVERIFY(!recommendCheckpoint(run.folder));
}

void TestLikeness::weightsAreFetchedOnceAndNotForTheStarter() {
    LocalHub hub;
    const UsingDinov2 fromHub("");
    hub.publish(dinov2Id, filesIn(tinyModel("random-dinov2")));
    TinyRun starter({"steps=1", "model=starter"});
    QCOMPARE(starter.train(), "");
    QVERIFY(hub.server.requests().empty() && !hasLikenessThroughout(starter.folder));
    QVERIFY(starter.notices().find("likeness") == std::string::npos);

    TinyRun first({"steps=1"});
    QCOMPARE(first.train(), "");
    const size_t requests = hub.server.requests().size();
    TinyRun second({"steps=1", "model=starter"});
    QCOMPARE(second.train(), "");
    QVERIFY(hasLikenessThroughout(first.folder) && hasLikenessThroughout(second.folder));
    QCOMPARE(hub.server.requests().size(), requests);
}

void TestLikeness::aRunGoesOnWithoutTheWeights_data() {
    QTest::addColumn<QString>("cause");
    QTest::newRow("offline") << "HF_HUB_OFFLINE";
    QTest::newRow("refused") << "403";
    QTest::newRow("hanging") << "still being downloaded";
    QTest::newRow("damaged") << "model.safetensors";
}

void TestLikeness::aRunGoesOnWithoutTheWeights() {
    QFETCH(const QString, cause);
    const std::string row = QTest::currentDataTag();
    LocalHub hub;
    const UsingDinov2 fromHub("");
    RepositoryFiles files = filesIn(tinyModel("random-dinov2"));
    if (row == "damaged")
        files["model.safetensors"].resize(1000);
    hub.publish(dinov2Id, files);
    if (row == "offline")
        qputenv("HF_HUB_OFFLINE", "1");
    if (row == "refused")
        hub.refuseFiles(403, "");
    if (row == "hanging")
        stallWeights(hub);

    TinyRun run({"preview.every_steps=1"});
    const Stopwatch stopwatch;
    QCOMPARE(run.train(), "");
    QVERIFY(stopwatch.seconds() < 50); // A request times out after 60.
    QCOMPARE(toQString(run.notices()).count("without likeness scores"), 1);
    VERIFY_CONTAINS(run.notices(), cause);
    const Scores last = meanOf(readScoreHistory(run.folder).at(4));
    QVERIFY(last.psnr && !last.likeness);
}

void TestLikeness::lateWeightsScoreEarlierSamples() {
    LocalHub hub;
    const UsingDinov2 fromHub("");
    hub.publish(dinov2Id, filesIn(tinyModel("random-dinov2")));
    TinyRun late({ownPrompt, "steps=2"});
    TinyRun prompt({ownPrompt, "steps=2"});
    Channel channel;
    hub.meddle([&](const ServerRequest& request, ServerReply&) {
        if (request.path.ends_with(".safetensors") && catchMoment([&] { return isFile(late.folder.sample(0, 0)); }))
            channel.send(Request::Pause);
    });
    const std::jthread continuing([&] {
        catchMoment([] { return isFetched(dinov2Id); });
        channel.send(Request::Train);
    });
    train(late.request, channel);
    QCOMPARE(prompt.train(), "");
    QVERIFY(hasLikenessThroughout(late.folder));
    QVERIFY(readScoreHistory(late.folder) == readScoreHistory(prompt.folder));
}

void TestLikeness::stopDoesNotWaitForTheNetwork() {
    LocalHub hub;
    const UsingDinov2 fromHub("");
    hub.publish(dinov2Id, filesIn(tinyModel("random-dinov2")));
    stallWeights(hub);
    const TinyRun run;
    Channel channel;
    std::jthread training([&] { train(run.request, channel); });
    QVERIFY(catchMoment([&] { return !hub.server.requests("model.safetensors").empty(); }));
    const Stopwatch stopwatch;
    channel.send(Request::Stop);
    training.join();
    QVERIFY(stopwatch.seconds() < 3);
    QVERIFY(std::holds_alternative<RunEnded>(channel.takeEvents().back()));
}

// The rounds are steps 0, 100, ..., and each has a letter for each sample: `.` is sound, `c` is near a training image,
// and `s` is near another sample. Both are 0.85, which is a copy only where the limit is lower.
void TestLikeness::recommends_data() {
    QTest::addColumn<QList<double>>("likeness");
    QTest::addColumn<QString>("rounds");
    QTest::addColumn<double>("limit");
    QTest::addColumn<int>("pruned");
    QTest::addColumn<int>("step");
    QTest::addColumn<QString>("reason");
    const QList rising{0.2, 0.4, 0.5, 0.6};
    QTest::newRow("still improving") << rising << ".... .... .... ...." << 0.8 << 0 << 300
                                     << "(0.60), from 0.20 untrained, is the highest, and";
    QTest::newRow("past its peak") << QList{0.2, 0.4, 0.6, 0.5} << ".... .... .... ...." << 0.8 << 0 << 200 << "(0.60)";
    QTest::newRow("level, but for noise")
        << QList{0.2, 0.4, 0.6, 0.599} << ".... .... .... ...." << 0.8 << 0 << 300 << "noise of step 200";
    QTest::newRow("copying") << rising << ".... .... .... cc.." << 0.8 << 0 << 200
                             << "step 300, where 2 of 4 samples copy";
    QTest::newRow("a dataset of similar images") << rising << ".... .... .... cc.." << 0.9 << 0 << 300 << "no sign";
    QTest::newRow("one copy in six") << rising << "...... ...... ...... c....." << 0.8 << 0 << 300
                                     << "few of its samples";
    QTest::newRow("the one caption among four prompts")
        << rising << "T.... T.... T.... C...." << 0.8 << 0 << 200 << "1 of 5 samples copies";
    QTest::newRow("collapsing") << rising << ".... .... .ss. .sss" << 0.8 << 0 << 100 << "different prompts";
    QTest::newRow("alike before training") << rising << ".ss. .ss. .ss. .ss." << 0.8 << 0 << 300 << "no sign";
    QTest::newRow("copying at once") << rising << ".... cccc cccc cccc" << 0.8 << 0 << 100 << "earliest";
    QTest::newRow("a passing phase") << rising << ".... .ss. .... ...." << 0.8 << 0 << 300 << "no sign";
    QTest::newRow("a lucky last step") << rising << ".... cccc cccc ...." << 0.8 << 0 << 100 << "earliest";
    QTest::newRow("pruned") << rising << ".... .... .... cc.." << 0.8 << 200 << 100 << "before step 300";
}

void TestLikeness::recommends() {
    QFETCH(const QList<double>, likeness);
    QFETCH(const QString, rounds);
    QFETCH(const double, limit);
    QFETCH(const int, pruned);
    QFETCH(const int, step);
    QFETCH(const QString, reason);
    const Scratch scratch;
    const RunFolder run{scratch.path()};
    for (int64_t index = 0; const QString& round : rounds.split(' ')) {
        StepScores scores;
        for (int slot = 0; slot < round.size(); ++slot)
            scores[slot] = {.psnr = round[slot].isUpper() ? std::optional(20.0) : std::nullopt, // It has a target.
                            .likeness = likeness[index] + ((slot + index) % 2 == 0 ? 0.01 : -0.01),
                            .nearness = round[slot].toLower() == 'c' ? 0.85 : 0.7,
                            .sameness = round[slot] == 's' ? 0.85 : 0.3,
                            .copyLimit = limit};
        const int64_t sampled = 100 * index++;
        createFolder(run.scores(sampled).parent_path());
        writeScores(run, sampled, scores);
        if (sampled != 0 && sampled != pruned)
            createFolder(run.checkpoint(sampled));
    }
    const Recommendation found = recommendCheckpoint(run).value();
    QCOMPARE(found.step, step);
    VERIFY_CONTAINS(found.reason, reason);
}

void TestLikeness::recommendsNothingWithoutScores() {
    const Scratch scratch;
    const RunFolder run{scratch / "run"};
    QVERIFY(!recommendCheckpoint(run));
    createFolder(run.checkpoint(1));
    for (const char* text : {"{", R"({"scores": [{"sample": 0, "likeness": "high", "copy_limit": 0.9}]})",
                             R"({"scores": [{"sample": 0, "likeness": 0.5, "copy_limit": 1}]})"}) {
        scratch.write(run.scores(1), text);
        QVERIFY2(!recommendCheckpoint(run), text);
    }
}

REGISTER_SUITE(TestLikeness)
#include "test_likeness.moc"
