#include "formats/config_file.h"
#include "nn/tokenizers/clip_tokenizer.h"
#include "support/golden.h"

using namespace burnish;
using namespace burnish::testing;

class TestNetworks : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void tokenizerMatchesTransformers_data() { Golden::addRows(recording); }
    void tokenizerMatchesTransformers();
    void textEncoderMatchesTransformers_data() { Golden::addRows(recording); }
    void textEncoderMatchesTransformers();
    void unetMatchesDiffusers_data() { Golden::addRows(recording); }
    void unetMatchesDiffusers();
    void vaeMatchesDiffusers_data() { Golden::addRows(recording); }
    void vaeMatchesDiffusers();
    void sdxlMatchesDiffusers_data() { Golden::addRows("sdxl.safetensors"); }
    void sdxlMatchesDiffusers();

private:
    static constexpr const char* recording = "networks.safetensors";
    static constexpr double tolerance = 1e-4;
};

void TestNetworks::tokenizerMatchesTransformers() {
    const Golden golden(recording);
    const ConfigFile config(golden.modelFolder() / "text_encoder/config.json");
    const ClipTokenizer tokenizer({golden.modelFolder() / "tokenizer"}, config.count("vocab_size", 0),
                                  config.count("max_position_embeddings", 0), /*exclamationPads=*/true);
    int64_t row = 0;
    for (const std::string text : golden.input("texts"))
        QVERIFY2(at::tensor(tokenizer.chunk(tokenizer.tokenize(text), 0)).equal(golden["ids"][row++]), text.c_str());
    QCOMPARE(row, golden["ids"].size(0));
}

void TestNetworks::textEncoderMatchesTransformers() {
    const Golden golden(recording);
    const auto encode = [&](int64_t clipSkip) {
        return golden.load(std::array{Role::TextEncoder}, clipSkip)->encodeText(golden.input("captions")).at("text");
    };
    QVERIFY(isWithin(relativeError(encode(1), golden["text"]), tolerance, "last layer"));
    QVERIFY(isWithin(relativeError(encode(2), golden["text_skip_2"]), tolerance, "clip_skip 2"));
    const std::string longText = golden.input("texts").back();
    const at::Tensor chunked = golden.load(std::array{Role::TextEncoder})->encodeText({longText}).at("text");
    QVERIFY(isWithin(relativeError(chunked, golden["text_long"]), tolerance, "a long text"));
}

void TestNetworks::unetMatchesDiffusers() {
    const Golden golden(recording);
    const auto model = golden.load(std::array{Role::Denoiser});
    const at::Tensor prediction =
        model->predict(golden.onDevice("latents"), golden.onDevice("times"), {{"text", golden.onDevice("text")}});
    QVERIFY(isWithin(relativeError(prediction, golden["prediction"]), tolerance, "prediction"));
}

void TestNetworks::vaeMatchesDiffusers() {
    const Golden golden(recording);
    const auto model = golden.load(std::array{Role::Autoencoder});
    const at::Tensor encoding = model->encodeImages(golden.onDevice("pixels"));
    QVERIFY(isWithin(relativeError(encoding, golden["encoding"]), tolerance, "encoding"));
    const at::Tensor decoded = model->decodeLatents(golden.onDevice("latents").slice(0, 0, 1));
    QVERIFY(isWithin(relativeError(decoded, golden["decoded"]), tolerance, "decoding"));
}

void TestNetworks::sdxlMatchesDiffusers() {
    const Golden golden("sdxl.safetensors");
    const auto model = golden.load(allRoles);
    Conditioning told = model->encodeText(golden.input("captions"));
    for (const auto& [name, tensor] : told)
        QVERIFY(isWithin(relativeError(tensor, golden[name]), tolerance, name));
    const CropInfo frame{.original = {400, 600}, .left = 2, .top = 30, .size = {14, 20}};
    told["frame"] = model->encodeCropInfo(frame).at("frame").repeat({3, 1}).to(model->device());
    const at::Tensor prediction = model->predict(golden.onDevice("latents"), golden.onDevice("times"), told);
    QVERIFY(isWithin(relativeError(prediction, golden["prediction"]), tolerance, "prediction"));
}

REGISTER_SUITE(TestNetworks)
#include "test_networks.moc"
