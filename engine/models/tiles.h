#pragma once

#include "models/family.h"

// The autoencoder on overlapping squares that fade into each other. That bounds its memory, but each square is normed
// alone, so the result differs a little. A side of 0 takes the image whole.
namespace burnish {

// In pixels.
int64_t encodingTileOf(const Recipe& recipe);
int64_t previewTileOf(const Recipe& recipe);

at::Tensor encodeInTiles(const Family& model, const at::Tensor& pixels, int64_t side);
at::Tensor decodeInTiles(const Family& model, const at::Tensor& latents, int64_t side);

} // namespace burnish
