#include "models/files/adapter_files.h"
#include "models/files/adapter_origin.h"
#include "models/files/delta_reader.h"
#include "support/exchange.h"

#include <QRandomGenerator>

using namespace burnish;
using namespace burnish::testing;

// The names in other tools' adapters and embeddings. test_other_tools.cpp checks what their values do.
class TestAdapterFiles : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void findsTheLayer_data();
    void findsTheLayer();
    void scalesALorasBiasAndSetsAWeight();
    void scalesAConvertedLoraOnce();
    void exportsOneChangeForAFusedLayer();
    void opensOneTrainersBackup();
    void readsEmbeddingsUnderAnyName();
    void namesTheFamilyThatAFileFits();
    void tellsPublishedModelsByTheirWidths();
    void namesWhatItDoesNotRead();
    void warnsOfWhatItPassesOver();
    void readsOrRefusesAnyMixOfParts();
};

namespace {

using KeyShapes = std::map<std::string, Shape>;

// A file that exists only in memory, all of ones.
TensorFile fileOfShapes(const KeyShapes& shapes) {
    TensorFile file;
    file.path = "theirs.safetensors";
    for (const auto& [name, shape] : shapes)
        file.weights[name] = LazyTensor::of(at::ones(shape), file.path);
    return file;
}

KeyShapes loraKeys(const std::string& module, int64_t outputs, int64_t inputs, KeyShapes more = {}) {
    more.insert({{module + ".lora_down.weight", {2, inputs}},
                 {module + ".lora_up.weight", {outputs, 2}},
                 {module + ".alpha", {}}});
    return more;
}

struct TinyReader {
    explicit TinyReader(const std::string& name) : model(openModel({.base = tinyModel(name)}, at::kMeta)) {}

    WeightDelta read(const TensorFile& file) {
        return readDelta(file, WeightsKind::Live, model.get(), [&](const Notice& each) { warnings.push_back(each); });
    }
    WeightDelta read(const KeyShapes& shapes) { return read(fileOfShapes(shapes)); }
    template <class Source>
    std::string refusalOf(const Source& source) {
        return errorOf([&] { read(source); });
    }

    std::unique_ptr<Family> model;
    std::vector<Notice> warnings;
};

} // namespace

void TestAdapterFiles::findsTheLayer_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("key");   // With X for A and for B.
    QTest::addColumn<QString>("layer"); // The first that it adapts.
    QTest::addColumn<int>("layers");
    const auto add = [](const char* model, const char* key, const char* layer, int layers = 1) {
        QTest::newRow(key) << model << key << layer << layers;
    };
    const char* clip = "text_encoder.encoder.layers.0.mlp.fc1";
    const char* query = "transformer.transformer_blocks.0.attn.to_q";
    add("tiny-sd1", "text_encoders.clip_l.transformer.text_model.encoder.layers.0.mlp.fc1.lora_X.weight", clip);
    add("tiny-sd2", "text_encoders.clip_h.transformer.text_model.encoder.layers.0.mlp.fc1.lora_X.weight", clip);
    add("tiny-sdxl", "text_encoders.clip_g.transformer.text_projection.lora_X.weight",
        "text_encoder_2.text_projection");
    add("tiny-flux1", "text_encoders.transformer.encoder.block.0.layer.0.SelfAttention.q.lora_X.weight",
        "text_encoder_2.encoder.block.0.layer.0.SelfAttention.q");
    add("tiny-flux1", "transformer.transformer_blocks.0.attn.to_q.lora_X", query);
    add("tiny-flux1", "transformer_blocks.0.attn.to_q.lora_X.my_style.weight", query);
    add("tiny-flux1", "transformer.transformer_blocks.0.attn.qkv.lora_X.weight", query, 3);
    add("tiny-klein", "transformer.transformer_blocks.0.attn.added_qkv.lora_X.weight",
        "transformer.transformer_blocks.0.attn.add_q_proj", 3);
    add("tiny-anima", "net.blocks.0.self_attn.q_proj.lora_X.weight", "transformer.transformer_blocks.0.attn1.to_q");
    add("tiny-anima", "lora_te_layers_0_mlp_up_proj.lora_X.weight", "text_encoder.model.layers.0.mlp.up_proj");
    add("tiny-krea2", "blocks.0.attn.wq.lora_X.weight", query);
    add("tiny-krea2", "lycoris_transformer_blocks_0_attn_to_q.lora_X.weight", query);
    add("tiny-flux3", "lora_unet_single_blocks_0_q_proj.lora_X.weight",
        "transformer.single_transformer_blocks.0.attn.to_q");
    add("tiny-qwen21", "lora_unet_transformer_blocks_0_img_mlp_gate_up.lora_X.weight",
        "transformer.transformer_blocks.0.img_mlp.gate_layer", 2);
}

void TestAdapterFiles::findsTheLayer() {
    QFETCH(const QString, model);
    QFETCH(const QString, key);
    QFETCH(const QString, layer);
    QFETCH(const int, layers);
    TinyReader reader(model.toStdString());
    const at::Tensor weight = reader.model->metaLayers().at(layer.toStdString())->weight.tensor;
    const WeightDelta delta =
        reader.read(KeyShapes{{QString(key).replace("_X", "_A").toStdString(), {2, weight.size(1)}},
                              {QString(key).replace("_X", "_B").toStdString(), {layers * weight.size(0), 2}}});
    QCOMPARE(std::ssize(delta.alphas), layers);
    QCOMPARE(delta.rankOf(layer.toStdString()), 2);
}

void TestAdapterFiles::scalesALorasBiasAndSetsAWeight() {
    const WeightDelta delta = TinyReader("tiny-flux1")
                                  .read(loraKeys("double_blocks.0.img_attn.qkv", 96, 32,
                                                 {{"double_blocks.0.img_attn.qkv.lora_B.bias", {96}},
                                                  {"single_blocks.0.norm.key_norm.set_weight", {16}}}));
    QVERIFY(delta.differences.at("transformer.transformer_blocks.0.attn.to_v.bias").read().equal(at::full({32}, 0.5)));
    QVERIFY(
        delta.tensors.at("transformer.single_transformer_blocks.0.attn.norm_k.weight").read().equal(at::ones({16})));
}

// As musubi-tuner's convert_lora.py leaves it.
void TestAdapterFiles::scalesAConvertedLoraOnce() {
    const std::string layer = "transformer.transformer_blocks.0.attn.to_q";
    TensorFile file = fileOfShapes({{layer + ".lora_A.weight", {2, 32}}, {layer + ".lora_B.weight", {32, 2}}});
    file.metadata["ss_network_alpha"] = "0.5";
    QCOMPARE(TinyReader("tiny-flux1").read(file).alphas.at(layer), 2);
}

void TestAdapterFiles::exportsOneChangeForAFusedLayer() {
    const Scratch scratch;
    const std::string block = "transformer.single_transformer_blocks.0.";
    TinyReader reader("tiny-flux1");
    writeKohyaLora(scratch / "out.safetensors",
                   reader.read(loraKeys(block + "proj_mlp", 128, 32, {{block + "attn.to_q.diff", {32, 32}}})),
                   *reader.model, {});
    const NamedTensors written = SafetensorsFile(scratch / "out.safetensors").readAll();
    QCOMPARE(written.size(), 1U);
    const at::Tensor difference = written.at("lora_unet_single_blocks_0_linear1.diff").to(at::kFloat);
    QVERIFY(difference.equal(at::cat({at::ones({32, 32}), at::zeros({64, 32}), at::ones({128, 32})})));
}

void TestAdapterFiles::opensOneTrainersBackup() {
    const Scratch scratch;
    createFolder(scratch / "lora");
    streamSafetensors(scratch / "lora/lora.safetensors",
                      fileOfShapes(loraKeys("transformer.single_transformer_blocks.0.qkv_mlp", 224, 32)).weights, {});
    QCOMPARE(TinyReader("tiny-flux1").read(openWeights(scratch.path())).alphas.size(), 4U);
}

void TestAdapterFiles::readsEmbeddingsUnderAnyName() {
    TinyReader reader("tiny-sd1");
    for (const auto& [file, token] : {std::pair{"a1111.pt", "a1111"}, {"ldm.pt", "ldm"}, {"cat.bin", "<cat-toy>"}}) {
        const WeightDelta delta = reader.read(TensorFile(fineTune(file)));
        QCOMPARE(delta.tensors.size(), 1U);
        QCOMPARE(tokenOf(delta.tensors.begin()->first), token);
        QVERIFY(delta.tensors.begin()->second.read().allclose(at::arange(16.0).view({2, 8}) / 100));
    }
    QCOMPARE(join(reader.read(KeyShapes{{"<s0>", {8}}, {"<s1>", {3, 8}}}).describeAdditions(), ""), "2 embeddings");
    QCOMPARE(describe(reader.warnings), "");
    QCOMPARE(tokenOf(reader.read(KeyShapes{{"emp_params", {1, 8}}}).tensors.begin()->first), "theirs");
    VERIFY_CONTAINS(reader.refusalOf(KeyShapes{{"string_to_token.*", {}}}), "holds no weights");
    VERIFY_CONTAINS(reader.refusalOf(KeyShapes{{"<s0>", {1024}}}), "It was made for Stable Diffusion 2.x.");
    VERIFY_CONTAINS(TinyReader("tiny-klein").refusalOf(KeyShapes{{"clip_l", {2, 768}}, {"clip_g", {2, 1280}}}),
                    "It was made for SDXL.");
}

void TestAdapterFiles::namesTheFamilyThatAFileFits() {
    const std::vector<std::string> models{"tiny-flux1", "tiny-klein", "tiny-flux3", "tiny-z-image",
                                          "tiny-anima", "tiny-krea2", "tiny-qwen21"};
    for (size_t index = 0; index < models.size(); ++index) {
        const TensorFile file(testsFolder() / "golden" / models[index] / "kohya.safetensors");
        for (const std::string& other : {models[(index + 2) % models.size()], std::string("tiny-sd1")}) {
            const std::string refusal = TinyReader(other).refusalOf(file);
            VERIFY_CONTAINS(refusal, "does not fit this model");
            VERIFY_CONTAINS(refusal, "It was made for ");
            VERIFY_CONTAINS(refusal, TinyReader(models[index]).model->pipeline().family->title);
        }
    }
    TinyReader flux("tiny-flux1");
    VERIFY_CONTAINS(flux.refusalOf(loraKeys("lora_unet_single_blocks_0_linear1", 21504, 3072)),
                    "has 21504 outputs in the file, and 224 in the model. It was made for another size or variant of "
                    "FLUX.1.");
    VERIFY_CONTAINS(flux.refusalOf(loraKeys("lora_unet_double_blocks_18_img_attn_qkv", 96, 32)), "does not fit");
}

void TestAdapterFiles::tellsPublishedModelsByTheirWidths() {
    const std::string keys = "_1_transformer_blocks_0_attn2_to_k";
    const std::vector<std::pair<KeyShapes, std::string>> files{
        {loraKeys("lora_unet_down_blocks_0_attentions" + keys, 320, 768), "Stable Diffusion 1.x"},
        {loraKeys("lora_unet_down_blocks_0_attentions" + keys, 320, 1024), "Stable Diffusion 2.x"},
        {loraKeys("lora_unet_input_blocks_4" + keys, 640, 2048), "SDXL"},
        {loraKeys("transformer.transformer_blocks.0.attn2.to_k", 2048, 1024), "Anima"},
        {loraKeys("diffusion_model.single_blocks.0.linear1", 27648, 3072), "FLUX.2 klein"},
        {loraKeys("diffusion_model.double_blocks.0.img_attn.qkv", 9216, 3072), "FLUX.1 or FLUX.2 klein"},
        {loraKeys("diffusion_model.blocks.0.cross_attn.k", 5120, 5120), "Wan, which Burnish does not train"}};
    for (const auto& [shapes, title] : files)
        QCOMPARE(AdapterOrigin(fileOfShapes(shapes).weights, {}).describe(familySpec("z-image")),
                 concat(" It was made for ", title, "."));
}

void TestAdapterFiles::namesWhatItDoesNotRead() {
    const std::string layer = "transformer.transformer_blocks.0.attn.to_q";
    const std::vector<std::pair<KeyShapes, std::string>> files{
        {{{layer + ".oft_R.weight", {4, 28}}}, "was trained with OFT"},
        {{{layer + ".a1.weight", {2, 32}}}, "was trained with GLoRA"},
        {{{"controlnet_blocks.0.weight", {32, 32}}}, "is a ControlNet"},
        {loraKeys("img_in", 32, 128), "is a control LoRA"},
        {loraKeys("my_wrapper.double_blocks.0.img_attn.qkv", 96, 32), "has names that Burnish does not know"},
        {{{layer + ".new_method_a", {2, 32}}}, "has names that Burnish does not know"}};
    TinyReader reader("tiny-flux1");
    for (const auto& [shapes, cause] : files) {
        VERIFY_CONTAINS(reader.refusalOf(shapes), cause);
        QVERIFY(!toQString(reader.refusalOf(shapes)).contains("does not fit"));
    }
    VERIFY_CONTAINS(
        errorOf([&] { readDelta(fileOfShapes({{layer + ".diff", {32, 32}}}), WeightsKind::Live, nullptr, {}); }),
        "Give it with --model");
}

void TestAdapterFiles::warnsOfWhatItPassesOver() {
    TinyReader sd("tiny-sd1");
    sd.read(loraKeys("text_encoders.clip_l.transformer.text_projection", 8, 8,
                     {{"text_encoders.clip_l.transformer.text_model.final_layer_norm.diff", {8}}}));
    VERIFY_CONTAINS(describe(sd.warnings), "holds 3 tensors that the model has no layer for");

    TinyReader anima("tiny-anima");
    anima.read(TensorFile(testsFolder() / "golden/tiny-anima/kohya.safetensors"));
    const int64_t width =
        anima.model->metaLayers().at("transformer.transformer_blocks.0.attn1.to_q")->weight.tensor.size(0);
    anima.read(loraKeys("lora_unet_blocks_1_self_attn_q_proj", width, width));
    QVERIFY(!toQString(describe(anima.warnings)).contains("only the first"));
    anima.read(loraKeys("lora_unet_blocks_0_self_attn_q_proj", width, width));
    VERIFY_CONTAINS(describe(anima.warnings), "adapts only the first 1 of this model's 2 blocks");
}

// Seeded. What is accepted must give every tensor, in the model's shape.
void TestAdapterFiles::readsOrRefusesAnyMixOfParts() {
    const std::vector<KeyShapes> adapters{
        {{".lora_down.weight", {2, 32}}, {".lora_up.weight", {96, 2}}, {".alpha", {}}},
        {{".lokr_w1", {4, 2}}, {".lokr_w2", {24, 16}}},
        {{".lokr_w1_a", {4, 1}}, {".lokr_w1_b", {1, 2}}, {".lokr_w2_a", {24, 2}}, {".lokr_w2_b", {2, 16}}},
        {{".hada_w1_a", {96, 2}}, {".hada_w1_b", {2, 32}}, {".hada_w2_a", {96, 2}}, {".hada_w2_b", {2, 32}}},
        {{".diff", {96, 32}}, {".diff_b", {96}}}};
    const std::vector<std::pair<std::string, Shape>> extras{{".dora_scale", {1, 32}},
                                                            {".dora_scale", {96, 1}},
                                                            {".lora_mid.weight", {2, 2, 1, 1}},
                                                            {".hada_t1", {2, 2, 1, 1}},
                                                            {".lokr_t2", {2, 2, 1, 1}},
                                                            {".lora_B.bias", {96}},
                                                            {".w_norm", {96}},
                                                            {".alpha", {}}};
    const std::vector<std::string> modules{"double_blocks.0.img_attn.qkv", "single_blocks.0.linear1_qkv",
                                           "single_transformer_blocks.0.norm.linear", "single_blocks.0.norm.key_norm"};
    QRandomGenerator random(36);
    const auto any = [&](const auto& list) { return list.at(random.bounded(static_cast<int>(list.size()))); };
    TinyReader reader("tiny-flux1");
    const LayerTable layers = reader.model->metaLayers();
    int accepted = 0;
    for (int round = 0; round < 250; ++round) {
        KeyShapes parts = any(adapters);
        for (int count = random.bounded(3); count > 0; --count)
            parts.insert(any(extras));
        KeyShapes shapes;
        for (const std::string module = any(modules); auto [suffix, shape] : parts) {
            if (random.bounded(10) == 0)
                shape.resize(random.bounded(5), random.bounded(3));
            if (random.bounded(20) > 0)
                shapes[module + suffix] = shape;
        }
        try {
            const WeightDelta delta = reader.read(shapes);
            for (const auto& [stored, tensor] : delta.tensors) {
                const std::string name = isAdapterTensor(stored) ? layerOf(stored) + ".weight" : stored;
                const Shape shape = layers.at(layerOf(name))->ownTensors().at(name).sizes().vec();
                QCOMPARE(formatShape(delta.applyToTensor(name, LazyTensor::of(at::ones(shape))).read().sizes()),
                         formatShape(shape));
            }
            ++accepted;
        } catch (const Error& error) {
            QVERIFY(error.isBadInput());
            VERIFY_CONTAINS(error.problem(), "theirs.safetensors");
        }
    }
    QVERIFY(accepted > 30 && accepted < 220);
}

REGISTER_SUITE(TestAdapterFiles)
#include "test_adapter_files.moc"
