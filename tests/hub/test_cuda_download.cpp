#include "hub/cuda_download.h"
#include "support/local_index.h"

#include <atomic>

using namespace burnish;
using namespace burnish::testing;

namespace {

std::string failureOf(const CudaLibraries& libraries) {
    try {
        fetchCudaLibraries(libraries, [](uint64_t, uint64_t) {});
    } catch (const Error& error) {
        return error.withRemedy();
    }
    return "no error";
}

} // namespace

class TestCudaDownload : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void keepsOnlyLibrariesAndLicences();
    void goesOnAfterAFailure();
    void refusesAChangedWheel();
    void saysWhatIsInTheWay();
};

void TestCudaDownload::keepsOnlyLibrariesAndLicences() {
    const LocalIndex index;
    std::vector<uint64_t> done;
    fetchCudaLibraries(index.libraries, [&](uint64_t bytes, uint64_t total) {
        QCOMPARE(total, index.libraries.downloadBytes());
        done.push_back(bytes);
    });
    QVERIFY(std::ranges::is_sorted(done));
    QCOMPARE(done.back(), index.libraries.downloadBytes());

    std::map<std::string, std::string> files;
    for (const fs::path& file : entriesOf(index.libraries.folder))
        if (!file.filename().string().starts_with('.'))
            files[file.filename()] = contentOf(file);
    const decltype(files) expected{
        {"libone.so.13", "one"}, {"libtwo.so.2", "two"}, {"nvidia-one-License.txt", "terms"}};
    QCOMPARE(files, expected);

    QCOMPARE(failureOf(index.libraries), "no error");
    QCOMPARE(index.server.requests(".whl").size(), 2);
}

void TestCudaDownload::goesOnAfterAFailure() {
    std::atomic<bool> isDown = true;
    const LocalIndex index([&](const ServerRequest& request, ServerReply& reply) {
        if (isDown && request.path == "/files/nvidia-two.whl")
            reply = {403};
    });
    VERIFY_CONTAINS(failureOf(index.libraries),
                    concat("nvidia-two from ", index.server.url(), "/simple: the server answered 403"));
    QVERIFY(!index.libraries.areFetched());

    isDown = false;
    QCOMPARE(failureOf(index.libraries), "no error");
    QCOMPARE(contentOf(index.libraries.folder / "libtwo.so.2"), "two");
    QCOMPARE(index.server.requests("nvidia-one.whl").size(), 1);
}

void TestCudaDownload::refusesAChangedWheel() {
    const LocalIndex index([](const ServerRequest& request, ServerReply& reply) {
        if (request.path.ends_with(".whl"))
            reply.body.front() = '?';
    });
    VERIFY_CONTAINS(failureOf(index.libraries), "nvidia-one arrived with the wrong checksum");
    QVERIFY(!index.libraries.areFetched());
    QVERIFY(entriesOf(partialOf(index.libraries.folder)).empty());
}

void TestCudaDownload::saysWhatIsInTheWay() {
    const LocalIndex index;
    CudaLibraries libraries = index.libraries;
    libraries.wheels.front().sha256 = std::string(64, 'a');
    VERIFY_CONTAINS(failureOf(libraries), "the index lacks the version");

    libraries.wheels.front().bytes = 1UL << 55U;
    VERIFY_CONTAINS(failureOf(libraries), "or set XDG_CACHE_HOME to another drive");

    libraries.folder = index.scratch.write("file", "") / "cuda";
    VERIFY_CONTAINS(failureOf(libraries), "Set XDG_CACHE_HOME to a folder that you may write to");

    VERIFY_CONTAINS(failureOf({}), "other than the pinned one");
}

REGISTER_SUITE(TestCudaDownload)
#include "test_cuda_download.moc"
