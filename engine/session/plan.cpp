#include "session/plan.h"

#include "data/hold_out.h"
#include "data/order.h"
#include "train/disk_forecast.h"

#include <ranges>

namespace burnish {

ModelPlan planModel(const RecipeDraft& draft) {
    const std::shared_ptr<const Family> model = openModel(draft.model(), at::kCPU);
    const LayerTable layers = model->outline();
    ModelPlan plan{.defaults = draft.defaults(model->facts().preset)};
    for (const auto& [name, layer] : layers) {
        const at::Tensor& weight = layer->weight;
        plan.layers.push_back({name, countValues(layer->ownTensors()),
                               layer->isAdaptable() ? weight.size(0) + weight.numel() / weight.size(0) : 0});
    }
    try {
        const ResolvedRecipe resolved = resolveRecipe(draft, model);
        std::map<std::string, int64_t> values;
        for (const MatchedGroup& group : matchGroups(resolved.recipe.groups, layers))
            values.merge(group.valuesByTensor());
        for (const int64_t count : values | std::views::values)
            plan.trainedValues += count;
        plan.checkpointBytes = checkpointBytes(values, resolved.recipe);
        plan.resolved = resolved;
    } catch (const Error& error) {
        plan.problem = error;
    }
    return plan;
}

LengthPlan planLength(Recipe recipe, const Dataset& dataset) {
    int64_t items = dataset.itemsPerEpoch();
    if (recipe.validate.holdOut > 0) {
        Dataset parted; // Only what decides it, since there may be a hundred thousand.
        for (const DatasetPicture& picture : dataset.pictures)
            if (!picture.leftOut)
                parted.pictures.push_back({.facts = picture.facts, .treatment = picture.treatment});
        holdOut(parted, recipe.validate.holdOut);
        items = parted.itemsPerEpoch();
    }
    const int64_t steps = plannedSteps(recipe, items);
    requireAGroupInEveryStep(recipe.groups, 0, steps);
    return {items, static_cast<double>(steps) / static_cast<double>(stepsFor(items, recipe.batchSize)),
            settleLength(recipe, steps)};
}

} // namespace burnish
