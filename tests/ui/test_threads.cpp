#include "support/studio.h"
#include "ui/theme.h"

#include <QThreadPool>
#include <latch>

using namespace burnish;
using namespace burnish::testing;

class TestThreads : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void supersededWorkIsDropped();
    void twoWindowsSteerOneRun();
};

void TestThreads::initTestCase() {
    applyTheme();
}

void TestThreads::supersededWorkIsDropped() {
    BackgroundJob job;
    std::latch started(1);
    std::latch release(1);
    std::vector<int> results;
    const auto keep = [&](int result) { results.push_back(result); };
    job.start(
        [&](const auto&) {
            started.count_down();
            release.wait();
            return 1;
        },
        keep);
    started.wait();
    job.start([](const auto&) { return 2; }, keep);
    release.count_down();
    QThreadPool::globalInstance()->waitForDone();
    QTRY_VERIFY_WITH_TIMEOUT(!job.isRunning(), patience);
    QCOMPARE(results, std::vector{2});
}

// Every thread is at work: the window's, the trainer's, the saver's, a follower's and those of the jobs.
void TestThreads::twoWindowsSteerOneRun() {
    Studio owner;
    owner.drop(owner.tinyRecipe(
        "steps: 100000\nsave.every_steps: 2\npreview.every_steps: 3\ngroups: {name: a, match: unet.conv_out}"));
    QVERIFY(owner.press("enqueue") && owner.press("queue") && owner.press("toggleQueue") && owner.press("train"));
    QTRY_VERIFY_WITH_TIMEOUT(owner.points() > 3, patience);
    Studio watcher;
    watcher.drop(owner.onlyRun().root);
    QVERIFY(watcher.press("pause") && owner.awaitStatus("Paused"));

    for (Studio* studio : {&owner, &watcher}) {
        studio->selectTab("runViews", 2);
        QVERIFY(studio->press("saveNow") && studio->press("sampleNow") && studio->type("newPrompt", "sun\n"));
    }
    QTRY_COMPARE_WITH_TIMEOUT(watcher.workspace().run.samples().rowCount(), 4, patience);
    const int paused = owner.points();
    QVERIFY(owner.press("pause"));
    QTRY_VERIFY_WITH_TIMEOUT(watcher.points() > paused + 3, patience);
    QVERIFY(watcher.press("stop") && owner.awaitStatus("Stopped") && watcher.awaitStatus("Stopped"));
    QCOMPARE(watcher.points(), owner.points());
    QCOMPARE(watcher.text("valLoss"), owner.text("valLoss"));
}

REGISTER_SUITE(TestThreads)
#include "test_threads.moc"
