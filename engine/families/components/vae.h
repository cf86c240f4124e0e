#pragma once

#include "models/files/single_file.h"

// AutoencoderKL in single files, which keep LDM's names.
namespace burnish {

// The caller sets `prefixes` and `inferConfig`, which differ by family.
ComponentSpec vaeComponent();

// The part of an AutoencoderKL's config that its tensor shapes determine.
nlohmann::json inferVaeConfig(const WeightFiles& weights);

// LDM has 1 x 1 convolutions in the VAE's attention, where diffusers has linear layers.
LazyTensors withVaeAttentionOfRank(size_t rank, LazyTensors tensors);

} // namespace burnish
