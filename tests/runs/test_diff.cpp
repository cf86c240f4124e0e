#include "formats/safetensors.h"
#include "nn/layer_handle.h"
#include "runs/checkpoint_tensor_stats.h"
#include "session/diff_samples.h"
#include "support/tiny_run.h"

#include <ATen/ATen.h>

using namespace burnish;
using namespace burnish::testing;

class TestDiff : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void statsAreTheSameInSixteenBits();
    void comparesAdaptersByTheirDelta();
    void findsUnchangedLayers();
    void noticesAnotherBase();
    void generatedPairsMatchTheSamples();
    void truncatedSvdKeepsTheLargestPartOfADelta();
    void computesTensorStats();
};

namespace {

Diff diffOf(const fs::path& a, const fs::path& b, std::string* notices = nullptr) {
    return compare(
        openSides(a, b, {}), [&](const Notice& notice) { *notices += describe(notice); }, [](int64_t, int64_t) {});
}

TensorChange find(const Diff& diff, const std::string& name) {
    return *std::ranges::find(diff.tensors, name, &TensorChange::name);
}

bool isClose(double ours, const at::Tensor& a, const at::Tensor& b) {
    return std::abs(ours / ((b - a).norm() / a.norm()).item<double>() - 1) < 1e-4;
}

at::Tensor stored(const fs::path& checkpoint, const std::string& name) {
    return SafetensorsFile(checkpoint / weightsName).read(name).to(at::kDouble);
}

at::Tensor baseWeight() {
    return SafetensorsFile(miniSd() / "unet/diffusion_pytorch_model.safetensors")
        .read("conv_in.weight")
        .to(at::kDouble);
}

at::Tensor adapterDelta(const fs::path& checkpoint, double scale) {
    return scale * at::einsum("orxy,rihw->oihw", {stored(checkpoint, "unet.conv_in.lora_B.weight"),
                                                  stored(checkpoint, "unet.conv_in.lora_A.weight")});
}

} // namespace

void TestDiff::comparesAdaptersByTheirDelta() {
    TinyRun narrow({loraGroups});
    TinyRun wide({loraGroups, "groups.a={rank: 6, alpha: 3}"});
    TinyRun full({"groups={name: all, method: full, match: unet.conv_in, lr: 0.01}"});
    QCOMPARE(narrow.train(), "");
    QCOMPARE(wide.train(), "");
    QCOMPARE(full.train(), "");
    const at::Tensor narrowEffect = adapterDelta(narrow.folder.checkpoint(4), 2.5);
    const std::string name = "unet.conv_in.weight";

    const Diff acrossRanks = diffOf(narrow.folder.root, wide.folder.root);
    QVERIFY(isClose(find(acrossRanks, name).relative(), narrowEffect, adapterDelta(wide.folder.checkpoint(4), 0.5)));
    QCOMPARE(acrossRanks.settings,
             (std::vector<SettingChange>{{"groups.a.rank", "2", "6"}, {"groups.a.alpha", "5.0", "3.0"}}));
    QVERIFY(isClose(find(diffOf("", narrow.folder.root), name).relative(), baseWeight(), baseWeight() + narrowEffect));
    QVERIFY(isClose(find(diffOf(narrow.folder.root, full.folder.root), name).relative(), baseWeight() + narrowEffect,
                    stored(full.folder.checkpoint(4), name)));
    QVERIFY(diffOf(wide.folder.root, wide.folder.checkpoint(4)).identical());
    QVERIFY(!acrossRanks.identical());
    const std::vector<BlockChange> blocks =
        byBlock({{"unet.mid_block.a.weight", 1, 2, true}, {"unet.mid_block.b.weight", 3, 400}});
    QCOMPARE(concat(blocks.at(0).name, " ", blocks.at(0).relative, " ", blocks.at(1).relative),
             "unet.mid_block (adapters) 0.5 0.0075");
}

void TestDiff::findsUnchangedLayers() {
    TinyRun run({"model.clip_skip=2"}); // Which leaves the second of the two text layers unused.
    QCOMPARE(run.train(), "");
    const Diff diff = diffOf(miniSd(), run.folder.root);
    QCOMPARE(diff.unmovedLayers().size(), 8);
    for (const std::string& layer : diff.unmovedLayers())
        QVERIFY(layer.starts_with("text_encoder.encoder.layers.1."));

    std::map<std::string, double> blocks;
    for (const BlockChange& block : byBlock(diff.tensors))
        QVERIFY(blocks.emplace(block.name, block.relative).second);
    QCOMPARE(blocks.at("text_encoder.encoder.layers.1"), 0.0);
    QVERIFY(blocks.at("unet.mid_block") > 0 && blocks.at("unet.down_blocks.0") > 0 && blocks.at("unet.conv_in") > 0);
}

void TestDiff::noticesAnotherBase() {
    TinyRun run({loraGroups});
    QCOMPARE(run.train(), "");
    const fs::path file = run.scratch.copy(miniSd(), "model") / "text_encoder/model.safetensors";
    NamedTensors tensors = SafetensorsFile(file).readAll();
    tensors["final_layer_norm.bias"] += 1;
    writeSafetensors(file, tensors);
    std::string notices;
    diffOf(run.scratch / "model", run.folder.root, &notices);
    VERIFY_CONTAINS(notices, "text_encoder is not the one that was trained on");
    VERIFY_CONTAINS(errorOf([&] { diffOf(tinyModel("tiny-sd1"), run.folder.root); }), "on one side and");
}

void TestDiff::generatedPairsMatchTheSamples() {
    TinyRun run({loraGroups, "save.every_steps=2"});
    QCOMPARE(run.train(), "");
    QVERIFY(savedPairs(openSides(run.folder.checkpoint(2), run.folder.root, {})).empty());
    const DiffSides sides = openSides("", run.folder.root, {});
    const std::vector<SamplePair> saved = savedPairs(sides);
    const std::vector<SamplePair> generated = generatePairs(sides, [](int64_t, int64_t) {});
    QCOMPARE(saved.size(), 2);
    QCOMPARE(generated.size(), 2);
    QCOMPARE(generated[1].prompt + generated[1].seed, saved[1].prompt + saved[1].seed);
    const auto apart = [](const Image& a, const Image& b) {
        return (at::tensor(a.rgb, at::kByte).to(at::kInt) - at::tensor(b.rgb, at::kByte)).abs().max().item<int>();
    };
    QVERIFY(apart(generated[1].a, saved[1].a) <= 1 && apart(generated[1].b, saved[1].b) <= 1 &&
            apart(generated[1].a, generated[1].b) > 1);
}

void TestDiff::truncatedSvdKeepsTheLargestPartOfADelta() {
    at::manual_seed(1);
    const Adapter wide{{{downSuffix, at::randn({6, 4, 3, 3})}, {upSuffix, at::randn({8, 6, 1, 1})}}, 3};
    Adapter narrow{{{downSuffix, at::randn({2, 4, 3, 3})}, {upSuffix, at::zeros({8, 2, 1, 1})}}, 5};
    const double kept = narrow.initFrom(wide, {});
    const auto [left, values, right] = at::linalg_svd(wide.delta().flatten(1), false);
    QVERIFY(narrow.delta().flatten(1).allclose(
        (left.narrow(1, 0, 2) * values.narrow(0, 0, 2)).mm(right.narrow(0, 0, 2)), 1e-3, 1e-4));
    QVERIFY(std::abs(kept - (narrow.delta().norm() / wide.delta().norm()).item<double>()) < 1e-5);
}

void TestDiff::computesTensorStats() {
    const Scratch scratch;
    writeSafetensors(scratch / weightsName,
                     {{"b.10", at::tensor({-1.0F, 0.0F, 0.0F, 5.0F, NAN}).to(at::kHalf)}, {"b.9", at::ones({0})}});
    const std::vector<TensorInfo> tensors = listTensors(scratch.path());
    QCOMPARE(tensors.at(1).name + tensors.at(1).type, "b.10F16");
    const TensorStats stats = readTensorStats(tensors, 3).at(1);
    QCOMPARE(
        concat(stats.values, " ", stats.zeros, " ", stats.nonFinite, " ", stats.min, " ", stats.max, " ", stats.mean),
        "5 2 1 -1 5 1");
    QCOMPARE(stats.deviation, std::sqrt(5.5));
    QCOMPARE(stats.norm, std::sqrt(26.0));
    QCOMPARE(stats.histogram, (std::vector<int64_t>{3, 0, 1}));
}

void TestDiff::statsAreTheSameInSixteenBits() {
    for (const at::ScalarType type : {at::kHalf, at::kBFloat16}) {
        const at::Tensor values = (at::arange(100'000).sin() * 3 + 1).to(type);
        values.narrow(0, 0, 4).copy_(at::tensor({NAN, INFINITY, 0.0F, -0.0F}));
        const TensorStats found = statsOf(LazyTensor::of(values), 16);
        const TensorStats wanted = statsOf(LazyTensor::of(values.to(at::kFloat)), 16);
        QCOMPARE(found.nonFinite, 2);
        QCOMPARE(found.histogram, wanted.histogram);
        QVERIFY(std::tie(found.zeros, found.min, found.max) == std::tie(wanted.zeros, wanted.min, wanted.max));
        QCOMPARE_LT(std::abs(found.deviation / wanted.deviation - 1) + std::abs(found.norm / wanted.norm - 1), 1e-9);
    }
}

REGISTER_SUITE(TestDiff)
#include "test_diff.moc"
