#pragma once

#include "models/files/single_file.h"

// VAEs of Wan's design in single files, which keep the names of Wan's code.
namespace burnish {

// The part of such a VAE's config that its tensor shapes determine.
nlohmann::json inferWanVae(const WeightFiles& weights, const char* className);

ComponentSpec qwenImageVae();

} // namespace burnish
