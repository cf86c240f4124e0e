#include "core/shared_library.h"
#include "session/setup_queries.h"
#include "support/local_index.h"
#include "support/studio.h"
#include "ui/dialogs/cuda_dialog.h"

#include <atomic>

using namespace burnish;
using namespace burnish::testing;

class TestCudaOffer : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void offersTheLibrariesWhereThereIsADriver();
    void triesAgainAndThenOffersARestart();
};

void TestCudaOffer::offersTheLibrariesWhereThereIsADriver() {
    const LocalIndex index;
    qputenv("XDG_CACHE_HOME", index.scratch.path().c_str());
    QVERIFY(Library(fakeDriverFolder() / "libcuda.so.1").isLoaded());
    const CudaLibraries libraries = pinnedCudaLibraries();
    if (libraries.wheels.empty() || Library(pluginsFolder() / "libburnish_cuda.so").isLoaded())
        QSKIP("This build has its CUDA libraries already.");

    Studio studio;
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QPushButton>("fetchCuda") != nullptr, patience);
    VERIFY_CONTAINS(studio.find<QPushButton>("fetchCuda").text(), formatBytes(libraries.downloadBytes()));
    QVERIFY(index.server.requests().empty());

    QVERIFY(studio.press("fetchCuda"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").contains("Cannot download nvidia-cublas"), patience);
    QVERIFY(studio.shown<QPushButton>("fetchCuda") == nullptr);
}

void TestCudaOffer::triesAgainAndThenOffersARestart() {
    std::atomic<bool> isDown = true;
    const LocalIndex index(
        [&](const ServerRequest&, ServerReply& reply) { reply.status = isDown ? 403 : reply.status; });
    Studio studio;
    auto* dialog = new CudaDialog(&studio.window, index.libraries);
    const QSignalSpy restarts(dialog, &CudaDialog::restartRequested);
    dialog->show();
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").contains("answered 403"), patience);

    isDown = false;
    QVERIFY(studio.press("perform"));
    QTRY_VERIFY_WITH_TIMEOUT(studio.text("outcome").contains("are in place"), patience);
    QVERIFY(index.libraries.areFetched());
    QCOMPARE(restarts.size(), 0);
    QVERIFY(studio.press("perform"));
    QCOMPARE(restarts.size(), 1);
}

REGISTER_SUITE(TestCudaOffer)
#include "test_cuda_offer.moc"
