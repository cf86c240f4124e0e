#include "runs/metrics.h"
#include "support/rental.h"
#include "support/studio.h"
#include "ui/remote/ssh_prompt_dialog.h"
#include "ui/theme.h"

using namespace burnish;
using namespace burnish::testing;

class TestRemoteWindow : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void followsARunAcrossARestart();
    void staysAliveWhileTheLinkHangs();
    void runsTheQueueWithoutTheWindow();
    void pausingTheQueueTakesBackWhatWaits();
    void offersToInstall();
    void asksWhatSshAsks();
};

namespace {

bool openMachineDialog(Studio& studio) {
    if (!QTest::qWaitFor([&] { return studio.window.findChild<QAction*>("addMachine") != nullptr; }, patience))
        return false;
    studio.find<QAction>("addMachine").trigger();
    return studio.type("address", "ssh rental");
}

bool addRental(Studio& studio, const QString& shutdownCommand = {}) {
    return openMachineDialog(studio) && studio.type("shutdown", shutdownCommand) && studio.press("perform") &&
           studio.awaitOutcome("rental is ready") && studio.press("perform");
}

bool hasEnded(const fs::path& job) {
    return !holderOf({job});
}

QString queueStates(Studio& studio) {
    QStringList states;
    for (int row = 0; row < studio.workspace().queue.rowCount(); ++row)
        states << studio.workspace().queue.index(row, RunQueue::State).data().toString();
    return states.join(", ");
}

bool queueTwice(Studio& studio, const std::string& settings) {
    studio.drop(studio.tinyRecipe(settings));
    if (!studio.awaitReady())
        return false;
    studio.workspace().commands.enqueue->trigger();
    studio.workspace().commands.enqueue->trigger();
    return studio.press("queue") && studio.press("toggleQueue") &&
           QTest::qWaitFor([&] { return queueStates(studio) == "Training on rental, Waiting on rental"; }, patience);
}

} // namespace

void TestRemoteWindow::initTestCase() {
    applyTheme();
}

void TestRemoteWindow::followsARunAcrossARestart() {
    Rental rental;
    rental.link.delayMilliseconds = 50;
    const Scratch home;
    int seen = 0;
    {
        Studio studio(home / "runs", home.path());
        QVERIFY(addRental(studio));
        QCOMPARE(studio.find<QToolButton>("device").text(), "Runs will use: CPU on rental");
        studio.drop(studio.tinyRecipe("steps: 100000"));
        QVERIFY(studio.press("start"));
        QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 2, patience);
        QTRY_VERIFY_WITH_TIMEOUT(studio.workspace().run.samples().rowCount() > 0, patience);
        VERIFY_CONTAINS(studio.find<QPlainTextEdit>("log").toPlainText(), "The run is on rental");
        QVERIFY(studio.window.close());
        seen = studio.points();
    }
    Studio studio(home / "runs", home.path());
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > seen + 2, patience);
    QVERIFY(studio.press("pause") && studio.awaitStatus("Paused"));
    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped at step"));
    const RunFolder mirror{studio.workspace().run.history().folder};
    QCOMPARE(mirror.checkpoints().rbegin()->first, studio.points());
    QCOMPARE(std::ssize(readMetrics(mirror.metrics())), studio.points());
    QTRY_COMPARE(studio.text("offer-remedy"), "rental can be shut down.");
}

// Were the window's thread to wait for the machine, it would mend the link only after ssh had given up.
void TestRemoteWindow::staysAliveWhileTheLinkHangs() {
    Rental rental;
    Studio studio;
    QVERIFY(addRental(studio));
    studio.drop(studio.tinyRecipe("steps: 100000"));
    QVERIFY(studio.press("start"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    rental.link.isStalled = true;
    QVERIFY(studio.press("pause"));
    QTest::qWait(500);
    QCOMPARE(studio.workspace().controller.state(), RunState::Pausing);
    rental.link.isStalled = false;
    QVERIFY(studio.awaitStatus("Paused") && studio.press("pause"));
    QVERIFY(!studio.find<QPlainTextEdit>("log").toPlainText().contains("keeps trying"));

    rental.link.isDown = true;
    QTRY_VERIFY_WITH_TIMEOUT(studio.find<QPlainTextEdit>("log").toPlainText().contains("keeps trying"), patience);
    const int seen = studio.points();
    rental.link.isDown = false;
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > seen, patience);
    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped at step"));

    QTRY_COMPARE(studio.text("offer-remedy"), "rental can be shut down.");
    for (const bool comesBack : {true, false}) {
        QVERIFY(studio.press("resumeRun") && studio.awaitStatus("Training on rental"));
        QCOMPARE(studio.text("offer-remedy"), "");
        rental.link.isDown = true;
        QVERIFY(studio.press("stop") && studio.awaitStatus("Out of reach"));
        rental.link.isDown = !comesBack;
        QVERIFY(!comesBack || studio.awaitStatus("Stopped at step"));
    }
    studio.find<QAction>("cpu").trigger();
    QVERIFY(studio.press("resumeRun") && studio.awaitStatus("Training"));
    QVERIFY(studio.workspace().controller.isTraining());
    QVERIFY(studio.press("stop") && studio.awaitStatus("Stopped at step"));

    rental.link.isDown = false; // The next run there stops the one that was left behind.
    studio.find<QAction>("rental").trigger();
    studio.drop(studio.tinyRecipe("steps: 2"));
    QVERIFY(studio.awaitReady());
    studio.workspace().commands.start->trigger();
    QVERIFY(studio.awaitStatus("Finished"));
    QTRY_COMPARE(studio.text("offer-remedy"), "rental can be shut down.");
    QTRY_VERIFY_WITH_TIMEOUT(std::ranges::all_of(entriesOf(rental.folder().jobs()), hasEnded), patience);
}

void TestRemoteWindow::runsTheQueueWithoutTheWindow() {
    const Rental rental;
    const Scratch home;
    createFolder(rental.folder().slot("cpu").parent_path());
    std::optional<File> slot(std::in_place, rental.folder().slot("cpu"), File::Mode::Update);
    QVERIFY(slot->tryLock());
    {
        Studio studio(home / "runs", home.path());
        QVERIFY(addRental(studio, toQString(concat("echo off >> ", home / "shutdowns"))));
        const fs::path images = studio.scratch.copy(exampleImages(), "images");
        const fs::path model = studio.scratch.copy(miniSd(), "model");
        studio.drop(studio.tinyRecipe("steps: 2"));
        QVERIFY(studio.awaitReady());
        const std::string recipe =
            concat("model: ", model, "\ndata: ", images, "\nsteps: 2\nresolution: 32\npreview.steps: 2");
        studio.workspace().enqueue(
            {{"first", recipe}, {"bad", recipe + "\ngroups: [{name: a, match: nothing}]"}, {"last", recipe}});
        QVERIFY(studio.press("toggleQueue"));
        QTRY_COMPARE_WITH_TIMEOUT(queueStates(studio), "Waiting on rental, Waiting on rental, Waiting on rental",
                                  patience);
        QVERIFY(!studio.window.close() && studio.press("confirm"));
        QTRY_VERIFY(!studio.window.isVisible());
    } // The images and the model go too, so the machine can only use its copies.
    slot.reset();
    QTRY_VERIFY_WITH_TIMEOUT(std::ranges::all_of(entriesOf(rental.folder().jobs()), hasEnded), patience);
    QVERIFY(!isFile(home / "shutdowns"));

    Studio studio(home / "runs", home.path());
    QTRY_COMPARE_WITH_TIMEOUT(queueStates(studio), "Done, Failed, Done", patience);
    QTRY_COMPARE_WITH_TIMEOUT(studio.text("offer-remedy"), "Your command to shut down rental has run.", patience);
    QCOMPARE(contentOf(home / "shutdowns"), "off\n");
    QVERIFY(isFolder(RunFolder{home / "runs/first"}.checkpoint(2)) &&
            isFolder(RunFolder{home / "runs/last"}.checkpoint(2)));
    VERIFY_CONTAINS(studio.workspace().queue.outcomeOf(1), "On rental: ");
}

void TestRemoteWindow::pausingTheQueueTakesBackWhatWaits() {
    const Rental rental;
    Studio studio;
    QVERIFY(addRental(studio, toQString(concat("touch ", studio.scratch / "shutdowns"))));
    QVERIFY(queueTwice(studio, "steps: 100000"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    QVERIFY(studio.press("toggleQueue"));
    QTRY_COMPARE_WITH_TIMEOUT(queueStates(studio), "Training on rental, Waiting", patience);
    QVERIFY(studio.press("stop"));
    QTRY_COMPARE_WITH_TIMEOUT(queueStates(studio), "To be resumed, Waiting", patience);
    QTRY_COMPARE(studio.text("offer-remedy"), "rental can be shut down.");
    QVERIFY(!isFile(studio.scratch / "shutdowns"));
}

void TestRemoteWindow::offersToInstall() {
    const Rental rental;
    rental.removeProgram("burnish");
    Studio studio;
    QVERIFY(openMachineDialog(studio) && studio.press("perform") && studio.awaitOutcome("rental has no Burnish."));
    QCOMPARE(studio.shown<QPushButton>("perform")->text(), "Install");
    QVERIFY(studio.workspace().preferences.machines().empty());
    QVERIFY(!fs::exists(rental.folder().program()));
}

void TestRemoteWindow::asksWhatSshAsks() {
    QStringList answers;
    const auto record = [&](const QString& answer) { answers << answer; };
    QDialog* trust = sshPromptDialog("Are you sure you want to continue connecting (yes/no/[fingerprint])? ", record);
    trust->show();
    QTest::keyClick(trust, Qt::Key_Return);
    QVERIFY(answers.empty());
    trust->findChild<QPushButton*>("trust")->click();
    const QDialog* login = sshPromptDialog("root@host's password: ", record);
    login->findChild<QLineEdit*>("secret")->setText("a b");
    login->findChild<QPushButton*>("logIn")->click();
    QCOMPARE(answers, (QStringList{"yes", "a b"}));
}

REGISTER_SUITE(TestRemoteWindow)
#include "test_remote_window.moc"
