#include "sample/training_samples.h"

#include "data/buckets.h"
#include "models/vae_tiling.h"

#include <set>

namespace burnish {
namespace {

// The first dataset's, or else a short tag that starts all of its captions, as kohya's folders give.
std::string triggerOf(const Recipe& recipe, const Dataset& dataset) {
    constexpr size_t maxWords = 4;
    for (const DataSource& source : recipe.data)
        if (!source.prior && !source.trigger.empty())
            return source.trigger;
    std::set<std::string> leadingTags;
    for (const DatasetImage& image : dataset.images)
        if (!image.imageSettings.isRegularisation && !image.heldOut && leadingTags.size() < 2)
            leadingTags.emplace(trimmed(image.caption().substr(0, image.caption().find(','))));
    return leadingTags.size() == 1 && split(*leadingTags.begin(), ' ').size() <= maxWords ? *leadingTags.begin() : "";
}

} // namespace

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

std::vector<SamplePrompt> scenePrompts(const Recipe& recipe, const Dataset& dataset) {
    CaptionSyntax syntax = literalSyntax();
    syntax.trigger = triggerOf(recipe, dataset);
    std::vector<SamplePrompt> prompts;
    for (const std::string& scene : recipe.preview.scenes)
        if (!syntax.trigger->empty() || findPlaceholder(scene).empty())
            prompts.push_back({finaliseCaption(scene, syntax)});
    return prompts;
}

SamplePrompt withTrigger(SamplePrompt prompt, const Recipe& recipe, const Dataset& dataset) {
    if (const std::string_view placeholder = findPlaceholder(prompt.text); !placeholder.empty())
        prompt.text = join(split(prompt.text, placeholder), triggerOf(recipe, dataset));
    return prompt;
}

std::vector<SamplePrompt> samplePromptsOf(const Recipe& recipe, const Dataset& dataset) {
    std::vector<SamplePrompt> prompts;
    for (const DatasetImage& image : sampledImages(dataset, recipe.preview))
        prompts.push_back(captionPrompt(recipe, image));
    std::ranges::move(scenePrompts(recipe, dataset), std::back_inserter(prompts));
    for (const SamplePrompt& prompt : recipe.preview.prompts)
        prompts.push_back(withTrigger(prompt, recipe, dataset));
    return prompts;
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
