#include "recipe/stored_recipe.h"
#include "remote/mirror_link.h"
#include "session/setup_queries.h"
#include "support/local_hub.h"
#include "support/rental_run.h"

#include <csignal>

using namespace burnish;
using namespace burnish::testing;

class TestRemoteRuns : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void endsWithTheBytesOfALocalRun();
    void outlivesCutConnections();
    void resumesFromTheMirror_data();
    void resumesFromTheMirror();
    void outlivesItsTerminalAndStopsFromAnother();
    void findsItsRunAtANewAddress();
    void stopsThereBeforeItResumesHere();
    void keepsTheMachineOnForADamagedLastCheckpoint();
    void refusesARecipeThatNamesOtherFiles();
    void bringsAFullFineTuneHomeAtTheEnd();
    void downloadsAHubModelThereAndExportsWithoutIt();
};

namespace {

bool holdsText(const fs::path& folder, const std::string& text) {
    return std::ranges::any_of(snapshotOf(folder),
                               [&](const auto& file) { return file.second.find(text) != std::string::npos; });
}

// Returns its folder there, as the terminal closes.
RunFolder leaveTraining(RentalRun& run, const Rental& rental) {
    run.beginOnRental();
    run.awaitMirroredStep(1);
    ::kill(static_cast<pid_t>(run.process.processId()), SIGHUP);
    run.finish();
    const MirrorLink link = readLink(run.mirror).value();
    return rental.folder().job(link.id).run(link.runName);
}

// Returns its last step.
int64_t stopThere(const RunFolder& there) {
    const RunFolder job{there.root.parent_path().parent_path()};
    sendCommand(job, holderOf(job).value(), Request::Stop);
    catchMoment([&] { return !holderOf(job); });
    return there.checkpoints().rbegin()->first;
}

constexpr const char* endless = "steps: 100000\npreview.every_steps: 0\n";

} // namespace

void TestRemoteRuns::endsWithTheBytesOfALocalRun() {
    const Rental rental;
    RentalRun run;
    const fs::path folder = rental.home / concat("there", RentalRun::awkward);
    QCOMPARE(run.trainHere(), 0);
    QVERIFY2(run.trainOnRental({"--host-folder", toQString(folder)}) == 0, qPrintable(run.messages));
    VERIFY_CONTAINS(run.messages, "Sent 16 images to rental.");
    VERIFY_CONTAINS(run.messages, "Everything is home, so rental can be shut down.");
    QCOMPARE(RentalRun::resultOf(run.mirror), RentalRun::resultOf(run.local));
    QCOMPARE(run.mirror.checkpoints().rbegin()->first, 6);
    QCOMPARE(storedRecipe(run.mirror.root).model.base, run.model.string());
    QCOMPARE(entriesOf(HostFolder{folder}.jobs()).size(), 1U);
    for (const fs::path& place : {rental.home.path(), run.scratch.path(), folder})
        QVERIFY(!fs::exists(place / "hacked"));

    const int64_t sentBefore = rental.link.bytesUp;
    QVERIFY2(run.resume({"--set", "steps=8"}) == 0, qPrintable(run.messages));
    VERIFY_CONTAINS(run.messages, "Sent no images, since rental has them all.");
    QVERIFY(rental.link.bytesUp - sentBefore < 100'000); // Neither the model nor the checkpoint.
    QCOMPARE(run.mirror.checkpoints().rbegin()->first, 8);
}

void TestRemoteRuns::outlivesCutConnections() {
    Rental rental;
    RentalRun run("steps: 40\nsave.every_steps: 20\npreview.every_steps: 20\nema: 0.9\n");
    QCOMPARE(run.trainHere(), 0);
    rental.link.cutAtBytesUp = 1'000'000; // In the model.
    run.beginOnRental();
    QVERIFY(run.awaitMirroredStep(1));
    QCOMPARE(rental.link.cutAtBytesUp, INT64_MAX);

    rental.link.isDown = true;
    const MirrorLink link = readLink(run.mirror).value();
    QVERIFY(catchMoment([&] { return isFolder(rental.folder().job(link.id).run(link.runName).checkpoint(40)); }));
    QVERIFY(!isFolder(run.mirror.checkpoint(40)));
    rental.link.cutAtBytesDown = rental.link.bytesDown + 100'000; // In a checkpoint.
    rental.link.isDown = false;
    QVERIFY2(run.finish() == 0, qPrintable(run.messages));
    QCOMPARE(rental.link.cutAtBytesDown, INT64_MAX);
    VERIFY_CONTAINS(run.messages, "Connected to rental again.");
    QCOMPARE(RentalRun::resultOf(run.mirror), RentalRun::resultOf(run.local));
}

void TestRemoteRuns::resumesFromTheMirror_data() {
    QTest::addColumn<QStringList>("options");
    QTest::addColumn<bool>("isReachable");
    QTest::newRow("on its machine") << QStringList() << true;
    QTest::newRow("here") << QStringList{"--devices", "cpu"} << false;
    QTest::newRow("on the next machine") << QStringList{"--host", "next"} << true;
}

void TestRemoteRuns::resumesFromTheMirror() {
    QFETCH(const QStringList, options);
    QFETCH(const bool, isReachable);
    Rental rental;
    RentalRun run("steps: 100\nsave.every_steps: 10\npreview.every_steps: 50\n");
    constexpr int64_t last = 100; // Earlier files may go with the folder before they have come home.
    static const QStringList expected = run.trainHere() == 0 ? RentalRun::resultOf(run.local, last) : QStringList();
    run.beginOnRental();
    QVERIFY(catchMoment([&] { return !run.mirror.checkpoints().empty(); }));
    fs::rename(rental.folder().root, rental.home / "deleted");
    removeQuietly(rental.home / "deleted");
    QCOMPARE(run.finish(), 1);
    QVERIFY(!isFolder(run.mirror.checkpoint(last)));

    rental.link.isDown = !isReachable;
    QVERIFY2(run.resume(options) == 0, qPrintable(run.messages));
    QCOMPARE(RentalRun::resultOf(run.mirror, last), expected);
    QCOMPARE(isFolder(rental.folder().jobs()), isReachable);
    QCOMPARE(readLink(run.mirror).has_value(), isReachable);
}

void TestRemoteRuns::outlivesItsTerminalAndStopsFromAnother() {
    const Rental rental;
    RentalRun run(endless);
    const auto signal = [&](int number) { ::kill(static_cast<pid_t>(run.process.processId()), number); };
    run.beginOnRental();
    QVERIFY(run.awaitMirroredStep(1));
    signal(SIGHUP);
    QCOMPARE(run.finish(), 128 + SIGHUP);
    QCOMPARE(run.resume({"--set", "steps=5"}), 2);
    VERIFY_CONTAINS(run.messages, "is still training on rental");

    const int64_t seen = std::ssize(readMetrics(run.mirror.metrics()));
    run.begin({"resume", toQString(run.mirror.root)});
    QVERIFY(run.awaitMirroredStep(seen + 1));
    signal(SIGINT);
    QCOMPARE(run.finish(), 128 + SIGINT);
    QCOMPARE(run.mirror.checkpoints().rbegin()->first, readMetrics(run.mirror.metrics()).back().step);
    QVERIFY(!pendingLink(run.mirror));
}

void TestRemoteRuns::findsItsRunAtANewAddress() {
    Rental rental;
    RentalRun run(endless);
    const int64_t step = stopThere(leaveTraining(run, rental));
    run.begin({"checkpoints", toQString(run.mirror.root)});
    QCOMPARE(run.finish(), 0);
    VERIFY_CONTAINS(run.process.readAllStandardOutput() + run.messages, "On rental, no checkpoint here");
    rental.rename("restarted");
    QCOMPARE(run.resume({"--devices", "cpu"}), 1);
    VERIFY_CONTAINS(run.messages, "No checkpoint of");
    QVERIFY2(run.resume({"--host", "restarted", "--stop-at", QString::number(step + 1)}) == 0,
             qPrintable(run.messages));
    QVERIFY(isFolder(run.mirror.checkpoint(step)) && isFolder(run.mirror.checkpoint(step + 1)));
    QCOMPARE(entriesOf(rental.folder().jobs()).size(), 1U);
}

void TestRemoteRuns::stopsThereBeforeItResumesHere() {
    Rental rental;
    RentalRun run(endless);
    const RunFolder there = leaveTraining(run, rental);
    rental.link.cutAtBytesDown = rental.link.bytesDown + 100'000; // In the checkpoint.
    run.begin({"resume", toQString(run.mirror.root), "--devices", "cpu"});
    QVERIFY(catchMoment([&] { return !isFile(run.mirror.remoteLink()); }));
    QCOMPARE(rental.link.cutAtBytesDown, INT64_MAX);
    QVERIFY(isFolder(run.mirror.checkpoint(there.checkpoints().rbegin()->first)));
    QVERIFY(!holderOf(there));
    run.kill();
}

void TestRemoteRuns::keepsTheMachineOnForADamagedLastCheckpoint() {
    Rental rental;
    RentalRun run(endless);
    run.beginOnRental();
    QVERIFY(run.awaitMirroredStep(1));
    const MirrorLink link = readLink(run.mirror).value();
    const RunFolder there = rental.folder().job(link.id).run(link.runName);
    rental.link.isStalled = true;
    const int64_t step = stopThere(there);
    File weights(there.checkpoint(step) / weightsName, File::Mode::Update);
    const std::string intact = contentOf(there.checkpoint(step) / weightsName);
    weights.write(intact.size() - 4, "oops");
    rental.link.isStalled = false;
    QCOMPARE(run.finish(), 1);
    VERIFY_CONTAINS(run.messages, "Leave rental on");
    QVERIFY(pendingLink(run.mirror) && run.mirror.checkpoints().empty());

    RentalRun other("steps: 1\n");
    QCOMPARE(other.trainOnRental(), 0);
    VERIFY_CONTAINS(other.messages, "Leave rental on for mirror it's");
    fs::rename(run.mirror.remoteLink(), run.scratch / "link");
    QCOMPARE(other.resume({"--set", "steps=2"}), 0);
    VERIFY_CONTAINS(other.messages, "rental can be shut down");
    fs::rename(run.scratch / "link", run.mirror.remoteLink());

    weights.write(0, intact);
    QVERIFY2(run.resume({"--stop-at", QString::number(step + 1)}) == 0, qPrintable(run.messages));
    QVERIFY(isFolder(run.mirror.checkpoint(step)));
}

void TestRemoteRuns::refusesARecipeThatNamesOtherFiles() {
    const Rental rental;
    RentalRun run(endless);
    const RunFolder there = leaveTraining(run, rental);
    stopThere(there);
    Recipe recipe = storedRecipe(there.root);
    recipe.model.adapters.push_back({run.model / "../private"});
    writeDurably(there.recipe(), toStoredYaml(recipe));
    QCOMPARE(run.resume(), 1);
    VERIFY_CONTAINS(run.messages, "private, which is no part of this run");
    QVERIFY(storedRecipe(run.mirror.root).model.adapters.empty());
}

void TestRemoteRuns::bringsAFullFineTuneHomeAtTheEnd() {
    const Rental rental;
    RentalRun run("steps: 100000\nsave.every_steps: 5\npreview.every_steps: 0\n");
    run.beginOnRental({"--set", "groups=[{name: a, method: full, match: unet.conv_in}]"});
    QVERIFY(run.awaitMirroredStep(30));
    QVERIFY(run.mirror.checkpoints().empty());

    sendCommand(run.mirror, holderOf(run.mirror).value(), TrainerCommand{TrainerCommand::Kind::Save});
    QVERIFY(catchMoment([&] { return !run.mirror.checkpoints().empty(); }));
    sendCommand(run.mirror, holderOf(run.mirror).value(), Request::Stop);
    QVERIFY2(run.finish() == 0, qPrintable(run.messages));
    VERIFY_CONTAINS(run.messages, "comes home at the end");
    QCOMPARE(run.mirror.checkpoints().rbegin()->first, readMetrics(run.mirror.metrics()).back().step);
}

void TestRemoteRuns::downloadsAHubModelThereAndExportsWithoutIt() {
    LocalHub hub;
    Rental rental;
    hub.publish("org/mini", filesIn(miniSd()));
    rental.setVariable("HF_ENDPOINT", hub.server.url());
    static constexpr const char* token = "hf_secretOfTheTest";
    qputenv("HF_TOKEN", token);
    hub.meddle([](const ServerRequest& request, ServerReply& reply) {
        if (request.path.ends_with(".safetensors") && request.header("authorization") != concat("Bearer ", token))
            reply = LocalHub::refusal(401, "GatedRepo");
    });
    RentalRun run;
    run.model = "org/mini";
    QCOMPARE(run.trainOnRental(), 2);
    VERIFY_CONTAINS(run.messages, "--send-token");
    QVERIFY(!fs::exists(run.mirror.root));

    QVERIFY2(run.trainOnRental({"--send-token"}) == 0, qPrintable(run.messages));
    QVERIFY(!holdsText(rental.home.path(), token) && !holdsText(run.scratch.path(), token));
    run.begin({"export", toQString(run.mirror.root), "--format", "peft", "--out", "adapter"});
    QVERIFY2(run.finish() == 0, qPrintable(run.messages));
    QVERIFY(!isFetched("org/mini"));
    run.begin({"export", toQString(run.mirror.root), "--format", "peft", "--model", toQString(miniSd()), "--out",
               "expected"});
    QVERIFY2(run.finish() == 0, qPrintable(run.messages));
    const auto tensorsIn = [&](const char* folder) { // The header names the model.
        const std::string file = contentOf(run.scratch / folder / "adapter_model.safetensors");
        return file.substr(sizeof(uint64_t) + qFromLittleEndian<uint64_t>(file.data()));
    };
    QVERIFY(!tensorsIn("adapter").empty() && tensorsIn("adapter") == tensorsIn("expected"));
}

REGISTER_SUITE(TestRemoteRuns)
#include "test_remote_runs.moc"
