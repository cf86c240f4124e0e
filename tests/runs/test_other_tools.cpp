#include "models/files/delta_reader.h"
#include "models/layer_groups.h"
#include "nn/tokenizers/clip_tokenizer.h"
#include "session/import_job.h"
#include "session/merge_job.h"
#include "support/exchange.h"
#include "support/tiny_run.h"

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
    // Of adapters that we do not write. make_spellings_golden.py records those.
    void readsTheirAdaptersAsComfyDoes_data();
    void readsTheirAdaptersAsComfyDoes();
    void differencesActWhereverALoraDoes();
    void differencesAreImportedAndMerged();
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

nlohmann::json spellingCases() {
    return readJsonObject(toolsRecording("spellings.json"));
}

fs::path writeSpellingCase(const std::string& name, const fs::path& file) {
    const nlohmann::json shapes = spellingCases().at(name).at("tensors");
    NamedTensors tensors;
    for (const auto& [key, sides] : shapes.items()) {
        const auto shape = sides.get<Shape>();
        const at::Tensor values = 0.2 * wave(key, c10::multiply_integers(shape)).view(shape);
        tensors[key] = key.ends_with(".alpha") ? at::full({}, 3.0) : values + (key.ends_with(".dora_scale") ? 1 : 0);
    }
    writeSafetensors(file, tensors);
    return file;
}

// Of each tensor that a fine-tune changes.
NamedTensors changesBy(const fs::path& file, const Family& model) {
    const WeightDelta delta = readDelta(TensorFile(file), WeightsKind::Live, &model, [](const Notice&) {});
    NamedTensors changes;
    for (const auto& [stored, tensor] : delta.tensors) {
        const std::string name = isAdapterTensor(stored) ? layerOf(stored) + ".weight" : stored;
        const at::Tensor base = model.storedTensor(name);
        if (const at::Tensor change = delta.applyToTensor(name, LazyTensor::of(base)).read() - base;
            change.any().item<bool>())
            changes[name] = change;
    }
    return changes;
}

constexpr const char* normsCase = "LyCORIS's norms and differences";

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

void TestOtherTools::readsTheirAdaptersAsComfyDoes_data() {
    QTest::addColumn<QString>("name");
    const nlohmann::json examples = spellingCases();
    for (const auto& [name, example] : examples.items())
        QTest::newRow(name.c_str()) << toQString(name);
}

void TestOtherTools::readsTheirAdaptersAsComfyDoes() {
    const nlohmann::json example = spellingCases().at(QTest::currentDataTag());
    const fs::path base = tinyModel(example.at("model"));
    const auto model = loadedModel({.base = base});
    const Scratch scratch;
    const fs::path file = writeSpellingCase(QTest::currentDataTag(), scratch / "theirs.safetensors");
    NamedTensors theirs;
    for (const auto& [name, row] : example.at("changes").items())
        theirs[name] = at::tensor(row.get<std::vector<float>>());

    const NamedTensors changes = changesBy(file, *model);
    NamedTensors ours;
    for (const auto& [name, change] : changes)
        ours[name] = projections({{name, change}}, 3)[0];
    QCOMPARE(ours.size(), theirs.size());
    QVERIFY(allWithin(ours, theirs, 1e-3));
    const fs::path rewritten =
        exported({.source = file, .model = base, .format = ExportFormat::Kohya, .out = scratch / "ours.safetensors"});
    QVERIFY(allWithin(changesBy(rewritten, *model), changes, 1e-4));
}

void TestOtherTools::differencesActWhereverALoraDoes() {
    const Scratch scratch;
    const fs::path base = tinyModel("tiny-sd1");
    const fs::path file = writeSpellingCase(normsCase, scratch / "norms.safetensors");
    const fs::path merged = exported(
        {.source = file, .model = base, .format = ExportFormat::Diffusers, .out = scratch / "merged", .merge = true});
    const auto withFrozen = [&](const std::string& more) {
        return water({.model = base, .assignments = {concat("model.adapters=[{path: ", file, ", ", more, "}]")}});
    };
    const at::Tensor whole = water({.model = merged});
    QVERIFY(psnr(water({.model = base}), whole) < 40);
    QVERIFY(psnr(water({.model = base, .lora = file}), whole) > 60);
    QVERIFY(psnr(withFrozen("strength: 1"), whole) > 60);
    QVERIFY(psnr(withFrozen("strength: 0.5"), water({.model = base, .lora = file, .strength = 0.5})) > 60);
    QVERIFY(withFrozen("during: training").equal(water({.model = base})));
}

void TestOtherTools::differencesAreImportedAndMerged() {
    TinyRun run;
    const fs::path base = tinyModel("tiny-sd1");
    const fs::path file = writeSpellingCase(normsCase, run.scratch / "norms.safetensors");
    const Notify ignore = [](const Notice&) {};
    const fs::path doubled = run.scratch / "doubled.safetensors";
    runMerge({.kind = MergeOp::Merge, .sources = {file, file}, .weights = {1.5, 0.5}, .model = base, .out = doubled},
             ignore, ignoreProgress);
    const auto model = loadedModel({.base = base});
    NamedTensors twice = changesBy(file, *model);
    for (auto& [name, change] : twice)
        change *= 2;
    QVERIFY(allWithin(changesBy(doubled, *model), twice, 2e-3));
    QVERIFY(SafetensorsFile(doubled).lazy().contains("lora_unet_conv_norm_out.diff_b"));

    const fs::path whole = run.scratch / "whole.safetensors";
    writeSafetensors(whole, {{"lora_unet_time_embedding_linear_1.diff", at::ones({32, 8})}}, {});
    runMerge({.kind = MergeOp::Resize,
              .sources = {whole},
              .rank = 1,
              .model = base,
              .out = run.scratch / "small.safetensors"},
             ignore, ignoreProgress);
    QVERIFY(SafetensorsFile(run.scratch / "small.safetensors")
                .lazy()
                .contains("lora_unet_time_embedding_linear_1.lora_up.weight"));
    QVERIFY(allWithin(changesBy(run.scratch / "small.safetensors", *model), changesBy(whole, *model), 2e-3));

    ImportRequest request{.source = file, .out = run.folder.root};
    request.draft.addLiteral("model", base, "the test");
    importRun(request, ignore, ignoreProgress);
    QVERIFY(psnr(water({.checkpoint = run.folder.root}), water({.model = base, .lora = file})) > 60);
    QVERIFY(psnr(water({.checkpoint = run.folder.root, .lora = file}),
                 water({.model = base, .lora = file, .strength = 2})) > 60);
    QCOMPARE(run.resume({concat("data.0.path=", exampleImages()), "batch_size=1", "preview.every_steps=0",
                         "validate.every_steps=0"},
                        1),
             "");
    const auto weightsAt = [&](int64_t step) {
        return SafetensorsFile(run.folder.checkpoint(step) / "weights.safetensors").readAll();
    };
    QVERIFY(!weightsAt(1).at("unet.conv_norm_out.weight").equal(weightsAt(0).at("unet.conv_norm_out.weight")));
    const std::string besideLora = "unet.down_blocks.0.attentions.0.transformer_blocks.0.attn1.to_out.0.bias";
    QVERIFY(weightsAt(1).at(besideLora).equal(weightsAt(0).at(besideLora)));
}

REGISTER_SUITE(TestOtherTools)
#include "test_other_tools.moc"
