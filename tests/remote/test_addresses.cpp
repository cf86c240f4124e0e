#include "remote/machine.h"
#include "support/support.h"

using namespace burnish;
using namespace burnish::testing;

class TestAddresses : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsWhatRentalSitesShow_data();
    void readsWhatRentalSitesShow();
    void refusesWhatWouldRunACommand_data();
    void refusesWhatWouldRunACommand();
};

void TestAddresses::readsWhatRentalSitesShow_data() {
    QTest::addColumn<QString>("typed");
    QTest::addColumn<QString>("command");
    QTest::newRow("a name") << "gpu-box" << "ssh gpu-box";
    QTest::newRow("options last") << "ssh root@203.0.113.7 -p 1234 -i /keys/id"
                                  << "ssh -p 1234 -i /keys/id root@203.0.113.7";
    QTest::newRow("a web tunnel") << "ssh -p 1234 root@host -L 8080:localhost:8080" << "ssh -p 1234 root@host";
    QTest::newRow("copied with its prompt") << "$ ssh -p22 -tt me@host\r\n" << "ssh -p 22 me@host";
    QTest::newRow("a port after a colon") << "root@host:2222" << "ssh -p 2222 root@host";
    QTest::newRow("a URL") << "ssh://root@host:2222" << "ssh -p 2222 root@host";
    QTest::newRow("IPv6") << "root@2001:db8::1" << "ssh root@2001:db8::1";
    QTest::newRow("a jump host") << "ssh -J me@gate:22 box" << "ssh -J me@gate:22 box";
    QTest::newRow("a quoted key") << R"(ssh -i "/my keys/it's" box)" << R"(ssh -i '/my keys/it'\''s' box)";
}

void TestAddresses::readsWhatRentalSitesShow() {
    QFETCH(const QString, typed);
    QFETCH(const QString, command);
    const SshAddress address = SshAddress::parse(typed.toStdString());
    QCOMPARE(address.command(), command.toStdString());
    QVERIFY(SshAddress::parse(address.command()) == address);
}

void TestAddresses::refusesWhatWouldRunACommand_data() {
    QTest::addColumn<QString>("typed");
    QTest::addColumn<QString>("cause");
    QTest::newRow("nothing") << " " << "names no machine";
    QTest::newRow("a substitution") << "ssh $(id)" << "special to a shell";
    QTest::newRow("a second command") << "ssh host; id" << "special to a shell";
    QTest::newRow("a remote command") << "ssh host id" << "two machines, or a command";
    QTest::newRow("a proxy command") << "ssh -oProxyCommand=id host" << "cannot hold `-o ProxyCommand=id`";
    QTest::newRow("another config") << "ssh -F other host" << "cannot hold `-F`";
    QTest::newRow("no port") << "ssh host -p" << "has no value";
    QTest::newRow("a word for a port") << "ssh host -p ssh" << "not a port";
}

void TestAddresses::refusesWhatWouldRunACommand() {
    QFETCH(const QString, typed);
    QFETCH(const QString, cause);
    VERIFY_CONTAINS(errorOf([&] { SshAddress::parse(typed.toStdString()); }), cause);
}

REGISTER_SUITE(TestAddresses)
#include "test_addresses.moc"
