#pragma once

#include "models/files/single_file.h"

// CLIP text encoders in single files, which keep the names of transformers or of OpenCLIP.
namespace burnish {

// The `text_encoder` spec. The caller sets `prefixes` and `inferConfig`.
ComponentSpec clipComponent(std::string kohyaPrefix);

// In every CLIP, and in the UNets after SD 1, the head dimension is 64.
int64_t headsWithDim64(int64_t width);

nlohmann::json inferClipConfig(const WeightFiles& weights, const char* activation);

// textFromOpenClip leaves tensors that already have transformers' names as they are.
LazyTensors textFromOpenClip(const LazyTensors& tensors);
LazyTensors textToOpenClip(const LazyTensors& tensors);

} // namespace burnish
