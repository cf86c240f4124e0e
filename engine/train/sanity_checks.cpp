#include "train/sanity_checks.h"

#include "compute/loss_scaler.h"
#include "core/text.h"
#include "models/prediction_check.h"
#include "train/requires_grad_guard.h"

#include <ranges>
#include <set>

namespace burnish {
namespace {

// Estimated from a strided sample of the group's weights.
double medianAbsWeight(const MatchedGroup& group) {
    constexpr int64_t sampleSize = 100'000;
    int64_t values = 0;
    for (const auto& [name, layer] : group.layers)
        values += layer->weight.tensor.numel();
    std::vector<at::Tensor> samples;
    for (const auto& [name, layer] : group.layers)
        samples.push_back(layer->weight.values(at::kBFloat16)
                              .detach()
                              .flatten()
                              .slice(0, 0, std::nullopt, 1 + values / sampleSize)
                              .to(at::kFloat, false, /*copy=*/true));
    return at::cat(samples).cpu().abs().median().item<double>();
}

// AdamW moves a weight by about the learning rate, and fp32 rounds away an update below 2^-24 of the weight. For an
// adapter, the base weight that it adds to is what counts.
void requireEffectiveLr(const MatchedGroup& group, const LrSchedule& schedule, double damping = 1) {
    const Group& settings = group.settings;
    const int64_t peakStep = std::clamp(schedule.warmupSteps() + 1, settings.fromStep + 1,
                                        std::min(settings.lastStep(), schedule.totalSteps));
    const double peak = settings.learningRate * schedule.factorAt(peakStep);
    const double weight = medianAbsWeight(group);
    const double minUpdate = std::ldexp(weight, -24);
    if (peak * damping > minUpdate)
        return;
    if (peak > minUpdate)
        throw badInput(concat("The gradients of group `", settings.name,
                              "` are so far below `optimizer.epsilon` that its updates would not change a weight."),
                       "Lower `optimizer.epsilon`, or raise `optimizer.clip` or the group's `lr`.");
    throw badInput(
        concat("The learning rate of group `", settings.name, "` is at most ", formatShort(peak),
               ", which is too small to change weights of about ", formatShort(weight), ", so it would learn nothing."),
        settings.learningRate > minUpdate
            ? "The schedule holds it down: shorten `schedule.warmup`, or give the group more steps."
            : "Raise its `lr`. A LoRA usually takes 1e-4, and a full fine-tune from 1e-6 (large) to 1e-3 (small).");
}

// A randomly initialised component needs a full fine-tune: an adapter on it would be useless.
void requireRandomWeightsTrained(const RunPlan& plan, const LoadedModel& model) {
    for (const std::string& component : plan.recipe.model.random) {
        const auto trainsIt = [&](const MatchedGroup& group) {
            return group.settings.method == methods::full() &&
                   std::ranges::any_of(group.layers,
                                       [&](const auto& layer) { return layer.first.starts_with(component + "."); });
        };
        if (std::ranges::none_of(model.groups, trainsIt))
            throw badInput(
                concat("`model.random` starts the ", component, " from random weights, but no group trains them."),
                concat("Add a group with `method: full` and `match: \"", component, ".*\"`."));
    }
}

// One tensor is enough: an adapter's `down` has no gradient for as long as its `up` is zero.
bool isReached(const LayerHandle& layer, const Group& group, bool allowZeroGradient) {
    const NamedTensors tensors = group.method == methods::full() ? layer.ownTensors() : layer.addedTensors();
    return std::ranges::any_of(trainedShapes(group, layer) | std::views::keys, [&](const std::string& name) {
        const at::Tensor& gradient = tensors.at(name).grad();
        return gradient.defined() && (allowZeroGradient || gradient.any().item<bool>());
    });
}

// AdamW's step factor g / (g + epsilon), for the largest gradient g after clipping.
double dampingOf(const NamedTensors& tensors, const OptimizerSettings& optimizer, double lossScale) {
    std::vector<at::Tensor> largest;
    for (const auto& [name, tensor] : tensors)
        if (tensor.grad().defined())
            largest.push_back(tensor.grad().abs().max());
    const double maxGradient = at::stack(largest).max().item<double>() / lossScale;
    const double clipped = optimizer.clip > 0 ? std::min(maxGradient, optimizer.clip) : maxGradient;
    return std::isnormal(clipped) && optimizer.spec().isDampedByEpsilon ? clipped / (clipped + optimizer.epsilon) : 1;
}

// A layer of zeros lets no gradient through at first, but it will once it has been trained itself.
bool trainsALayerOfZeros(const std::vector<MatchedGroup>& groups) {
    for (const auto& [settings, layers] : groups)
        for (const auto& [name, layer] : layers)
            if (isReached(*layer, settings, false) && !layer->weight.values(at::kBFloat16).any().item<bool>())
                return true;
    return false;
}

} // namespace

void requireKnownPreset(const RecipeDraft& draft, const Family& model) {
    if (const auto keys = draft.keys(); !keys.contains("preview.steps") || !keys.contains("preview.guidance"))
        requireKnownDistillation(model.pipeline());
}

void checkPredictionType(const RunSource& source, const RunPlan& plan, const Family& model, Channel& channel) {
    if (source.resumed() != nullptr && !source.resumed()->isImported())
        return;
    channel.reportProgress("Detecting the prediction type");
    requirePredictionFits(model, plan.recipe.precision);
}

std::string requireGroupsCanLearn(const RunPlan& plan, const LoadedModel& model, Example example, Channel& channel) {
    channel.reportProgress("Checking that every group can learn");
    requireRandomWeightsTrained(plan, model);
    std::vector<MatchedGroup> groups = model.groups;
    std::erase_if(groups, [&](const MatchedGroup& group) {
        return group.settings.lastStep() <= plan.startStep || group.settings.fromStep >= plan.schedule.totalSteps;
    });
    for (const MatchedGroup& group : groups)
        requireEffectiveLr(group, plan.schedule);

    const RequiresGradGuard requiresGrad(groups, plan.recipe.seed);
    if (anyTrains(groups, model.family->layersOf(Role::TextEncoder)))
        example.text.reset();
    for (const MatchedGroup& group : groups)
        if (group.settings.method == methods::embedding())
            example.caption.insert(0, group.settings.token + " ");
    const double lossScale = plan.recipe.precision == Precision::Fp16 ? LossScaler().scale : 1;
    const Objective plainMse{.precision = plan.recipe.precision,
                             .checkpointedBlocks = plan.recipe.memory.checkpointedBlocks()};
    if (!std::isfinite(accumulateGradients(*model.family, {&example, 1}, plainMse, lossScale).loss))
        return ""; // Inconclusive. The first steps will trace the non-finite loss.

    const bool allowZeroGradient = trainsALayerOfZeros(groups);
    std::vector<std::string> findings;
    for (const MatchedGroup& group : groups) {
        const auto& [settings, layers] = group;
        std::vector<std::string> missed;
        for (const auto& [name, layer] : layers)
            if (!isReached(*layer, settings, allowZeroGradient))
                missed.push_back(name);
        const notices::LayersUnreached unreached{std::ssize(missed), settings.name,
                                                 missed.empty() ? "" : missed.front(), plan.recipe.model.clipSkip > 1};
        if (missed.size() == layers.size())
            throw badInput(concat("The loss does not depend on any tensor of group `", settings.name,
                                  "`, so it would learn nothing."),
                           unreached.remedy());
        requireEffectiveLr(group, plan.schedule,
                           dampingOf(group.attach(plan.recipe.seed), plan.recipe.optimizer, lossScale));
        if (!missed.empty())
            channel.notify(unreached);
        const char* all = layers.size() > 1 ? "all " : "the ";
        findings.push_back(concat(missed.empty() ? all : concat(layers.size() - missed.size(), " of "),
                                  counted(std::ssize(layers), "layer"), " of `", settings.name, "`"));
    }
    return concat("Gradients reach ", join(findings, " and "), ".\n");
}

} // namespace burnish
