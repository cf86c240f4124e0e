#include "models/files/delta_reader.h"
#include "models/layer_groups.h"
#include "nn/tokenizers/clip_tokenizer.h"
#include "support/exchange.h"

#include <QCryptographicHash>

using namespace burnish;
using namespace burnish::testing;

// Against what ComfyUI's and A1111's own code made of these exports. tests/reference/make_tools_golden.py records that.
class TestOtherTools : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void arriveAtOurMerge_data();
    void arriveAtOurMerge();
    void exclamationMarkIsText();
};

namespace {

fs::path toolsRecording(const char* name) {
    return testsFolder() / "golden/other-tools" / name;
}

nlohmann::json toolsCases(const char* kind) {
    return readJsonObject(toolsRecording("cases.json")).at(kind);
}

at::Tensor wave(const std::string& name, int64_t count) {
    int64_t sum = 0;
    for (int64_t place = 0; const char letter : name)
        sum += ++place * letter;
    const auto seed = static_cast<double>(sum % 1000);
    return at::sin(seed + (0.7 + seed / 1000) * at::arange(count, at::kDouble).square()).to(at::kFloat);
}

// [tensor, count]
at::Tensor projections(const NamedTensors& tensors, int64_t count) {
    std::vector<at::Tensor> rows;
    for (const auto& [name, tensor] : tensors)
        rows.push_back(wave("probe", count * tensor.numel()).view({count, -1}).mv(tensor.to(at::kFloat).flatten()));
    return at::stack(rows);
}

// With each adapter's alpha.
NamedTensors filledParts(const nlohmann::json& example, const Family& model) {
    RecipeDraft draft;
    draft.addAssignment(concat("groups=[", example.at("group").get<std::string>(), "]"));
    const MatchedGroup group = matchGroups(draft.resolveStored().groups, model.trainableLayers()).front();
    NamedTensors parts;
    for (const auto& [name, start] : group.attach(1)) {
        const at::Tensor values = wave(name, start.numel()).view(start.sizes());
        parts[name] =
            name.ends_with(magnitudeSuffix) ? (1 + 0.01 * values) * start : example.at("size").get<double>() * values;
        if (isAdapterTensor(name))
            parts[layerOf(name) + ".alpha"] = at::full({}, group.settings.settledAlpha());
    }
    return parts;
}

std::string layoutOf(const NamedTensors& tensors) {
    std::string layout;
    for (const auto& [name, tensor] : tensors)
        layout += concat(name, " [", join(tensor.sizes(), ", "), "]\n");
    return QCryptographicHash::hash(layout, QCryptographicHash::Sha1).toHex().toStdString();
}

// Of the weights that `parts` adapt, and of the embeddings among them, once the file is merged.
NamedTensors updatesBy(const fs::path& file, const NamedTensors& parts, const Family& model) {
    const WeightDelta delta = readDelta(TensorFile(file), WeightsKind::Live, &model, [](const Notice&) {});
    NamedTensors updates;
    for (const auto& [name, part] : parts) {
        if (isEmbeddingTensor(name))
            updates[name] = delta.tensors.at(name).read();
        if (!name.ends_with(".alpha"))
            continue;
        const std::string weight = layerOf(name) + ".weight";
        const at::Tensor base = model.storedTensor(weight);
        updates[weight] = delta.applyToTensor(weight, LazyTensor::of(base)).read() - base;
    }
    return updates;
}

double worstRow(const at::Tensor& ours, const at::Tensor& theirs) {
    return ((ours - theirs).norm(2, 1) / theirs.norm(2, 1)).max().item<double>();
}

} // namespace

void TestOtherTools::arriveAtOurMerge_data() {
    QTest::addColumn<QString>("name");
    const nlohmann::json examples = toolsCases("exports");
    for (const auto& [name, example] : examples.items())
        QTest::newRow(name.c_str()) << toQString(name);
}

void TestOtherTools::arriveAtOurMerge() {
    const std::string name = QTest::currentDataTag();
    const nlohmann::json example = toolsCases("exports").at(name);
    const fs::path base = tinyModel(example.at("model"));
    const auto model = loadedModel({.base = base});
    const NamedTensors parts = filledParts(example, *model);
    const Scratch scratch;
    const fs::path source = scratch / "parts.safetensors";
    writeSafetensors(source, parts);
    const fs::path file = exported({.source = source, .model = base, .out = scratch / "export.safetensors"});

    const LazyTensors recorded = under(name + "/", SafetensorsFile(toolsRecording("results.safetensors")).lazy());
    const NamedTensors written = SafetensorsFile(file).readAll();
    QCOMPARE(layoutOf(written), example.at("layout").get<std::string>());
    QVERIFY(recorded.contains("comfy"));
    for (const auto& [tool, stored] : recorded) {
        const at::Tensor theirs = stored.read().to(at::kFloat);
        if (tool == "export")
            QVERIFY(projections(written, 1).allclose(theirs, 2e-3, 5e-4));
        else
            for (const fs::path& merged : {source, file})
                QVERIFY(isWithin(worstRow(projections(updatesBy(merged, parts, *model), theirs.size(1)), theirs), 0.01,
                                 concat(merged.stem(), " against ", tool)));
    }
}

void TestOtherTools::exclamationMarkIsText() {
    const ClipTokenizer tokenizer({.padsWithZero = true}, clipVocabularySize, 16);
    const nlohmann::json recorded = toolsCases("tokens");
    for (const auto& [text, ids] : recorded.items())
        QCOMPARE(join(tokenizer.chunk(tokenizer.tokenize(text), 0), " "), join(ids.get<Shape>(), " "));

    for (const char* name : {"tiny-sd2", "tiny-sdxl"}) {
        const auto encoded = [&](bool pads) {
            return loadedModel({.base = tinyModel(name), .exclamationPads = pads})->encodeText({"a cat!"}).at("text");
        };
        QVERIFY(!encoded(false).equal(encoded(true)));
    }
}

REGISTER_SUITE(TestOtherTools)
#include "test_other_tools.moc"
