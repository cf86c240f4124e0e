#pragma once

#include "core/image.h"
#include "core/image_scores.h"
#include "nn/networks/lpips.h"

namespace burnish {

// PSNR, SSIM and LPIPS of two images of one size. `lpips` may be null, and otherwise lives on `device`.
Scores score(const Image& image, const Image& target, const Lpips* lpips, at::Device device);

} // namespace burnish
