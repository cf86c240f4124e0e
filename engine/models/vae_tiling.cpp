#include "models/vae_tiling.h"

#include "compute/image_tensor.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

int64_t tileFor(int64_t imageSide) {
    return std::min<int64_t>(512, imageSide * 5 / 8);
}

// Evenly spread, and overlapping by at least a fifth.
std::vector<int64_t> tileOffsets(int64_t length, int64_t tile) {
    const int64_t stride = std::max<int64_t>(1, tile * 4 / 5);
    const int64_t moves = (length - tile + stride - 1) / stride;
    std::vector<int64_t> starts{0};
    for (int64_t move = 1; move <= moves; ++move)
        starts.push_back((length - tile) * move / moves);
    return starts;
}

// Blending weights: highest in the middle, where a tile has most context.
at::Tensor blendWeights(int64_t length, at::Device device) {
    const at::Tensor rising = at::arange(length, at::kFloat) + 1;
    return at::minimum(rising, rising.flip(0)).square().to(device);
}

// Lengths are in latents. One is `perInput` values of the input along each side, and `perOutput` of the output.
at::Tensor inTiles(const at::Tensor& input, int64_t tile, int64_t perInput, int64_t perOutput,
                   const std::function<at::Tensor(const at::Tensor&)>& run) {
    const int64_t height = input.size(2) / perInput;
    const int64_t width = input.size(3) / perInput;
    if (tile == 0 || std::max(height, width) <= tile)
        return run(input);
    const int64_t rows = std::min(tile, height);
    const int64_t columns = std::min(tile, width);
    const at::Tensor weights =
        blendWeights(rows * perOutput, input.device()).unsqueeze(1) * blendWeights(columns * perOutput, input.device());
    const at::Tensor totals = input.new_zeros({1, 1, height * perOutput, width * perOutput});
    at::Tensor sums;
    for (const int64_t top : tileOffsets(height, rows)) {
        for (const int64_t left : tileOffsets(width, columns)) {
            const auto crop = [&](const at::Tensor& whole, int64_t scale) {
                return whole.narrow(2, top * scale, rows * scale).narrow(3, left * scale, columns * scale);
            };
            const at::Tensor part = run(crop(input, perInput));
            if (!sums.defined())
                sums = part.new_zeros({part.size(0), part.size(1), totals.size(2), totals.size(3)});
            crop(sums, perOutput).addcmul_(part, weights);
            crop(totals, perOutput).add_(weights);
        }
    }
    return sums.div_(totals);
}

} // namespace

int64_t encodingTileOf(const Recipe& recipe) {
    return recipe.memory.tileVae == Tiling::Always ? tileFor(settled(recipe.resolution)) : 0;
}

int64_t samplingTileOf(const Recipe& recipe) {
    const Tiling tiling = recipe.memory.tileVae;
    return tiling == Tiling::Previews || tiling == Tiling::Always ? tileFor(recipe.preview.size.value_or(INT32_MAX))
                                                                  : 0;
}

at::Tensor encodeInTiles(const Family& model, const at::Tensor& pixels, int64_t side) {
    const int64_t scale = model.info().pixelsPerLatent;
    return inTiles(pixels, side / scale, scale, 1, std::bind_front(&Family::encodeImages, &model)).contiguous();
}

at::Tensor encodeInTiles(const Family& model, const Image& image, int64_t side) {
    return encodeInTiles(model, toPixels(image, model.info().transparency).unsqueeze(0).to(model.device()), side);
}

at::Tensor decodeInTiles(const Family& model, const at::Tensor& latents, int64_t side) {
    const int64_t scale = model.info().pixelsPerLatent;
    return inTiles(latents, side / scale, 1, scale,
                   [&](const at::Tensor& tile) { return model.decodeLatents(tile).to(at::kFloat); });
}

} // namespace burnish
