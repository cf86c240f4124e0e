#include "core/os_resources.h"
#include "support/rental_run.h"

#include <QImage>

using namespace burnish;
using namespace burnish::testing;

class TestMachines : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void saysWhyItCannotStart_data();
    void saysWhyItCannotStart();
    void saysWhenTheDiskFillsDuringARun();
    void waitsForAGpuThatAnotherRunHas();
    void sendsNoneOfTenThousandImagesTwice();
};

namespace {

using Sabotage = std::function<void(Rental&)>;

} // namespace

void TestMachines::saysWhyItCannotStart_data() {
    QTest::addColumn<Sabotage>("sabotage");
    QTest::addColumn<QString>("cause");
    QTest::addColumn<QString>("remedy");
    QTest::newRow("a refused login") << Sabotage([](Rental& rental) { rental.useKey("other-key"); })
                                     << "rental has refused the login" << "Check the user and the key";
    QTest::newRow("a key that others may read") << Sabotage([](Rental& rental) {
        fs::permissions(rental.userKey(), fs::perms::others_read, fs::perm_options::add);
    }) << "bad permissions" << "chmod 600";
    QTest::newRow("a missing key") << Sabotage([](Rental& rental) { fs::remove(rental.userKey()); })
                                   << "user-key: No such file" << "Check the user and the key";
    QTest::newRow("a file for its folder")
        << Sabotage([](Rental& rental) { rental.home.write(HostFolder::defaultName, ""); })
        << "cannot make its folder on rental" << "--host-folder";
    QTest::newRow("an unknown host key") << Sabotage([](Rental& rental) { fs::remove(rental.knownHosts()); })
                                         << "is unknown, and has not been accepted" << "Run `ssh rental` once";
    QTest::newRow("a changed host key") << Sabotage([](Rental& rental) { rental.knowHostKey("other-key"); })
                                        << "The host key of rental has changed" << "ssh-keygen -f";
    QTest::newRow("no rsync") << Sabotage([](Rental& rental) { rental.removeProgram("rsync"); })
                              << "rental has no `rsync`" << "apt-get install -y rsync";
    QTest::newRow("no Burnish") << Sabotage([](Rental& rental) { rental.removeProgram("burnish"); })
                                << "rental has no Burnish" << "--install";
    QTest::newRow("a full disk") << Sabotage([](Rental& rental) { rental.limitDisk(1'000'000); })
                                 << "The disk of rental is full" << "--host-folder";
    QTest::newRow("switched off") << Sabotage([](Rental& rental) { rental.link.isDown = true; })
                                  << "rental cannot be reached" << "that the machine is running";
}

void TestMachines::saysWhyItCannotStart() {
    QFETCH(const Sabotage, sabotage);
    QFETCH(const QString, cause);
    QFETCH(const QString, remedy);
    Rental rental;
    sabotage(rental);
    RentalRun run;
    run.process.setChildProcessModifier(leaveTerminal); // Or ssh would ask whoever runs the tests.
    QVERIFY(run.trainOnRental() > 0);
    VERIFY_CONTAINS(run.messages, cause);
    VERIFY_CONTAINS(run.messages, remedy);
    QVERIFY(!fs::exists(run.mirror.root));
}

void TestMachines::saysWhenTheDiskFillsDuringARun() {
    Rental rental;
    rental.limitDisk(1'000'000);
    RentalRun run("steps: 2\n");
    run.model = "starter";
    run.beginOnRental({"--set", "groups=[{name: a, method: full, match: 'unet.*'}]"});
    QVERIFY2(run.awaitMessage("--host-folder"), qPrintable(run.messages));
    VERIFY_CONTAINS(run.messages, "On rental: ");
    VERIFY_CONTAINS(run.messages, "No space left");
    run.kill();
}

void TestMachines::waitsForAGpuThatAnotherRunHas() {
    const Rental rental;
    createFolder(rental.folder().slot("cuda:7").parent_path());
    std::optional<File> slot(std::in_place, rental.folder().slot("cuda:7"), File::Mode::Update);
    QVERIFY(slot->tryLock());
    RentalRun run;
    run.beginOnRental({"--devices", "cuda:6,cuda:7"});
    QVERIFY(run.awaitMessage("until a GPU is free"));
    slot.reset();
    run.finish();
    VERIFY_CONTAINS(run.messages, "cuda:6");
}

void TestMachines::sendsNoneOfTenThousandImagesTwice() {
    Rental rental;
    rental.link.delayMilliseconds = 50;
    RentalRun run("steps: 1\npreview.likeness: false\n");
    run.images = run.scratch / "many";
    createFolder(run.images);
    QImage image(32, 32, QImage::Format_RGB32);
    for (uint32_t index = 0; index < 10'000; ++index) {
        QRandomGenerator(index).fillRange(reinterpret_cast<uint32_t*>(image.bits()), image.sizeInBytes() / 4);
        QVERIFY(image.convertToFormat(QImage::Format_RGB888).save(toQString(run.images / concat(index, ".png"))));
    }
    QVERIFY2(run.trainOnRental({"--set", "data.0.trigger=zxy"}) == 0, qPrintable(run.messages));
    VERIFY_CONTAINS(run.messages, "Sent 10,000 images");
    const int64_t first = rental.link.bytesUp;

    run.mirror = {run.scratch / "second"};
    QVERIFY2(run.trainOnRental({"--set", "data.0.trigger=zxy"}) == 0, qPrintable(run.messages));
    VERIFY_CONTAINS(run.messages, "Sent no images");
    QVERIFY2(rental.link.bytesUp - first < first / 20,
             qPrintable(toQString(concat(first, " ", rental.link.bytesUp.load()))));
}

REGISTER_SUITE(TestMachines)
#include "test_machines.moc"
