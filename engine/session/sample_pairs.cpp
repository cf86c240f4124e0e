#include "session/sample_pairs.h"

#include "compute/device.h"
#include "core/text.h"
#include "runs/samples.h"
#include "runs/saved_state.h"
#include "train/previews.h"

namespace burnish {
namespace {

const Checkpoint& laterOf(const DiffSides& sides) {
    return *(sides.b.checkpoint ? sides.b : sides.a).checkpoint;
}

// A run's previews of step 0 are its base model's, unless it started from other weights.
std::vector<SavedSample> previewsOf(const DiffSide& side, const Checkpoint& later) {
    const auto run = RunFolder::around(side.checkpoint ? side.checkpoint->folder : later.folder);
    if (!run || (!side.checkpoint && later.manifest.parent))
        return {};
    return readSamples(*run, side.checkpoint ? side.checkpoint->manifest.step : 0);
}

std::vector<std::string> promptsOf(const Checkpoint& checkpoint, Recipe recipe) {
    std::vector<std::string> prompts;
    recipe.preview.pictures = std::max<int64_t>(recipe.preview.pictures, recipe.preview.prompts.empty() ? 1 : 0);
    if (const auto run = RunFolder::around(checkpoint.folder))
        for (const DatasetPicture& picture : previewedPictures(run->readData(), recipe.preview))
            prompts.push_back(picture.caption());
    prompts.insert(prompts.end(), recipe.preview.prompts.begin(), recipe.preview.prompts.end());
    return prompts.empty() ? std::vector<std::string>{""} : prompts;
}

} // namespace

std::vector<SamplePair> savedPairs(const DiffSides& sides) {
    std::vector<SamplePair> pairs;
    const std::vector<SavedSample> others = previewsOf(sides.b, laterOf(sides));
    for (SavedSample& a : previewsOf(sides.a, laterOf(sides)))
        for (const SavedSample& b : others)
            if (a.file.text == b.file.text && a.file.picture.size == b.file.picture.size)
                pairs.push_back({a.file.text["prompt"], a.file.text["seed"], a.file.picture, b.file.picture});
    return pairs;
}

bool arePairsQuick(const DiffSides& sides) {
    return sides.a.base.base == starterModel && sides.b.base.base == starterModel;
}

std::vector<SamplePair> drawPairs(const DiffSides& sides, const std::function<void(int64_t, int64_t)>& onProgress) {
    const Recipe recipe = laterOf(sides).manifest.draft().resolveStored();
    const std::vector<std::string> prompts = promptsOf(laterOf(sides), recipe);
    const at::Device device = chooseDevice("").device;
    std::vector<SamplePair> pairs(prompts.size());
    int64_t drawn = 0;
    for (const auto& [side, picture] : {std::pair(&sides.a, &SamplePair::a), std::pair(&sides.b, &SamplePair::b)}) {
        const auto model = openModel(side->base, device);
        for (const Role role : allRoles)
            model->load(role);
        if (side->checkpoint)
            applyCheckpoint(*side->checkpoint, model->trainableLayers());
        for (size_t slot = 0; slot < prompts.size(); ++slot, ++drawn) {
            const SampleSettings settings = previewSettings(recipe, prompts[slot], slot);
            pairs[slot].prompt = settings.prompt;
            pairs[slot].seed = toText(settings.seed);
            pairs[slot].*picture = drawPicture(
                *model, settings, [&](std::string_view, int64_t) { onProgress(drawn, 2 * std::ssize(prompts)); });
        }
    }
    return pairs;
}

} // namespace burnish
