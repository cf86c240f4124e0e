#include "core/socket.h"
#include "distributed/worker_secret.h"
#include "formats/safetensors.h"
#include "support/datasets.h"
#include "support/program.h"
#include "support/tiny_run.h"

#include <csignal>

using namespace burnish;
using namespace burnish::testing;

class TestWorkers : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void followsOneDevice_data();
    void followsOneDevice();
    void everyMethodFollowsOneDeviceAndResumesExactly();
    void followsOneDeviceUnderALauncher_data();
    void followsOneDeviceUnderALauncher();
    void spansTwoMachinesAndNoticesOneVanish();
    void resumesExactlyAndAgreesOnSkips();
    void sharesTheCaching();
    void staysOnLoopback();
    void deathEndsTheOthers_data();
    void deathEndsTheOthers();
    void leadersDeathEndsTheOthers();
    void waitsForADelayedWorker();
    void stopReachesAll_data();
    void stopReachesAll();
    void failureIsToldToAll();
    void refusesWorkersThatDoNotMatch();
    void admitsOnlyThoseWhoKnowTheSecret();
    void signatureHoldsForOneLaunch();
    void readsSlurmsVariables();

private:
    void compareWithOneDevice(const RunFolder& run) const;

    Scratch m_config;
    TinyRun m_alone{{"steps=6", "batch_size=5", "micro_batch=2", "ema=0.9", "preview.every_steps=0", loraGroups}};
    fs::path m_recipe = m_alone.folder.recipe(); // Its epoch has batches of 5, 5, 5 and 1.
};

namespace {

constexpr int endingLimit = 30'000;

QString trainCommand(const fs::path& recipe, const QString& more = {}) {
    return QString("train %1 --out run %2").arg(toQString(recipe), more);
}

// Nothing if it has ended, even if nobody has collected it yet.
std::optional<qint64> parentOf(const fs::path& process) {
    QFile status(toQString(process / "stat"));
    const QList<QByteArray> fields = status.open(QFile::ReadOnly) ? status.readAll().split(' ') : QList<QByteArray>();
    return fields.size() > 3 && fields[2] != "Z" ? std::optional(fields[3].toLongLong()) : std::nullopt;
}

bool areGone(const std::vector<pid_t>& processes) {
    return std::ranges::none_of(processes, [](pid_t id) { return parentOf(concat("/proc/", id)).has_value(); });
}

std::vector<pid_t> childrenOf(qint64 parent) {
    std::vector<pid_t> children;
    for (const fs::path& process : entriesOf("/proc"))
        if (parentOf(process) == parent)
            children.push_back(std::stoi(process.filename()));
    std::ranges::sort(children);
    return children;
}

bool awaitSteps(const RunFolder& run, size_t steps) {
    return catchMoment([&] { return isFile(run.metrics()) && readMetrics(run.metrics()).size() >= steps; });
}

// A run of several workers that is training, and will not end by itself.
struct LongRun {
    bool start(const fs::path& recipe, const QString& devices) {
        leader.start(trainCommand(recipe, "--set steps=100000 --devices " + devices));
        const bool trains = awaitSteps(folder, 2);
        others = childrenOf(leader.process.processId());
        return trains && std::ssize(others) == devices.count(',');
    }

    Burnish leader;
    RunFolder folder{leader.scratch / "run"};
    std::vector<pid_t> others;
};

// Two processes that were started apart, with no folder or cache in common.
struct Pair {
    // In `variables`, %1 is the rank and %2 a free port. `wrapper` starts each, and may use %1 too.
    void start(const QString& arguments, const QString& variables, const QString& wrapper = {}) {
        const QString port = QString::number(Socket::listen(Socket::Reach::ThisMachine, 0).port());
        for (const int rank : {1, 0}) {
            const QString command = QString("%1 env OMP_NUM_THREADS=1 BURNISH_CACHE=cache %2 %3 %4")
                                        .arg(wrapper, variables, toQString(programPath()), arguments);
            ranks.at(rank).process.startCommand(
                QString(command).replace("%1", QString::number(rank)).replace("%2", port));
        }
    }

    std::array<Burnish, 2> ranks;
    RunFolder folder{ranks[0].scratch / "run"};
};

constexpr const char* torchVariables = "RANK=%1 WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=%2";

// Two network namespaces, joined by a virtual cable.
class TwoMachines {
public:
    TwoMachines() {
        const QStringList commands{"netns add %0", "netns add %1",
                                   "-n %0 link add wire type veth peer name wire netns %1"};
        m_exist = std::ranges::all_of(commands, [this](const QString& command) { return ip(command); });
        for (const QString rank : {"0", "1"})
            for (const QString command : {"addr add 10.77.0.1#/24 dev wire", "link set wire up", "link set lo up"})
                m_exist = m_exist && ip(QString("-n %# " + command).replace('#', rank));
    }

    ~TwoMachines() {
        ip("netns del %0");
        ip("netns del %1");
    }

    TwoMachines(const TwoMachines&) = delete;
    TwoMachines& operator=(const TwoMachines&) = delete;

    bool exist() const { return m_exist; }
    void cut() const { ip("-n %1 link set wire down"); }
    void start(Pair& pair, const QString& arguments) const {
        pair.start(arguments, "RANK=%1 WORLD_SIZE=2 MASTER_ADDR=10.77.0.10 MASTER_PORT=%2",
                   "ip netns exec " + m_name + "%1");
    }

private:
    bool ip(QString command) const { return QProcess::execute("ip", command.replace('%', m_name).split(' ')) == 0; }

    QString m_name = QString("burnish-%1-").arg(QCoreApplication::applicationPid());
    bool m_exist = false;
};

double distanceBetween(const fs::path& a, const fs::path& b) {
    const SafetensorsFile first(a);
    const SafetensorsFile second(b);
    double difference = 0;
    double size = 0;
    for (const auto& [name, entry] : first.entries()) {
        difference += (first.read(name) - second.read(name)).square().sum().item<double>();
        size += first.read(name).square().sum().item<double>();
    }
    return first.entries().size() == second.entries().size() ? std::sqrt(difference / size) : INFINITY;
}

} // namespace

void TestWorkers::initTestCase() {
    qputenv("XDG_CONFIG_HOME", m_config.path().c_str());
    m_alone.request.devices = "cpu";
    QCOMPARE(m_alone.train(), "");
}

void TestWorkers::compareWithOneDevice(const RunFolder& run) const {
    const std::vector<StepMetrics> expected = readMetrics(m_alone.folder.metrics());
    const std::vector<StepMetrics> steps = readMetrics(run.metrics());
    QCOMPARE(steps.size(), expected.size());
    double worst = 0;
    for (size_t index = 0; index < steps.size(); ++index) {
        worst = std::max(worst, std::abs(steps[index].loss / expected[index].loss - 1));
        QVERIFY(!steps[index].skipped);
        QCOMPARE(steps[index].learningRate, expected[index].learningRate);
        QCOMPARE_LT(std::abs(steps[index].groups.at(0).gradientNorm / expected[index].groups.at(0).gradientNorm - 1),
                    2e-3);
        QCOMPARE(steps[index].examples.size(), expected[index].examples.size());
        for (size_t place = 0; place < steps[index].examples.size(); ++place) {
            const ExampleMetrics& example = steps[index].examples[place];
            QCOMPARE(example.image, expected[index].examples[place].image);
            QCOMPARE_LT(std::abs(example.error / expected[index].examples[place].error - 1), 2e-3); // Of four digits.
        }
    }
    qInfo("The losses differ by at most %.1e.", worst);
    QCOMPARE_LT(worst, 1e-3);
    for (const char* file : {weightsName, optimizerName, emaFileName})
        QCOMPARE_LT(distanceBetween(m_alone.folder.checkpoint(6) / file, run.checkpoint(6) / file), 1e-3);
}

void TestWorkers::followsOneDevice_data() {
    QTest::addColumn<QString>("before");
    QTest::addColumn<QString>("after");
    QTest::newRow("two") << "cpu,cpu" << "";
    QTest::newRow("two, then one") << "cpu,cpu" << "cpu";
    QTest::newRow("one, then three") << "cpu" << "cpu,cpu,cpu";
    if (qEnvironmentVariableIsSet("BURNISH_TEST_GPUS")) {
        QTest::newRow("GPUs") << qEnvironmentVariable("BURNISH_TEST_GPUS") << "";
        QTest::newRow("GPUs, then the CPU") << qEnvironmentVariable("BURNISH_TEST_GPUS") << "cpu";
    }
}

void TestWorkers::followsOneDevice() {
    QFETCH(const QString, before);
    QFETCH(const QString, after);
    TinyRun run;
    run.request = {.folder = run.folder.root, .devices = before.toStdString()};
    run.request.draft.addFile(m_recipe);
    QCOMPARE(run.train(after.isEmpty() ? 0 : 3), "");
    if (!after.isEmpty()) {
        QCOMPARE(run.perform({.devices = after.toStdString(), .from = run.folder.root}), "");
        VERIFY_CONTAINS(run.notices(), "no longer exact to the last bit");
    }
    compareWithOneDevice(run.folder);
    QVERIFY(childrenOf(QCoreApplication::applicationPid()).empty());
}

void TestWorkers::everyMethodFollowsOneDeviceAndResumesExactly() {
    const Scratch scratch;
    for (const char* name : {"a", "b"}) {
        writePng(scratch / concat(name, ".png"), blotches({32, 32}, *name), {});
        writePng(scratch / concat(name, "-masklabel.png"), blotches({8, 8}, 1), {});
    }
    const TinyRun::Settings settings{everyMethodGroups,
                                     "optimizer={name: prodigy, d0: 0.001}",
                                     "prior.weight=0.3",
                                     "steps=3",
                                     "preview.every_steps=0",
                                     concat("data=[{path: ", scratch.path(), ", trigger: zxy, masks: files}, {path: ",
                                            exampleImages(), ", prior: true}]")};
    TinyRun alone(settings);
    TinyRun unbroken(settings);
    TinyRun broken(settings);
    alone.request.devices = "cpu";
    unbroken.request.devices = broken.request.devices = "cpu,cpu";
    QCOMPARE(alone.train() + unbroken.train(), "");
    QCOMPARE(broken.train(2), "");
    QCOMPARE(broken.resume(), "");
    QVERIFY(broken.stateAt(3) == unbroken.stateAt(3));
    QCOMPARE_LT(
        distanceBetween(alone.folder.checkpoint(3) / optimizerName, unbroken.folder.checkpoint(3) / optimizerName),
        1e-3);
    QCOMPARE_LT(
        std::abs(readManifest(alone.folder.checkpoint(3)).loss / readManifest(unbroken.folder.checkpoint(3)).loss - 1),
        1e-4);
}

void TestWorkers::followsOneDeviceUnderALauncher_data() {
    QTest::addColumn<QString>("variables");
    QTest::newRow("torchrun's variables") << torchVariables;
    QTest::newRow("Slurm's") << "SLURM_PROCID=%1 SLURM_LOCALID=%1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=2 "
                                "SLURM_STEP_NODELIST=localhost MASTER_PORT=%2";
}

void TestWorkers::followsOneDeviceUnderALauncher() {
    QFETCH(const QString, variables);
    Pair pair;
    pair.start(trainCommand(m_recipe, "--devices cpu"), variables);
    for (Burnish& rank : pair.ranks)
        QVERIFY2(rank.finish() == 0, qPrintable(rank.messages));
    VERIFY_CONTAINS(pair.ranks[0].messages, "2 workers");
    QVERIFY(!fs::exists(pair.ranks[1].scratch / "run") && !fs::exists(pair.ranks[1].scratch / "cache"));
    compareWithOneDevice(pair.folder);
}

void TestWorkers::spansTwoMachinesAndNoticesOneVanish() {
    const TwoMachines machines;
    if (!machines.exist())
        QSKIP("Network namespaces need root and iproute2.");
    Pair pair;
    machines.start(pair, trainCommand(m_recipe, "--devices cpu"));
    for (Burnish& rank : pair.ranks)
        QVERIFY2(rank.finish() == 0, qPrintable(rank.messages));
    compareWithOneDevice(pair.folder);

    machines.start(pair, "resume run --set steps=100000 --devices cpu");
    QVERIFY(awaitSteps(pair.folder, 8));
    machines.cut();
    const QDeadlineTimer limit(endingLimit);
    for (const int rank : {0, 1}) {
        QCOMPARE(pair.ranks.at(rank).finish(), 1);
        VERIFY_CONTAINS(pair.ranks.at(rank).messages, concat("error: Worker ", 1 - rank, " ("));
    }
    QVERIFY(!limit.hasExpired());
    QCOMPARE_GE(openCheckpoint(pair.folder.root, {}).manifest.step, 8);
}

// The whole UNet fills several buckets, the last text layer gets no gradient, and fp16 overflows in some steps.
void TestWorkers::resumesExactlyAndAgreesOnSkips() {
    const std::string groups = "groups=[{name: a, method: full, match: 'unet.*', lr: 0.02},"
                               " {name: b, match: 'text_encoder.*_proj', from_step: 2}]";
    const TinyRun::Settings settings{"steps=6",
                                     "batch_size=2",
                                     "preview.every_steps=0",
                                     "validate.every_steps=0",
                                     "precision=fp16",
                                     "model.clip_skip=2",
                                     groups,
                                     "optimizer=adamw8bit",
                                     "memory={recompute: true, unload_encoders: true}"};
    TinyRun straight(settings);
    TinyRun interrupted(settings);
    straight.request.devices = interrupted.request.devices = "cpu,cpu,cpu";
    QCOMPARE(straight.train(), "");
    QCOMPARE(interrupted.train(4), "");
    QCOMPARE(interrupted.resume(), ""); // On the same three.
    QVERIFY(!toQString(interrupted.notices()).contains("no longer exact"));
    QVERIFY(interrupted.stateAt(6) == straight.stateAt(6));

    const std::vector<StepMetrics> steps = readMetrics(straight.folder.metrics());
    QVERIFY2(std::ranges::any_of(steps, &StepMetrics::skipped) && !steps.back().skipped,
             lossesOf(straight.folder).c_str());
    const SafetensorsFile optimizer(straight.folder.checkpoint(6) / optimizerName);
    const auto updatesOf = [&](int layer) {
        return optimizer.read(concat("text_encoder.encoder.layers.", layer, ".self_attn.v_proj.lora_B.weight.step"))
            .item<double>();
    };
    QVERIFY(updatesOf(0) > 0 && updatesOf(1) == 0);
}

void TestWorkers::sharesTheCaching() {
    std::map<QString, std::map<fs::path, std::string>> entries;
    Burnish burnish;
    burnish.scratch.write("frozen.yaml",
                          "{data: images, steps: 1, batch_size: 16, resolution: 32, captions: {dropout: 0},"
                          " preview: {every_steps: 0}, groups: [{name: a, match: '*.to_q'}]}");
    for (const QString devices : {"cpu", "cpu,cpu,cpu"}) {
        const OwnCache cache;
        burnish.process.setProcessEnvironment(QProcessEnvironment::systemEnvironment());
        burnish.process.startCommand(QString("env OMP_NUM_THREADS=1 %1 train frozen.yaml --out %2 --devices %2")
                                         .arg(toQString(programPath()), devices));
        QVERIFY2(burnish.finish() == 0, qPrintable(burnish.messages));
        for (const fs::path& entry : cache.entries())
            entries[devices][entry.filename()] = contentOf(entry);
    }
    VERIFY_CONTAINS(burnish.messages, "Encoded 16 latents and 16 captions on 3 workers");
    QVERIFY(entries["cpu"] == entries["cpu,cpu,cpu"]);
}

void TestWorkers::staysOnLoopback() {
    LongRun run;
    QVERIFY(run.start(m_recipe, "cpu,cpu"));
    for (const qint64 process : {run.leader.process.processId(), static_cast<qint64>(run.others.front())}) {
        QProcess sockets;
        sockets.startCommand("ss --no-header --all --tcp --udp --numeric --processes");
        QVERIFY(sockets.waitForFinished());
        const QStringList own = QString(sockets.readAll()).split('\n').filter(QString("pid=%1,").arg(process));
        QVERIFY(!own.isEmpty());
        for (const QString& line : own)
            QVERIFY2(line.split(' ', Qt::SkipEmptyParts).at(4).startsWith("127.0.0.1:"), qPrintable(line));
    }
    run.leader.process.terminate();
    QCOMPARE(run.leader.finish(), 143);
    QVERIFY(readMetrics(run.folder.metrics()).back().communicationSeconds > 0);
    QVERIFY(areGone(run.others));
}

void TestWorkers::deathEndsTheOthers_data() {
    QTest::addColumn<bool>("paused");
    QTest::newRow("in a step") << false;
    QTest::newRow("in a pause") << true;
}

void TestWorkers::deathEndsTheOthers() {
    QFETCH(const bool, paused);
    LongRun run;
    QVERIFY(run.start(m_recipe, "cpu,cpu,cpu"));
    if (paused) {
        sendCommand(run.folder, holderOf(run.folder).value(), Request::Pause);
        QVERIFY(catchMoment([&] { return holderOf(run.folder).value().phase == Holder::Phase::Paused; }));
    }
    kill(run.others.back(), SIGKILL);
    const QDeadlineTimer limit(endingLimit);
    QCOMPARE(run.leader.finish(), 1);
    QVERIFY(!limit.hasExpired() && areGone(run.others));
    VERIFY_CONTAINS(run.leader.messages, concat("(cpu, process ", run.others.back(), " on ", hostName(), ") has died"));
    QCOMPARE(run.leader.messages.count("error: "), 1);
    QCOMPARE(openCheckpoint(run.folder.root, {}).manifest.step, readMetrics(run.folder.metrics()).back().step);
}

void TestWorkers::leadersDeathEndsTheOthers() {
    LongRun run;
    QVERIFY(run.start(m_recipe, "cpu,cpu"));
    run.leader.process.kill();
    QTRY_VERIFY_WITH_TIMEOUT(areGone(run.others), endingLimit);
    QVERIFY(wasInterrupted(run.folder));
}

void TestWorkers::waitsForADelayedWorker() {
    LongRun run;
    QVERIFY(run.start(m_recipe, "cpu,cpu"));
    kill(run.others.front(), SIGSTOP);
    QTest::qSleep(27'000); // Longer than the limits on setting up and on a silent machine.
    const size_t stepsBefore = readMetrics(run.folder.metrics()).size();
    kill(run.others.front(), SIGCONT);
    QVERIFY(awaitSteps(run.folder, stepsBefore + 2));
    const StepMetrics delayed = readMetrics(run.folder.metrics()).at(stepsBefore);
    QVERIFY(!delayed.skipped && delayed.communicationSeconds > 10);
    run.leader.process.terminate();
    QCOMPARE(run.leader.finish(), 143);
    VERIFY_CONTAINS(run.leader.messages, concat("Waiting for Worker 1 (cpu, process ", run.others.front()));
}

void TestWorkers::stopReachesAll_data() {
    QTest::addColumn<int>("signal");
    QTest::newRow("given to another worker") << SIGTERM;
    QTest::newRow("while another hangs") << SIGSTOP;
}

void TestWorkers::stopReachesAll() {
    QFETCH(const int, signal);
    LongRun run;
    QVERIFY(run.start(m_recipe, "cpu,cpu"));
    kill(run.others.front(), signal);
    if (signal == SIGSTOP) {
        QTest::qSleep(1000); // Until the leader waits for it.
        sendCommand(run.folder, holderOf(run.folder).value(), Request::Stop);
    }
    QCOMPARE(run.leader.finish(), signal == SIGTERM ? 143 : 0);
    QVERIFY(areGone(run.others));
    QCOMPARE(openCheckpoint(run.folder.root, {}).manifest.step, readMetrics(run.folder.metrics()).back().step);
}

void TestWorkers::failureIsToldToAll() {
    Pair leaderFails;
    leaderFails.start("train --data nowhere --out run --devices cpu", torchVariables);
    for (Burnish& rank : leaderFails.ranks) {
        QCOMPARE(rank.finish(), 2);
        VERIFY_CONTAINS(rank.messages, "nowhere");
    }

    Pair otherFails; // Each looks in its own folder.
    otherFails.ranks[0].scratch.copy(miniSd(), "model");
    otherFails.start(trainCommand(m_recipe, "--devices cpu --model /proc/self/cwd/model"), torchVariables);
    QCOMPARE(otherFails.ranks[0].finish(), 2);
    VERIFY_CONTAINS(otherFails.ranks[0].messages, "error: Worker 1 (cpu, process ");
    VERIFY_CONTAINS(otherFails.ranks[0].messages, "has failed. ");
    QCOMPARE(otherFails.ranks[1].finish(), 2);
}

void TestWorkers::refusesWorkersThatDoNotMatch() {
    Pair otherModel;
    otherModel.ranks[0].scratch.copy(miniSd(), "model");
    damage(otherModel.ranks[1].scratch.copy(miniSd(), "model") / "unet/diffusion_pytorch_model.safetensors");
    otherModel.start(trainCommand(m_recipe, "--devices cpu --model /proc/self/cwd/model"), torchVariables);
    for (Burnish& rank : otherModel.ranks) {
        QCOMPARE(rank.finish(), 2);
        VERIFY_CONTAINS(rank.messages, "has another base model");
    }

    Pair otherSize;
    otherSize.start(trainCommand(m_recipe, "--devices cpu"), QString(torchVariables) + " WORLD_SIZE=1%1");
    QCOMPARE(otherSize.ranks[0].finish(), 2);
    VERIFY_CONTAINS(otherSize.ranks[0].messages, "has another WORLD_SIZE");
    QCOMPARE(otherSize.ranks[1].finish(), 1);
}

// Each has a home of its own. Reaching the store is not enough, and the leader goes on waiting for a true worker.
void TestWorkers::admitsOnlyThoseWhoKnowTheSecret() {
    Pair pair;
    pair.start(trainCommand(m_recipe, "--devices cpu"),
               QString(torchVariables) + " XDG_CONFIG_HOME=" + toQString(m_config / "%1"));
    Burnish& worker = pair.ranks[1];
    QCOMPARE(worker.finish(), 2);
    VERIFY_CONTAINS(worker.messages, "do not have the same secret");

    const fs::path secret = m_config / "0/burnish/workers/secret";
    QCOMPARE(fs::status(secret).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    worker.process.setArguments(QStringList{"BURNISH_SECRET=" + toQString(contentOf(secret)).trimmed()} +
                                worker.process.arguments());
    worker.process.start();
    for (Burnish& rank : pair.ranks)
        QVERIFY2(rank.finish() == 0, qPrintable(rank.messages));
}

void TestWorkers::signatureHoldsForOneLaunch() {
    qputenv("BURNISH_SECRET", "Jefe");
    const WorkerSecret secret({}, "what do ya want ");
    const WorkerSecret later({}, "another salt");
    qunsetenv("BURNISH_SECRET");
    const std::string message = secret.sign("for nothing?"); // RFC 4231, test case 2.
    QCOMPARE(message, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843for nothing?");
    QCOMPARE(secret.verify(message).value(), "for nothing?");
    QVERIFY(!later.verify(message) && !secret.verify(message + "!") && !secret.verify(""));
}

void TestWorkers::readsSlurmsVariables() {
    const std::map<const char*, const char*> variables{{"SLURM_NTASKS", "11"},
                                                       {"SLURM_PROCID", "9"},
                                                       {"SLURM_LOCALID", "1"},
                                                       {"SLURM_NODEID", "2"},
                                                       {"SLURM_JOB_ID", "123456"},
                                                       {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3"},
                                                       {"SLURM_STEP_NODELIST", "rack1-gpu[03-04,09],login"}};
    for (const auto& [name, value] : variables)
        qputenv(name, value);
    const bool isAloneInABatchScript = !launchFromEnvironment();
    qputenv("SLURM_STEP_NUM_TASKS", "11");
    const Launch launch = launchFromEnvironment().value();
    qputenv("SLURM_PROCID", "11");
    const std::string errorText = errorOf(launchFromEnvironment);
    qunsetenv("SLURM_STEP_NUM_TASKS");

    QVERIFY(isAloneInABatchScript);
    QCOMPARE(concat(launch.rank, " of ", launch.worldSize, ", ", launch.localRank, " of ", launch.localWorldSize,
                    " at ", launch.host, ":", launch.port),
             "9 of 11, 1 of 3 at rack1-gpu03:23456");
    VERIFY_CONTAINS(errorText, "SLURM_PROCID is `11`, and must be a number from 0 to 10");
}

REGISTER_SUITE(TestWorkers)
#include "test_workers.moc"
