#include "sample/image_similarity.h"

#include "compute/image_tensor.h"

#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

// SSIM (Wang et al. 2004): an 11 px Gaussian window on each colour, wherever it fits. Values are in [0, 1].
double structuralSimilarity(const at::Tensor& a, const at::Tensor& b) {
    const int64_t radius = std::min<int64_t>(5, (std::min(a.size(2), a.size(3)) - 1) / 2);
    const at::Tensor gaussianKernel =
        at::softmax(at::arange(-radius, radius + 1, a.options()).square() / (-2 * 1.5 * 1.5), 0);
    const auto blur = [&](const at::Tensor& image) {
        return at::conv2d(at::conv2d(image.transpose(0, 1), gaussianKernel.view({1, 1, -1, 1})),
                          gaussianKernel.view({1, 1, 1, -1}));
    };
    const at::Tensor meanA = blur(a);
    const at::Tensor meanB = blur(b);
    const at::Tensor squares = meanA.square() + meanB.square();
    const at::Tensor variances = blur(a.square() + b.square()) - squares;
    const at::Tensor covariance = blur(a * b) - meanA * meanB;
    const at::Tensor luminance = (2 * meanA * meanB + 0.01 * 0.01) / (squares + 0.01 * 0.01);
    return (luminance * (2 * covariance + 0.03 * 0.03) / (variances + 0.03 * 0.03)).mean().item<double>();
}

} // namespace

Scores score(const Image& image, const Image& target, const Lpips* lpips, at::Device device) {
    const at::NoGradGuard noGradients;
    const at::Tensor a = toPixels(image).unsqueeze(0);
    const at::Tensor b = toPixels(target).unsqueeze(0);
    const auto toUnitRange = [](const at::Tensor& pixels) { return (pixels.to(at::kDouble) + 1) / 2; };
    const auto squaredError = at::mse_loss(toUnitRange(a), toUnitRange(b)).item<double>();
    Scores scores{.psnr = std::min(100.0, -10 * std::log10(squaredError)),
                  .ssim = structuralSimilarity(toUnitRange(a), toUnitRange(b))};
    if (lpips != nullptr && std::min(image.size.width, image.size.height) >= Lpips::minSide)
        scores.lpips = (*lpips)(a.to(device), b.to(device)).item<double>();
    return scores;
}

} // namespace burnish
