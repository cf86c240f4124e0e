#pragma once

#include "formats/config_file.h"
#include "models/files/name_table.h"

// The names of the original code (LDM, and OpenCLIP for later text encoders), which single files keep. Each `from`
// function leaves tensors that already have our names as they are.
namespace burnish {

NameTable ldmUnetNames(const ConfigFile& unet);
// For a whole UNet, whose tensors give its layout.
LazyTensors unetFromLdm(const LazyTensors& tensors);

LazyTensors vaeFromLdm(const LazyTensors& tensors);
LazyTensors vaeToLdm(const LazyTensors& tensors);
// LDM has 1 x 1 convolutions in the VAE's attention, where diffusers has linear layers.
LazyTensors withVaeAttentionOfRank(size_t rank, LazyTensors tensors);

LazyTensors textFromOpenClip(const LazyTensors& tensors);
LazyTensors textToOpenClip(const LazyTensors& tensors);

} // namespace burnish
