#include "adapters/low_rank.h"
#include "runs/saved_state.h"
#include "session/merge_job.h"
#include "support/exchange.h"
#include "support/golden.h"
#include "support/tiny_run.h"

using namespace burnish;
using namespace burnish::testing;

class TestMerging : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void averagesARun_data();
    void averagesARun();
    void averagesTheDeltasOfDifferentRuns_data();
    void averagesTheDeltasOfDifferentRuns();
    void mergesByWeightAndLowersTheRank();
    void extractsALoraAndReportsTheResidual();
    void randomisedSvdIsNearOptimal();
    void refusesAndWritesNothing();
};

namespace {

constexpr const char* mergedLayer = "unet.mid_block.resnets.0.conv1";

TinyRun::Settings training(const std::string& group, int seed = 1) {
    return {concat("groups=[{name: a, lr: 0.02, ", group, "}]"),
            concat("seed=", seed),
            "batch_size=2",
            "resolution=16",
            "steps=3",
            "save={every_steps: 1, keep: 0}",
            "preview.every_steps=0",
            "validate.every_steps=0"};
}

void ignore(const Notice&) {}

WeightDelta deltaAt(const fs::path& path) {
    return weightDeltaOf(openCheckpoint(path, ignore));
}

// ΔW of the trained layer, as a matrix.
at::Tensor changeIn(const fs::path& path) {
    static const at::Tensor base = loadedModel({.base = miniSd()})->storedTensor(concat(mergedLayer, ".weight"));
    return (deltaAt(path).applyToTensor(concat(mergedLayer, ".weight"), LazyTensor::of(base)).read() - base).flatten(1);
}

// The best that a matrix of this rank can keep (Eckart and Young 1936).
double bestRetainedFraction(const at::Tensor& matrix, int64_t rank) {
    const at::Tensor values = at::linalg_svdvals(matrix);
    return (values.slice(0, 0, rank).norm() / values.norm()).item<double>();
}

MergeOutcome mergeOf(const MergeRequest& request) {
    return runMerge(request, ignore, ignoreProgress);
}

// Whether the reported retained fraction is that of the result.
bool reportMatches(const MergeOutcome& report, const fs::path& result, const at::Tensor& wanted) {
    return isWithin(std::abs(report.kept - std::sqrt(1 - std::pow(relativeError(changeIn(result), wanted), 2))), 1e-4,
                    concat("kept ", report.kept));
}

} // namespace

void TestMerging::averagesARun_data() {
    QTest::addColumn<QString>("method");
    for (const char* method : {"full", "lora", "dora", "lokr"})
        QTest::newRow(method) << method;
}

void TestMerging::averagesARun() {
    QFETCH(const QString, method);
    TinyRun run(training(concat("rank: 2, method: ", method.toStdString(), ", match: ", mergedLayer)));
    QCOMPARE(run.train(), "");
    const fs::path out = run.scratch / "average";
    const MergeOutcome report = mergeOf({.sources = {run.folder.root}, .last = 2, .out = out});
    QVERIFY(reportMatches(report, out, (changeIn(run.folder.checkpoint(2)) + changeIn(run.folder.checkpoint(3))) / 2));
    QVERIFY(report.kept > (method == "full" ? 0.99999 : 0.99));
    QCOMPARE(readManifest(RunFolder{out}.checkpoint(0)).trainedParameters,
             readManifest(run.folder.checkpoint(3)).trainedParameters);
    VERIFY_CONTAINS(mergeOf({.sources = {run.folder.root}, .out = run.scratch / "all"}).summary, "from 3 sources");
    QCOMPARE(run.perform({.stopAt = 1, .from = out}), "");
}

void TestMerging::averagesTheDeltasOfDifferentRuns_data() {
    QTest::addColumn<QString>("method");
    for (const char* method : {"dora", "dora, dora_axis: outputs", "loha", "lokr"})
        QTest::newRow(method) << method;
}

void TestMerging::averagesTheDeltasOfDifferentRuns() {
    const std::string group = concat("rank: 2, method: ", QTest::currentDataTag(), ", match: ", mergedLayer);
    TinyRun first(training(group));
    TinyRun second(training(group, 2));
    QCOMPARE(first.train() + second.train(), "");
    const fs::path out = first.scratch / "average";
    mergeOf({.sources = {first.folder.root, second.folder.root}, .out = out});
    QVERIFY(isWithin(relativeError(changeIn(out), (changeIn(first.folder.root) + changeIn(second.folder.root)) / 2),
                     1e-3, "the mean"));
}

void TestMerging::mergesByWeightAndLowersTheRank() {
    TinyRun first(training(concat("rank: 3, alpha: 7, match: [unet.conv_in, ", mergedLayer, "]")));
    TinyRun second(training(concat("rank: 2, match: ", mergedLayer), 2));
    QCOMPARE(first.train() + second.train(), "");
    const at::Tensor wanted = 0.5 * changeIn(first.folder.root) - 2 * changeIn(second.folder.root);
    const fs::path merged = first.scratch / "merged";
    QCOMPARE(mergeOf({.kind = MergeOp::Merge,
                      .sources = {first.folder.root, second.folder.root},
                      .weights = {0.5, -2},
                      .out = merged})
                 .kept,
             1.0);
    QVERIFY(relativeError(changeIn(merged), wanted) < 1e-4);
    QCOMPARE(deltaAt(merged).rankOf(mergedLayer), 5);
    QCOMPARE(deltaAt(merged).rankOf("unet.conv_in"), 3);

    const fs::path smaller = first.scratch / "smaller";
    const MergeOutcome report = mergeOf({.kind = MergeOp::Resize, .sources = {merged}, .rank = 3, .out = smaller});
    QCOMPARE(report.minKeptLayer, mergedLayer);
    QVERIFY(std::abs(report.minKept - bestRetainedFraction(wanted, 3)) < 1e-4);
    QVERIFY(reportMatches({.kept = report.minKept}, smaller, wanted));

    const fs::path file = first.scratch / "smaller.safetensors"; // From a file of kohya's, to another.
    mergeOf({.kind = MergeOp::Resize,
             .sources = {RunFolder{merged}.exportOf(0)},
             .rank = 3,
             .model = miniSd(),
             .out = file});
    QVERIFY(psnr(water({.model = miniSd(), .lora = file}), water({.checkpoint = smaller})) > 45);
}

void TestMerging::extractsALoraAndReportsTheResidual() {
    TinyRun run(training(concat("method: full, match: ", mergedLayer)));
    QCOMPARE(run.train(), "");
    const fs::path out = run.scratch / "lora";
    const MergeOutcome report =
        mergeOf({.kind = MergeOp::Extract, .sources = {run.folder.root}, .rank = 4, .out = out});
    QVERIFY(deltaAt(out).isAdaptersOnly() && isFile(RunFolder{out}.exportOf(0)));
    QVERIFY(std::abs(report.minKept - bestRetainedFraction(changeIn(run.folder.root), 4)) < 1e-4);
    QVERIFY(reportMatches({.kept = report.minKept}, out, changeIn(run.folder.root)) && report.kept < report.minKept);
    VERIFY_CONTAINS(report.summary, concat("no adapter can hold, such as `", mergedLayer, ".bias`"));

    const fs::path whole =
        exported({.source = run.folder.root, .format = ExportFormat::Diffusers, .out = run.scratch / "whole"});
    const MergeOutcome again = mergeOf(
        {.kind = MergeOp::Extract, .sources = {whole}, .rank = 4, .model = miniSd(), .out = run.scratch / "again"});
    QVERIFY(std::abs(again.kept - report.kept) < 1e-4 && deltaAt(run.scratch / "again").alphas.size() == 1);
}

void TestMerging::randomisedSvdIsNearOptimal() {
    at::manual_seed(1);
    const at::Tensor matrix = (at::randn({300, 300}) / at::arange(1, 301).sqrt()).mm(at::randn({300, 500}));
    QVERIFY(
        isWithin(bestRetainedFraction(matrix, 16) - approximate(matrix, 16).kept.share(), 1e-3, "short of the best"));
}

void TestMerging::refusesAndWritesNothing() {
    TinyRun run(training(concat("match: ", mergedLayer)));
    QCOMPARE(run.train(), "");
    const std::string last = run.folder.checkpoint(3);
    const auto errorText = [&](MergeRequest request) {
        request.out = request.out.empty() ? run.scratch / "out" : request.out;
        return errorOf([&] { mergeOf(request); });
    };
    VERIFY_CONTAINS(errorText({.sources = {last}}), "nothing to average");
    VERIFY_CONTAINS(errorText({.sources = {last, last}, .weights = {1}}), "1 weight for 2 sources");
    VERIFY_CONTAINS(errorText({.sources = {last, last}, .weights = {1, -1}}), "negative in an average");
    VERIFY_CONTAINS(errorText({.kind = MergeOp::Merge, .sources = {last, last}, .weights = {1, -1}}),
                    "would change nothing");
    VERIFY_CONTAINS(errorText({.sources = {last, last}, .out = run.folder.root}), run.folder.root);
    VERIFY_CONTAINS(errorText({.kind = MergeOp::Extract, .sources = {last}, .rank = 2}), "use `resize`");
    VERIFY_CONTAINS(errorText({.kind = MergeOp::Resize, .sources = {run.folder.exportOf(3)}, .rank = 2}),
                    "base model is unknown");
    VERIFY_CONTAINS(errorText({.kind = MergeOp::Resize, .sources = {last}, .rank = 2, .out = run.folder.exportOf(3)}),
                    "already exists");
    QVERIFY(!isFolder(run.scratch / "out"));
}

REGISTER_SUITE(TestMerging)
#include "test_merging.moc"
