#include "sample/training_samples.h"

#include "data/buckets.h"
#include "models/vae_tiling.h"

namespace burnish {

std::vector<DatasetImage> sampledImages(const Dataset& dataset, const PreviewSettings& settings) {
    std::vector<const DatasetImage*> trained;
    for (const DatasetImage& image : dataset.images)
        if (!image.heldOut && !image.imageSettings.isRegularisation)
            trained.push_back(&image);
    std::vector<DatasetImage> chosen(std::min<size_t>(settings.images, trained.size()));
    for (size_t slot = 0; slot < chosen.size(); ++slot)
        chosen[slot] = *trained[slot * trained.size() / chosen.size()];
    return chosen;
}

Size sampleSize(const Recipe& recipe, const DatasetImage& image) {
    const int64_t side = settled(recipe.preview.size);
    return side == recipe.resolution ? Buckets(recipe).of(image.info.size) : Size{side, side};
}

SampleSettings sampleSettingsOf(const Recipe& recipe, const std::string& prompt, size_t slot) {
    const PreviewSettings& preview = recipe.preview;
    return {
        .prompt = prompt,
        .negative = preview.negative,
        .sampler = preview.sampler,
        .steps = preview.steps,
        .guidance = preview.guidance,
        .seed = recipe.seed + slot,
        .size = {settled(preview.size), settled(preview.size)},
        .precision = recipe.precision,
        .tileSide = samplingTileOf(recipe),
    };
}

} // namespace burnish
