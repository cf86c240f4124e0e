#include "compute/precision.h"

#include "compute/gpus.h"
#include "core/error.h"
#include "core/text.h"

#include <ATen/autocast_mode.h>
#include <cassert>

namespace burnish {

Precision bestPrecision(at::Device device) {
    if (!device.is_cuda())
        return Precision::Fp32;
    return cudaReport().gpus.at(device.index()).hasBf16() ? Precision::Bf16 : Precision::Fp16;
}

void requirePrecision(at::Device device, Precision precision) {
    if (precision == Precision::Bf16 && bestPrecision(device) == Precision::Fp16)
        throw badInput(concat("The ", cudaReport().gpus.at(device.index()).name, " cannot compute in bf16."),
                       "Set `precision` to fp16 or fp32.");
}

Autocast::Autocast(at::Device device, Precision precision) : m_device(device.type()) {
    assert(typeOn(device) == at::kFloat);
    if (device.is_meta() || (precision != Precision::Bf16 && precision != Precision::Fp16))
        return;
    at::autocast::set_autocast_dtype(m_device, precision == Precision::Bf16 ? at::kBFloat16 : at::kHalf);
    at::autocast::set_autocast_enabled(m_device, true);
}

Autocast::~Autocast() {
    if (typeOn(m_device) == at::kFloat)
        return;
    at::autocast::set_autocast_enabled(m_device, false);
    at::autocast::clear_cache();
}

Precision Autocast::precisionOn(at::Device device) {
    const at::ScalarType type = typeOn(device);
    if (type == at::kFloat)
        return Precision::Fp32;
    return type == at::kHalf ? Precision::Fp16 : Precision::Bf16;
}

at::ScalarType Autocast::typeOn(at::Device device) {
    return !device.is_meta() && at::autocast::is_autocast_enabled(device.type())
               ? at::autocast::get_autocast_dtype(device.type())
               : at::kFloat;
}

NoFp16::NoFp16(at::Device device) {
    if (Autocast::typeOn(device) == at::kHalf)
        m_guard.emplace(c10::autocast_dispatch_keyset);
}

} // namespace burnish
