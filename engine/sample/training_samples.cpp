#include "sample/training_samples.h"

#include "data/augmentation.h"
#include "data/buckets.h"
#include "data/references.h"
#include "data/trigger.h"
#include "models/vae_tiling.h"

namespace burnish {

namespace {

std::vector<DatasetImage> borrowedReferences(const Recipe& recipe, const Dataset& dataset) {
    const std::vector<DatasetImage> first = sampledImages(dataset, {.images = recipe.teachesEditing() ? 1 : 0});
    return first.empty() ? first : first.front().references;
}

} // namespace

std::vector<DatasetImage> sampledImages(const Dataset& dataset, const PreviewSettings& settings) {
    std::vector<DatasetImage> chosen;
    for (const bool heldOut : {true, false}) {
        std::vector<const DatasetImage*> pool;
        for (const DatasetImage& image : dataset.images)
            if (image.heldOut == heldOut && !image.imageSettings.isRegularisation &&
                !(heldOut && image.references.empty()))
                pool.push_back(&image);
        const size_t count = std::min(settings.images - chosen.size(), pool.size());
        for (size_t slot = 0; slot < count; ++slot)
            chosen.push_back(*pool[slot * pool.size() / count]);
    }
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
    TrainingSample sample{.prompt = std::move(prompt), .isOwn = true, .quotesDataset = trigger.isFromCaptions};
    if (sample.prompt.references.empty())
        sample.references = borrowedReferences(recipe, dataset);
    return sample;
}

std::vector<TrainingSample> trainingSamplesOf(const Recipe& recipe, const Dataset& dataset) {
    std::vector<TrainingSample> samples;
    for (const DatasetImage& image : sampledImages(dataset, recipe.preview))
        samples.push_back({.prompt = captionPrompt(recipe, image),
                           .target = image,
                           .quotesDataset = true,
                           .references = image.references});
    const Trigger trigger = triggerOf(recipe.data, dataset);
    for (const std::string& scene : fillScenes(recipe.preview.scenes, trigger))
        samples.push_back({.prompt = {scene},
                           .quotesDataset = trigger.isFromCaptions,
                           .references = borrowedReferences(recipe, dataset)});
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        samples.push_back(ownSample(prompt, recipe, dataset));
    return samples;
}

std::vector<Image> prepareReferences(const TrainingSample& sample, const Recipe& recipe, Transparency transparency) {
    std::vector<DatasetImage> references = sample.references;
    std::ranges::transform(sample.prompt.references, std::back_inserter(references), openReference);
    if (references.empty())
        return {};
    const int64_t step = settled(recipe.buckets.step);
    Size size = recipe.preview.sizeOf(sample.prompt);
    Size uncropped = sample.target ? sample.target->info.size : size;
    if (!sample.prompt.width && !sample.prompt.height) {
        uncropped = references.front().info.size;
        size = sizeWithin(uncropped, size.area(), step);
    }
    std::vector<Image> prepared;
    prepared.reserve(references.size());
    for (const DatasetImage& each : references)
        prepared.push_back(prepareImage(
            each, referenceCropOf(each.info.size, uncropped, cropToCover(uncropped, size), step), transparency));
    return prepared;
}

SampleSettings sampleSettingsOf(const Recipe& recipe, const SamplePrompt& prompt, size_t slot,
                                std::vector<Image> references) {
    const PreviewSettings& preview = recipe.preview;
    const bool followsReference = !references.empty() && !prompt.width && !prompt.height;
    return {
        .prompt = prompt.text,
        .negative = prompt.negative.value_or(preview.negative),
        .sampler = preview.sampler,
        .steps = preview.steps,
        .guidance = preview.guidance,
        .seed = prompt.seed ? *prompt.seed : recipe.seed + slot,
        .size = followsReference ? references.front().size : preview.sizeOf(prompt),
        .precision = recipe.precision,
        .tileSide = samplingTileOf(recipe),
        .references = std::move(references),
    };
}

} // namespace burnish
