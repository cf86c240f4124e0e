#pragma once

#include "formats/named_tensors.h"
#include "train/check.h"

// Whether a device computes rightly, and how fast. It needs no dataset, writes to no disk and uses no Qt.
namespace burnish {

// What every device is compared with. It shares neither convolutions nor the order of sums with the usual CPU.
inline constexpr const char* selfTestReference = "the CPU on one thread, with the plain kernels";

// Takes a minute at most, and never throws for a device's fault. Choose the device first. Meanwhile it changes the
// kernels of the whole process, so nothing else may compute.
void selfTest(at::Device device, const OnCheck& onCheck);

// Finds the tensor that is furthest off, as a share of its norm plus the mean norm. That mean keeps a tensor whose
// true value is zero, such as the gradient of a key's bias, from failing by rounding alone.
Check compareValues(std::string name, const NamedTensors& found, const NamedTensors& expected, double tolerance);
// Counts the values that differ in any bit.
Check compareBits(std::string name, const NamedTensors& found, const NamedTensors& expected);

} // namespace burnish
