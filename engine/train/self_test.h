#pragma once

#include "formats/named_tensors.h"
#include "train/self_test_check.h"

// Whether a device computes correctly, and how fast. It needs no dataset, writes to no disk and uses no Qt.
namespace burnish {

// The reference for every device. Its convolution kernels and summation order differ from the default CPU path.
inline constexpr const char* selfTestReference = "the CPU on one thread, with the plain kernels";

// Takes a minute at most, and never throws for a device's fault. Choose the device first. Meanwhile it changes the
// kernels of the whole process, so nothing else may compute.
void selfTest(at::Device device, const OnCheck& onCheck);

// Finds the tensor with the largest error, relative to its norm plus the mean norm. That mean keeps a tensor whose
// true value is zero, such as the gradient of a key's bias, from failing by rounding alone.
SelfTestCheck compareValues(std::string name, const NamedTensors& found, const NamedTensors& expected,
                            double tolerance);
// Counts the values that differ in any bit.
SelfTestCheck compareBits(std::string name, const NamedTensors& found, const NamedTensors& expected);

} // namespace burnish
