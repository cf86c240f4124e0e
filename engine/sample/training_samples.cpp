#include "sample/training_samples.h"

#include "data/buckets.h"
#include "data/trigger.h"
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

SamplePrompt captionPrompt(const Recipe& recipe, const DatasetImage& image) {
    const int64_t side = settled(recipe.preview.size);
    const Size size = side == recipe.resolution ? Buckets(recipe).of(image.info.size) : Size{side, side};
    return {image.caption(), size.width, size.height};
}

TrainingSample ownSample(SamplePrompt prompt, const Recipe& recipe, const Dataset& dataset) {
    const std::string_view placeholder = findPlaceholder(prompt.text);
    const bool isOfFormat1 = !dataset.images.empty() && dataset.images.front().isFormat1; // It had no placeholders.
    const Trigger trigger = placeholder.empty() || isOfFormat1 ? Trigger() : triggerOf(recipe.data, dataset);
    if (!trigger.words.empty())
        prompt.text = join(split(prompt.text, placeholder), trigger.words);
    return {.prompt = std::move(prompt), .isOwn = true, .quotesDataset = trigger.isFromCaptions};
}

std::vector<TrainingSample> trainingSamplesOf(const Recipe& recipe, const Dataset& dataset) {
    std::vector<TrainingSample> samples;
    for (const DatasetImage& image : sampledImages(dataset, recipe.preview))
        samples.push_back({.prompt = captionPrompt(recipe, image), .target = image, .quotesDataset = true});
    const Trigger trigger = triggerOf(recipe.data, dataset);
    for (const std::string& scene : fillScenes(recipe.preview.scenes, trigger))
        samples.push_back({.prompt = {scene}, .quotesDataset = trigger.isFromCaptions});
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        samples.push_back(ownSample(prompt, recipe, dataset));
    return samples;
}

SampleSettings sampleSettingsOf(const Recipe& recipe, const SamplePrompt& prompt, size_t slot) {
    const PreviewSettings& preview = recipe.preview;
    return {
        .prompt = prompt.text,
        .negative = prompt.negative.value_or(preview.negative),
        .sampler = preview.sampler,
        .steps = preview.steps,
        .guidance = preview.guidance,
        .seed = prompt.seed ? *prompt.seed : recipe.seed + slot,
        .size = preview.sizeOf(prompt),
        .precision = recipe.precision,
        .tileSide = samplingTileOf(recipe),
    };
}

} // namespace burnish
