#include "runs/checkpoint_retention.h"
#include "support/tiny_run.h"
#include "train/disk_forecast.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace burnish;
using namespace burnish::testing;

class TestSaving : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void survivesEachFailure_data();
    void survivesEachFailure();
    void goesOnInAnotherFolder();
    void movesAsideWhatTakesItsPlace();
    void keepsThreeOfAFullRun();
    void spreadsAHundredAdaptersOverTheRun();
    void pruningSparesWhatIsPinnedReadOrNeeded();
    void pruningSparesTheBest();
    void forecastsTheDisk();
};

namespace {

// Fails one of the program's writes, syncs, renames and new folders. The trainer's and the background saves' are
// counted apart, since the order between the two threads varies.
struct Faults {
    bool inBackground = false;
    bool forGood = false;
    int failing = -1;
    std::atomic<std::thread::id> trainer;
    std::atomic<int> count = 0;
    std::atomic<bool> struck = false;

    bool strikes() {
        const bool counted = inBackground == (std::this_thread::get_id() != trainer);
        if ((counted && count++ == failing) || (forGood && struck)) {
            struck = true;
            errno = ENOSPC;
            return true;
        }
        return false;
    }
};

std::atomic<Faults*> faults = nullptr;

bool strikes() {
    return faults != nullptr && faults.load()->strikes();
}

TinyRun::Settings settings() {
    return {"steps=3",
            "batch_size=1",
            "resolution=8",
            "ema=0.9",
            "save={every_steps: 1, keep: 1}",
            "preview.every_steps=0",
            "groups={name: a, match: unet.conv_out, rank: 1, lr: 0.1}",
            concat("data=", testsFolder() / "fixtures/messy/loose/phone")};
}

// Trains as the window does, and gives each failed save the answer. Returns the events.
std::vector<Event> attention(TrainRequest request, Faults& plan, const std::function<Answer()>& answer) {
    request.interactive = true;
    Channel channel;
    faults = &plan;
    std::jthread trainer([&] {
        plan.trainer = std::this_thread::get_id();
        train(request, channel);
    });
    std::vector<Event> events;
    while (events.empty() ||
           !(std::holds_alternative<RunEnded>(events.back()) || std::holds_alternative<RunFailed>(events.back()))) {
        for (const Event& event : channel.takeEvents())
            if (std::holds_alternative<SaveFailed>(events.emplace_back(event)))
                channel.send(answer());
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    trainer.join();
    faults = nullptr;
    return events;
}

} // namespace

// These take the place of the C library's, for the whole test program.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
    const bool fails = strikes(); // A write that fails may still leave half of its bytes.
    const ssize_t written = syscall(SYS_pwrite64, descriptor, bytes, fails ? count / 2 : count, offset);
    return fails ? -1 : written;
}

extern "C" int fsync(int descriptor) {
    return strikes() ? -1 : static_cast<int>(syscall(SYS_fsync, descriptor));
}

extern "C" int rename(const char* from, const char* to) noexcept {
    return strikes() ? -1 : static_cast<int>(syscall(SYS_rename, from, to));
}

extern "C" int mkdir(const char* path, mode_t mode) noexcept {
    return strikes() ? -1 : static_cast<int>(syscall(SYS_mkdir, path, mode));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void TestSaving::survivesEachFailure_data() {
    QTest::addColumn<bool>("inBackground");
    QTest::addColumn<bool>("forGood");
    QTest::addColumn<bool>("recovering");
    QTest::newRow("a background save, once") << true << false << false;
    QTest::newRow("a background save, for good") << true << true << false;
    QTest::newRow("the start and the last save, once") << false << false << false;
    QTest::newRow("the start and the last save, for good") << false << true << false;
    QTest::newRow("a recovery from damage, for good") << false << true << true;
}

void TestSaving::survivesEachFailure() {
    QFETCH(const bool, inBackground);
    QFETCH(const bool, forGood);
    QFETCH(const bool, recovering);
    TinyRun unbroken(settings());
    QCOMPARE(unbroken.train(), "");

    int failing = 0;
    for (;; ++failing) {
        TinyRun run(settings());
        if (recovering) {
            QCOMPARE(run.train(1), "");
            damage(run.scratch.copy(run.folder.checkpoint(1), run.folder.checkpoint(2)) / weightsName);
        }
        Faults plan{inBackground, forGood, failing};
        run.events = attention(recovering ? TrainRequest{.from = run.folder.root} : run.request, plan,
                               [&] { return Answer{!forGood}; });
        if (!plan.struck)
            break;

        for (const SaveFailed& failed : run.all<SaveFailed>())
            VERIFY_CONTAINS(failed.error.problem(), "No space left on device");
        for (const RunFailed& failed : run.all<RunFailed>()) {
            VERIFY_CONTAINS(failed.error.problem(), "No space left on device");
            QVERIFY(forGood || run.all<StepFinished>().empty());
        }
        Verifier verifier;
        const RunSummary left = summariseRun(run.folder, &verifier);
        QVERIFY(recovering || std::ranges::all_of(left.checkpoints, &CheckpointSummary::isWhole));
        for (const CheckpointSaved& saved : run.all<CheckpointSaved>())
            QVERIFY(left.newestIntact()->step >= saved.step);

        QCOMPARE(run.folder.exists() ? run.resume() : run.train(), "");
        QVERIFY2(run.stateAt(3) == unbroken.stateAt(3), qPrintable(QString::number(failing)));
        QCOMPARE(lossesOf(run.folder), lossesOf(unbroken.folder));
    }
    qInfo("%d calls failed in turn", failing);
    QVERIFY(failing > 20);
}

void TestSaving::goesOnInAnotherFolder() {
    TinyRun unbroken(settings());
    TinyRun run(settings());
    QCOMPARE(unbroken.train(), "");
    Faults plan{.inBackground = true, .forGood = true, .failing = 24}; // In the second save.
    run.events = attention(run.request, plan, [&] {
        faults = nullptr;
        return Answer{true, run.scratch / "other drive"};
    });
    const RunFolder moved{run.scratch / "other drive/run-continued"};
    QCOMPARE(run.all<RunMoved>().at(0).folder, moved.root);
    QVERIFY(stateOf(moved.checkpoint(3)) == unbroken.stateAt(3));
    QCOMPARE(lossesOf(moved), lossesOf(unbroken.folder));
    QCOMPARE(moved.readRecord().parent->checkpoint, run.folder.checkpoint(1));
    QCOMPARE(run.savedSteps(), std::vector<int64_t>{1});
}

void TestSaving::movesAsideWhatTakesItsPlace() {
    TinyRun unbroken(settings());
    TinyRun other(settings());
    TinyRun run(settings());
    other.request.draft.addAssignment("seed=2");
    QCOMPARE(unbroken.train(), "");
    QCOMPARE(other.train(), "");
    Faults plan{.inBackground = true, .failing = 0};
    run.events = attention(run.request, plan, [&] {
        run.scratch.copy(other.folder.checkpoint(3), run.folder.checkpoint(3));
        return Answer();
    });
    QVERIFY(run.stateAt(3) == unbroken.stateAt(3));
    QVERIFY(stateOf(run.folder.asideFolder() / "step-00000003") == other.stateAt(3));
}

void TestSaving::keepsThreeOfAFullRun() {
    std::vector<CheckpointSummary> checkpoints;
    for (int64_t step = 1; step <= 9; ++step)
        checkpoints.push_back({.step = step});
    checkpoints[1].best = true;
    checkpoints[2].notes.pinned = true;
    checkpoints[3].notes.text = "sharp eyes";
    checkpoints[7].problem = "damaged";
    QCOMPARE(surplusSteps(checkpoints, {}), (std::vector<int64_t>{1, 5}));
    QCOMPARE(surplusSteps(checkpoints, {{.keep = 1}}), (std::vector<int64_t>{1, 5, 6, 7}));
    QVERIFY(surplusSteps(checkpoints, {{.keep = 0}}).empty());
}

void TestSaving::spreadsAHundredAdaptersOverTheRun() {
    std::vector<CheckpointSummary> kept;
    for (int64_t step = 10; step <= 30'000; step += 10) {
        kept.push_back({.step = step, .adaptersOnly = true, .best = step == 570, .notes = {.pinned = step == 580}});
        for (const int64_t surplus : surplusSteps(kept, {}))
            std::erase_if(kept, [&](const CheckpointSummary& each) { return each.step == surplus; });
        QCOMPARE(kept.back().step, step);
        QCOMPARE(std::ssize(kept), std::min<int64_t>(step / 10, 100));
    }
    int64_t previous = 0;
    for (const CheckpointSummary& each : kept)
        QVERIFY(each.step - std::exchange(previous, each.step) <= 600); // Twice an even spacing.
    QCOMPARE(std::ranges::count_if(kept, [](const CheckpointSummary& each) { return each.best || each.notes.pinned; }),
             2);
}

void TestSaving::pruningSparesWhatIsPinnedReadOrNeeded() {
    TinyRun run(settings());
    run.request.draft.addAssignment("steps=30");
    run.request.draft.addAssignment("save.keep=0");
    QCOMPARE(run.train(8), "");
    writeNotes(run.folder.checkpoint(1), {.pinned = true});
    const Checkpoint beingRead = openCheckpoint(run.folder.checkpoint(2), {});
    damage(run.folder.checkpoint(7) / weightsName); // So it is not one of the three.
    QCOMPARE(run.resume({"save.keep=3"}, 9), "");

    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{1, 2, 6, 7, 8, 9}));
}

void TestSaving::pruningSparesTheBest() {
    TinyRun run(settings());
    run.request.draft.addAssignment("steps=100");
    run.request.draft.addAssignment("groups.a.lr=1e-4");
    run.request.draft.addAssignment("save={every_steps: 25, best: false}");
    run.request.draft.addAssignment("validate.hold_out=0.5");
    run.request.draft.addData({exampleImages()});
    QCOMPARE(run.train(50), "");
    QCOMPARE(run.resume({"groups.a.lr=1", "schedule=constant"}), ""); // Which ruins it.
    QCOMPARE(run.savedSteps(), (std::vector<int64_t>{50, 100}));
    QVERIFY(summariseRun(run.folder).checkpoints.front().best);
}

void TestSaving::forecastsTheDisk() {
    TinyRun run({"ema=0.9", "save.every_steps=2", "preview.every_steps=0"});
    Channel channel;
    const DeviceChoice device = chooseDevice("cpu");
    std::unique_ptr<Family> family = openModel(run.request.draft.model(), device.device);
    const RunPlan plan = planRun({run.request.draft}, *family, {device}, channel);
    DiskForecast forecast = forecastDisk(plan, *loadModel(std::move(family), plan, channel), {}, run.scratch.path());
    QCOMPARE(run.train(), "");
    uint64_t bytes = 0;
    for (const CheckpointSaved& saved : run.all<CheckpointSaved>())
        bytes += saved.bytes;
    QVERIFY(std::abs(static_cast<double>(forecast.plannedBytes) / static_cast<double>(bytes) - 1) < 0.02);

    channel.takeEvents();
    forecast.freeBytes = forecast.checkpointBytes;
    checkDiskSpace(forecast, plan.recipe, run.scratch.path(), channel);
    VERIFY_CONTAINS(describe(std::get<NoticeGiven>(channel.takeEvents().at(0)).notice), "lower `save.keep`");
    --forecast.freeBytes;
    QVERIFY_THROWS_EXCEPTION(Error, checkDiskSpace(forecast, plan.recipe, run.scratch.path(), channel));
}

REGISTER_SUITE(TestSaving)
#include "test_saving.moc"
