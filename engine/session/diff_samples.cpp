#include "session/diff_samples.h"

#include "compute/device.h"
#include "core/text.h"
#include "models/frozen_adapters.h"
#include "runs/samples.h"
#include "runs/saved_state.h"
#include "sample/training_samples.h"
#include "train/memory/memory_plan.h"

namespace burnish {
namespace {

const Checkpoint& laterOf(const DiffSides& sides) {
    return *(sides.b.checkpoint ? sides.b : sides.a).checkpoint;
}

// A run's samples of step 0 are its base model's, unless it started from other weights.
std::vector<SavedSample> savedSamplesOf(const DiffSide& side, const Checkpoint& later) {
    const auto run = RunFolder::containing(side.checkpoint ? side.checkpoint->folder : later.folder);
    if (!run || (!side.checkpoint && later.manifest.parent))
        return {};
    return readSamples(*run, side.checkpoint ? side.checkpoint->manifest.step : 0);
}

std::vector<SampleSettings> slotsOf(const Checkpoint& checkpoint) {
    Recipe recipe = checkpoint.manifest.draft().resolveStored();
    recipe.preview.images = std::max<int64_t>(recipe.preview.images, recipe.preview.prompts.empty() ? 1 : 0);
    const auto run = RunFolder::containing(checkpoint.folder);
    std::vector<SampleSettings> slots;
    for (const TrainingSample& sample : trainingSamplesOf(recipe, run ? run->readData() : Dataset())) {
        const std::vector<Image> kept =
            run && recipe.preview.everySteps > 0 ? readReferences(*run, slots.size()) : std::vector<Image>();
        slots.push_back(sampleSettingsOf(recipe, sample.prompt, slots.size(),
                                         kept.empty() ? prepareReferences(sample, recipe, Transparency::Kept) : kept));
    }
    if (slots.empty())
        slots.push_back(sampleSettingsOf(recipe, {}, 0));
    return slots;
}

} // namespace

std::vector<SamplePair> savedPairs(const DiffSides& sides) {
    std::vector<SamplePair> pairs;
    const std::vector<SavedSample> others = savedSamplesOf(sides.b, laterOf(sides));
    for (SavedSample& a : savedSamplesOf(sides.a, laterOf(sides)))
        for (const SavedSample& b : others)
            if (a.file.text == b.file.text && a.file.image.size == b.file.image.size)
                pairs.push_back({a.file.text["prompt"], a.file.text["seed"], a.file.image, b.file.image});
    return pairs;
}

bool arePairsQuick(const DiffSides& sides) {
    return sides.a.base.base == starterModel && sides.b.base.base == starterModel;
}

std::vector<SamplePair> generatePairs(const DiffSides& sides, const std::function<void(int64_t, int64_t)>& onProgress) {
    const std::vector<SampleSettings> slots = slotsOf(laterOf(sides));
    const DeviceChoice choice = chooseDevice("");
    std::vector<SamplePair> pairs(slots.size());
    int64_t generated = 0;
    for (const auto& [side, image] : {std::pair(&sides.a, &SamplePair::a), std::pair(&sides.b, &SamplePair::b)}) {
        const auto model = openModel(side->base, choice.device);
        const WeightDelta delta = side->checkpoint ? weightDeltaOf(*side->checkpoint) : WeightDelta();
        loadForInference(*model, {.model = side->base}, {delta}, choice);
        delta.applyTo(model->trainableLayers());
        const Recipe recipe = (side->checkpoint ? *side->checkpoint : laterOf(sides)).draft().resolveStored();
        attachFrozenAdapters(*model, recipe.model.adapters, AdapterUse::Previews, slots.front().precision);
        for (size_t slot = 0; slot < slots.size(); ++slot, ++generated) {
            const SampleSettings& settings = slots[slot];
            pairs[slot].prompt = settings.prompt;
            pairs[slot].seed = toText(settings.seed);
            pairs[slot].*image = generateImage(
                *model, settings, [&](std::string_view, int64_t) { onProgress(generated, 2 * std::ssize(slots)); });
        }
    }
    return pairs;
}

} // namespace burnish
