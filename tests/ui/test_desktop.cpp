#include "support/studio.h"
#include "ui/desktop.h"
#include "ui/theme.h"
#include "ui/widgets/status_bar.h"

#include <QDBusMessage>
#include <QDBusVirtualObject>
#include <QProcess>
#include <poll.h>
#include <unistd.h>

using namespace burnish;
using namespace burnish::testing;

class TestDesktop : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void followsTheSystemsThemeUnlessOneIsChosen();
    void staysAwakeWhileARunTrainsAndTellsWhenItEnds();
    void showsWhatTheDriverReports();
};

namespace {

// A bus of the test's own, on which it plays the portal, the notifications and logind.
class FakeDesktop final : public QDBusVirtualObject {
public:
    FakeDesktop() : services(start()), client(QDBusConnection::connectToBus(address(), "client")) {
        for (const char* name :
             {"org.freedesktop.portal.Desktop", "org.freedesktop.Notifications", "org.freedesktop.login1"})
            services.registerService(name);
        services.registerVirtualObject("/org", this, QDBusConnection::SubPath);
    }
    ~FakeDesktop() override {
        services.unregisterObject("/org", QDBusConnection::UnregisterTree);
        for (const char* name : {"client", "services"})
            QDBusConnection::disconnectFromBus(name);
        m_daemon.kill();
        m_daemon.waitForFinished();
    }
    FakeDesktop(const FakeDesktop&) = delete;
    FakeDesktop& operator=(const FakeDesktop&) = delete;

    QString introspect(const QString&) const override { return {}; }

    bool handleMessage(const QDBusMessage& message, const QDBusConnection& bus) override {
        calls[message.interface().section('.', -1) + "." + message.member()] = message;
        if (message.member() == "Read")
            return bus.send(
                message.createReply(QVariant::fromValue(QDBusVariant(QVariant::fromValue(QDBusVariant(1U))))));
        if (message.interface().endsWith(".Inhibit"))
            return bus.send(message.createReply(QVariant::fromValue(QDBusObjectPath("/org/request/1"))));
        std::array<int, 2> ends{};
        if (message.member() != "Inhibit" || pipe(ends.data()) != 0)
            return true;
        m_sleepLock.giveFileDescriptor(ends[0]);
        QDBusUnixFileDescriptor given;
        given.giveFileDescriptor(ends[1]);
        return bus.send(message.createReply(QVariant::fromValue(given)));
    }

    // As logind tells: the other end is still open.
    bool isSleepLocked() const {
        pollfd end{m_sleepLock.fileDescriptor(), POLLIN, 0};
        return m_sleepLock.isValid() && poll(&end, 1, 0) == 0;
    }

private:
    QString address() const { return toQString(concat("unix:path=", m_scratch / "bus")); }

    QDBusConnection start() {
        const fs::path config = m_scratch.write(
            "bus.conf", concat("<busconfig><listen>", address().toStdString(), R"(</listen><policy context="default">
            <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>)"));
        m_daemon.start("dbus-daemon", {"--nofork", "--print-address", toQString(concat("--config-file=", config))});
        m_daemon.waitForReadyRead(patience);
        return QDBusConnection::connectToBus(address(), "services");
    }

    Scratch m_scratch;
    QProcess m_daemon;
    QDBusUnixFileDescriptor m_sleepLock;

public:
    QDBusConnection services;
    QDBusConnection client;
    std::map<QString, QDBusMessage> calls; // The latest of each.
};

} // namespace

void TestDesktop::initTestCase() {
    applyTheme();
}

void TestDesktop::followsTheSystemsThemeUnlessOneIsChosen() {
    FakeDesktop fake;
    Studio studio;
    Desktop desktop(fake.client, fake.client);
    studio.workspace().join(desktop);
    QTRY_VERIFY_WITH_TIMEOUT(isDarkTheme(), patience);
    QCOMPARE(fake.calls["Settings.Read"].arguments().last(), "color-scheme");
    studio.workspace().preferences.setTheme(ThemeChoice::Light);
    QVERIFY(!isDarkTheme());
    studio.workspace().preferences.setTheme(ThemeChoice::System);
    QVERIFY(isDarkTheme());

    fake.services.send(QDBusMessage::createSignal("/org/freedesktop/portal/desktop", "org.freedesktop.portal.Settings",
                                                  "SettingChanged")
                       << "org.freedesktop.appearance" << "color-scheme" << QVariant::fromValue(QDBusVariant(2U)));
    QTRY_VERIFY_WITH_TIMEOUT(!isDarkTheme(), patience);
}

void TestDesktop::staysAwakeWhileARunTrainsAndTellsWhenItEnds() {
    FakeDesktop fake;
    Studio studio;
    Desktop desktop(fake.client, fake.client);
    studio.workspace().join(desktop);
    studio.drop(studio.tinyRecipe("steps: 100000"));
    QVERIFY(studio.press("start"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    QVERIFY(fake.isSleepLocked());
    QCOMPARE(fake.calls["Manager.Inhibit"].signature(), "ssss");
    QCOMPARE(fake.calls["Inhibit.Inhibit"].signature(), "sua{sv}");
    QVERIFY(!fake.calls.contains("Request.Close") && !fake.calls.contains("Notifications.Notify"));

    QVERIFY(studio.press("stop"));
    QTRY_VERIFY_WITH_TIMEOUT(fake.calls.contains("Request.Close") && !fake.isSleepLocked(), patience);
    const QDBusMessage notification = fake.calls["Notifications.Notify"];
    QCOMPARE(notification.signature(), "susssasa{sv}i");
    VERIFY_CONTAINS(notification.arguments().at(3).toString(), ": Stopped at step");

    fake.calls.clear();
    bool opened = false;
    connect(&studio.workspace().controller, &RunController::sessionStarted, &desktop, [&] { opened = true; });
    studio.drop(studio.onlyRun().root); // Looking at it again is no news.
    QTRY_VERIFY_WITH_TIMEOUT(opened && studio.workspace().run.hasEnded(), patience);
    QTest::qWait(500);
    QVERIFY(fake.calls.empty());
}

void TestDesktop::showsWhatTheDriverReports() {
    const fs::path programs = QCoreApplication::applicationDirPath().toStdString();
    HardwareMonitor gauges(programs / "libfake_nvml.so", fakeDriverFolder() / "libcuda.so.1");
    gauges.read();
    QTest::qWait(100);
    VERIFY_CONTAINS(StatusBar::describe(gauges.read()), "GPU 87 %, 9 GiB of 24 GiB, 71 °C  ·  CPU ");
    QVERIFY(HardwareMonitor("no such library").read().gpus.empty());
}

REGISTER_SUITE(TestDesktop)
#include "test_desktop.moc"
