#include "train/memory/memory_probe.h"

#include "core/os_resources.h"
#include "core/text.h"
#include "data/dataset_report.h"
#include "data/references.h"
#include "sample/training_samples.h"
#include "train/requires_grad_guard.h"

#include <ATen/ATen.h>
#include <ranges>

namespace burnish {
namespace {

std::vector<Example> largestBatch(const RunPlan& plan, const LoadedModel& model, DataLoader& loader) {
    const auto buckets = countByBucket(*plan.dataset, Buckets(plan.recipe));
    const Size size =
        std::ranges::max(buckets | std::views::keys, {}, [](Size each) { return each.width * each.height; });
    const ModelInfo& info = model.family->info();
    Example example =
        makeExample(*model.family, at::zeros(info.latentShape(size)), plan.recipe.largestExample.caption, {});
    const int64_t side = settled(plan.recipe.resolution);
    const std::vector<Size> references = largestReferences(plan.recipe, {side, side}, info.sizeMultiple);
    for (const Size reference : references)
        example.references.push_back(at::zeros(info.latentShape(reference)));
    example.text = loader.frozenText(example.caption);
    if (!example.text && info.textReadsReferences)
        example.referenceImages = blankImages(references);
    const int64_t imagesPerWorker = (plan.recipe.imagesPerStep() + plan.numerics.workers - 1) / plan.numerics.workers;
    // A second micro-batch needs more than the first, whose gradients are still allocated.
    return {static_cast<size_t>(std::min(imagesPerWorker, 2 * settled(plan.recipe.microBatch))), example};
}

} // namespace

void probeMemory(const RunPlan& plan, const LoadedModel& model, const SavedState& restored, DataLoader& loader,
                 MemoryPhase& phase, Channel& channel) {
    // Always probe a GPU: its estimate is less certain, and lossy savings cannot be turned on after step 1 starts.
    if (plan.device.device.is_cpu() && !plan.memory.isTight() && !plan.isFallback())
        return;
    uint64_t taken = SavedState{.optimizer = restored.optimizer}.bytes();
    if (model.family->device().is_cpu())
        taken += SavedState{.averages = restored.averages}.bytes();
    const uint64_t missing = plan.memory.stateBytes - std::min(plan.memory.stateBytes, taken);
    try {
        channel.reportProgress("Trying the largest bucket");
        const at::Tensor ballast =
            at::zeros({static_cast<int64_t>(missing)}, at::device(model.family->device()).dtype(at::kByte));
        {
            const RequiresGradGuard requiresGrad(model.groups, plan.recipe.seed);
            accumulateGradients(*model.family, largestBatch(plan, model, loader),
                                Objective::of(plan.recipe, model.lpips.get()));
        }
        if (plan.recipe.preview.everySteps > 0) {
            phase = MemoryPhase::Sampling;
            channel.reportProgress("Trying a sample");
            SampleSettings settings = sampleSettingsOf(plan.recipe, {}, 0);
            settings.size = plan.recipe.preview.largestSize();
            settings.steps = 1;
            settings.references = blankImages(largestSampleReferences(plan.recipe, model.family->info().sizeMultiple));
            EncodedPrompts standIns;
            for (const Prompt& wanted : promptsOf(*model.family, settings))
                for (const auto& [prompt, encoded] : loader.prompts()) // Any cached prompt will do.
                    if (prompt.isNegative == wanted.isNegative)
                        standIns[wanted] = encoded;
            generateImage(*model.family, settings, [&](std::string_view, int64_t) { channel.poll(); }, standIns);
        }
    } catch (const Interruption&) {
        throw;
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the checks that follow say more about any other error.
    }
    phase = MemoryPhase::Step;
    if (const uint64_t peak = peakResidentBytes(); peak > hostBudgetOf(plan.recipe, model.family->device()))
        channel.notify(notices::OverMemoryBudget{peak});
}

} // namespace burnish
