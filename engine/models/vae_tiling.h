#pragma once

#include "models/family.h"

// VAE tiling, with overlapping tiles that are blended. That bounds its memory, but each tile is normalised alone, so
// the result differs a little. A side of 0 takes the image whole.
namespace burnish {

// Tile sizes in pixels.
int64_t encodingTileOf(const Recipe& recipe);
int64_t samplingTileOf(const Recipe& recipe);

at::Tensor encodeInTiles(const Family& model, const at::Tensor& pixels, int64_t side);
at::Tensor encodeInTiles(const Family& model, const Image& image, int64_t side);
at::Tensor decodeInTiles(const Family& model, const at::Tensor& latents, int64_t side);

} // namespace burnish
