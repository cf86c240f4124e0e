#include "session/queue_scheduler.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

class TestQueueScheduler : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void goesOnAfterAFailureAndRetriesOnRequest();
    void aStopPausesAndTheRunResumesFirst();
    void tracksTheCurrentRunThroughReordersAndMoves();
    void defersToOtherProcesses();
    void namesAndFoldersAreUnique();
};

namespace {

// Running, with the runs a, b and c.
QueueScheduler threeQueuedRuns() {
    QueueScheduler queue({{"a", "steps: 1"}, {"b", "steps: 2"}, {"c", "steps: 3"}});
    queue.setRunning(true);
    return queue;
}

QueueScheduler::Job startNextAt(QueueScheduler& queue, const fs::path& folder, std::optional<RunStatus> status = {}) {
    return queue.start(queue.next().value(), {folder, status});
}

} // namespace

void TestQueueScheduler::goesOnAfterAFailureAndRetriesOnRequest() {
    QueueScheduler queue = threeQueuedRuns();
    const auto first = std::get<TrainRequest>(startNextAt(queue, "/a"));
    QVERIFY(first.folder == "/a" && first.from.empty() && first.draft.layOver({}).steps == 1);
    QVERIFY(!queue.next()); // One at a time.
    QVERIFY(queue.apply(RunFailed{badInput("Problem.", "Remedy.")}));
    QCOMPARE(queue.runs()[0].outcome, "Problem. Remedy.");
    QVERIFY(queue.runs()[0].folder.empty()); // It made no step.

    for (const char* folder : {"/b", "/c"}) {
        startNextAt(queue, folder);
        QVERIFY(!queue.apply(StepFinished()) && queue.apply(RunEnded{1, Ending::Finished}));
    }
    QVERIFY(!queue.next() && !queue.isRunning());
    QVERIFY(queue.runs()[2].folder == "/c" && queue.runs()[2].state == QueuedRun::State::Finished);

    queue.retry(0);
    queue.clearEnded();
    QVERIFY(queue.runs().size() == 1 && queue.runs()[0].outcome.empty());
    QVERIFY(!queue.next()); // A retry does not unpause it.
}

void TestQueueScheduler::aStopPausesAndTheRunResumesFirst() {
    QueueScheduler queue = threeQueuedRuns();
    startNextAt(queue, "/a");
    queue.apply(StepFinished());
    queue.apply(RunEnded{1, Ending::Stopped});
    QVERIFY(!queue.next() && queue.unfinishedCount() == 3);

    queue.setRunning(true);
    QVERIFY(queue.next() == 0U);
    QVERIFY(std::get<TrainRequest>(startNextAt(queue, "/a", RunStatus::Stopped)).from == "/a");
    queue.apply(RunFailed{failure("Problem.", "Remedy.")});
    QVERIFY(queue.runs()[0].folder == "/a"); // Its earlier steps are there.
}

void TestQueueScheduler::tracksTheCurrentRunThroughReordersAndMoves() {
    QueueScheduler queue = threeQueuedRuns();
    startNextAt(queue, "/a");
    queue.moveDown(0);
    queue.remove(2);
    QVERIFY(queue.apply(RunMoved{"/elsewhere"}) && queue.isTraining(1));
    queue.setRunning(false);
    const RunEnded ended{1, Ending::Finished};
    QVERIFY(queue.apply(ended) && !queue.next());
    QVERIFY(queue.runs()[0].state == QueuedRun::State::Waiting);

    const std::string outcome = queue.runs()[1].outcome;
    QVERIFY(queue.setVerdict("/elsewhere", ended, "Fine.") && queue.setVerdict("/elsewhere", ended, "Fine."));
    QCOMPARE(queue.runs()[1].outcome, outcome + ". Fine.");
    QVERIFY(!queue.setVerdict("/a", ended, "Fine."));
}

void TestQueueScheduler::defersToOtherProcesses() {
    QueueScheduler queue = threeQueuedRuns();
    QVERIFY(std::holds_alternative<std::monostate>(startNextAt(queue, "/a", RunStatus::Finished)));
    QVERIFY(std::get<RunFolder>(startNextAt(queue, "/b", RunStatus::Training)).root == "/b");
    QVERIFY(!queue.markFinished("/b")); // Its own last event will say so.
    queue.detach();
    QVERIFY(!queue.isRunning() && !queue.apply(RunEnded{1, Ending::Finished}));
    QVERIFY(queue.markFinished("/b"));
    QCOMPARE(queue.unfinishedCount(), 1);
}

void TestQueueScheduler::namesAndFoldersAreUnique() {
    const Scratch scratch;
    scratch.write("run-2/file", "");
    QueueScheduler queue({{"a", "", QueuedRun::State::Failed, scratch / "run"}});
    queue.add({"a"});
    queue.add({"a"});
    QCOMPARE(queue.runs()[2].name, "a-3");
    const QueueScheduler::Location location = queue.locate(1, scratch / "run");
    QVERIFY(location.folder == scratch / "run-3" && !location.status);
}

REGISTER_SUITE(TestQueueScheduler)
#include "test_queue_scheduler.moc"
