#include "models/layer_groups.h"
#include "support/exchange.h"

using namespace burnish;
using namespace burnish::testing;

class TestLoading : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void namesUnsupportedConfigValues_data();
    void namesUnsupportedConfigValues();
    void warnsOfWhatMayBeMeant();
    void earlyConfigsMean512Pixels();
    void namesFaultyTensors();
    void namesMissingFiles();
    void fingerprintFollowsValuesAndNotStorage();
    void newAdaptersChangeNothingYet();
    void refusesGroupsThatCannotWork();
};

namespace {

constexpr const char* unetWeights = "unet/diffusion_pytorch_model.safetensors";

struct ModelCopy {
    Scratch scratch;
    fs::path folder = scratch.copy(miniSd(), "model");

    std::string errorText() const {
        return errorOf([&] { loadedModel({.base = folder}); });
    }

    void setConfig(const fs::path& file, const std::string& key, const nlohmann::json& value) const {
        nlohmann::json config = readJsonObject(folder / file);
        config[key] = value;
        writeDurably(folder / file, config.dump());
    }

    template <class Edit>
    void editUnet(Edit edit) const {
        NamedTensors tensors = SafetensorsFile(miniSd() / unetWeights).readAll();
        edit(tensors);
        writeSafetensors(folder / unetWeights, tensors);
    }
};

} // namespace

void TestLoading::namesUnsupportedConfigValues_data() {
    QTest::addColumn<QString>("file");
    QTest::addColumn<QString>("value");
    const auto add = [](const char* file, const char* key, const char* value) { QTest::newRow(key) << file << value; };
    add("model_index.json", "_class_name", "\"SanaPipeline\"");
    add("unet/config.json", "addition_embed_type", "\"text_time\"");
    add("unet/config.json", "down_block_types", R"(["AttnDownBlock2D","DownBlock2D","DownBlock2D"])");
    add("unet/config.json", "only_cross_attention", "[false,true,false]");
    add("unet/config.json", "in_channels", "9");
    add("unet/config.json", "cross_attention_dim", "768");
    add("unet/config.json", "attention_head_dim", "[2,2]");
    add("unet/config.json", "norm_num_groups", "0");
    add("unet/config.json", "block_out_channels", "\"wide\"");
    add("vae/config.json", "scaling_factor", "null");
    add("vae/config.json", "shift_factor", "0.1159");
    add("text_encoder/config.json", "hidden_act", "\"relu\"");
    add("scheduler/scheduler_config.json", "prediction_type", "\"sample\"");
    add("scheduler/scheduler_config.json", "thresholding", "true");
}

void TestLoading::namesUnsupportedConfigValues() {
    QFETCH(const QString, file);
    QFETCH(const QString, value);
    const std::string key = QTest::currentDataTag();
    const ModelCopy copy;
    const fs::path path = copy.folder / file.toStdString();
    copy.setConfig(path, key, nlohmann::json::parse(value.toStdString()));
    VERIFY_CONTAINS(copy.errorText(), concat(path, ": `", key, "` is ", value.toStdString()));
}

void TestLoading::warnsOfWhatMayBeMeant() {
    for (const char* model : {"tiny-sd1", "tiny-sd2"})
        QVERIFY(loadedModel({.base = tinyModel(model)})->warnings().empty());
    VERIFY_CONTAINS(describe(loadedModel({.prediction = Prediction::Epsilon})->warnings()), "which says v_prediction");
    const ModelCopy copy;
    copy.setConfig("text_encoder/config.json", "num_hidden_layers", 1);
    VERIFY_CONTAINS(describe(loadedModel({.base = copy.folder})->warnings()),
                    "16 tensors that its config has no use for");
}

void TestLoading::earlyConfigsMean512Pixels() {
    const ModelCopy copy;
    for (const auto& [version, latentSide] : {std::pair{"0.6.0", 64}, {"0.9.0.dev0", 16}, {"0.10.2", 16}}) {
        copy.setConfig("unet/config.json", "_diffusers_version", version);
        QCOMPARE(openModel({.base = copy.folder}, at::kCPU)->info().resolution, 4 * latentSide);
    }
}

void TestLoading::namesFaultyTensors() {
    const ModelCopy copy;
    copy.editUnet([](NamedTensors& tensors) { tensors.erase("conv_out.bias"); });
    VERIFY_CONTAINS(copy.errorText(), concat(unetWeights, " has no tensor `conv_out.bias`"));
    copy.editUnet([](NamedTensors& tensors) { tensors["conv_in.weight"] = at::zeros({32, 9, 3, 3}); });
    VERIFY_CONTAINS(copy.errorText(),
                    "`conv_in.weight` has the shape [32, 9, 3, 3], but the config calls for [32, 4, 3, 3]");
    copy.editUnet([](NamedTensors& tensors) { tensors["conv_in.bias"][3] = NAN; });
    VERIFY_CONTAINS(copy.errorText(), "`conv_in.bias` holds values that are not finite");
}

void TestLoading::namesMissingFiles() {
    const ModelCopy copy;
    fs::rename(copy.folder / unetWeights, copy.folder / "unet/diffusion_pytorch_model.bin");
    VERIFY_CONTAINS(copy.errorText(), "no error");
    copy.scratch.write("model/unet/diffusion_pytorch_model.safetensors.index.json",
                       R"({"weight_map": {"a": "../vae/x"}})");
    VERIFY_CONTAINS(copy.errorText(), "files in its own folder");
    fs::remove_all(copy.folder / "tokenizer");
    VERIFY_CONTAINS(copy.errorText(), "neither tokenizer.json nor vocab.json");
    fs::remove_all(copy.folder / "vae");
    VERIFY_CONTAINS(copy.errorText(), "vae/config.json is missing. Download");
    fs::remove_all(copy.folder);
    VERIFY_CONTAINS(copy.errorText(), "There is no model at");
}

void TestLoading::fingerprintFollowsValuesAndNotStorage() {
    const ModelCopy copy;
    const Fingerprints original = loadedModel({.base = miniSd()})->fingerprints();
    copy.editUnet([](NamedTensors& tensors) {
        for (auto& [name, tensor] : tensors)
            tensor = tensor.to(at::kFloat);
    });
    fs::rename(copy.folder / unetWeights, copy.folder / "unet/diffusion_pytorch_model.fp16.safetensors");
    QCOMPARE(loadedModel({.base = copy.folder})->fingerprints(), original);

    copy.editUnet([](NamedTensors& tensors) { tensors["conv_in.bias"][0] += 1; });
    const Fingerprints changed = loadedModel({.base = miniSd(), .unet = copy.folder})->fingerprints();
    QVERIFY(changed.at("unet") != original.at("unet"));
    QCOMPARE(changed.at("vae"), original.at("vae"));
}

void TestLoading::newAdaptersChangeNothingYet() {
    const auto model = loadedModel({.base = miniSd()});
    const auto predict = [&] {
        return model->predict(at::ones({1, 4, 8, 8}), at::full({1}, 500.0), model->encodeText({"water"}));
    };
    const at::Tensor before = predict();
    const NamedTensors tensors =
        matchGroups({{.name = "all", .match = {"*"}, .rank = 3}}, model->trainableLayers()).front().attach(1);
    QVERIFY(predict().allclose(before, 1e-4, 1e-5));

    const at::Tensor& down = tensors.at("unet.conv_in.lora_A.weight");
    QCOMPARE(formatShape(down.sizes()), "[3, 4, 3, 3]");
    QCOMPARE(formatShape(tensors.at("unet.conv_in.lora_B.weight").sizes()), "[32, 3, 1, 1]");
    const auto largest = down.abs().max().item<double>(); // PEFT's bound is 1 / sqrt(4 * 3 * 3).
    QVERIFY(largest > 0.15 && largest <= 1.0 / 6);
    QVERIFY(!model->trainableLayers().at("unet.conv_in")->weight.tensor.requires_grad());
}

void TestLoading::refusesGroupsThatCannotWork() {
    const auto errorText = [](const std::vector<Group>& groups) {
        return errorOf([&] { matchGroups(groups, loadedModel({.base = miniSd()})->trainableLayers()); });
    };
    VERIFY_CONTAINS(errorText({{"a", methods::full(), {"unet.conv_in", "unet.mid_block"}}}),
                    "matches no layer. Did you mean `unet.mid_block.*`?");
    VERIFY_CONTAINS(errorText({{"a", methods::lora(), {"unet.*.atn?.to_*"}}}), "Did you mean `unet.*.attn1.to_*`?");
    VERIFY_CONTAINS(errorText({{"a", methods::full(), {"vae.*"}}}),
                    "`vae.*` matches no layer. The VAE cannot be trained");
    VERIFY_CONTAINS(errorText({{"a", methods::lora(), {"*.norm1"}}}), "only norms and embeddings");
    VERIFY_CONTAINS(errorText({{"a", methods::full(), {"unet.*"}}, {"b", methods::lora(), {"*.conv_in"}}}),
                    "`a` and `b` both claim `unet.conv_in` in step 1");
    const Group first{.name = "a", .match = {"*.conv_in"}, .rank = 2, .untilStep = 5};
    VERIFY_CONTAINS(errorText({{.name = "b", .match = {"*.conv_in"}, .rank = 2, .fromStep = 4}, first}), "in step 5");
    VERIFY_CONTAINS(errorText({first, {.name = "b", .match = {"*.conv_in"}, .rank = 3, .fromStep = 5}}),
                    "leaves an adapter of rank 2");
    QCOMPARE(errorText({first, {.name = "b", .match = {"*.conv_in"}, .rank = 2, .fromStep = 5}}), "no error");
}

REGISTER_SUITE(TestLoading)
#include "test_loading.moc"
