#pragma once

#include "models/files/single_file.h"

// CLIP text encoders in single files, which keep the names of transformers or of OpenCLIP.
namespace burnish {

// As `text_encoder`, in transformers' names, without prefixes and `inferConfig`.
ComponentSpec clipComponent(std::string kohyaPrefix);

// In every CLIP, and in the UNets after SD 1, a head is 64 wide.
int64_t headsOfWidth64(int64_t width);

nlohmann::json inferClipConfig(const WeightFiles& weights, const char* activation);

// The first leaves tensors that already have transformers' names as they are.
LazyTensors textFromOpenClip(const LazyTensors& tensors);
LazyTensors textToOpenClip(const LazyTensors& tensors);

} // namespace burnish
