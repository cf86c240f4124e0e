#pragma once

#include "formats/lazy_tensor.h"
#include "runs/tensor_facts.h"

// From tensors to the plain values of tensor_facts.h.
namespace burnish {

std::vector<StoredTensor> describeTensors(const LazyTensors& tensors); // In natural order.
TensorFacts factsOf(const LazyTensor& tensor, size_t bins);

} // namespace burnish
