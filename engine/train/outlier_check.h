#pragma once

#include "train/example.h"
#include "train/loaded_model.h"

// 8-bit matmuls give each token one scale, so a few huge activations drown the others. Published models have such
// outliers in some layers, which only their own weights show.
namespace burnish {

// Runs one example forward and backward, making each 8-bit matmul plainly too, and returns the layers where the two
// disagree, and those too small to be tried. If the device cannot make them at all, that is every layer.
std::vector<std::string> findLayersWithOutliers(const RunPlan& plan, const LoadedModel& model, const Example& example,
                                                Channel& channel);

// `layers` are sorted.
void keepMatmulsPlain(const Family& model, const std::vector<std::string>& layers);

} // namespace burnish
