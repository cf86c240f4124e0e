#include "runs/checkpoint_lookup.h"
#include "runs/metrics.h"
#include "support/studio.h"
#include "ui/theme.h"

#include <QAbstractItemModelTester>
#include <QSignalSpy>

using namespace burnish;
using namespace burnish::testing;

class TestQueuePage : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void variesASettingAndGoesOnAfterAFailure();
    void viewedRunNamesItsModelOnceThatIsRead();
    void runsOfOneNameAreToldApart();
    void survivesARestartAndResumes();
    void aDamagedQueueIsExplainedAndKept_data();
    void aDamagedQueueIsExplainedAndKept();
};

namespace {

QString statesOf(Studio& studio) {
    QStringList states;
    for (int row = 0; row < studio.workspace().queue.rowCount(); ++row)
        states << studio.workspace().queue.index(row, RunQueue::State).data().toString();
    return states.join(", ");
}

bool vary(Studio& studio, const char* field, const QString& values) {
    if (!studio.awaitReady())
        return false;
    studio.find<QWidget>(field).setFocus();
    return studio.press("vary") && studio.type("varyValues", values);
}

} // namespace

void TestQueuePage::initTestCase() {
    applyTheme();
}

void TestQueuePage::variesASettingAndGoesOnAfterAFailure() {
    Studio studio;
    const QAbstractItemModelTester tester(&studio.workspace().queue);
    studio.drop(studio.tinyRecipe("steps: 2"));
    QVERIFY(vary(studio, "resolution field", "16\nwide"));
    VERIFY_CONTAINS(studio.text("invalid"), "cannot be “wide”");
    QVERIFY(studio.shown<QPushButton>("confirm") == nullptr);
    QVERIFY(studio.type("varyValues", "16\n24\n30\n40") && studio.press("confirm"));
    QCOMPARE(statesOf(studio), "Waiting, Waiting, Waiting, Waiting");

    const RunQueue& queue = studio.workspace().queue;
    studio.click("queued", queue.index(2, 0));
    QVERIFY(studio.press("moveUp"));
    studio.click("queued", queue.index(3, 0));
    QTest::keyClick(&studio.find<QTreeView>("queued"), Qt::Key_Delete);
    QVERIFY(studio.press("toggleQueue"));
    QTRY_COMPARE_WITH_TIMEOUT(statesOf(studio), "Done, Failed, Done", 2 * patience);
    VERIFY_CONTAINS(queue.runs().at(1).outcome, "multiple of 4");
    QVERIFY(queue.runs().at(1).folder.empty());
    VERIFY_CONTAINS(queue.runs().at(0).outcome, "Finished 2 steps. ");
    QCOMPARE(storedRecipe(queue.runs().at(2).folder).resolution, 24);
    QCOMPARE(queue.runs().at(2).folder.filename(), "second-grade-resolution-24");
    QTRY_VERIFY_WITH_TIMEOUT(!queue.isRunning(), patience);

    studio.click("queued", queue.index(0, 0));
    QVERIFY(studio.press("viewQueued"));
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("runName"), "mini-sd · " + toQString(queue.runs().at(0).folder.filename()),
                              patience);
    QVERIFY(studio.press("queue"));
    studio.click("queued", queue.index(1, 0));
    QVERIFY(studio.press("retryQueued"));
    QCOMPARE(statesOf(studio), "Done, Waiting, Done");
    QVERIFY(studio.press("clearEnded"));
    QCOMPARE(statesOf(studio), "Waiting");
}

void TestQueuePage::viewedRunNamesItsModelOnceThatIsRead() {
    Studio studio;
    QVERIFY(QSignalSpy(&studio.workspace().queue, &RunQueue::changed).wait(patience));
    studio.workspace().enqueue({{"a", contentOf(studio.tinyRecipe("steps: 1"))}});
    QVERIFY(studio.press("queue") && studio.press("toggleQueue"));
    QTRY_VERIFY_WITH_TIMEOUT(statesOf(studio) == "Done" && !studio.workspace().queue.isRunning(), patience);

    studio.click("queued", studio.workspace().queue.index(0, 0));
    const RunViewModel& run = studio.workspace().run;
    const QSignalSpy cleared(&run, &RunViewModel::cleared);
    QStringList names;
    connect(&run, &RunViewModel::listed, &cleared, [&] {
        if (!cleared.empty())
            names << studio.find<QLabel>("runName").text();
    });
    QVERIFY(studio.press("viewQueued"));
    QTRY_VERIFY_WITH_TIMEOUT(!names.empty(), patience);
    QCOMPARE(names.front(), "mini-sd · " + toQString(run.history().folder.filename()));
}

void TestQueuePage::runsOfOneNameAreToldApart() {
    Studio studio;
    QVERIFY(QSignalSpy(&studio.workspace().queue, &RunQueue::changed).wait(patience));
    studio.workspace().enqueue(
        {{"a", "steps: no"}, {"a", "steps: no"}, {"a", contentOf(studio.tinyRecipe("steps: 1"))}});
    QVERIFY(studio.press("queue") && studio.press("toggleQueue"));
    QTRY_COMPARE_WITH_TIMEOUT(statesOf(studio), "Failed, Failed, Done", patience);
    QVERIFY(!studio.text("problem").isEmpty()); // The next run does not take it away.
}

void TestQueuePage::survivesARestartAndResumes() {
    const Scratch home;
    RunFolder first;
    {
        Studio studio(home / "runs", home.path());
        studio.drop(studio.tinyRecipe("steps: 120\nsave.keep: 0"));
        QVERIFY(vary(studio, "steps field", "120\n2") && studio.press("confirm"));
        connect(&studio.workspace().run, &RunViewModel::progressChanged, &studio.window, [&] {
            if (studio.points() == 1)
                studio.workspace().controller.togglePause();
        });
        QVERIFY(studio.press("toggleQueue"));
        QVERIFY(studio.awaitStatus("Paused"));
        first = {studio.workspace().queue.runs().front().folder};

        Studio second(home / "runs", home.path());
        QVERIFY(second.press("queue"));
        QTRY_VERIFY_WITH_TIMEOUT(second.text("queueProblem").contains("Another Burnish window"), patience);
        QVERIFY(!studio.window.close() && studio.press("saveAndStop"));
        QTRY_VERIFY_WITH_TIMEOUT(!studio.window.isVisible(), patience);
    }
    QVERIFY(!first.checkpoints().contains(120));

    Studio studio(home / "runs", home.path());
    QTRY_COMPARE_WITH_TIMEOUT(statesOf(studio), "To be resumed, Waiting", patience);
    QVERIFY(studio.press("queue") && studio.press("toggleQueue"));
    QTRY_COMPARE_WITH_TIMEOUT(statesOf(studio), "Done, Done", 2 * patience);
    QCOMPARE(first.checkpoints().size(), 3); // The stop, and the samples of steps 100 and 120.
    QCOMPARE(readMetrics(first.metrics()).size(), 120);
}

void TestQueuePage::aDamagedQueueIsExplainedAndKept_data() {
    QTest::addColumn<QString>("content");
    QTest::newRow("cut short") << R"({"format": 1, "ru)";
    QTest::newRow("empty") << "";
    QTest::newRow("newer") << R"({"format": 2, "runs": []})";
    QTest::newRow("no list") << R"({"format": 1, "runs": 3})";
    QTest::newRow("a field missing") << R"({"format": 1, "runs": [{"state": "waiting"}]})";
    QTest::newRow("unknown state") << R"({"format": 1, "runs": [{"state": "late"}]})";
}

void TestQueuePage::aDamagedQueueIsExplainedAndKept() {
    QFETCH(const QString, content);
    const Scratch home;
    const fs::path file = home.write("queue.json", content.toStdString());
    Studio studio({}, home.path());
    QVERIFY(studio.press("queue"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("queueProblem").contains("queue.json"), patience);
    studio.workspace().enqueue({{"a", ""}});
    VERIFY_CONTAINS(studio.text("remedy"), "move it away");
    QCOMPARE(contentOf(file), content.toStdString());
}

REGISTER_SUITE(TestQueuePage)
#include "test_queue_page.moc"
