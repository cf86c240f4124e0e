#include "formats/parameter_matching.h"
#include "formats/tensor_file.h"
#include "support/support.h"

#include <ATen/ATen.h>
#include <QRandomGenerator>

using namespace burnish;
using namespace burnish::testing;

// In the fixtures an average is its weight plus 1, and the moments are their weight plus 2 and plus 3.
class TestTensorFile : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void findsTheStateDict_data();
    void findsTheStateDict();
    void reportsSkippedTensors();
    void keepsAnEmptyStateDict();
    void unwrapsSafetensors();
    void matchesEma_data();
    void matchesEma();
    void readsEmaWithoutWeights();
    void doesNotGuessEma();
    void readsTheStateOfTraining();
    void matchesMoments_data();
    void matchesMoments();
    void doesNotGuessMoments_data();
    void doesNotGuessMoments();
    void neverMatchesWronglyByOrder();
};

namespace {

fs::path fixture(const QString& name) {
    return testsFolder() / "fixtures/torch" / name.toStdString();
}

template <class Map>
std::string namesIn(const Map& map) {
    std::vector<std::string> names;
    names.reserve(map.size());
    for (const auto& [name, value] : map)
        names.push_back(name);
    return join(names, " ");
}

bool isWeightPlus(const TensorFile& file, const std::string& name, int amount, const LazyTensor& tensor) {
    return tensor.read().equal(file.weights.at(name).read() + amount);
}

} // namespace

void TestTensorFile::findsTheStateDict_data() {
    QTest::addColumn<QString>("name");
    QTest::newRow("wrapped twice, beside a loss") << "wrapped.pt";
    QTest::newRow("under a key of its own") << "own-key.ckpt";
    QTest::newRow("a whole module") << "module.pt";
    QTest::newRow("inside an unknown object") << "objects.ckpt";
}

void TestTensorFile::findsTheStateDict() {
    QFETCH(const QString, name);
    const TensorFile file(fixture(name));
    const NamedTensors expected = SafetensorsFile(fixture("network.safetensors")).readAll();
    QCOMPARE(namesIn(file.weights), namesIn(expected));
    for (const auto& [key, tensor] : expected)
        QVERIFY(file.weights.at(key).read().equal(tensor));
    QVERIFY(file.averages.empty() && !file.optimizer && !file.schedule && !file.scaler);
}

void TestTensorFile::reportsSkippedTensors() {
    QCOMPARE(join(TensorFile(fixture("own-key.ckpt")).notes, " "), "The tensors in `critic` were skipped.");
}

void TestTensorFile::keepsAnEmptyStateDict() {
    const TensorFile file(fixture("empty.pt"));
    QVERIFY(file.weights.empty());
    QCOMPARE(file.optimizer->states, 6);
}

void TestTensorFile::unwrapsSafetensors() {
    const Scratch scratch;
    const at::Tensor tensor = at::ones({2});
    writeSafetensors(scratch / "file.pt",
                     {{"module._orig_mod.a", tensor},
                      {"unet._orig_mod.module.b", tensor},
                      {"c.d.module.e", tensor},
                      {"ema.module.a", tensor},
                      {"ema.stray", tensor},
                      {"module.c.d.module.e", tensor}},
                     {{"step", "3"}});
    const TensorFile file(scratch / "file.pt");
    QCOMPARE(namesIn(file.weights), "a c.d.module.e unet.b");
    QCOMPARE(namesIn(file.averages), "a");
    QCOMPARE(file.metadata.at("step"), "3");
    VERIFY_CONTAINS(join(file.notes, " "), "Several tensors are named `c.d.module.e`");
    VERIFY_CONTAINS(join(file.notes, " "), "name and shape of `stray`");
}

void TestTensorFile::matchesEma_data() {
    QTest::addColumn<QString>("name");
    QTest::newRow("a dict of their own") << "ema-dict.pt";
    QTest::newRow("a prefix") << "ema-prefix.pt";
    QTest::newRow("names without dots") << "ema-dotless.ckpt";
    QTest::newRow("a list") << "ema-list.ckpt";
}

void TestTensorFile::matchesEma() {
    QFETCH(const QString, name);
    const TensorFile file(fixture(name));
    QCOMPARE(file.weights.size(), 9);
    QCOMPARE(file.averages.size(), 6);
    QCOMPARE(join(file.notes, " "), "");
    for (const auto& [key, average] : file.averages)
        QVERIFY2(isWeightPlus(file, key, 1, average), key.c_str());
}

void TestTensorFile::readsEmaWithoutWeights() {
    const TensorFile file(fixture("ema-alone.pt"));
    QVERIFY(file.weights.empty());
    QCOMPARE(namesIn(file.averages), "0.bias 0.weight 1.bias 1.weight 2.bias 2.weight");
}

void TestTensorFile::doesNotGuessEma() {
    const TensorFile file(fixture("ema-vague.pt"));
    QVERIFY(file.averages.empty());
    VERIFY_CONTAINS(join(file.notes, " "), "EMA weights in `ema` were skipped");
}

void TestTensorFile::readsTheStateOfTraining() {
    const TensorFile file(fixture("lightning.ckpt"));
    QCOMPARE(file.metadata, (Metadata{{"epoch", "1"}, {"global_step", "3"}}));
    const SavedOptimizer::Group& group = file.optimizer->groups.at(0);
    QCOMPARE((std::vector{group.rate, group.currentRate, group.beta1, group.beta2, group.epsilon, group.weightDecay}),
             (std::vector{0.01, 0.005, 0.8, 0.9, 1e-6, 0.1}));
    QVERIFY(group.isDecayDecoupled);
    QCOMPARE(file.schedule->stepsDone, 3);
    QCOMPARE(*file.schedule->cosineSteps, 10);
    QCOMPARE(file.scaler->scale, 1024);
    QCOMPARE(file.scaler->goodSteps, 7);
}

void TestTensorFile::matchesMoments_data() {
    QTest::addColumn<QString>("name");
    QTest::addColumn<QString>("firstGroup");
    QTest::newRow("among buffers") << "lightning.ckpt" << "0.weight 0.bias 1.weight 1.bias 2.weight 2.bias";
    QTest::newRow("groups that interleave") << "adam-by-rank.ckpt" << "0.bias 1.weight 1.bias 2.bias";
    QTest::newRow("by name") << "adam-named.ckpt" << "1.weight 1.bias";
    QTest::newRow("after frozen parameters") << "adam-frozen.ckpt" << "1.weight 1.bias";
    QTest::newRow("frozen parameters that were not saved") << "adam-trained-only.pt" << "1.weight 1.bias";
    QTest::newRow("components in another order")
        << "adam-components.ckpt"
        << "text_encoder.0.weight text_encoder.0.bias text_encoder.1.weight text_encoder.1.bias unet.0.weight "
           "unet.0.bias unet.1.weight unet.1.bias unet.2.weight unet.2.bias";
}

void TestTensorFile::matchesMoments() {
    QFETCH(const QString, name);
    QFETCH(const QString, firstGroup);
    const TensorFile file(fixture(name));
    QCOMPARE(file.optimizer->ambiguity, "");
    QCOMPARE(std::ssize(file.optimizer->moments), file.optimizer->states);
    QCOMPARE(join(file.optimizer->groups.at(0).tensors, " "), firstGroup.toStdString());
    for (const auto& [key, moments] : file.optimizer->moments) {
        QVERIFY2(isWeightPlus(file, key, 2, moments.mean) && isWeightPlus(file, key, 3, moments.meanSquare),
                 key.c_str());
        QCOMPARE(moments.steps, 3);
    }
}

void TestTensorFile::doesNotGuessMoments_data() {
    QTest::addColumn<QString>("name");
    QTest::addColumn<QString>("reason");
    QTest::addColumn<int>("mismatches");
    QTest::newRow("one of two like layers") << "adam-subset.pt" << "in several ways" << 0;
    QTest::newRow("groups that could trade tensors") << "adam-by-ending.pt" << "in several ways" << 0;
    QTest::newRow("two like components") << "adam-alike.pt" << "in several ways" << 0;
    QTest::newRow("parameters in reverse") << "adam-backwards.pt" << "do not come in the order" << 0;
    QTest::newRow("sorted weights") << "adam-sorted.pt" << "lost their order" << 0;
    QTest::newRow("another model's state") << "adam-misfit.pt" << "6 of its 6 states" << 6;
    QTest::newRow("no weights") << "adam-alone.pt" << "holds no weights" << 6;
    QTest::newRow("two optimisers") << "adam-twice.pt" << "2 optimisers" << 0;
    QTest::newRow("SGD") << "sgd.pt" << "not plain Adam" << 0;
    QTest::newRow("RAdam") << "radam.pt" << "not plain Adam" << 0;
}

void TestTensorFile::doesNotGuessMoments() {
    QFETCH(const QString, name);
    QFETCH(const QString, reason);
    QFETCH(const int, mismatches);
    const TensorFile file(fixture(name));
    QVERIFY(file.optimizer->moments.empty() && file.optimizer->states > 0);
    VERIFY_CONTAINS(file.optimizer->ambiguity, reason);
    QCOMPARE(file.optimizer->unmatchedStates, mismatches);
}

void TestTensorFile::neverMatchesWronglyByOrder() {
    QRandomGenerator random(8);
    int tied = 0;
    for (int trial = 0; trial < 5000; ++trial) {
        StateDict dict;
        std::vector<ParameterMatch::Shapes> lists(random.bounded(1, 4));
        std::vector<std::vector<std::string>> truth(lists.size());
        for (int left = random.bounded(2, 10); left > 0; --left) {
            const Shape shape{random.bounded(1, 5)};
            dict.tensors.emplace_back(toText(left), LazyTensor{at::kFloat, shape});
            if (random.bounded(6) == 0) // A buffer, or a parameter that the optimiser was not given.
                continue;
            const int list = random.bounded(static_cast<int>(lists.size()));
            const bool isFrozen = random.bounded(5) == 0;
            lists[list].push_back(isFrozen ? std::nullopt : std::optional(shape));
            if (!isFrozen)
                truth[list].push_back(toText(left));
        }
        const ParameterMatch order = matchByOrder(lists, dict);
        if (!order.ambiguity.empty()) {
            VERIFY_CONTAINS(order.ambiguity, "in several ways");
            continue;
        }
        std::vector<std::string> expected;
        for (const std::vector<std::string>& names : truth)
            expected.insert(expected.end(), names.begin(), names.end());
        QCOMPARE(order.names, expected);
        ++tied;
    }
    QVERIFY2(tied > 1500, qPrintable(QString::number(tied)));
}

REGISTER_SUITE(TestTensorFile)
#include "test_tensor_file.moc"
