#include "compute/fused/proof.h"

#include "compute/activations.h"
#include "compute/fused/launch.h"
#include "compute/norms.h"
#include "compute/precision.h"
#include "compute/quantised.h"
#include "compute/random.h"
#include "compute/rope.h"
#include "compute/vram_budget.h"
#include "core/text.h"
#include "formats/packed_tensor.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <c10/util/ScopeExit.h>
#include <mutex>

namespace burnish {
namespace {

struct Trial {
    const char* name;
    std::vector<std::vector<int64_t>> shapes; // The activations, then any weights.
    std::function<at::Tensor(const Tensors&)> run;
};

// With these bits cleared, any two bytes are a factor below 2, and every value fits fp16.
Quantised randomBlocks(GgmlType type, const Shape& shape, at::Device device) {
    const Packing packing{type};
    const Shape bytes{shape[0], static_cast<int64_t>(packing.bytesFor(shape)) / shape[0]};
    const at::Tensor codes = randomUniform(bytes, 127, 4).add_(128).to(at::kByte).bitwise_and_(0xBF);
    return Quantised({packing, codes}, shape, device).moved([=](const at::Tensor& tensor) {
        return tensor.to(device);
    });
}

// The widths take blocks of one warp and of several, and no count is a multiple of a block or of a strip.
std::vector<Trial> trialsOn(at::Device device) {
    const at::Tensor rotation = ropeTable(at::arange(37, device).unsqueeze(1), {72}, 100);
    const at::Tensor headWeight = randomNormal({72}, 1).to(device);
    const auto dequantised = [device](BaseFormat format) {
        const auto toDevice = [=](const at::Tensor& tensor) { return tensor.to(device); };
        return [codes = Quantised(randomNormal({24, 1104}, 2), format).moved(toDevice)](const Tensors& t) {
            return t[0] + codes.values(t[0].scalar_type());
        };
    };
    std::vector<Trial> trials{
        {"GEGLU", {{2, 37, 2200}}, [](const Tensors& t) { return geglu(t[0]); }},
        {"SwiGLU", {{2, 37, 80}}, [](const Tensors& t) { return swiglu(t[0]); }},
        {"adaLN",
         {{2, 37, 1100}, {2, 1, 1100}, {2, 1, 1100}},
         [](const Tensors& t) { return modulate(t[0], t[1], t[2], 1e-5); }},
        {"RMSNorm", {{2, 37, 1100}, {2, 1, 1100}}, [](const Tensors& t) { return scaledRmsNorm(t[0], t[1], 1e-5); }},
        {"shifted RMSNorm",
         {{2, 37, 1100}, {2, 1, 1100}, {2, 1, 1100}},
         [](const Tensors& t) { return scaledRmsNorm(t[0], t[1], 1e-5, t[2]); }},
        {"group norm",
         {{2, 328, 9, 11}, {328}, {328}},
         [](const Tensors& t) { return groupNorm(t[0], t[1], t[2], {.groups = 8}, Activation::Silu); }},
        {"RoPE",
         {{2, 37, 3, 72}},
         [=](const Tensors& t) { return rmsNormRope(t[0], headWeight, 1e-5, rotation, RopeLayout::Interleaved); }},
        {"RoPE by halves",
         {{2, 37, 4, 72}}, // Eight rows share a block.
         [=](const Tensors& t) { return rmsNormRope(t[0], headWeight, 1e-5, rotation, RopeLayout::RotateHalf); }},
        {"int8", {{24, 1104}}, dequantised(BaseFormat::Int8)},
        {"fp8", {{24, 1104}}, dequantised(BaseFormat::Fp8)},
        {"NF4", {{24, 1104}}, dequantised(BaseFormat::Nf4)},
    };
    for (const auto& [name, type] : ggmlTypes())
        trials.push_back({name.c_str(), {{3, 1280}}, [codes = randomBlocks(type, {3, 1280}, device)](const Tensors& t) {
                              return t[0] + codes.values(t[0].scalar_type());
                          }});
    return trials;
}

// The output, then each input's gradient.
Tensors outcomeOf(const Trial& trial, at::Device device, at::ScalarType type, bool isFused) {
    enableFusedKernels(device, isFused);
    Tensors inputs;
    for (const auto& shape : trial.shapes)
        inputs.push_back(
            randomNormal(shape, inputs.size()).to(device, inputs.empty() ? type : at::kFloat).requires_grad_());
    const at::Tensor output = trial.run(inputs);
    output.backward(randomNormal(output.sizes(), 9).to(output.options()));
    Tensors results{output.detach()};
    for (const at::Tensor& input : inputs)
        results.push_back(input.grad());
    return results;
}

bool isClose(const at::Tensor& found, const at::Tensor& expected, double tolerance) {
    const at::Tensor wanted = expected.cpu().to(at::kFloat);
    return ((found.cpu().to(at::kFloat) - wanted).norm() / wanted.norm()).item<double>() < tolerance;
}

// The kernels around an 8-bit matmul have no plain form, so the host's results stand in. The sums are the codes.
at::Tensor quantisedAndBack(at::Device device, at::ScalarType type, bool isInt8) {
    const auto random = [&](at::IntArrayRef shape, at::ScalarType as) { return randomNormal(shape, 3).to(device, as); };
    const at::Tensor rows = random({37, 1104}, type);
    const at::Tensor factors = random({1104}, at::kFloat);
    const at::Tensor scales = random({37, 1}, at::kFloat);
    const at::Tensor codes = at::empty_like(rows, isInt8 ? at::kChar : at::kFloat8_e4m3fn);
    launch(
        {isInt8 ? Formula::QuantiseInt8 : Formula::QuantiseFp8, type, 37, {rows, factors}, {codes, scales}, {127.0F}});
    for (const at::Tensor& addend : {random({1104}, type), rows})
        launch({isInt8 ? Formula::DequantiseInt32 : Formula::DequantiseFp32,
                type,
                37,
                {codes.to(isInt8 ? at::kInt : at::kFloat), scales, factors, addend},
                {rows}});
    return rows;
}

std::string findMismatch(at::Device device) {
    const at::AutoGradMode enableGrad(true);
    for (const Trial& trial : trialsOn(device)) {
        const Tensors expected = outcomeOf(trial, device, at::kFloat, false);
        for (const auto& [precision, tolerance] :
             {std::pair(Precision::Fp32, 1e-4), {Precision::Bf16, 0.02}, {Precision::Fp16, 0.003}})
            if (hasPrecision(device, precision) &&
                !std::ranges::equal(outcomeOf(trial, device, typeOf(precision), true), expected,
                                    [limit = tolerance](const at::Tensor& found, const at::Tensor& wanted) {
                                        return isClose(found, wanted, limit);
                                    }))
                return concat("their ", trial.name, " differs from LibTorch's in ", c10::toString(typeOf(precision)));
    }
    for (const Precision precision : {Precision::Fp32, Precision::Bf16, Precision::Fp16})
        for (const bool isInt8 : {true, false})
            if (hasPrecision(device, precision) &&
                !isClose(quantisedAndBack(device, typeOf(precision), isInt8),
                         quantisedAndBack(at::kCPU, typeOf(precision), isInt8), 0.01))
                return "their quantising differs from the CPU's";
    return "";
}

struct Proofs {
    std::mutex mutex;
    std::unordered_map<at::Device, std::string> problems;
    bool areAllowed = true;

    void apply(at::Device device) const {
        enableFusedKernels(device, areAllowed && problems.contains(device) && problems.at(device).empty());
    }
};

Proofs& proofs() {
    static Proofs all;
    return all;
}

std::string compareFusedKernels(at::Device device) {
    try {
        return findMismatch(device);
    } catch (const c10::Error& error) {
        if (isOutOfMemory(error))
            throw;
        return firstLine(error.msg());
    } catch (const std::runtime_error& error) {
        return split(error.what(), '\n').front();
    }
}

} // namespace

std::string proveFusedKernels(at::Device device) {
    if (device.is_cpu())
        return "";
    const std::scoped_lock lock(proofs().mutex);
    const auto apply = c10::make_scope_exit([device] { proofs().apply(device); });
    if (!proofs().problems.contains(device))
        proofs().problems.emplace(device, compareFusedKernels(device));
    return proofs().problems.at(device);
}

void allowFusedKernels(bool isAllowed) {
    const std::scoped_lock lock(proofs().mutex);
    proofs().areAllowed = isAllowed;
    for (const auto& [device, problem] : proofs().problems)
        proofs().apply(device);
}

void forgetFusedKernelProofs() {
    const std::scoped_lock lock(proofs().mutex);
    for (const auto& [device, problem] : std::exchange(proofs().problems, {}))
        proofs().apply(device);
}

} // namespace burnish
