#pragma once

#include "models/files/single_file.h"

// The UNet in single files, which keep LDM's names.
namespace burnish {

// Its `inferConfig` assumes SD 1.
ComponentSpec unetComponent();

// `heads` gives the attention heads of a level with so many channels.
nlohmann::json inferUnetConfig(const WeightFiles& weights, int64_t sampleSize, int64_t (*heads)(int64_t channels));

} // namespace burnish
