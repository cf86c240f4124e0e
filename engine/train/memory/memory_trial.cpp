#include "train/memory/memory_trial.h"

#include "core/machine.h"
#include "core/text.h"
#include "data/survey.h"
#include "train/gradients_on.h"
#include "train/previews.h"

#include <ATen/ATen.h>
#include <ranges>

namespace burnish {
namespace {

std::vector<Example> largestBatch(const PreparedRun& run, DataLoader& loader) {
    const auto buckets = countByBucket(run.dataset, Buckets(run.recipe));
    const Size size =
        std::ranges::max(buckets | std::views::keys, {}, [](Size each) { return each.width * each.height; });
    const auto lengthOf = [&](const DatasetImage& image) { return image.caption().size(); };
    Example example = drawExample(*run.model, at::zeros(run.model->facts().latentShape(size)),
                                  std::ranges::max_element(run.dataset.images, {}, lengthOf)->caption(), {});
    example.text = loader.frozenText(example.caption);
    const int64_t share = (run.recipe.imagesPerStep() + run.numerics.workers - 1) / run.numerics.workers;
    // A second micro-batch needs more than the first, whose gradients are then there.
    return {static_cast<size_t>(std::min(share, 2 * settled(run.recipe.microBatch))), example};
}

} // namespace

void tryTheFit(const PreparedRun& run, const SavedState& inherited, DataLoader& loader, Channel& channel,
               const std::function<void()>& onPreview) {
    uint64_t taken = SavedState{.optimizer = inherited.optimizer}.bytes();
    if (run.model->device().is_cpu())
        taken += SavedState{.averages = inherited.averages}.bytes();
    const uint64_t missing = run.fit.stateBytes - std::min(run.fit.stateBytes, taken);
    try {
        channel.reportProgress("Trying the largest bucket");
        const at::Tensor ballast =
            at::zeros({static_cast<int64_t>(missing)}, at::device(run.model->device()).dtype(at::kByte));
        {
            const GradientsOn gradientsOn(run.groups, run.recipe.seed);
            accumulateGradients(*run.model, largestBatch(run, loader), Objective::of(run.recipe, run.lpips.get()));
        }
        if (run.recipe.preview.everySteps > 0) {
            onPreview();
            channel.reportProgress("Trying a preview");
            SampleSettings settings = previewSettings(run.recipe, "", 0);
            for (const auto& [prompt, encoded] : loader.prompts()) // Any will do, if it needs no text encoder.
                (prompt.isNegative ? settings.negative : settings.prompt) = prompt.text;
            settings.steps = 1;
            drawImage(*run.model, settings, [&](std::string_view, int64_t) { channel.poll(); }, loader.prompts());
        }
    } catch (const Interruption&) {
        throw;
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the checks that follow say more about any other fault.
    }
    if (const uint64_t peak = peakResidentBytes(); peak > hostBudgetOf(run.recipe, run.model->device()))
        channel.post(NoticeGiven{concat(
            "This process has taken ", formatBytes(peak),
            ", which is over `memory.budget`. "
            "State a lower budget for a leaner plan. In the window, its own memory and earlier runs count too.")});
}

} // namespace burnish
