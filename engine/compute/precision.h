#pragma once

#include "recipe/recipe.h"

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace burnish {

// What `auto` means for training on this device.
Precision bestPrecision(at::Device device);
bool hasPrecision(at::Device device, Precision precision);
// Refuses one that the device lacks.
void requirePrecision(at::Device device, Precision precision);

// While it lives, this thread's products and convolutions run in `precision`. Put it around one forward pass and no
// more: LibTorch remembers the weights that it has cast, and would not notice an update.
class Autocast {
public:
    Autocast(at::Device device, Precision precision);
    ~Autocast();
    Autocast(const Autocast&) = delete;
    Autocast& operator=(const Autocast&) = delete;

    // Those of the one that lives on this thread, or else fp32.
    static Precision precisionOn(at::Device device);
    static at::ScalarType typeOn(at::Device device);

private:
    at::DeviceType m_device;
};

// While it lives, an Autocast to fp16 is suspended: for a network whose values are too large for that.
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
