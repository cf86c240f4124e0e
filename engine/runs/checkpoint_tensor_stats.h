#pragma once

#include "core/files.h"

#include <map>

#include <vector>

// Tensor statistics, as plain values that ui/ and app/ can use.
namespace burnish {

struct LazyTensor;

struct TensorInfo {
    fs::path file;
    std::string name;
    std::string type;
    std::vector<int64_t> shape;
};

// `values` counts them all, and the statistics describe the finite values.
struct TensorStats {
    int64_t values = 0;
    int64_t zeros = 0;
    int64_t nonFinite = 0;
    double min = 0;
    double max = 0;
    double mean = 0;
    double deviation = 0;
    double norm = 0;
    std::vector<int64_t> histogram; // Equal bins from `min` to `max`.
};

std::vector<TensorInfo> describeTensors(const std::map<std::string, LazyTensor>& tensors); // In natural order.
TensorStats statsOf(const LazyTensor& tensor, size_t bins);

// Reads only headers.
std::vector<TensorInfo> listTensors(const fs::path& checkpoint);
// Reads one tensor at a time.
std::vector<TensorStats> readTensorStats(const std::vector<TensorInfo>& tensors, size_t bins);

} // namespace burnish
