#include "train/summary.h"

#include "core/text.h"
#include "recipe/writing.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

using Phrases = std::vector<std::string>;

Phrases chosen(std::initializer_list<std::pair<bool, std::string>> all) {
    Phrases phrases;
    for (const auto& [isChosen, phrase] : all)
        if (isChosen)
            phrases.push_back(phrase);
    return phrases;
}

std::string listed(const Phrases& phrases) {
    const std::span others = std::span(phrases).first(phrases.size() - 1);
    return concat(join(others, ", "), others.empty() ? "" : " and ", phrases.back());
}

Phrases exactSavings(const Recipe& recipe) {
    const MemorySettings& memory = recipe.memory;
    return chosen({
        {memory.recompute.value_or(false), "activations are recomputed"},
        {memory.unloadEncoders.value_or(false), "the encoders are unloaded"},
        {memory.offloadBlocks > 0, concat("the host holds ", counted(memory.offloadBlocks.value_or(0), "block"))},
        {memory.emaOnHost.value_or(false) && recipe.ema > 0, "the EMA is on the host"},
        {memory.tileVae == Tiling::Previews && recipe.preview.everySteps > 0, "previews are decoded in tiles"},
    });
}

Phrases lossySavings(const Recipe& recipe) {
    return chosen({
        {recipe.memory.base == BaseFormat::Int8, "frozen weights are in int8"},
        {recipe.memory.base == BaseFormat::Nf4, "frozen weights are in NF4"},
        {recipe.optimizer.kind == optimizers::adamW8Bit(), "AdamW's moments are in 8 bits"},
        {recipe.optimizer.kind == optimizers::adafactor(), "the optimiser is Adafactor"},
        {recipe.memory.tileVae == Tiling::Always, "images are encoded in tiles"},
    });
}

} // namespace

std::string describeStart(const Outset& outset) {
    if (!outset.checkpoint)
        return "";
    const fs::path root = outset.run->place().root;
    if (outset.weightsOnly)
        return concat("Starting ", root, " from the weights of ", outset.checkpoint->folder, ".\n");
    const int64_t step = outset.checkpoint->manifest.step;
    return outset.isNew ? concat("Forking at step ", step, " into ", root, ".\n")
                        : concat("Resuming from step ", step, ".\n");
}

std::string describeTraining(const PreparedRun& run) {
    const Shapes tensors = shapesOf(run.groups);
    const int64_t heldOut = run.dataset.heldOutCount();
    const int64_t classCount = run.dataset.classCount();
    return concat("Training ", describeWhatIsTrained(run.recipe), ". That is ", counted(countValues(tensors), "value"),
                  " in ", counted(std::ssize(tensors), "tensor"), ", on ",
                  counted(std::ssize(run.dataset.images) - heldOut - classCount, "image"),
                  heldOut > 0 ? concat(" (and ", heldOut, " held out)") : "", " at ", settled(run.recipe.resolution),
                  " px, for ", counted(run.schedule.totalSteps, "step"), " in batches of up to ",
                  std::min(run.recipe.batchSize, run.dataset.itemsPerEpoch()), ".",
                  classCount > 0
                      ? concat(" Each image brings one of ", counted(classCount, "regularisation image"), " along.")
                      : "",
                  run.model->device().is_cpu() ? "" : " " + describeArithmetic(run.recipe));
}

std::string describeArithmetic(const Recipe& recipe) {
    return concat("It computes in ", toJson(recipe).at("precision").get<std::string>(),
                  recipe.deterministic.value()
                      ? " with deterministic kernels, so it repeats and resumes to the last bit."
                      : " with the fastest kernels, so the last bits differ from run to run. A resume still restores "
                        "its state exactly.");
}

std::string describeSavings(const Recipe& recipe) {
    const Phrases exact = exactSavings(recipe);
    return exact.empty() ? "" : concat("To save memory, ", listed(exact), ".");
}

std::string describeLosses(const Recipe& recipe) {
    const Phrases lossy = lossySavings(recipe);
    return lossy.empty() ? "" : concat("Savings that change the numbers: ", listed(lossy), ".");
}

std::string describeMemory(const PreparedRun& run) {
    const std::string savings = describeSavings(run.recipe);
    const std::string losses = describeLosses(run.recipe);
    return concat("It should take about ", formatBytes(run.fit.peakBytes), " of the ", formatBytes(run.fit.roomBytes),
                  run.fit.roomBytes == run.recipe.memory.budgetBytes ? " in its budget" : " of memory at hand",
                  ", with at most ", counted(settled(run.recipe.microBatch), "image"), " at a time.",
                  savings.empty() ? "" : " ", savings, losses.empty() ? "" : "\n", losses);
}

} // namespace burnish
