#include "train/plan_summary.h"

#include "core/text.h"
#include "data/dataset_report.h"
#include "recipe/recipe_writer.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

using Phrases = std::vector<std::string>;

Phrases enabledPhrases(std::initializer_list<std::pair<bool, std::string>> all) {
    Phrases phrases;
    for (const auto& [isChosen, phrase] : all)
        if (isChosen)
            phrases.push_back(phrase);
    return phrases;
}

std::string joinWithAnd(const Phrases& phrases) {
    const std::span others = std::span(phrases).first(phrases.size() - 1);
    return concat(join(others, ", "), others.empty() ? "" : " and ", phrases.back());
}

Phrases exactSavings(const Recipe& recipe, uint64_t streamedBytes) {
    const MemorySettings& memory = recipe.memory;
    return enabledPhrases({
        {memory.recompute.value_or(false),
         concat("gradient checkpointing is on",
                memory.recomputeBlocks > 0
                    ? concat(" for ", counted(*memory.recomputeBlocks, "block"), " (but not their attention)")
                    : "")},
        {memory.unloadEncoders.value_or(false), "the encoders are unloaded"},
        {streamedBytes > 0,
         concat(formatBytes(streamedBytes), " of the text encoder is read from disk for each caption")},
        {memory.offloadBlocks > 0,
         concat("block swap keeps ", counted(memory.offloadBlocks.value_or(0), "block"), " in RAM")},
        {memory.emaOnHost.value_or(false) && recipe.ema > 0, "the EMA is in RAM"},
        {memory.tileVae == Tiling::Previews && recipe.preview.everySteps > 0, "samples are decoded in tiles"},
    });
}

Phrases lossySavings(const Recipe& recipe) {
    return enabledPhrases({
        {recipe.memory.base == BaseFormat::Int8, "frozen weights are in int8"},
        {recipe.memory.base == BaseFormat::Fp8, "frozen weights are in fp8"},
        {recipe.multipliesIn8Bits(), "matmuls are in 8 bits"},
        {recipe.memory.base == BaseFormat::Nf4, "frozen weights are in NF4"},
        {recipe.optimizer.kind == optimizers::adamW8Bit(), "AdamW's moments are in 8 bits"},
        {recipe.optimizer.kind == optimizers::adafactor(), "the optimiser is Adafactor"},
        {recipe.memory.tileVae == Tiling::Always, "images are encoded in tiles"},
    });
}

std::string describeFrozenAdapters(const ModelSettings& model) {
    Phrases names;
    for (const FrozenAdapterSettings& adapter : model.adapters)
        if (adapter.actsDuring(AdapterUse::Training))
            names.push_back(fs::path(adapter.path).filename());
    return names.empty() ? "" : concat(" It trains beside the frozen ", joinWithAnd(names), ".");
}

std::string describeTraining(const RunPlan& plan) {
    const Shapes& tensors = plan.trainedShapes;
    const int64_t heldOut = plan.dataset->heldOutCount();
    const int64_t regularisationCount = plan.dataset->regularisationCount();
    const std::string numerics = describeNumerics(plan.recipe, plan.device.device);
    return concat("Training ", describeWhatIsTrained(plan.recipe), ". That is ",
                  counted(countValues(tensors), "parameter"), " in ", counted(std::ssize(tensors), "tensor"), ", on ",
                  counted(std::ssize(plan.dataset->images) - heldOut - regularisationCount,
                          plan.recipe.teachesEditing() ? "pair" : "image"),
                  heldOut > 0 ? concat(" (and ", heldOut, " held out)") : "", " at ", describeResolutions(plan.recipe),
                  ", for ", counted(plan.schedule.totalSteps, "step"), " in batches of up to ",
                  std::min(plan.recipe.batchSize, plan.itemsPerEpoch), ".",
                  regularisationCount > 0 ? concat(" Each image is paired with one of ",
                                                   counted(regularisationCount, "regularisation image"), ".")
                                          : "",
                  describeFrozenAdapters(plan.recipe.model), numerics.empty() ? "" : " " + numerics);
}

std::string describeMemory(const RunPlan& plan) {
    const std::string savings = describeSavings(plan.recipe, plan.memory.streamedBytes);
    const std::string losses = describeLossySavings(plan.recipe);
    return concat("It should take about ", formatBytes(plan.memory.peakBytes), " of the ",
                  formatBytes(plan.memory.availableBytes),
                  plan.memory.availableBytes == plan.recipe.memory.budgetBytes ? " in its budget"
                                                                               : " of memory available",
                  ", with at most ", counted(settled(plan.recipe.microBatch), "image"), " at a time.",
                  describeGraphs(plan.memory), savings.empty() ? "" : " ", savings, losses.empty() ? "" : "\n", losses);
}

} // namespace

std::string describeStart(const OpenedRun& run) {
    const std::optional<Checkpoint>& checkpoint = run.source.checkpoint;
    if (!checkpoint)
        return "";
    const fs::path root = run.folder->place().root;
    if (run.source.weightsOnly)
        return concat("Starting ", root, " from the weights of ", checkpoint->folder, ".\n");
    const int64_t step = checkpoint->manifest.step;
    return run.isNew ? concat("Forking at step ", step, " into ", root, ".\n")
                     : concat("Resuming from step ", step, ".\n");
}

std::string describeRun(const RunPlan& plan) {
    return concat(describeTraining(plan), "\n", describeMemory(plan), "\n");
}

std::string describePrecision(const Recipe& recipe) {
    return "It computes in " + toJson(recipe).at("precision").get<std::string>();
}

std::string describeNumerics(const Recipe& recipe, at::Device device) {
    if (device.is_cpu() && recipe.precision == Precision::Fp32)
        return "";
    return concat(describePrecision(recipe),
                  recipe.deterministic.value()
                      ? " with deterministic kernels, so it repeats and resumes to the last bit."
                      : " with the fastest kernels, so the last bits differ from run to run. A resume still restores "
                        "its state exactly.");
}

std::string describeGraphs(const MemoryPlan& plan) {
    return plan.graphBytes > 0 ? concat(" Steps replay as CUDA graphs, which take up to ", formatBytes(plan.graphBytes),
                                        " more while there is room.")
                               : "";
}

std::string describeSavings(const Recipe& recipe, uint64_t streamedBytes) {
    const Phrases exact = exactSavings(recipe, streamedBytes);
    return exact.empty() ? "" : concat("To save memory, ", joinWithAnd(exact), ".");
}

std::string describeLossySavings(const Recipe& recipe) {
    const Phrases lossy = lossySavings(recipe);
    const bool isForSpeed = recipe.multipliesIn8Bits() && !recipe.chosen.contains("matmul");
    return lossy.empty()
               ? ""
               : concat("Lossy savings: ", joinWithAnd(lossy), ".",
                        isForSpeed ? " 8-bit matmuls are taken for speed; `matmul: plain` does without." : "");
}

size_t countLossySavings(const Recipe& recipe) {
    return lossySavings(recipe).size();
}

} // namespace burnish
