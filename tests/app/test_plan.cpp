#include "runs/run_folder.h"
#include "support/local_hub.h"
#include "support/program.h"

using namespace burnish;
using namespace burnish::testing;

class TestPlan : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void foretellsTheRun_data();
    void foretellsTheRun();
    void countsRegularisationImages();
    void showsResolutionsAndShares();
    void plansForACardOfAStatedSize();
    void takesOnlyHeadersFromTheHub();
    void namesWhatIsWrong_data();
    void namesWhatIsWrong();
};

void TestPlan::foretellsTheRun_data() {
    QTest::addColumn<QString>("settings");
    QTest::newRow("by default") << "--set steps=2";
    QTest::newRow("by steps and by epochs")
        << "--set epochs=3 --set save.every_steps=3 --set save.every_epochs=1 --set save.keep=0";
    QTest::newRow("pruned") << "--set steps=4 --set save.every_steps=1 --set save.keep=2 --set validate.every_steps=0";
}

void TestPlan::foretellsTheRun() {
    QFETCH(const QString, settings);
    Burnish burnish;
    const QString arguments =
        "--data images --devices cpu --set resolution=32 --set batch_size=8 --set preview.every_steps=0 " + settings;
    const nlohmann::json plan = burnish.json("plan " + arguments);
    QCOMPARE(burnish.run("train --out run " + arguments), 0);
    VERIFY_CONTAINS(burnish.messages, "take about " + formatBytes(plan.at("memory_bytes")));
    const auto checkpoints = RunFolder{burnish.scratch / "run"}.checkpoints();
    QCOMPARE(plan.at("steps").get<int64_t>(), checkpoints.rbegin()->first);
    QCOMPARE(plan.at("checkpoints").get<size_t>(), checkpoints.size());
    QVERIFY(plan.at("fits").get<bool>());
}

void TestPlan::countsRegularisationImages() {
    Burnish burnish;
    fs::copy(burnish.scratch / "images", burnish.scratch / "class");
    QCOMPARE(burnish.run("plan --data images --data class --set data.1.prior=true"), 0);
    VERIFY_CONTAINS(QString(burnish.process.readAllStandardOutput()), "16 images, of which one is paired");
}

void TestPlan::showsResolutionsAndShares() {
    Burnish burnish;
    burnish.scratch.copy(exampleImages(), "more");
    const QString share = " --set data.1.share=0.75 --set epochs=1 --set batch_size=8";
    const nlohmann::json data = burnish.json("data images more --resolution 32,64" + share);
    QCOMPARE(data.at("pictures").at(0).at("buckets").dump(), "[[32,32],[64,64]]");
    QCOMPARE(data.at("shares").dump(), "[0.25,0.75]");
    QCOMPARE(data.at("steps").get<int64_t>(), 16);

    const QString plan = "plan --data images --data more --devices cpu" + share + " --set resolution=";
    QCOMPARE(burnish.run(plan + "[32,64]"), 0);
    VERIFY_CONTAINS(QString(burnish.process.readAllStandardOutput()), "16 at 32 and 64 px");
    QCOMPARE(burnish.run(plan + "64 --set data.0.share=0.5"), 2);
    VERIFY_CONTAINS(burnish.messages, "shares add up to 125.0 %");
}

void TestPlan::plansForACardOfAStatedSize() {
    Burnish burnish;
    const QString plan = "plan --set resolution=2048 --gpu-memory ";
    const nlohmann::json large = burnish.json(plan + "80GB");
    const nlohmann::json small = burnish.json(plan + "3GiB");
    const nlohmann::json tiny = burnish.json(plan + "800MiB");
    QVERIFY(large.at("fits") && small.at("fits") && !tiny.at("fits"));
    QCOMPARE_GT(large.at("memory_bytes").get<uint64_t>(), 3UL << 30U);
    QCOMPARE_LT(small.at("memory_bytes").get<uint64_t>(), 3UL << 30U);
    QCOMPARE_GT(tiny.at("memory_bytes").get<uint64_t>(), 800UL << 20U);

    QCOMPARE(burnish.run(plan + "800MiB"), 0);
    const QString report = burnish.process.readAllStandardOutput();
    VERIFY_CONTAINS(report, "It does not fit. The run needs at least");
    VERIFY_CONTAINS(report, "It computes in bf16.");
}

void TestPlan::takesOnlyHeadersFromTheHub() {
    LocalHub hub;
    const RepositoryFiles files = filesIn(miniSd());
    hub.publish("org/mini", files);
    std::atomic<int> beyondHeaders = 0;
    hub.meddle([&](const ServerRequest& request, ServerReply&) {
        if (!request.path.starts_with("/org/mini/") || !request.path.ends_with(".safetensors"))
            return;
        const std::string& content =
            files.at(request.path.substr(request.path.rfind('/', request.path.rfind('/') - 1) + 1));
        uint64_t header = 0;
        std::memcpy(&header, content.data(), sizeof header);
        const std::string range = request.header("range");
        beyondHeaders += range.empty() || std::stoull(split(range, '-').back()) >= sizeof header + header ? 1 : 0;
    });
    Burnish burnish;
    nlohmann::json remote = burnish.json("plan --gpu-memory 8GiB --model org/mini");
    QVERIFY2(remote.is_object(), qPrintable(burnish.messages));
    QCOMPARE_GT(std::exchange(remote.at("download_bytes"), 0).get<uint64_t>(), 1'000'000);
    QCOMPARE(remote.dump(),
             burnish.json(toQString(concat("plan --gpu-memory 8GiB --model \"", miniSd(), "\""))).dump());
    QCOMPARE(beyondHeaders, 0);
    QVERIFY(!isFolder(hub.home / ".cache/huggingface")); // Or a later run would take the holes for weights.

    hub.publish("org/encoder", filesIn(miniSd() / "text_encoder"));
    QCOMPARE(burnish.run("plan --model org/encoder"), 2);
    VERIFY_CONTAINS(burnish.messages, "error: org/encoder has no model_index.json");

    // A pickle has no header, and is not asked for at all.
    RepositoryFiles pickled = files;
    pickled.erase("unet/diffusion_pytorch_model.safetensors");
    pickled["unet/diffusion_pytorch_model.bin"] = "not to be read";
    hub.publish("org/pickled", pickled);
    QCOMPARE_GE(burnish.json("plan --gpu-memory 8GiB --model org/pickled").at("memory_bytes").get<uint64_t>(),
                remote.at("memory_bytes").get<uint64_t>());
    QVERIFY(std::ranges::none_of(hub.server.requests(),
                                 [](const ServerRequest& each) { return each.path.ends_with(".bin"); }));
}

void TestPlan::namesWhatIsWrong_data() {
    QTest::addColumn<QString>("arguments");
    QTest::addColumn<QString>("words");
    QTest::newRow("no unit") << "--gpu-memory 12" << "such as 12GiB";
    QTest::newRow("two machines") << "--gpu-memory 12GiB --devices cpu" << "excludes";
    QTest::newRow("epochs of nothing") << "--set epochs=2" << "--data";
    QTest::newRow("no such images") << "--data nowhere" << "nowhere";
    QTest::newRow("a model as the recipe") << "model.safetensors" << "--model";
    QTest::newRow("a bad setting") << "--set resolution=50" << "multiple of";
}

void TestPlan::namesWhatIsWrong() {
    QFETCH(const QString, arguments);
    QFETCH(const QString, words);
    Burnish burnish;
    QCOMPARE(burnish.run("plan " + arguments), 2);
    VERIFY_CONTAINS(burnish.messages, words);
}

REGISTER_SUITE(TestPlan)
#include "test_plan.moc"
