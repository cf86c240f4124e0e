#include "support/support.h"

#include <QProcess>

using namespace burnish;
using namespace burnish::testing;

class TestCheckSkips : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void failsOnADownloadThatWasSkipped();
};

void TestCheckSkips::failsOnADownloadThatWasSkipped() {
    const Scratch scratch;
    const auto exitCodeFor = [&](const std::string& log) {
        QProcess check;
        check.start(toQString(testsFolder() / "../.ci/check-skips"), {toQString(scratch.write("log", log))});
        return check.waitForFinished(patience) ? check.exitCode() : -1;
    };
    const std::string totals = "Totals: 3 passed, 0 failed, 0 skipped, 0 blacklisted, 5ms\n";
    QCOMPARE(exitCodeFor(totals), 0);
    QCOMPARE(exitCodeFor("SKIP   : TestFlowModels::realT5MatchesTransformers() Cannot download it.\n" + totals), 1);
    QCOMPARE(exitCodeFor(""), 1);
}

REGISTER_SUITE(TestCheckSkips)
#include "test_check_skips.moc"
