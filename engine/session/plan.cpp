#include "session/plan.h"

#include "compute/precision.h"
#include "compute/product_rate.h"
#include "data/hold_out.h"
#include "data/order.h"
#include "train/disk_forecast.h"
#include "train/summary.h"

namespace burnish {

ModelPlan planModel(const RecipeDraft& draft) {
    const std::shared_ptr<const Family> model = openModel(draft.model(), at::kCPU);
    const LayerTable layers = model->outline();
    ModelPlan plan{.defaults = draft.defaults(model->facts().preset), .idleKeys = model->facts().idleKeys};
    for (const auto& [name, layer] : layers) {
        const at::Tensor& weight = layer->weight.tensor;
        plan.takesWords |= layer->spell != nullptr;
        plan.layers.push_back(
            {name, countValues(layer->ownTensors()), layer->isAdaptable() ? weight.sizes().vec() : Shape()});
    }
    try {
        const ResolvedRecipe resolved = resolveRecipe(draft, model);
        const Shapes trained = shapesOf(matchGroups(resolved.recipe.groups, layers));
        plan.trainedValues = countValues(trained);
        plan.checkpointBytes = checkpointBytes(trained, resolved.recipe);
        plan.resolved = resolved;
    } catch (const Error& error) {
        plan.problem = error;
    }
    return plan;
}

RunForecast forecastRun(const RecipeDraft& draft, const std::string& devices) {
    const DeviceChoice choice = chooseDevices(devices);
    Recipe recipe = settleRecipe(draft, *openModel(draft.model(), choice.device));
    requirePrecision(choice.device, recipe.precision);
    CostModel costs(recipe, choice.device.is_cpu(), choice.workers);
    const Fit fit = planMemory(recipe, costs, Room::on(choice));
    return {fit.peakBytes,
            fit.roomBytes,
            costs.stepSeconds(recipe, productRate(choice.device, recipe.precision)),
            describeSavings(recipe),
            describeLosses(recipe),
            checkpointBytes(shapesOf(costs.sketch().groups), recipe)};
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
