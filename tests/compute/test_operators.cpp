#include "compute/activations.h"
#include "compute/adamw_step.h"
#include "compute/attention.h"
#include "compute/convolution.h"
#include "compute/cpu/kernels.h"
#include "compute/cpu_caching_allocator.h"
#include "compute/fused/gpu_kernels.h"
#include "compute/gpus.h"
#include "compute/linear.h"
#include "compute/norms.h"
#include "compute/quantised.h"
#include "compute/random.h"
#include "compute/rope.h"
#include "core/os_resources.h"
#include "core/shared_library.h"
#include "support/golden.h"

#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>

using namespace burnish;
using namespace burnish::testing;

// Each of our operators against LibTorch's plain one in double precision, forward and backward.
class TestOperators : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() { chooseDevice("cpu"); }
    void linearMatches();
    void jointLorasMatch();
    void convolutionMatches();
    void attentionMatches();
    void groupNormMatches();
    void layerNormsMatch();
    void glusMatch();
    void rmsNormRopeMatches();
    void adamWMatches();
    void frozenLayerKeepsNothing();
    void bitsDoNotDependOnThreads();
    void notANumberComesThrough();
    void quantisedWeightsStayClose();
    void roundsAsLibTorchDoes();
    void eightBitProductsStayClose();
    void formulasCompileForEveryGpu();
    void arenaReusesAndReturnsPages();
};

namespace {

using Operator = std::function<at::Tensor(const Tensors&)>;

Tensors randomTensors(const std::vector<Shape>& shapes) {
    Tensors tensors;
    for (const Shape& shape : shapes)
        tensors.push_back(randomNormal(shape, tensors.size()).to(at::kHalf).to(at::kFloat)); // Exact in fp16 too.
    return tensors;
}

// The output, then each input's gradient.
Tensors resultsOf(const Operator& run, Tensors inputs, at::ScalarType type) {
    for (at::Tensor& input : inputs)
        input = input.to(type, false, true).requires_grad_();
    const at::Tensor output = run(inputs);
    output.backward(randomNormal(output.sizes(), 99).to(type));
    Tensors results{output.detach()};
    for (const at::Tensor& input : inputs)
        results.push_back(input.grad());
    return results;
}

bool agree(const Operator& ours, const Operator& plain, const Tensors& inputs, double tolerance = 1e-5) {
    const Tensors wanted = resultsOf(plain, inputs, at::kDouble);
    double worst = 0;
    for (size_t index = 0; const at::Tensor& result : resultsOf(ours, inputs, at::kFloat))
        worst = std::max(worst, relativeError(result, wanted.at(index++), 1e-3));
    return isWithin(worst, tolerance, formatShape(inputs[0].sizes()));
}

// A frozen weight in each type that one is stored in.
bool agreeFrozen(const std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>& run, const Tensors& inputs) {
    return std::ranges::all_of(std::array{at::kHalf, at::kBFloat16}, [&](at::ScalarType type) {
        const at::Tensor stored = inputs[1].to(type);
        const auto with = [&](const at::Tensor& weight) {
            return resultsOf([&](const Tensors& each) { return run(each[0], weight); }, {inputs[0]}, at::kFloat);
        };
        return std::ranges::equal(with(stored), with(stored.to(at::kFloat)), &at::Tensor::equal);
    });
}

} // namespace

void TestOperators::linearMatches() {
    for (const auto& [rows, in, out] :
         {std::tuple(1, 8, 8), {13, 7, 24}, {77, 530, 200}, {1100, 40, 48}, {9, 16, 5}, {101, 1032, 1064}}) {
        const Tensors inputs = randomTensors({{2, rows, in}, {out, in}, {out}});
        QVERIFY(agree([](const Tensors& t) { return linear(t[0], Weight{t[1]}, t[2]); },
                      [](const Tensors& t) { return at::linear(t[0], t[1], t[2]); }, inputs));
        QVERIFY(agreeFrozen([](const at::Tensor& x, const at::Tensor& w) { return linear(x, Weight{w}); }, inputs));
    }
}

// Of other ranks and widths, with dropout, and around a layer that has none.
void TestOperators::jointLorasMatch() {
    const at::Tensor mask = randomNormal({26, 3}, 7).gt(0).to(at::kFloat);
    const auto ours = [&](const Tensors& t) {
        return at::cat(linear(t[0], {{{t[1]}, t[2], LoraBranch{t[3], t[4], 0.5, mask}},
                                     {{t[5]}},
                                     {{t[6]}, {}, LoraBranch{t[7], t[8], 2}}}),
                       2);
    };
    const auto plain = [&](const Tensors& t) {
        return at::cat(
            {at::linear(t[0], t[1], t[2]) + 0.5 * at::linear(at::linear(t[0], t[3]) * mask.view({2, 13, 3}), t[4]),
             at::linear(t[0], t[5]), at::linear(t[0], t[6] + 2 * t[8].mm(t[7]))},
            2);
    };
    QVERIFY(agree(ours, plain,
                  randomTensors({{2, 13, 24}, {16, 24}, {16}, {3, 24}, {16, 3}, {7, 24}, {40, 24}, {8, 24}, {40, 8}})));
}

void TestOperators::convolutionMatches() {
    struct Case {
        Shape image;
        int64_t out, size, stride;
    };
    for (const Case& each : std::vector<Case>{{{1, 8, 1, 1}, 8, 3, 1},
                                              {{2, 24, 7, 10}, 40, 3, 1},
                                              {{1, 136, 8, 8}, 72, 3, 1},
                                              {{3, 136, 30, 25}, 32, 3, 1},
                                              {{2, 16, 5, 3}, 24, 1, 1},
                                              {{2, 4, 9, 9}, 16, 3, 1},
                                              {{2, 16, 9, 9}, 16, 3, 2}}) {
        const int64_t padding = each.size / 2;
        const Tensors inputs = randomTensors({each.image, {each.out, each.image[1], each.size, each.size}, {each.out}});
        QVERIFY(agree([&](const Tensors& t) { return burnish::conv2d(t[0], {t[1]}, t[2], each.stride, padding); },
                      [&](const Tensors& t) { return at::conv2d(t[0], t[1], t[2], each.stride, padding); }, inputs));
        QVERIFY(agreeFrozen(
            [&](const at::Tensor& x, const at::Tensor& w) { return burnish::conv2d(x, {w}, {}, each.stride, padding); },
            inputs));
    }
}

void TestOperators::attentionMatches() {
    for (const auto& [queries, keys, width] : {std::tuple(1, 2, 8), {67, 5, 16}, {130, 200, 40}, {20, 77, 12}}) {
        const auto plain = [](const Tensors& t) {
            const auto byHead = [](const at::Tensor& tokens) { return tokens.unflatten(2, {3, -1}).transpose(1, 2); };
            const at::Tensor scores = byHead(t[0]).matmul(byHead(t[1]).transpose(2, 3)) / std::sqrt(t[0].size(2) / 3);
            return scores.softmax(3).matmul(byHead(t[2])).transpose(1, 2).flatten(2);
        };
        const Tensors inputs = randomTensors({{2, queries, 3L * width}, {2, keys, 3L * width}, {2, keys, 3L * width}});
        const auto ours = [](const Tensors& t) { return attention(t[0], t[1], t[2], 3); };
        QVERIFY(agree(ours, plain, inputs));
        QVERIFY(keys < 200 || agree(ours, plain, {50 * inputs[0], inputs[1], inputs[2]}, 1e-4)); // Too sharp for exp().
    }
}

void TestOperators::groupNormMatches() {
    for (const Shape& shape : {Shape{1, 16, 1, 1}, {2, 40, 5, 3}, {3, 16, 19, 17}, {2, 12, 4, 4}}) {
        Tensors inputs = randomTensors({shape, {shape[1]}, {shape[1]}});
        inputs[0] += 20; // A sum of squares would lose the variance.
        QVERIFY(agree([](const Tensors& t) { return groupNorm(t[0], t[1], t[2], {4, 1e-5}, Activation::None); },
                      [](const Tensors& t) { return at::group_norm(t[0], 4, t[1], t[2]); }, inputs, 3e-5));
        QVERIFY(agree([](const Tensors& t) { return groupNorm(t[0], t[1], t[2], {4, 1e-5}, Activation::Silu); },
                      [](const Tensors& t) { return at::silu(at::group_norm(t[0], 4, t[1], t[2])); }, inputs, 3e-5));
    }
}

void TestOperators::layerNormsMatch() {
    for (const int64_t width : {5, 48, 1100}) {
        Tensors inputs = randomTensors({{2, 37, width}, {width}, {width}});
        inputs[0] += 20;
        QVERIFY(agree([](const Tensors& t) { return layerNorm(t[0], t[1], t[2], 1e-5); },
                      [=](const Tensors& t) { return at::layer_norm(t[0], width, t[1], t[2]); }, inputs, 3e-5));
        QVERIFY(agree([](const Tensors& t) { return modulate(t[0].slice(1, 3), t[1], t[2], 1e-5); },
                      [=](const Tensors& t) { return at::layer_norm(t[0].slice(1, 3), width) * (1 + t[2]) + t[1]; },
                      randomTensors({{2, 37, width}, {2, 1, width}, {2, 1, width}})));
    }
}

void TestOperators::glusMatch() {
    const auto half = [](const Tensors& t, int index) { return t[0].chunk(2, -1)[index]; };
    for (const auto& [width, spread] : {std::pair(48, 1), {16, 100}, {10, 1}}) {
        const Tensors inputs{spread * randomNormal({2, 37, width}, 0)};
        QVERIFY(agree([](const Tensors& t) { return geglu(t[0]); },
                      [&](const Tensors& t) { return half(t, 0) * at::gelu(half(t, 1)); }, inputs));
        QVERIFY(agree([](const Tensors& t) { return swiglu(t[0]); },
                      [&](const Tensors& t) { return at::silu(half(t, 0)) * half(t, 1); }, inputs));
    }
}

void TestOperators::rmsNormRopeMatches() {
    for (const int64_t width : {24, 6}) {
        const at::Tensor rotation = ropeTable(at::arange(37).unsqueeze(1), {width}, 100);
        const auto plain = [&](const Tensors& t) {
            const at::Tensor pairs = at::view_as_complex(at::rms_norm(t[0], width, t[1], 1e-3).unflatten(3, {-1, 2}));
            return at::view_as_real(pairs * at::complex(rotation[0], rotation[1])).flatten(3);
        };
        QVERIFY(
            agree([&](const Tensors& t) { return rmsNormRope(t[0], t[1], 1e-3, rotation, RopeLayout::Interleaved); },
                  plain, randomTensors({{2, 37, 3, width}, {width}})));
    }
}

void TestOperators::adamWMatches() {
    const OptimizerSettings settings{.weightDecay = 0.1};
    const Tensors t = randomTensors(std::vector<Shape>(4, {40'003}));
    t[3].abs_();
    const Tensors plain{t[0].to(at::kDouble), t[1].to(at::kDouble), t[2].to(at::kDouble), t[3].to(at::kDouble)};
    const at::Tensor before = plain[0].clone();
    const at::Tensor step = at::full({}, 3.0F);
    const at::Tensor norms = stepAdamW({t[0], t[1], t[2], t[3], step}, settings, 0.01);
    at::_fused_adamw_(plain[0], plain[1], plain[2], plain[3], {}, step, 0.01, 0.9, 0.999, 0.1, 1e-8, false, false);
    for (size_t index = 0; index < t.size(); ++index)
        QCOMPARE_LT(relativeError(t[index], plain[index]), 1e-6);
    QCOMPARE_LT(relativeError(norms[0], (plain[0] - before).square().sum()), 1e-4);
    QCOMPARE_LT(relativeError(norms[1], before.square().sum()), 1e-5);
}

void TestOperators::frozenLayerKeepsNothing() {
    const at::Tensor weight = randomNormal({8, 8, 3, 3}, 0);
    int fetches = 0;
    const Weight frozen{weight.to(at::kMeta), [&]() -> Weight::Stored { return ++fetches * weight; }};
    const at::Tensor leaf = randomNormal({1, 8, 4, 4}, 1).requires_grad_();
    at::Tensor input = (2 * leaf).contiguous(at::MemoryFormat::ChannelsLast);
    const c10::weak_intrusive_ptr<c10::StorageImpl> memory = input.storage().getWeakStorageImpl();
    const at::Tensor output = burnish::conv2d(std::exchange(input, {}), frozen, {}, 1, 1);
    QVERIFY(memory.expired());
    output.sum().backward();
    QCOMPARE(fetches, 2);
}

void TestOperators::bitsDoNotDependOnThreads() {
    const Tensors inputs = randomTensors({{2, 64, 20, 20}, {64, 64, 3, 3}, {64}, {64, 64}});
    const auto onThreads = [&](int threads) {
        at::set_num_threads(threads);
        return resultsOf(
            [](const Tensors& t) {
                const at::Tensor image =
                    groupNorm(burnish::conv2d(t[0], {t[1]}, {}, 1, 1), t[2], t[2], {}, Activation::Silu);
                const at::Tensor tokens = linear(image.flatten(2).transpose(1, 2), Weight{t[3]});
                return attention(tokens, tokens, tokens, 2);
            },
            inputs, at::kFloat);
    };
    const auto restore = qScopeGuard([threads = at::get_num_threads()] { at::set_num_threads(threads); });
    if (!cpu::supports(inputs[0], {}))
        QSKIP("This processor takes LibTorch's kernels.");
    QVERIFY(std::ranges::equal(onThreads(1), onThreads(3), &at::Tensor::equal));
}

// A fault is found by looking at results, so no clamp may hide one.
void TestOperators::notANumberComesThrough() {
    for (const float fault : {NAN, INFINITY}) {
        const at::Tensor sound = randomNormal({1, 16, 16}, 0);
        const at::Tensor faulty = sound.clone();
        faulty[0][3][12] = fault;
        const at::Tensor ones = at::ones({16});
        for (const at::Tensor& result :
             {geglu(faulty), attention(faulty, sound, sound, 2), attention(sound, faulty, sound, 2),
              groupNorm(faulty.view({1, 16, 4, 4}), ones, ones, {4}, Activation::Silu)})
            QVERIFY(!result.isfinite().all().item<bool>());
    }
}

void TestOperators::quantisedWeightsStayClose() {
    const NamedTensors recorded = SafetensorsFile(testsFolder() / "fixtures/savings.safetensors").readAll();
    const at::Tensor& weight = recorded.at("weight");
    QVERIFY(isWithin(relativeError(Quantised(weight, BaseFormat::Nf4).values(at::kFloat), recorded.at("nf4")), 1e-6,
                     "NF4"));
    QVERIFY(isWithin(relativeError(Quantised(weight, BaseFormat::Int8).values(at::kFloat), weight), 0.01, "int8"));
    for (const BaseFormat format : {BaseFormat::Int8, BaseFormat::Fp8, BaseFormat::Nf4})
        QVERIFY(!Quantised(at::zeros({32, 64}), format).values(at::kFloat).any().item<bool>());
}

void TestOperators::roundsAsLibTorchDoes() {
    const at::Tensor weight = randomNormal({40, 1000}, 0) * at::logspace(-5, 0, 1000);
    const at::Tensor scales = weight.abs().amax(1, true) / 448;
    const at::Tensor inFp8 = (weight * (1 / scales)).to(at::kFloat8_e4m3fn).to(at::kFloat) * scales;
    const Quantised codes(weight, BaseFormat::Fp8);
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf})
        QVERIFY(codes.values(type).equal(inFp8.to(type)));
}

void TestOperators::eightBitProductsStayClose() {
    const Tensors t = randomTensors({{2, 20, 64}, {96, 64}, {96}, {32, 64}});
    for (const auto& [format, tolerance] : {std::pair(BaseFormat::Int8, 0.012), {BaseFormat::Fp8, 0.04}}) {
        const auto resultsWith = [&, format = format](bool multipliesIn8Bits) {
            const auto weightOf = [&](const at::Tensor& values) {
                const Quantised codes(values * at::logspace(-1, 0, values.size(0)).unsqueeze(1), format);
                return Weight{values, [=] { return Weight::Stored(codes); }, multipliesIn8Bits};
            };
            const auto both = [&](const Tensors& input) {
                return at::cat(linear(input[0], {{weightOf(t[1]), t[2]}, {weightOf(t[3])}}), 2);
            };
            return resultsOf(both, {t[0]}, at::kFloat);
        };
        for (const size_t index : {0, 1}) {
            const double error = relativeError(resultsWith(true)[index], resultsWith(false)[index]);
            QVERIFY(isWithin(error, tolerance, index == 0 ? "the output" : "the gradient"));
            QCOMPARE_GT(error, tolerance / 10);
        }
    }
}

void TestOperators::formulasCompileForEveryGpu() {
    if (!Library(concat("libnvrtc.so.", cudaRequirements().version / 1000)).isLoaded())
        QSKIP("There is no CUDA toolkit of LibTorch's version.");
    for (const int capability : {75, 80, 86, 89, 90, 100, 120})
        QVERIFY(compileFormulas(at::kBFloat16, capability).starts_with("\177ELF"));
    for (const at::ScalarType type : {at::kFloat, at::kHalf})
        QVERIFY(compileFormulas(type, 75).starts_with("\177ELF"));
}

void TestOperators::arenaReusesAndReturnsPages() {
    if (c10::GetCPUAllocator() == c10::GetDefaultCPUAllocator())
        QSKIP("A sanitizer, or a limit on address space, keeps the arena out.");
    constexpr int64_t bytes = 64 << 20;
    trimArena();
    const uint64_t atStart = residentBytes();
    at::ones({bytes}, at::kByte);
    QCOMPARE_GT(residentBytes(), atStart + bytes / 2);
    for (const int64_t parts : {3, 1, 7, 2}) {
        Tensors held;
        for (int64_t part = 0; part < parts; ++part)
            held.push_back(at::full({bytes / parts - 256}, part, at::kByte));
        for (int64_t part = 0; part < parts; ++part)
            QVERIFY(held[part].min().item<int>() == part && held[part].max().item<int>() == part);
    }
    QCOMPARE_LT(residentBytes(), atStart + bytes * 3 / 2);
    trimArena();
    QCOMPARE_LT(residentBytes(), atStart + bytes / 2);
    QVERIFY_THROWS_EXCEPTION(c10::OutOfMemoryError,
                             at::empty({static_cast<int64_t>(2 * freeMemoryBytes())}, at::kByte));
}

REGISTER_SUITE(TestOperators)
#include "test_operators.moc"
