#include "compute/precision.h"

#include "compute/gpus.h"
#include "core/error.h"
#include "core/text.h"

#include <ATen/Version.h>
#include <ATen/autocast_mode.h>
#include <ATen/cpu/Utils.h>
#include <cassert>

namespace burnish {
namespace {

// LibTorch has no autocast for at::kMeta, so the operators of a MetaTrace cast by this.
thread_local at::ScalarType metaType = at::kFloat; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// A `type` of fp32 disables autocast.
void setAutocast(at::DeviceType device, at::ScalarType type) {
    if (device == at::kMeta) {
        metaType = type;
        return;
    }
    if (type != at::kFloat)
        at::autocast::set_autocast_dtype(device, type);
    at::autocast::set_autocast_enabled(device, type != at::kFloat);
}

} // namespace

bool hasCpuFeature(const std::string& name) {
    static const auto features = at::cpu::get_cpu_capabilities();
    static const bool hasAvx512 = at::get_cpu_capability() == "AVX512";
    return hasAvx512 && features.contains(name) && features.at(name).toBool();
}

at::ScalarType typeOf(Precision precision) {
    if (precision == Precision::Bf16)
        return at::kBFloat16;
    return precision == Precision::Fp16 ? at::kHalf : at::kFloat;
}

Precision bestPrecision(at::Device device) {
    if (!device.is_cuda())
        return Precision::Fp32;
    return cudaRuntime().gpus.at(device.index()).hasBf16() ? Precision::Bf16 : Precision::Fp16;
}

Precision bestPrecision(at::Device device, int64_t resolution) {
    constexpr int64_t largestMiniature = 128;
    return device.is_cpu() && resolution > largestMiniature && hasCpuFeature("avx512_bf16") ? Precision::Bf16
                                                                                            : bestPrecision(device);
}

bool hasFastMatmul(at::Device device, Matmul matmul) {
    constexpr int b300 = 103; // It has hardly any int8 units.
    if (device.is_cpu())
        return matmul == Matmul::Int8 && hasCpuFeature("avx512_vnni");
    if (!device.is_cuda())
        return true;
    const Gpu& gpu = cudaRuntime().gpus.at(device.index());
    return matmul == Matmul::Int8 ? gpu.capability != b300 : gpu.hasFp8();
}

bool hasPrecision(at::Device device, Precision precision) {
    return precision != Precision::Bf16 || bestPrecision(device) != Precision::Fp16;
}

void requirePrecision(at::Device device, Precision precision) {
    if (!hasPrecision(device, precision))
        throw badInput(concat("The ", cudaRuntime().gpus.at(device.index()).name, " cannot compute in bf16."),
                       "Set `precision` to fp16 or fp32.");
}

Autocast::Autocast(at::Device device, Precision precision) : m_device(device.type()) {
    assert(typeOn(device) == at::kFloat);
    setAutocast(m_device, typeOf(precision));
}

Autocast::~Autocast() {
    if (typeOn(m_device) == at::kFloat)
        return;
    setAutocast(m_device, at::kFloat);
    at::autocast::clear_cache();
}

Precision Autocast::precisionOn(at::Device device) {
    const at::ScalarType type = typeOn(device);
    if (type == at::kFloat)
        return Precision::Fp32;
    return type == at::kHalf ? Precision::Fp16 : Precision::Bf16;
}

at::ScalarType Autocast::typeOn(at::Device device) {
    if (device.is_meta())
        return metaType;
    return at::autocast::is_autocast_enabled(device.type()) ? at::autocast::get_autocast_dtype(device.type())
                                                            : at::kFloat;
}

NoFp16::NoFp16(at::Device device) : m_device(device.type()), m_suspends(Autocast::typeOn(device) == at::kHalf) {
    if (m_suspends)
        setAutocast(m_device, at::kFloat);
}

NoFp16::~NoFp16() {
    if (m_suspends)
        setAutocast(m_device, at::kHalf);
}

} // namespace burnish
