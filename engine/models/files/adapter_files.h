#pragma once

#include "formats/safetensors.h"
#include "models/family.h"
#include "models/weight_delta.h"

// Writes a delta that is all adapters, as other tools load them.
namespace burnish {

inline constexpr const char* peftStem = "adapter_model";
inline constexpr const char* peftConfigName = "adapter_config.json";
inline constexpr const char* diffusersLoraStem = "pytorch_lora_weights";
inline constexpr const char* adapterConfigKey = "lora_adapter_metadata"; // Where diffusers keeps PEFT's configs.

// With a tensor <layer>.alpha beside each adapter.
LazyTensors withAlphas(const WeightDelta& delta);

// It alone takes `differences` too.
void writeKohyaLora(const fs::path& file, WeightDelta delta, const Family& model, Metadata metadata);
void writeDiffusersLora(const fs::path& folder, const WeightDelta& delta, const Family& model, Metadata metadata);
// PEFT adapts one network at a time: the denoiser's adapter lies in the folder, and a text encoder's in one inside it.
void writePeftAdapters(const fs::path& folder, const WeightDelta& delta, const Family& model, const Metadata& metadata);

} // namespace burnish
