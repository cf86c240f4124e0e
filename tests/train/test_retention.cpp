#include "runs/checkpoint_retention.h"
#include "runs/samples.h"
#include "session/plan_views.h"
#include "session/setup_queries.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

// What a run keeps with default settings, and what it does when its folder is tampered with.
class TestRetention : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void everyStepWithSamplesHasACheckpoint_data();
    void everyStepWithSamplesHasACheckpoint();
    void thePlanGivesTheExportsSize_data();
    void thePlanGivesTheExportsSize();
    void samplesOutlastTheHundred();
    void aFullRunKeepsWhatItsDiskAllows();
    void whatWasAskedForStays();
    void aMovedRunLeavesItsSuccessorAlone();
    void anotherRunsCheckpointIsNotPruned();
    void aDeletedRunGoesOnBesideItself_data();
    void aDeletedRunGoesOnBesideItself();
    void onlyHeldOutImagesMakeABest();
    void trainingMoreRestartsADecayedRate();
    void aStopWaitsForOneMicroBatch_data();
    void aStopWaitsForOneMicroBatch();
    void imagesHoldNoCaptionOfTheDataset();
};

namespace {

constexpr const char* oneLora = "groups={name: a, match: unet.conv_out, rank: 1, lr: 0.01}";

// A run on a thread of its own, as the window has it.
class LiveRun : public TinyRun {
public:
    using TinyRun::TinyRun;
    ~LiveRun() { channel.detach(); }
    LiveRun(const LiveRun&) = delete;
    LiveRun& operator=(const LiveRun&) = delete;

    void start() {
        m_trainer = std::jthread([this] { burnish::train(request, channel); });
    }

    template <class Wanted>
    bool await(const std::function<bool(const Wanted&)>& isIt = [](const Wanted&) { return true; }) {
        return catchMoment([&] {
            std::ranges::move(channel.takeEvents(), std::back_inserter(events));
            for (; m_seen < events.size(); ++m_seen)
                if (const auto* event = std::get_if<Wanted>(&events[m_seen]); event != nullptr && isIt(*event))
                    return true;
            return false;
        });
    }

    // Gives the last step made.
    int64_t pauseAfterAStep() {
        const bool hasStepped = await<StepFinished>();
        channel.send(Request::Pause);
        return hasStepped && await<RunPaused>() ? all<StepFinished>().back().metrics.step : 0;
    }

    bool stopAfter(int64_t step) {
        channel.send(Request::Train);
        const bool isThere = await<StepFinished>([&](const StepFinished& each) { return each.metrics.step >= step; });
        channel.send(Request::Stop);
        return isThere && await<RunEnded>();
    }

    Channel channel;

private:
    size_t m_seen = 0;
    std::jthread m_trainer;
};

TinyRun::Settings endless(const char* saving) {
    return {oneLora, "steps=100000", "batch_size=1", "resolution=8", "preview.every_steps=0", saving};
}

} // namespace

void TestRetention::everyStepWithSamplesHasACheckpoint_data() {
    QTest::addColumn<QByteArray>("groups");
    QTest::newRow("a LoRA") << QByteArray(oneLora);
    QTest::newRow("a full fine-tune") << QByteArray("groups={name: a, method: full, match: unet.conv_out}");
}

void TestRetention::everyStepWithSamplesHasACheckpoint() {
    QFETCH(const QByteArray, groups);
    TinyRun run({groups.toStdString(), "steps=11", "batch_size=1", "preview={every_steps: 2, pictures: 1}"});
    const ModelPlan plan = planModel(run.request.draft);
    QCOMPARE(run.train(), "");
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{2, 4, 6, 8, 10, 11}));
    QCOMPARE(checkpointsKept(plan, 11, 16, UINT64_MAX), 6);
    QCOMPARE(describeDiskShortage(plan, 11, 16, UINT64_MAX), "");
    VERIFY_CONTAINS(describeDiskShortage(plan, 11, 16, 4 * plan.checkpointBytes),
                    plan.exportBytes > 0 ? "the checkpoints need" : "keeps 3 of its 6");
    QCOMPARE(isFile(run.folder.exportOf(2)), plan.exportBytes > 0);
}

void TestRetention::thePlanGivesTheExportsSize_data() {
    QTest::addColumn<QByteArray>("groups");
    QTest::newRow("tiny-sd1") << QByteArray("groups={name: a, match: 'unet.*.attn?.to_*', rank: 16}");
    QTest::newRow("tiny-flux1") << QByteArray("groups={name: a, match: 'transformer.*_blocks.*', rank: 16}");
    QTest::newRow("tiny-klein") << QByteArray("groups={name: a, match: ['*.to_q', '*.to_v'], rank: 16}");
}

void TestRetention::thePlanGivesTheExportsSize() {
    QFETCH(const QByteArray, groups);
    TinyRun run({groups.toStdString(), "steps=2", "batch_size=1", "preview.every_steps=0"});
    run.request.draft.addLiteral("model", tinyModel(QTest::currentDataTag()), "the test");
    QCOMPARE(run.train(), "");
    const auto planned = static_cast<double>(planModel(run.request.draft).exportBytes);
    const double ratio = planned / static_cast<double>(stampOf(run.folder.exportOf(2)).bytes);
    QVERIFY2(std::abs(ratio - 1) < 0.08, toText(ratio).c_str());
}

void TestRetention::samplesOutlastTheHundred() {
    std::vector<CheckpointSummary> checkpoints;
    for (int64_t step = 1; step <= 400; ++step)
        checkpoints.push_back({.step = step, .adaptersOnly = true, .sampleStep = step - step % 2});
    const std::vector<int64_t> surplus = surplusSteps(checkpoints, {});
    QCOMPARE(std::ssize(surplus), 100);
    QVERIFY(std::ranges::all_of(surplus, [](int64_t step) { return step % 2 == 1; }));
}

void TestRetention::aFullRunKeepsWhatItsDiskAllows() {
    std::vector<CheckpointSummary> checkpoints;
    for (int64_t step = 1; step <= 8; ++step)
        checkpoints.push_back({.step = step, .sampleStep = step});
    for (const auto& [capacity, kept] : {std::pair(16, 8), {9, 4}, {4, 3}, {3, 2}, {2, 1}}) {
        const Retention retention{.capacity = capacity};
        QCOMPARE(8 - std::ssize(surplusSteps(checkpoints, retention)), kept);
        QCOMPARE(retention.keptCount(8, 8, false), kept);
    }
    QCOMPARE(surplusSteps(checkpoints, {.capacity = 8}), (std::vector<int64_t>{1, 3, 5, 7}));
}

void TestRetention::whatWasAskedForStays() {
    LiveRun run(endless("save={every_steps: 7, keep: 1}"));
    run.start();
    const int64_t asked = run.pauseAfterAStep();
    run.channel.send(TrainerCommand{TrainerCommand::Kind::Save});
    QVERIFY(catchMoment([&] { return readNotes(run.folder.checkpoint(asked)).pinned; }));
    QVERIFY(run.stopAfter(asked + 15));
    QCOMPARE(run.savedSteps(), (std::vector{asked, run.all<RunEnded>().front().step}));
    QVERIFY(isFile(run.folder.exportOf(asked)));
}

void TestRetention::aMovedRunLeavesItsSuccessorAlone() {
    LiveRun first(endless("save={every_steps: 1, keep: 1}"));
    first.start();
    const int64_t paused = first.pauseAfterAStep();
    const RunFolder moved{first.scratch / "moved"};
    fs::rename(first.folder.root, moved.root);
    QVERIFY(first.await<RunMoved>([&](const RunMoved& move) { return move.folder == moved.root; }));

    TinyRun second({oneLora, "steps=3", "save={every_steps: 1, keep: 0}"});
    second.request.folder = first.folder.root;
    QCOMPARE(second.train(), "");
    const auto before = snapshotOf(first.folder.root);
    QVERIFY(first.stopAfter(paused + 5));
    QVERIFY(snapshotOf(first.folder.root) == before);

    const int64_t last = first.all<RunEnded>().front().step;
    QCOMPARE(first.all<CheckpointSaved>().back().folder, moved.checkpoint(last));
    QCOMPARE(openCheckpoint(moved.root, {}).manifest.step, last);
    QVERIFY(isFile(moved.root / "exports" / concat("moved-", moved.checkpoint(last).filename(), ".safetensors")));
    QCOMPARE(std::ssize(readMetrics(moved.metrics())), last);
}

void TestRetention::anotherRunsCheckpointIsNotPruned() {
    TinyRun other(endless("save.keep=1"));
    TinyRun run(endless("save.keep=1"));
    QCOMPARE(other.train(1), "");
    QCOMPARE(run.train(2), "");
    run.scratch.copy(other.folder.checkpoint(1), run.folder.checkpoint(1));
    QCOMPARE(run.resume({}, 3), "");
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{1, 3}));
}

void TestRetention::aDeletedRunGoesOnBesideItself_data() {
    QTest::addColumn<QString>("how");
    for (const char* how : {"removed", "emptied", "trashed"})
        QTest::newRow(how) << how;
}

void TestRetention::aDeletedRunGoesOnBesideItself() {
    QFETCH(const QString, how);
    LiveRun run(endless("save.every_minutes=0"));
    run.start();
    const int64_t step = run.pauseAfterAStep();
    if (how == "removed")
        fs::remove_all(run.folder.root);
    else if (how == "emptied")
        std::ranges::for_each(entriesOf(run.folder.root), removeQuietly);
    else
        fs::rename(run.folder.root, run.scratch.write("Trash/files/other", "").replace_filename("run"));

    const RunFolder beside{run.scratch / "run-continued"};
    QVERIFY(run.await<CheckpointSaved>()); // While it is still paused.
    VERIFY_CONTAINS(run.notices(), concat(run.folder.root, " has been deleted"));
    QVERIFY(run.all<SaveFailed>().empty());
    QCOMPARE(openCheckpoint(beside.root, {}).manifest.step, step);
    QVERIFY(run.stopAfter(step + 1));
    QCOMPARE(run.all<RunMoved>().size(), 1U);
    QCOMPARE(run.perform({.stopAt = run.all<RunEnded>().front().step + 1, .from = beside.root}), "");
}

void TestRetention::onlyHeldOutImagesMakeABest() {
    for (const bool holdsOut : {false, true}) {
        TinyRun run({oneLora, "save.every_steps=2", holdsOut ? "validate.hold_out=0.25" : "validate.patience=9"});
        QCOMPARE(run.train(), "");
        QCOMPARE(std::ranges::count(summariseRun(run.folder).checkpoints, true, &CheckpointSummary::best), holdsOut);
        const std::string stage = holdsOut ? "Measuring the validation loss" : "Measuring the fixed-noise loss";
        QVERIFY(std::ranges::count(run.all<StageReached>(), stage, &StageReached::activity) > 0);
    }
}

void TestRetention::trainingMoreRestartsADecayedRate() {
    TinyRun run(endless("steps=30"));
    QCOMPARE(run.train(), "");
    const auto ratesAfter = [&](const char* fork, const TinyRun::Settings& changes) {
        std::vector<double> rates;
        if (run.perform({.folder = run.scratch / fork, .from = run.folder.root}, changes).empty())
            for (const StepFinished& step : run.all<StepFinished>())
                rates.push_back(std::round(1e6 * step.metrics.learningRate));
        return rates;
    };
    // A cosine over the four new steps, and then the last four of a cosine over 34.
    QCOMPARE(ratesAfter("restarted", {"steps=34"}), (std::vector<double>{10'000, 8536, 5000, 1464}));
    QCOMPARE(ratesAfter("stretched", {"steps=34", "schedule.from_step=0"}), (std::vector<double>{338, 191, 85, 21}));
    QCOMPARE(ratesAfter("held", {"steps=32", "schedule=constant"}), (std::vector<double>{10'000, 10'000}));

    QCOMPARE(run.perform({.from = run.scratch / "stretched"}, {"steps=36"}), ""); // That held for one resume.
    QCOMPARE(run.all<StepFinished>().front().metrics.learningRate, 0.01);

    QCOMPARE(run.resume({"steps=34"}, 32), "");
    QCOMPARE(run.resume(), "");
    QVERIFY(run.stateAt(34) == stateOf(RunFolder{run.scratch / "restarted"}.checkpoint(34)));
    RecipeDraft reused;
    reused.addFile(run.folder.recipe());
    QCOMPARE(reused.withoutSettled().resolveStored().schedule.fromStep, 0);
}

void TestRetention::aStopWaitsForOneMicroBatch_data() {
    QTest::addColumn<bool>("inValidation");
    QTest::newRow("in a step") << false;
    QTest::newRow("in a validation") << true;
}

void TestRetention::aStopWaitsForOneMicroBatch() {
    QFETCH(const bool, inValidation);
    const TinyRun::Settings settings{oneLora,
                                     "steps=3",
                                     "resolution=8",
                                     "micro_batch=1",
                                     "data.0.repeats=20",
                                     "preview.every_steps=0",
                                     inValidation ? "batch_size=1" : "batch_size=240",
                                     inValidation ? "validate={every_steps: 1, draws: 240}" : "validate.every_steps=0"};
    TinyRun unbroken(settings);
    LiveRun run(settings);
    QCOMPARE(unbroken.train(), "");
    run.start();
    QVERIFY(inValidation ? run.await<RunStarted>() && run.await<StageReached>() : run.await<StepFinished>());
    QTest::qSleep(30); // So that it is past the check between two steps.
    run.channel.send(Request::Stop);
    QVERIFY(run.await<RunEnded>());
    QCOMPARE(run.savedSteps(), std::vector<int64_t>{1});
    QVERIFY(!readMetrics(run.folder.metrics()).back().validation);

    QCOMPARE(run.resume(), "");
    QVERIFY(run.stateAt(3) == unbroken.stateAt(3));
    QCOMPARE(lossesOf(run.folder), lossesOf(unbroken.folder));
}

void TestRetention::imagesHoldNoCaptionOfTheDataset() {
    TinyRun run({oneLora, "steps=2", "data.0.trigger=private words", "preview.prompts=[my prompt]"});
    QCOMPARE(run.train(), "");
    for (const fs::path& file : {run.folder.sample(2, 0), run.folder.sample(0, 1), run.folder.target(0)})
        for (const auto& [key, text] : readImage(file).text)
            QVERIFY2(text.find("private") == std::string::npos, key.c_str());
    QCOMPARE(readImage(run.folder.sample(2, 2)).text["prompt"], "my prompt");
    QCOMPARE(readSamples(run.folder, 2).at(0).file.text["prompt"], "private words, capital");
    QCOMPARE(suggestedPrompts(run.folder).at(0).prompt.text, "my prompt");
}

REGISTER_SUITE(TestRetention)
#include "test_retention.moc"
