#include "formats/npy.h"
#include "formats/torch_file.h"
#include "nn/tokenizers/clip_tokenizer.h"
#include "support/exchange.h"

using namespace burnish;
using namespace burnish::testing;
using enum ExportFormat;

class TestModelFiles : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void readsBackEveryWholeFormat_data();
    void readsBackEveryWholeFormat();
    void namesAreThoseThatOtherToolsRead_data();
    void namesAreThoseThatOtherToolsRead();
    void tellsTheFamilyAndPredictionOfABareFile();
    void readsThePredictionsMarks();
    void refusesEdmByName();
    void repairsLayersThatNeverRun();
    void takesAComponentFromAFile();
    void refusesFilesThatAreNoModel();
    void burnTreeHoldsSidesThenValues();
    void suppliesThePublishedTokenizer();
};

namespace {

fs::path singleFileOf(const std::string& model, const Scratch& scratch) {
    return exported({.source = tinyModel(model), .format = SingleFile, .out = scratch / (model + ".safetensors")});
}

fs::path savedAs(const fs::path& path, LazyTensors tensors, const LazyTensors& more, const Metadata& metadata = {}) {
    tensors.insert(more.begin(), more.end());
    streamSafetensors(path, tensors, metadata);
    return path;
}

std::vector<float> valuesOf(const fs::path& file) {
    const at::Tensor tensor = readNpy(file).read();
    return {tensor.const_data_ptr<float>(), tensor.const_data_ptr<float>() + tensor.numel()};
}

} // namespace

void TestModelFiles::readsBackEveryWholeFormat_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("format");
    for (const char* model : {"tiny-sd1", "tiny-sd2", "tiny-sdxl"})
        QTest::addRow("%s in a single file", model) << model << "single-file";
    QTest::newRow("tiny-sd14 in a burn tree") << "tiny-sd14" << "burn";
    QTest::newRow("tiny-ddpm in a folder") << "tiny-ddpm" << "diffusers";
}

void TestModelFiles::readsBackEveryWholeFormat() {
    QFETCH(const QString, model);
    QFETCH(const QString, format);
    const Scratch scratch;
    const fs::path original = tinyModel(model.toStdString());
    const fs::path first =
        exported({.source = original, .format = exportFormats().at(format.toStdString()), .out = scratch / "first"});
    const fs::path second = exported({.source = first, .format = Diffusers, .out = scratch / "second"});
    for (const fs::path& copy : {first, second}) {
        const auto loaded = loadedModel({.base = copy});
        QCOMPARE(loaded->fingerprints(), loadedModel({.base = original})->fingerprints());
        QCOMPARE(describe(loaded->warnings()), "");
    }
    QVERIFY(water({.model = second}).equal(water({.model = first})));
    if (format != "burn") // That holds no scheduler's config.
        QVERIFY(water({.model = first}).equal(water({.model = original})));
}

// check_exports.py shows that diffusers loads files with these names, and check_burn.py prints the tree's hash.
void TestModelFiles::namesAreThoseThatOtherToolsRead_data() {
    QTest::addColumn<QString>("model");
    QTest::addColumn<QString>("name");
    QTest::addColumn<QString>("shape");
    const auto add = [](const char* model, const char* name, const char* shape) {
        QTest::newRow(name) << model << name << shape;
    };
    add("tiny-sd14", "model.diffusion_model.output_blocks.2.1.conv.weight", "[12, 12, 3, 3]");
    add("tiny-sd14", "model.diffusion_model.output_blocks.8.2.conv.weight", "[8, 8, 3, 3]");
    add("tiny-sd14", "model.diffusion_model.input_blocks.4.0.skip_connection.weight", "[8, 4, 1, 1]");
    add("tiny-sd14", "first_stage_model.decoder.up.0.block.0.nin_shortcut.weight", "[2, 4, 1, 1]");
    add("tiny-sd14", "first_stage_model.encoder.mid.attn_1.q.weight", "[6, 6, 1, 1]");
    add("tiny-sd14", "cond_stage_model.transformer.text_model.final_layer_norm.bias", "[8]");
    add("tiny-sd2", "cond_stage_model.model.transformer.resblocks.3.attn.in_proj_weight", "[24, 8]");
    add("tiny-sdxl", "model.diffusion_model.label_emb.0.0.weight", "[16, 36]");
    add("tiny-sdxl", "conditioner.embedders.1.model.text_projection", "[12, 12]");
}

void TestModelFiles::namesAreThoseThatOtherToolsRead() {
    QFETCH(const QString, model);
    QFETCH(const QString, name);
    QFETCH(const QString, shape);
    const Scratch scratch;
    const SafetensorsFile file(singleFileOf(model.toStdString(), scratch));
    QCOMPARE(toQString(formatShape(file.entries().at(name.toStdString()).shape)), shape);
}

void TestModelFiles::tellsTheFamilyAndPredictionOfABareFile() {
    const Scratch scratch;
    const auto bare = [&](const std::string& model, const LazyTensors& more, ModelSettings settings = {}) {
        LazyTensors tensors = more;
        tensors.merge(SafetensorsFile(singleFileOf(model, scratch)).lazy());
        fs::remove(scratch / (model + ".safetensors"));
        writeTorchFile(scratch / "bare.ckpt", tensors);
        settings.base = scratch / "bare.ckpt";
        return openPipeline(settings);
    };
    const auto predictionOf = [](const Pipeline& pipeline) { return pipeline.scheduler.text("prediction_type", ""); };

    const Pipeline sd1 = bare("tiny-sd14", {});
    const ConfigFile real(tinyModel("tiny-sd14") / "unet/config.json");
    QVERIFY(sd1.family->id == "sd1" && sd1.warnings.empty());
    for (const char* key :
         {"block_out_channels", "down_block_types", "up_block_types", "cross_attention_dim", "layers_per_block"})
        QCOMPARE(sd1.parts.at(unetName).config.values().at(key).dump(), real.values().at(key).dump());
    QCOMPARE(predictionOf(sd1), "epsilon");
    QCOMPARE(predictionOf(bare("tiny-sd14", {}, {.prediction = Prediction::Velocity})), "v_prediction");

    const LazyTensor spread = LazyTensor::of(at::linspace(-1, 1, 4)); // ComfyUI takes this for a sign of v.
    const Pipeline sd2 =
        bare("tiny-sd14", {{"model.diffusion_model.output_blocks.11.1.transformer_blocks.0.norm1.bias", spread}},
             {.family = "sd2"});
    QVERIFY(!sd2.knowsPrediction && predictionOf(sd2) == "epsilon");
    QVERIFY(sd2.tokenizers.at(textEncoderName).padsWithZero);
    QCOMPARE(bare("tiny-sd2", {}).parts.at(textEncoderName).config.count("num_hidden_layers", 0), 3);

    const Pipeline xl = bare("tiny-sdxl", {{"v_pred", LazyTensor::of(at::empty({0}))}});
    QVERIFY(xl.family->id == "sdxl");
    QCOMPARE(predictionOf(xl), "v_prediction");
    QCOMPARE(xl.parts.at(vaeName).config.number("scaling_factor", 0), 0.13025);
    QCOMPARE(xl.parts.at(unetName).config.counts("transformer_layers_per_block"), (Shape{1, 1, 2}));

    const LazyTensors inpainting{
        {"model.diffusion_model.input_blocks.0.0.weight", LazyTensor::of(at::zeros({4, 9, 3, 3}))}};
    VERIFY_CONTAINS(errorOf([&] { bare("tiny-sd14", inpainting); }), "is an inpainting model");
}

void TestModelFiles::readsThePredictionsMarks() {
    const Scratch scratch;
    const SafetensorsFile original(singleFileOf("tiny-sdxl", scratch));
    LazyTensors unmarked = original.lazy();
    unmarked.erase("v_pred");
    const auto predictionOf = [&](const LazyTensors& more, const Metadata& metadata) {
        const Pipeline pipeline = openPipeline({.base = savedAs(scratch / "a.safetensors", unmarked, more, metadata)});
        return pipeline.knowsPrediction ? pipeline.scheduler.text("prediction_type", "") : "open";
    };
    const LazyTensors key{{"v_pred", LazyTensor::of(at::empty({0}))}};
    QCOMPARE(predictionOf({}, {}), "open");
    QCOMPARE(predictionOf({}, {{"modelspec.prediction_type", "epsilon"}}), "epsilon");
    QCOMPARE(predictionOf({}, {{"modelspec.predict_key", "v"}}), "v_prediction");
    QCOMPARE(predictionOf(key, {{"modelspec.prediction_type", "epsilon"}}), "v_prediction");
    QCOMPARE(predictionOf({}, original.metadata()), "epsilon");
    QCOMPARE(predictionOf(key, original.metadata()), "v_prediction");
}

void TestModelFiles::refusesEdmByName() {
    const Scratch scratch;
    const LazyTensors xl = SafetensorsFile(singleFileOf("tiny-sdxl", scratch)).lazy();
    for (const auto& [key, name] : {std::pair{"edm_vpred.sigma_max", "CosXL"}, {"edm_mean", "Playground v2.5"}}) {
        const fs::path file = savedAs(scratch / "a.safetensors", xl, {{key, LazyTensor::of(at::ones({1}))}});
        for (const ModelSettings& settings : {ModelSettings{.base = file, .prediction = Prediction::Velocity},
                                              ModelSettings{.base = tinyModel("tiny-sdxl"), .unet = file}})
            VERIFY_CONTAINS(errorOf([&] { openModel(settings, at::kCPU); }), concat("is an EDM model, as ", name));
    }
    const fs::path folder = scratch.copy(tinyModel("tiny-sdxl"), "playground");
    scratch.write("playground/scheduler/scheduler_config.json",
                  R"({"_class_name": "EDMDPMSolverMultistepScheduler", "prediction_type": "epsilon"})");
    VERIFY_CONTAINS(errorOf([&] { openModel({.base = folder}, at::kCPU); }), "is that of an EDM model");
}

void TestModelFiles::repairsLayersThatNeverRun() {
    const Scratch scratch;
    const SafetensorsFile original(singleFileOf("tiny-sdxl", scratch));
    const std::string clip = "conditioner.embedders.0.transformer.text_model.";
    const auto withNan = [&](const std::string& prefix) {
        LazyTensors tensors = original.lazy();
        for (const auto& [name, tensor] : under(clip + prefix, original.lazy()))
            tensors[concat(clip, prefix, name)] = LazyTensor::of(at::full(tensor.shape, NAN, tensor.type));
        return savedAs(scratch / (prefix + "safetensors"), tensors, {}, original.metadata());
    };
    LazyTensors cut = original.lazy();
    std::erase_if(cut, [&](const auto& each) {
        return each.first.starts_with(clip + "encoder.layers.2.") || each.first.starts_with(clip + "final_layer_norm");
    });

    const at::Tensor wanted = water({.model = tinyModel("tiny-sdxl")});
    for (const fs::path& file :
         {withNan("encoder.layers.2."), savedAs(scratch / "cut.safetensors", cut, {}, original.metadata())}) {
        QVERIFY(water({.model = file}).equal(wanted));
        const fs::path copy = exported({.source = file, .format = Diffusers, .out = scratch / file.stem()});
        const NamedTensors text = SafetensorsFile(copy / "text_encoder/model.safetensors").readAll();
        QVERIFY(text.at("text_model.encoder.layers.2.mlp.fc1.weight").isfinite().all().item<bool>());
    }
    const Pipeline bare = openPipeline({.base = savedAs(scratch / "bare.safetensors", cut, {})});
    QCOMPARE(bare.parts.at(textEncoderName).config.count("num_hidden_layers", 0), 3);

    const fs::path damaged = withNan("encoder.layers.1.");
    VERIFY_CONTAINS(errorOf([&] { loadedModel({.base = damaged}); }), "not finite");
    QCOMPARE(errorOf([&] { loadedModel({.base = damaged, .clipSkip = 3}); }), "no error");
}

void TestModelFiles::takesAComponentFromAFile() {
    const Scratch scratch;
    const fs::path folder = tinyModel("tiny-sdxl");
    const fs::path single = singleFileOf("tiny-sdxl", scratch);
    const SafetensorsFile file(single);
    LazyTensors vae = under("first_stage_model.", file.lazy());
    vae["quant_conv.bias"] = LazyTensor::of(at::ones({8}));
    streamSafetensors(scratch / "vae.safetensors", vae);
    const Fingerprints original = loadedModel({.base = folder})->fingerprints();
    QCOMPARE(
        differingComponent(original, loadedModel({.base = folder, .vae = scratch / "vae.safetensors"})->fingerprints()),
        "vae");

    streamSafetensors(scratch / "unet.safetensors", under("model.diffusion_model.", file.lazy()), file.metadata());
    ModelSettings parts{.base = scratch / "unet.safetensors"};
    VERIFY_CONTAINS(errorOf([&] { loadedModel(parts); }),
                    "holds no vae. Give a file or a folder that does with `model.vae`");
    parts.vae = single;
    parts.textEncoder = folder / "text_encoder/model.safetensors";
    parts.secondTextEncoder = folder;
    QCOMPARE(loadedModel(parts)->fingerprints(), original);
    VERIFY_CONTAINS(errorOf([&] { loadedModel({.base = miniSd(), .secondTextEncoder = folder}); }),
                    "has no use for one");
}

void TestModelFiles::refusesFilesThatAreNoModel() {
    QVERIFY_THROWS_EXCEPTION(std::logic_error, familySpec("sd3"));
    VERIFY_CONTAINS(errorOf([] { loadedModel({.base = fineTune("kohya.safetensors")}); }), "If it is a LoRA");
    VERIFY_CONTAINS(errorOf([] { loadedModel({.base = miniSd(), .vae = fineTune("training.pt")}); }), "holds no vae");
    const Scratch scratch;
    const fs::path tree = exported({.source = tinyModel("tiny-sd14"), .format = Burn, .out = scratch / "params"});
    writeNpy(tree / "unet/conv_out/bias.npy", at::ones({3, 3}));
    VERIFY_CONTAINS(errorOf([&] { loadedModel({.base = tree}); }),
                    "bias.npy does not hold a tensor's sides and then its values");
}

void TestModelFiles::burnTreeHoldsSidesThenValues() {
    const Scratch scratch;
    const fs::path tree = exported({.source = tinyModel("tiny-sd14"), .format = Burn, .out = scratch / "params"});
    std::set<std::string> names;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree))
        if (entry.is_regular_file())
            names.insert(entry.path().lexically_relative(tree));
    QCOMPARE(QCryptographicHash::hash(QByteArray::fromStdString(join(names, "\n")), QCryptographicHash::Md5).toHex(),
             "06f590acaa6da5be5cece28a2f4cc49a"); // As check_burn.py prints it for the scripts' own dump.

    const at::Tensor weight =
        loadedModel({.base = tinyModel("tiny-sd14")})->storedTensor("unet.time_embedding.linear_1.weight");
    QVERIFY(readNpy(tree / "unet/lin1_time_embed/weight.npy")
                .read()
                .equal(at::cat({at::tensor({4.0F, 16.0F}), weight.t().flatten()})));
    QCOMPARE(valuesOf(tree / "unet/input_blocks/d1/stride.npy"), (std::vector<float>{2, 2, 2}));
    QCOMPARE(valuesOf(tree / "autoencoder/encoder/blocks/0/downsampler/padding.npy"),
             (std::vector<float>{4, 0, 1, 0, 1}));
    QCOMPARE(valuesOf(tree / "alphas_cumprod.npy").at(1), 1 - 0.00085F);
}

void TestModelFiles::suppliesThePublishedTokenizer() {
    const ClipTokenizer tokenizer({}, clipVocabularySize, 8);
    QCOMPARE(tokenizer.chunk(tokenizer.tokenize("a photo of a cat"), 0),
             (Shape{49406, 320, 1125, 539, 320, 2368, 49407, 49407}));
    QCOMPARE(ClipTokenizer({}, 3514, 16).fingerprint(),
             ClipTokenizer({tinyModel("tiny-sd1") / "tokenizer"}, 3514, 16).fingerprint());
}

REGISTER_SUITE(TestModelFiles)
#include "test_model_files.moc"
