#pragma once

#include "formats/safetensors.h"

// ComfyUI's quantised files, in which a weight has a scale beside it, and often its layer's settings as JSON in a
// tensor `comfy_quant`.
namespace burnish {

// Makes one tensor of each weight and its scale, and drops the markers. fp8 is upcast to bf16, and int8 stays packed.
// Throws for any other quantisation. `published` is the hub id of a file to get then, if one is known.
LazyTensors applyQuantisation(LazyTensors tensors, const std::string& published = "");

// The `comfy_quant` tensors of a file that has those settings in its metadata instead.
LazyTensors quantisationMarkersOf(const SafetensorsFile& file);

} // namespace burnish
