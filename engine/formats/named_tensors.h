#pragma once

#include <ATen/core/Tensor.h>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

// Ordered by name, so that iteration is deterministic.
using NamedTensors = std::map<std::string, at::Tensor>;
using Shape = std::vector<int64_t>;
using Shapes = std::map<std::string, Shape>;

std::string formatShape(at::IntArrayRef shape);
Shapes shapesOf(const NamedTensors& tensors);
int64_t countValues(const Shapes& shapes);
int64_t countValues(const NamedTensors& tensors);
// The memory of a contiguous tensor on the host.
std::string_view bytesOf(const at::Tensor& tensor);

} // namespace burnish
