#include "data/picture_file.h"
#include "runs/metrics.h"
#include "runs/run_folder.h"
#include "support/support.h"

#include <QProcess>
#include <csignal>
#include <sys/resource.h>

using namespace burnish;
using namespace burnish::testing;

class TestCommands : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void trainsThenSamples();
    void badInputExitsWith2_data();
    void badInputExitsWith2();
    void signalSavesACheckpoint_data();
    void signalSavesACheckpoint();
    void failedSaveLeavesNoHalfCheckpoint();
};

namespace {

constexpr int patience = 120'000;

// The built program, with no display, in a folder that holds the example as `pictures`.
class Burnish {
public:
    Burnish() {
        scratch.copy(examplePictures(), "pictures");
        QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
        for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"})
            environment.remove(name);
        process.setProcessEnvironment(environment);
        process.setWorkingDirectory(toQString(scratch.path()));
    }

    void start(const QString& arguments) {
        process.start(QCoreApplication::applicationDirPath() + "/../bin/burnish", QProcess::splitCommand(arguments));
    }

    int finish() {
        const bool exited = process.waitForFinished(patience) && process.exitStatus() == QProcess::NormalExit;
        messages = process.readAllStandardError();
        return exited ? process.exitCode() : -1;
    }

    int run(const QString& arguments) {
        start(arguments);
        return finish();
    }

    Scratch scratch;
    QProcess process;
    QString messages;
};

} // namespace

void TestCommands::trainsThenSamples() {
    Burnish burnish;
    burnish.scratch.write("recipes/small.yaml", "data: ../pictures\nsteps: 50\npreview: {steps: 2, pictures: 1}\n");
    QCOMPARE(burnish.run("train --set batch_size=2 recipes/small.yaml --out run --stop-at 3 --devices cpu"), 0);
    VERIFY_CONTAINS(burnish.messages, "Using CPU");
    VERIFY_CONTAINS(burnish.messages, "for 50 steps in batches of up to 2");
    VERIFY_CONTAINS(burnish.messages, "Stopped at step 3");
    QVERIFY(burnish.process.readAllStandardOutput().isEmpty());

    QCOMPARE(burnish.run(
                 "sample --checkpoint run --prompt night --sampler euler --seed 7 --width 48 --height 32 --out a.png"),
             0);
    const PictureFile file = readPicture(burnish.scratch / "a.png");
    QCOMPARE(file.picture.size, (Size{48, 32}));
    QCOMPARE(file.text.at("seed"), "7");
    QCOMPARE(file.text.at("sampler"), "euler");
    QCOMPARE(burnish.run("sample --model run --out a.png"), 2);
    VERIFY_CONTAINS(burnish.messages, "sample --checkpoint");
}

void TestCommands::badInputExitsWith2_data() {
    QTest::addColumn<QString>("arguments");
    const auto add = [](const char* arguments, const char* message) { QTest::newRow(message) << arguments; };
    add("", "no display");
    add("trian --out run", "`trian` is neither a command nor a path");
    add("train --data pictures", "--out is required");
    add("train --out run", "no pictures to train on");
    add("train pictures --out run", "Give a folder of pictures with --data");
    add("train --data none --out run", "There is no folder");
    add("train none.yaml --out run", "none.yaml: No such file");
    add("train --data pictures --out run --model pictures", "has no model_index.json");
    add("train --data pictures --out run --set resolution=66", "multiple of 4");
    add("train --data pictures --out run --set preview.sampler=heun", "no sampler `heun`");
    add("train --data pictures --out run --devices cuda:99", "Cannot use cuda:99");
    add("train --data pictures --out run --devices cpu,cpu", "Name one device");
    add("sample --out a.jpg", "ends in .png");
    add("sample --out a.png --seed -1", "--seed");
    add("sample --out a.png --checkpoint pictures", "neither a run nor a checkpoint");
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
    burnish.start("train --data pictures --out run --set steps=100000 --set preview.every_steps=0");
    QTRY_VERIFY_WITH_TIMEOUT(!readMetrics(run.metrics()).empty(), patience);
    kill(static_cast<pid_t>(burnish.process.processId()), number);
    QCOMPARE(burnish.finish(), 128 + number);
    QVERIFY(run.checkpoints().contains(readMetrics(run.metrics()).back().step));
}

void TestCommands::failedSaveLeavesNoHalfCheckpoint() {
    Burnish burnish;
    burnish.process.setChildProcessModifier([] {
        const rlimit oneMegabyte{1'000'000, 1'000'000};
        setrlimit(RLIMIT_FSIZE, &oneMegabyte);
    });
    QCOMPARE(burnish.run("train --data pictures --out run --set steps=1 --set preview.every_steps=0"), 1);
    VERIFY_CONTAINS(burnish.messages, "weights.safetensors: File too large");
    QVERIFY(fs::is_empty(burnish.scratch / "run/checkpoints"));
}

QTEST_GUILESS_MAIN(TestCommands)
#include "test_commands.moc"
