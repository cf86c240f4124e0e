#pragma once

#include "recipe/recipe.h"

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace burnish {

// By its name in torch.cpu.get_capabilities, and false if ATEN_CPU_CAPABILITY holds LibTorch below AVX-512.
bool hasCpuFeature(const std::string& name);

at::ScalarType typeOf(Precision precision); // fp32 for `auto`.

// What `auto` means on this device. A CPU's bf16 pays only for a full-size model, so it needs the other form.
Precision bestPrecision(at::Device device);
Precision bestPrecision(at::Device device, int64_t resolution);
// Whether it has instructions that make these matmuls faster than those of 16 bits.
bool hasFastMatmul(at::Device device, Matmul matmul);
bool hasPrecision(at::Device device, Precision precision);
// Throws if the device does not support the precision.
void requirePrecision(at::Device device, Precision precision);

// torch.autocast: while it lives, this thread's matmuls and convolutions run in `precision`. Put it around one forward
// pass and no more, since LibTorch caches the cast weights and would miss an update.
class Autocast {
public:
    Autocast(at::Device device, Precision precision);
    ~Autocast();
    Autocast(const Autocast&) = delete;
    Autocast& operator=(const Autocast&) = delete;

    // The precision of this thread's active Autocast, or else fp32.
    static Precision precisionOn(at::Device device);
    static at::ScalarType typeOn(at::Device device);

private:
    at::DeviceType m_device;
};

// Suspends an fp16 Autocast, for a network whose activations overflow fp16.
class NoFp16 {
public:
    explicit NoFp16(at::Device device);
    ~NoFp16();
    NoFp16(const NoFp16&) = delete;
    NoFp16& operator=(const NoFp16&) = delete;

private:
    at::DeviceType m_device;
    bool m_suspends;
};

} // namespace burnish
