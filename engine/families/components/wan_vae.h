#pragma once

#include "recipe/family_spec.h"

// The VAEs of Qwen-Image and Qwen-Image 2.1. Their single files keep the names of Wan's code.
namespace burnish {

ComponentSpec qwenImageVae();
ComponentSpec qwenImage21Vae();

} // namespace burnish
