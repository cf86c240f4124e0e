#include "core/hub_cache.h"
#include "core/stopwatch.h"
#include "hub/cache_lock.h"
#include "hub/model_download.h"
#include "support/local_hub.h"

#include <future>

using namespace burnish;
using namespace burnish::testing;

namespace {

constexpr const char* weightsName = "diffusion_pytorch_model.safetensors";
constexpr const char* token = "hf_madeUpForThisTest";
constexpr size_t weightsBytes = 300'000;

struct Abandoned : std::exception {};

std::string pipelineIndex(const std::string& kind) {
    return concat(R"({"_class_name": ")", kind, R"("})");
}

std::string weights() {
    std::string bytes;
    while (bytes.size() < weightsBytes)
        bytes += toText(bytes.size());
    return bytes.substr(0, weightsBytes);
}

RepositoryFiles flatModel() {
    return {{"model_index.json", pipelineIndex("DDPMPipeline")},
            {"config.json", R"({"_class_name": "UNet2DModel"})"},
            {"scheduler_config.json", "{}"},
            {weightsName, weights()}};
}

RepositoryFiles filesNamed(const QString& names) {
    RepositoryFiles files;
    for (const QString& name : names.split(' ', Qt::SkipEmptyParts))
        files[name.toStdString()] =
            name.contains(".index.") ? R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})"
                                     : concat(R"({"_class_name": "AutoencoderKL", "of": ")", name.toStdString(), "\"}");
    return files;
}

void fetch(const std::string& id = "org/flat") {
    fetchModel(id, [](uint64_t, uint64_t) {});
}

std::string failureOf(const std::string& id = "org/flat") {
    try {
        fetch(id);
    } catch (const Error& error) {
        return concat(error.isBadInput() ? "Bad input: " : "Failure: ", error.withRemedy());
    }
    return "no error";
}

bool holdsFlatModel() {
    return isFetched("org/flat") && filesIn(*cachedModel("org/flat")) == flatModel();
}

fs::path partialWeights() {
    return repositoryFolder("org/flat") / "blobs" / (LocalHub::checksumOf(weightsName, weights()) + ".incomplete");
}

} // namespace

// Against servers on the loopback address. Each test starts with org/flat published, and an empty cache.
class TestFetch : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void init();
    void cleanup() { m_hub.reset(); }

    void idsAreKnownByTheirSpelling();
    void cacheIsWhereTheVariablesSay();
    void cacheIsLaidOutAsPythonsIs();
    void fetchesOnlyWhatIsNeeded_data();
    void fetchesOnlyWhatIsNeeded();
    void otherKindsAreRefusedBeforeTheirWeights();
    void revisionsAndSingleFilesAreFetched();
    void cachedCommitStaysWhenTheBranchMoves();
    void cacheThatLacksAFileIsCompleted();
    void tokenFollowsOnlyRedirectsWithinTheHub();
    void endlessRedirectsAreGivenUp();
    void cutConnectionIsResumed();
    void ignoredRangeStartsOver();
    void abandonedDownloadIsResumed();
    void wrongChecksumIsDiscarded();
    void busyServerIsWaitedFor();
    void rateLimitIsWaitedOut();
    void expiredLoginIsNamed();
    void refusalsAreExplained();
    void offlineUsesOnlyTheCache();
    void listingIsNotTrusted();
    void waitsForAnotherDownloader();

private:
    // The reply to each request for the weights, with the count of those before it.
    void meddleWithWeights(const std::function<void(int, ServerReply&)>& change);
    void replaceInListing(const std::string& before, const std::string& after);
    std::string rangesAsked() const;

    std::unique_ptr<LocalHub> m_hub;
    std::string m_commit;
};

void TestFetch::init() {
    m_hub = std::make_unique<LocalHub>();
    m_commit = m_hub->publish("org/flat", flatModel());
}

void TestFetch::meddleWithWeights(const std::function<void(int, ServerReply&)>& change) {
    m_hub->meddle([change, count = 0](const ServerRequest& request, ServerReply& reply) mutable {
        if (request.path.ends_with(weightsName))
            change(count++, reply);
    });
}

void TestFetch::replaceInListing(const std::string& before, const std::string& after) {
    m_hub->meddle([=](const ServerRequest&, ServerReply& reply) {
        if (const size_t place = reply.body.find(before); place != std::string::npos)
            reply.body.replace(place, before.size(), after);
    });
}

// Where each request for the weights began.
std::string TestFetch::rangesAsked() const {
    std::vector<std::string> starts;
    for (const ServerRequest& request : m_hub->server.requests(weightsName))
        starts.push_back(split(split(request.header("range"), '=').back(), '-').front());
    return join(starts, " ");
}

void TestFetch::idsAreKnownByTheirSpelling() {
    for (const char* id : {"org/name", "Org_1/name-v1.5", "org/name@v2", "org/name@refs/pr/3", "org/name/a b.ckpt",
                           "org/name@v2/sub/a.safetensors"})
        QVERIFY2(isHubId(id), id);
    for (const char* text : {"", "starter", "/org/name", "./org/name", "./name", "~/name", "org/..", "org/a..b", "org/",
                             "org/name/", "org/name/unet", "org/a.safetensors", "org/a.CKPT", "org/name@",
                             "my org/name", "a--b/name", "org/name@/a.ckpt", "org/name@v2.ckpt", "org/name//a.ckpt"})
        QVERIFY2(!isHubId(text), text);
}

void TestFetch::cacheIsWhereTheVariablesSay() {
    QCOMPARE(hubCache(), m_hub->home / ".cache/huggingface/hub");
    qputenv("XDG_CACHE_HOME", "~/caches");
    QCOMPARE(hubCache(), m_hub->home / "caches/huggingface/hub");
    qputenv("HF_HOME", "~/hf");
    QCOMPARE(hubCache(), m_hub->home / "hf/hub");
    qputenv("HF_HUB_CACHE", "~/models");
    QCOMPARE(hubCache(), m_hub->home / "models");
}

void TestFetch::cacheIsLaidOutAsPythonsIs() {
    QVERIFY(!cachedModel("org/flat") && !isFetched("org/flat"));
    std::pair<uint64_t, uint64_t> last;
    std::async(std::launch::async, [&] {
        fetchModel("org/flat", [&](uint64_t done, uint64_t total) { last = {done, total}; });
    }).get();
    QVERIFY(holdsFlatModel() && last.first == last.second && last.second > weightsBytes);

    const fs::path folder = hubCache() / "models--org--flat";
    QCOMPARE(contentOf(folder / "refs/main"), m_commit);
    QCOMPARE(*cachedModel("org/flat"), folder / "snapshots" / m_commit);
    QCOMPARE(fs::read_symlink(*cachedModel("org/flat") / "scheduler_config.json"),
             fs::path("../../blobs/9e26dfeeb6e641a33dae4961196235bdb965b21b")); // Git's name for "{}".
    QCOMPARE(entriesOf(folder / "blobs").size(), flatModel().size());
}

void TestFetch::fetchesOnlyWhatIsNeeded_data() {
    QTest::addColumn<QString>("kind");
    QTest::addColumn<QString>("needed");
    QTest::addColumn<QString>("spare");
    const QString common = "scheduler/scheduler_config.json tokenizer/vocab.json tokenizer/merges.txt "
                           "tokenizer/tokenizer_config.json unet/config.json vae/config.json text_encoder/config.json ";
    const QString plain = "unet/diffusion_pytorch_model.safetensors vae/diffusion_pytorch_model.safetensors "
                          "text_encoder/model.safetensors ";
    QTest::newRow("plain safetensors before all else")
        << "StableDiffusionPipeline" << common + plain
        << "README.md v1-5.ckpt v1-5.safetensors safety_checker/config.json safety_checker/model.safetensors "
           "unet/diffusion_pytorch_model.bin unet/diffusion_pytorch_model.fp16.safetensors unet/model.onnx "
           "unet/diffusion_pytorch_model.non_ema.safetensors unet/diffusion_flax_model.msgpack";
    QTest::newRow("shards, a variant and a pickle")
        << "StableDiffusionPipeline"
        << common + "unet/diffusion_pytorch_model.safetensors.index.json unet/1.safetensors unet/2.safetensors "
                    "vae/diffusion_pytorch_model.fp16.safetensors text_encoder/pytorch_model.bin"
        << "unet/3.safetensors vae/diffusion_pytorch_model.bin text_encoder/pytorch_model.fp16.bin";
    QTest::newRow("SDXL")
        << "StableDiffusionXLPipeline"
        << common + plain + "tokenizer_2/tokenizer.json text_encoder_2/config.json text_encoder_2/model.safetensors"
        << "vae_1_0/config.json vae_1_0/diffusion_pytorch_model.safetensors sd_xl_base_1.0.safetensors";
    QTest::newRow("DDPM in folders")
        << "DDIMPipeline"
        << "scheduler/scheduler_config.json unet/config.json unet/diffusion_pytorch_model.bin"
        << "modeling_ddpm.py images/0.png";
    QTest::newRow("a lone component") << "" << "config.json diffusion_pytorch_model.safetensors"
                                      << "diffusion_pytorch_model.bin";
}

void TestFetch::fetchesOnlyWhatIsNeeded() {
    QFETCH(const QString, kind);
    QFETCH(const QString, needed);
    QFETCH(const QString, spare);
    RepositoryFiles wanted = filesNamed(needed);
    if (!kind.isEmpty())
        wanted["model_index.json"] = pipelineIndex(kind.toStdString());
    RepositoryFiles all = filesNamed(spare);
    all.insert(wanted.begin(), wanted.end());
    m_hub->publish("org/model", all);

    fetch("org/model");
    QVERIFY(isFetched("org/model") && filesIn(*cachedModel("org/model")) == wanted);
    for (const auto& [name, content] : filesNamed(spare))
        QVERIFY2(m_hub->server.requests("/" + name).empty(), name.c_str());
}

void TestFetch::otherKindsAreRefusedBeforeTheirWeights() {
    const auto refusalOf = [&](RepositoryFiles files) {
        files[weightsName] = weights();
        m_hub->publish("org/other", files);
        return failureOf("org/other");
    };
    VERIFY_CONTAINS(refusalOf({{"model_index.json", pipelineIndex("SanaPipeline")}}),
                    "Bad input: org/other holds a SanaPipeline");
    VERIFY_CONTAINS(refusalOf({{"config.json", R"({"architectures": ["GPT2Model"]})"}}), "holds a GPT2Model");
    VERIFY_CONTAINS(refusalOf({{"model_index.json", pipelineIndex("DDPMPipeline")}}), "has no config.json");
    VERIFY_CONTAINS(refusalOf({{"model_index.json", "<html>"}}), "org/other/model_index.json does not hold");
    VERIFY_CONTAINS(refusalOf({{"mix.safetensors", ""}}), "as in org/other/mix.safetensors");
    QVERIFY(rangesAsked().empty() && !isFolder(hubCache()));
}

void TestFetch::revisionsAndSingleFilesAreFetched() {
    const std::string commit = m_hub->publish("org/flat", {{"in here/a #1.ckpt", "one"}, {"b.ckpt", "two"}}, "v2");
    fetch("org/flat@v2/in here/a #1.ckpt");
    QCOMPARE(contentOf(*cachedModel("org/flat@v2/in here/a #1.ckpt")), "one");
    QVERIFY(isFetched(concat("org/flat@", commit, "/in here/a #1.ckpt")) && !isFetched("org/flat@v2/b.ckpt"));

    m_hub->publish("org/flat", flatModel(), "refs/pr/3");
    for (const std::string& id : {std::string("org/flat@refs/pr/3"), "org/flat@" + m_commit}) {
        fetch(id);
        QVERIFY(filesIn(*cachedModel(id)) == flatModel());
    }
    QCOMPARE(rangesAsked(), "0"); // The two share their blobs.
    QVERIFY(!isFetched("org/flat"));
}

void TestFetch::cachedCommitStaysWhenTheBranchMoves() {
    m_hub->publish("org/files", {{"a.ckpt", "old a"}, {"b.ckpt", "old b"}});
    fetch("org/files/a.ckpt");
    m_hub->publish("org/files", {{"a.ckpt", "new a"}, {"b.ckpt", "new b"}, {"c.ckpt", "new c"}});
    fetch("org/files/b.ckpt");
    const size_t asked = m_hub->server.requests().size();
    fetch("org/files/a.ckpt");
    QCOMPARE(m_hub->server.requests().size(), asked);
    QCOMPARE(contentOf(*cachedModel("org/files/a.ckpt")), "old a");

    fetch("org/files/c.ckpt");
    QCOMPARE(contentOf(*cachedModel("org/files/c.ckpt")), "new c");
}

void TestFetch::cacheThatLacksAFileIsCompleted() {
    fetch();
    for (const auto& [name, content] : flatModel()) {
        fs::remove(fs::canonical(*cachedModel("org/flat") / name));
        QVERIFY2(!isFetched("org/flat"), name.c_str());
        fetch();
        QVERIFY(holdsFlatModel());
    }
    QCOMPARE(rangesAsked(), "0 0");
}

void TestFetch::tokenFollowsOnlyRedirectsWithinTheHub() {
    m_hub->home.write(".cache/huggingface/token", concat(token, "\n"));
    const LocalServer store([](const ServerRequest& request) { return LocalHub::rangeOf(weights(), request); });
    meddleWithWeights([url = store.url()](int count, ServerReply& reply) {
        reply = count == 0 ? ServerReply{307, {{"Location", concat("../main/", weightsName)}}}
                           : ServerReply{302, {{"Location", url + "/blob?signature=a%2Bb%3D"}}};
    });
    fetch();
    QVERIFY(holdsFlatModel());
    QCOMPARE(m_hub->server.requests(concat("/resolve/main/", weightsName)).size(), 1U);
    for (const ServerRequest& request : m_hub->server.requests())
        QCOMPARE(request.header("authorization"), concat("Bearer ", token));
    QCOMPARE(store.requests().at(0).path, "/blob?signature=a%2Bb%3D");
    QCOMPARE(store.requests().at(0).header("authorization"), "");
    for (const auto& [path, content] : snapshotOf(hubCache()))
        QVERIFY(content.find(token) == std::string::npos);
}

void TestFetch::endlessRedirectsAreGivenUp() {
    meddleWithWeights([](int, ServerReply& reply) { reply = {302, {{"Location", weightsName}}}; });
    VERIFY_CONTAINS(failureOf(), "redirects without end");
    const std::string file = concat("file://", m_hub->home.write("weights", weights()));
    meddleWithWeights([=](int, ServerReply& reply) { reply = {302, {{"Location", file}}}; });
    VERIFY_CONTAINS(failureOf(), "not secure");
}

void TestFetch::cutConnectionIsResumed() {
    meddleWithWeights([](int, ServerReply& reply) { reply.bytesSent = 40'000; });
    fetch();
    QVERIFY(holdsFlatModel());
    VERIFY_CONTAINS(rangesAsked(), " 280000"); // More cuts than there are retries, but each gained something.
}

void TestFetch::ignoredRangeStartsOver() {
    meddleWithWeights([](int count, ServerReply& reply) {
        reply = {.body = weights(), .bytesSent = count == 0 ? 100'000 : weightsBytes};
    });
    fetch();
    QVERIFY(holdsFlatModel());
    QCOMPARE(m_hub->server.requests(weightsName).size(), 2U);
}

void TestFetch::abandonedDownloadIsResumed() {
    meddleWithWeights([](int count, ServerReply& reply) {
        reply.stalls = count == 0;
        reply.bytesSent = reply.stalls ? 100'000 : weightsBytes;
    });
    int callsInSilence = 0;
    const auto abandon = [&](uint64_t, uint64_t) {
        if (stampOf(partialWeights()).bytes == 100'000 && ++callsInSilence == 8)
            throw Abandoned();
    };
    QVERIFY_THROWS_EXCEPTION(Abandoned, fetchModel("org/flat", abandon));
    QVERIFY(!cachedModel("org/flat") && !isFetched("org/flat@" + m_commit));
    fetch();
    QVERIFY(holdsFlatModel());
    QCOMPARE(rangesAsked(), "0 100000");
}

void TestFetch::wrongChecksumIsDiscarded() {
    m_hub->meddle([](const ServerRequest& request, ServerReply& reply) {
        if (request.path.ends_with("scheduler_config.json"))
            reply.body = "[]";
    });
    VERIFY_CONTAINS(failureOf(), "Failure: scheduler_config.json of org/flat arrived with the wrong checksum");
    meddleWithWeights([](int, ServerReply& reply) { reply.body.back() ^= 1; });
    VERIFY_CONTAINS(failureOf(), concat(weightsName, " of org/flat arrived with the wrong checksum"));
    QVERIFY(!isFetched("org/flat") && !isFile(partialWeights()));

    m_hub->meddle({});
    writeDurably(partialWeights(), "damaged");
    fetch();
    QVERIFY(holdsFlatModel());
    QCOMPARE(rangesAsked(), "0 7 0");
}

void TestFetch::busyServerIsWaitedFor() {
    for (const char* seconds : {"0", "3600"}) {
        meddleWithWeights([=](int, ServerReply& reply) { reply = {429, {{"Retry-After", seconds}}}; });
        VERIFY_CONTAINS(failureOf(), "429, too many requests. Try again in a few minutes");
    }
    meddleWithWeights([](int count, ServerReply& reply) {
        if (count < 2)
            reply = count == 0 ? ServerReply{503} : ServerReply{429, {{"Retry-After", "2"}}};
    });
    const Stopwatch watch;
    fetch();
    QVERIFY(holdsFlatModel() && watch.seconds() > 2);
}

void TestFetch::rateLimitIsWaitedOut() {
    meddleWithWeights([](int count, ServerReply& reply) {
        if (count < 2) // Requests remain after the first, so its time is no reason to wait.
            reply = {count == 0 ? 503 : 429, {{"RateLimit", count == 0 ? R"("api";r=7;t=3600)" : R"("api";r=0;t=1)"}}};
    });
    const Stopwatch watch;
    fetch();
    QVERIFY(holdsFlatModel() && watch.seconds() > 2);
}

void TestFetch::expiredLoginIsNamed() {
    m_hub->home.write(".cache/huggingface/token", token);
    for (const char* code : {"", "RepoNotFound", "GatedRepo"}) {
        m_hub->refuseFiles(401, code);
        VERIFY_CONTAINS(failureOf(), "does not accept your login: it has expired or been revoked. Log in again");
    }
    qputenv("HF_TOKEN", token);
    VERIFY_CONTAINS(failureOf(), "the access token in HF_TOKEN: it has expired");
}

void TestFetch::refusalsAreExplained() {
    const std::string missing =
        "Bad input: There is no folder org/flta here, and Hugging Face shows no model org/flta.";
    VERIFY_CONTAINS(failureOf("org/flta"),
                    missing + " Check the spelling. If the model is private, put an access token");
    VERIFY_CONTAINS(failureOf("org/flat@v9"), "Bad input: org/flat has no branch, tag or commit `v9`");
    VERIFY_CONTAINS(failureOf("org/flat/a.ckpt"), "Bad input: org/flat has no file a.ckpt");
    VERIFY_CONTAINS(failureOf("flat"), "Bad input: `flat` is not the id of a model");
    m_hub->refuseFiles(401, "GatedRepo");
    VERIFY_CONTAINS(failureOf(), "Bad input: org/flat is gated");
    VERIFY_CONTAINS(failureOf(), concat("Accept them at ", m_hub->server.url(), "/org/flat, then put an access token"));

    qputenv("HF_TOKEN", token);
    VERIFY_CONTAINS(failureOf("org/flta"), missing + " Check the spelling, and that your access token may read");
    for (const auto& [status, code, words] : {std::tuple{403, "GatedRepo", "the account that your access token"},
                                              {403, "", "the server answered 403"},
                                              {401, "", "your access token is still valid"},
                                              {404, "EntryNotFound", "the server answered 404"}}) {
        m_hub->refuseFiles(status, code);
        VERIFY_CONTAINS(failureOf(), words);
        QVERIFY(failureOf().find(token) == std::string::npos);
    }
}

void TestFetch::offlineUsesOnlyTheCache() {
    qputenv("HF_HUB_OFFLINE", "Yes");
    VERIFY_CONTAINS(failureOf(), "HF_HUB_OFFLINE forbids a download");
    QVERIFY(m_hub->server.requests().empty());
    qputenv("HF_HUB_OFFLINE", "0");
    fetch();
    qputenv("HF_HUB_OFFLINE", "1");
    QCOMPARE(failureOf(), "no error");

    qunsetenv("HF_HUB_OFFLINE");
    qputenv("HF_ENDPOINT", LocalServer({}).url().c_str()); // It is gone at once.
    QCOMPARE(failureOf(), "no error");
    VERIFY_CONTAINS(failureOf("org/other"), "there is no connection");
}

void TestFetch::listingIsNotTrusted() {
    replaceInListing(LocalHub::checksumOf(weightsName, weights()), "../../outside");
    VERIFY_CONTAINS(failureOf(), "gives no checksum");
    replaceInListing(R"("type":"file")", R"("kind":"file")");
    VERIFY_CONTAINS(failureOf(), "not that of a model hub");
    replaceInListing("{", "<html>");
    VERIFY_CONTAINS(failureOf(), "not that of a model hub");
    replaceInListing(toText(weightsBytes), "900000000000000000");
    VERIFY_CONTAINS(failureOf(), "or set HF_HOME to another drive");

    RepositoryFiles files = flatModel();
    files.erase(weightsName);
    files["model.safetensors.index.json"] = R"({"weight_map": {"a": "../../outside"}})";
    files["../../outside"] = "x";
    m_hub->publish("org/flat", files);
    VERIFY_CONTAINS(failureOf(), "has no ../../outside");
    QVERIFY(entriesOf(hubCache()).empty());
}

void TestFetch::waitsForAnotherDownloader() {
    std::optional<CacheLock> lock;
    const std::string checksum = LocalHub::checksumOf(weightsName, weights());
    lock.emplace(hubCache() / ".locks" / "models--org--flat" / (checksum + ".lock"), "HF_HOME", [] {});
    std::array others{std::async(std::launch::async, [] { fetch(); }), std::async(std::launch::async, [] { fetch(); })};
    const bool waits = others[0].wait_for(std::chrono::seconds(1)) == std::future_status::timeout;
    const std::string askedMeanwhile = rangesAsked();
    lock.reset();
    for (std::future<void>& other : others)
        other.get();
    QVERIFY(waits && askedMeanwhile.empty() && holdsFlatModel());
    QCOMPARE(rangesAsked(), "0");
}

REGISTER_SUITE(TestFetch)
#include "test_fetch.moc"
