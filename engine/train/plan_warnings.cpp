#include "train/plan_warnings.h"

#include "core/text.h"
#include "data/dataset_report.h"

namespace burnish {
namespace {

// Empty unless the optimiser has settings that are meant for another.
std::string optimizerWarning(const Recipe& recipe) {
    const OptimizerSpec& optimizer = recipe.optimizer.spec();
    if (optimizer.maxLearningRate < 1 && std::ranges::count(recipe.groups, 1, &Group::learningRate) > 0)
        return "An `lr` of 1 is for Prodigy, and will ruin the weights with this optimiser. `burnish sweep` suggests "
               "one.";
    if (optimizer.needsNoDecay && recipe.schedule.kind != ScheduleKind::Constant)
        return optimizer.title + " needs no decay, and does best with `schedule: constant`.";
    return "";
}

} // namespace

void warnAboutPlan(const RunPlan& plan, const Family& model, Channel& channel) {
    for (const std::string& warning : model.warnings())
        channel.notify(warning);
    for (const std::string& finding : describeBriefly(plan.dataset->findings))
        channel.notify(finding);
    const auto hasNoCaption = [](const DatasetImage& image) { return !image.leftOut && image.caption().empty(); };
    if (const int64_t count = std::ranges::count_if(plan.dataset->images, hasNoCaption);
        count > 0 && model.facts().readsText)
        channel.notify(concat(counted(count, "image"),
                              " will be trained with no caption. Put each caption in a .txt file of the "
                              "image's name, or give them all trigger words."));

    if (!model.facts().readsNegative && !plan.recipe.preview.negative.empty())
        channel.notify("`preview.negative` does nothing, since this model was distilled to do without one.");
    const int64_t maxTokens = model.facts().maxTokens;
    const auto isCut = [&](const DatasetImage& image) {
        return maxTokens < INT64_MAX && model.countTokens(image.caption()) > maxTokens;
    };
    if (const auto first = std::ranges::find_if(plan.dataset->images, isCut); first != plan.dataset->images.end())
        channel.notify(concat(counted(std::count_if(first, plan.dataset->images.end(), isCut), "caption"),
                              " will be cut to ", maxTokens, " tokens, beginning with that of ", first->file.name,
                              ". Write less, or raise `model.text_tokens`."));

    const Buckets buckets(plan.recipe);
    const auto isSmall = [&](const DatasetImage& image) { return isTooSmall(image.facts.size, buckets); };
    if (const int64_t count = std::ranges::count_if(plan.dataset->images, isSmall); count > 0)
        channel.notify(concat(counted(count, "image"),
                              " will be upscaled, which teaches blur. Use larger ones, or a lower `resolution`."));

    if (plan.numerics.workers > plan.recipe.imagesPerStep())
        channel.notify(
            concat("`batch_size` is ", plan.recipe.batchSize, " for all ", plan.numerics.workers,
                   " workers together, so some of them will have nothing to do. Raise it, or use fewer devices."));
    for (const Group& group : plan.recipe.groups)
        if (group.fromStep >= plan.schedule.totalSteps)
            channel.notify(concat("Group `", group.name, "` would join after the run's end, so it trains nothing."));
    if (const std::string warning = optimizerWarning(plan.recipe); !warning.empty())
        channel.notify(warning);
    if (plan.recipe.validate.patience > 0 && plan.recipe.validate.holdOut == 0)
        channel.notify(
            "With no `validate.hold_out`, early stopping sees when learning ends, but not when overfitting begins.");
    if (plan.recipe.validate.holdOut > 0 && plan.recipe.validate.everySteps == 0)
        channel.notify("Images are held out for nothing, because `validate.every_steps` is 0.");
    if (plan.schedule.warmupSteps() >= plan.schedule.totalSteps)
        channel.notify(concat("The warm-up of ", counted(plan.schedule.warmupSteps(), "step"),
                              " lasts the whole run, so the learning rate never reaches `lr`."));
}

} // namespace burnish
