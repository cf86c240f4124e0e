#include "train/summary.h"

#include "core/text.h"
#include "recipe/writing.h"

namespace burnish {

std::string describeStart(const Outset& outset) {
    if (!outset.checkpoint)
        return "";
    const fs::path& root = outset.run->folder().root;
    if (outset.weightsOnly)
        return concat("Starting ", root, " from the weights of ", outset.checkpoint->folder, ".\n");
    const int64_t step = outset.checkpoint->manifest.step;
    return outset.isNew ? concat("Forking at step ", step, " into ", root, ".\n")
                        : concat("Resuming from step ", step, ".\n");
}

std::string describeTraining(const PreparedRun& run) {
    std::map<std::string, int64_t> tensors;
    for (const MatchedGroup& group : run.groups)
        tensors.merge(group.valuesByTensor());
    int64_t values = 0;
    for (const auto& [name, count] : tensors)
        values += count;
    const int64_t heldOut = run.dataset.heldOutCount();
    return concat("Training ", describeWhatIsTrained(run.recipe), ". That is ", counted(values, "value"), " in ",
                  counted(std::ssize(tensors), "tensor"), ", on ",
                  counted(std::ssize(run.dataset.pictures) - heldOut, "picture"),
                  heldOut > 0 ? concat(" (and ", heldOut, " held out)") : "", " at ", settled(run.recipe.resolution),
                  " px, for ", counted(run.schedule.totalSteps, "step"), " in batches of up to ",
                  std::min(run.recipe.batchSize, run.dataset.itemsPerEpoch()), ".");
}

} // namespace burnish
