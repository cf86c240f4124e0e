#pragma once

#include "formats/tensor_file.h"

// The kinds of adapter that other tools train and Burnish does not.
namespace burnish {

// Throws if the file is of a kind that cannot be read, and names it.
void requireKnownMethod(const TensorFile& file);

// Multiplies out LyCORIS's further factors, Tucker's cores and those of `decompose_both`. What is left is a plain LoRA,
// LoHa or LoKr of the same effect, under the file's own names.
LazyTensors withPlainFactors(LazyTensors tensors);

} // namespace burnish
