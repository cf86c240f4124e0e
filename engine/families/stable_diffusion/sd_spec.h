#pragma once

#include "models/files/single_file.h"

// What the FamilySpecs of SD 1, SD 2 and SDXL share.
namespace burnish {

// With a UNet, a VAE and a first text encoder as in SD 1. That encoder is written under `clipPrefix`.
FamilySpec stableDiffusionSpec(const std::string& clipPrefix, std::string kohyaClipPrefix);

// The family id of a single file's UNet, or empty. Throws for inpainting, refiner and EDM models.
std::string detectStableDiffusion(const TensorFile& file);

// Sets the scheduler from the file's stored config, its marker tensors and its metadata.
void readSdSchedule(Pipeline& pipeline, const TensorFile& file);
void writeZeroSnrMarker(LazyTensors& tensors, const Pipeline& pipeline);

// Clip skip leaves the end of the first text encoder unused, and published files have it missing or full of NaN. Each
// such tensor becomes a copy of its counterpart in the first layer, so that LoRAs that name it still fit and exports
// are complete.
void repairSkippedLayers(Pipeline& pipeline, int64_t clipSkip, bool skipsFinalNorm);

} // namespace burnish
