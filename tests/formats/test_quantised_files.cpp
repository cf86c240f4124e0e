#include "adapters/tensor_names.h"
#include "compute/linear.h"
#include "formats/comfy_quant.h"
#include "formats/packed_tensor.h"
#include "formats/tensor_file.h"
#include "formats/weight_files.h"
#include "support/golden.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

// GGUF and ComfyUI's int8, against gguf and comfy-kitchen.
class TestQuantisedFiles : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void ggufDecodesAsGgufDoes();
    void int8DecodesAsComfyKitchenDoes();
    void int8MultipliesAsComfyKitchenDoes();
    void rowsStayPacked();
    void embeddingDecodesOnlyItsRows();
    void encodersGetTheNamesOfTransformers();
    void settingsMayLieInTheMetadata();
    void otherQuantisationsAreNamed();
    void unknownTypesArePassedOver();
    void infiniteScalesAreFound();
};

namespace {

LazyTensors quantisedTensors(const char* name) {
    return applyQuantisation(TensorFile(quantisedFile(name)).weights);
}

Weight packedWeight(const LazyTensor& tensor) {
    return {at::empty(tensor.shape, at::kMeta),
            [codes = Quantised(tensor.packed->read(), tensor.shape, at::kCPU)] { return codes; }};
}

LazyTensor markerOf(std::string json) {
    return LazyTensor::of(at::from_blob(json.data(), {std::ssize(json)}, at::kByte).clone(), "a.safetensors");
}

} // namespace

void TestQuantisedFiles::ggufDecodesAsGgufDoes() {
    const LazyTensors ours = quantisedTensors("blocks.gguf");
    const NamedTensors theirs = SafetensorsFile(quantisedFile("blocks.safetensors")).readAll();
    QCOMPARE(ours.size(), theirs.size());
    for (const auto& [name, values] : theirs)
        QVERIFY2(ours.at(name).as(at::kFloat).read().equal(values), name.c_str());
    for (const auto& [name, type] : ggmlTypes()) {
        QCOMPARE(ours.at(name).packed->packing.name(), name);
        QCOMPARE(ours.at(name).storedBytes(), ours.at(name).packed->read().codes.nbytes());
        for (const at::ScalarType kept : {at::kFloat, at::kBFloat16, at::kHalf}) // By the fused kernel.
            QVERIFY2(packedWeight(ours.at(name)).values(kept).equal(theirs.at(name).to(kept)), name.c_str());
    }
}

void TestQuantisedFiles::int8DecodesAsComfyKitchenDoes() {
    const LazyTensors ours = quantisedTensors("int8.safetensors");
    const SafetensorsFile theirs(quantisedFile("int8-decoded.safetensors"));
    QCOMPARE(ours.size(), 3U);
    for (const auto& [name, tensor] : ours) {
        const at::Tensor wanted = theirs.read(layerOf(name));
        QVERIFY(isWithin(relativeError(tensor.as(at::kFloat).read(), wanted), 1e-6, name));
        QVERIFY(isWithin(relativeError(packedWeight(tensor).values(at::kFloat), wanted), 1e-6, name));
    }
}

void TestQuantisedFiles::int8MultipliesAsComfyKitchenDoes() {
    const SafetensorsFile theirs(quantisedFile("int8-decoded.safetensors"));
    for (const auto& [name, tensor] : quantisedTensors("int8.safetensors")) {
        Weight weight = packedWeight(tensor);
        weight.multipliesIn8Bits = true;
        const at::Tensor input = theirs.read("input").requires_grad_();
        const Tensors outputs = linear(input, {{weight}, {weight}});
        QVERIFY(isWithin(relativeError(outputs[0], theirs.read(layerOf(name) + "/product")), 1e-3, name));

        const at::Tensor gradient = theirs.read("input").narrow(1, 0, 16);
        (outputs[0] + outputs[1]).backward(gradient);
        const double error = relativeError(input.grad(), 2 * gradient.mm(theirs.read(layerOf(name))));
        QVERIFY(error > 1e-4 && isWithin(error, 0.01, name + ", backward")); // So it was made in 8 bits.
    }
}

void TestQuantisedFiles::rowsStayPacked() {
    for (const LazyTensor& whole :
         {quantisedTensors("blocks.gguf").at("Q4_K"), quantisedTensors("int8.safetensors").at("rotated.weight")}) {
        const LazyTensor swapped =
            catRows({whole.part(1, 2), whole.part(0, 2)}).reshaped({whole.shape[0], whole.shape[1], 1, 1});
        QCOMPARE(swapped.storedBytes(), whole.storedBytes());
        QVERIFY(5 * swapped.storedBytes() < 3 * swapped.bytes());
        const at::Tensor wanted = whole.as(at::kFloat).read().roll(whole.shape[0] / 2, 0);
        QVERIFY(relativeError(packedWeight(swapped).values(at::kFloat).flatten(1), wanted) < 1e-6);
        QVERIFY(!whole.transposed().packed && whole.transposed().read().equal(whole.read().t()));
    }
    const LazyTensors blocks = quantisedTensors("blocks.gguf");
    const LazyTensor mixed = catRows({blocks.at("Q4_K"), blocks.at("Q6_K")});
    QVERIFY(!mixed.packed && mixed.read().equal(at::cat({blocks.at("Q4_K").read(), blocks.at("Q6_K").read()})));
}

void TestQuantisedFiles::embeddingDecodesOnlyItsRows() {
    const at::Tensor ids = at::tensor({1, 0, 1}, at::kLong).view({1, 3});
    for (const LazyTensor& table :
         {quantisedTensors("blocks.gguf").at("Q6_K"), quantisedTensors("int8.safetensors").at("rotated.weight")})
        QVERIFY(relativeError(embedding(ids, packedWeight(table)), at::embedding(table.as(at::kFloat).read(), ids)) <
                1e-6);
}

void TestQuantisedFiles::encodersGetTheNamesOfTransformers() {
    const LazyTensors qwen = WeightFiles(tinyModel("tiny-klein") / "text_encoder").tensors;
    for (const auto& [file, theirs] :
         {std::pair{"t5.gguf", WeightFiles(tinyModel("tiny-flux1") / "text_encoder_2").tensors},
          {"qwen3.gguf", qwen},
          {"qwen3vl.gguf", prefixed("model.language_model.", under("model.", qwen))}}) {
        const LazyTensors ours = quantisedTensors(file);
        QVERIFY(ours.size() >= 12);
        for (const auto& [name, tensor] : ours)
            QVERIFY2(theirs.contains(name) && tensor.read().equal(theirs.at(name).read()), name.c_str());
    }
}

void TestQuantisedFiles::settingsMayLieInTheMetadata() {
    const Scratch scratch;
    LazyTensors tensors = under("rotated.", SafetensorsFile(quantisedFile("int8.safetensors")).lazy());
    tensors.erase("comfy_quant");
    streamSafetensors(scratch / "a", prefixed("model.diffusion_model.a.", tensors),
                      {{"_quantization_metadata",
                        R"({"layers": {"a": {"format": "int8_tensorwise", "params": {"convrot": true}}}})"}});
    const LazyTensors read = applyQuantisation(TensorFile(scratch / "a").weights);
    QCOMPARE(read.size(), 1U);
    QVERIFY(read.begin()->second.read().equal(quantisedTensors("int8.safetensors").at("rotated.weight").read()));
}

void TestQuantisedFiles::otherQuantisationsAreNamed() {
    const auto refusal = [](at::ScalarType type, const Shape& scales, const std::string& json) {
        return errorOf([&] {
            applyQuantisation({{"a.weight", LazyTensor::zeros({4, 16}, type)},
                               {"a.weight_scale", LazyTensor::zeros(scales, at::kFloat)},
                               {"a.comfy_quant", markerOf(json)}},
                              "org/name/model_bf16.safetensors");
        });
    };
    VERIFY_CONTAINS(refusal(at::kByte, {4, 2}, R"({"format": "nvfp4"})"),
                    "`a.weight` is stored as nvfp4, which Burnish cannot read. Get org/name/model_bf16.safetensors");
    VERIFY_CONTAINS(refusal(at::kChar, {4}, R"({"format": "convrot_w4a4"})"), "stored as convrot_w4a4");
    VERIFY_CONTAINS(refusal(at::kFloat8_e4m3fn, {4, 2}, R"({"format": "mxfp8"})"), "stored as mxfp8");
    VERIFY_CONTAINS(refusal(at::kChar, {2, 1}, "{}"), "without a scale for each row");
    VERIFY_CONTAINS(refusal(at::kChar, {4}, R"({"convrot": true})"), "cannot be rotated in groups of 256");
    VERIFY_CONTAINS(refusal(at::kChar, {4}, R"({"convrot": true, "convrot_groupsize": 8})"), "is malformed");
    VERIFY_CONTAINS(refusal(at::kChar, {4}, "{"), "is malformed");

    const Scratch scratch;
    std::string bytes = contentOf(quantisedFile("blocks.gguf"));
    bytes[bytes.find("Q4_K") + 4 + 4 + 16] = 17; // After its name, its count of sizes, and those.
    const TensorFile other(scratch.write("other.gguf", bytes));
    VERIFY_CONTAINS(errorOf([&] { other.weights.at("Q4_K").read(); }), "is stored as IQ2_XS");
    QVERIFY(other.weights.at("Q5_K").read().equal(quantisedTensors("blocks.gguf").at("Q5_K").read()));
}

void TestQuantisedFiles::unknownTypesArePassedOver() {
    nlohmann::json header{{"known", {{"dtype", "U8"}, {"shape", {4}}, {"data_offsets", {0, 4}}}}};
    int offset = 4;
    for (const auto& [type, bytes] : std::map<std::string, int>{{"F4", 2},
                                                                {"F6_E2M3", 3},
                                                                {"F6_E3M2", 3},
                                                                {"F8_E8M0", 4},
                                                                {"U16", 8},
                                                                {"U32", 16},
                                                                {"U64", 32},
                                                                {"C64", 32},
                                                                {"NEXT_YEARS", 5}}) {
        header[type] = {{"dtype", type}, {"shape", {4}}, {"data_offsets", {offset, offset + bytes}}};
        offset += bytes;
    }
    const Scratch scratch;
    const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.dump().size()});
    const fs::path path = scratch.write("a", std::string(length.data(), 8) + header.dump() + std::string(offset, 7));
    const LazyTensors tensors = applyQuantisation(TensorFile(path).weights);
    QCOMPARE(tensors.size(), 10U);
    QVERIFY(tensors.at("known").read().equal(at::full({4}, 7, at::kByte)));
    VERIFY_CONTAINS(errorOf([&] { tensors.at("F4").read(); }), "`F4` is stored as F4");
}

void TestQuantisedFiles::infiniteScalesAreFound() {
    for (const auto& [name, type] : ggmlTypes()) {
        const PackedValues values = quantisedTensors("blocks.gguf").at(name).packed->read();
        QVERIFY(values.isFinite());
        values.codes[1].slice(0, -ggml::blockSizeOf(type).bytes).fill_(0x7C);
        QVERIFY2(!values.isFinite(), name.c_str());
    }
}

REGISTER_SUITE(TestQuantisedFiles)
#include "test_quantised_files.moc"
