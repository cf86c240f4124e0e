#include "train/notices.h"

#include "core/text.h"
#include "data/survey.h"

namespace burnish {
namespace {

// Empty unless it is set up as another would be.
std::string doubtAboutOptimizer(const Recipe& recipe) {
    const OptimizerSpec& optimizer = recipe.optimizer.spec();
    if (optimizer.maxLearningRate < 1 && std::ranges::count(recipe.groups, 1, &Group::learningRate) > 0)
        return "An `lr` of 1 is for Prodigy, and will ruin the weights with this optimiser. `burnish sweep` suggests "
               "one.";
    if (optimizer.needsNoDecay && recipe.schedule.kind != ScheduleKind::Constant)
        return optimizer.title + " needs no decay, and does best with `schedule: constant`.";
    return "";
}

} // namespace

void giveNotices(const PreparedRun& run, Channel& channel) {
    const auto notice = [&](const auto&... parts) { channel.post(NoticeGiven{concat(parts...)}); };
    for (const std::string& warning : run.model->warnings())
        notice(warning);
    for (const std::string& finding : describeBriefly(run.dataset.findings))
        notice(finding);
    const auto isWordless = [](const DatasetImage& image) { return !image.leftOut && image.caption().empty(); };
    if (const int64_t count = std::ranges::count_if(run.dataset.images, isWordless);
        count > 0 && run.model->facts().readsText)
        notice(counted(count, "image"), " will be trained with no caption. Put each caption in a .txt file of the "
                                        "image's name, or give them all trigger words.");

    if (!run.model->facts().readsNegative && !run.recipe.preview.negative.empty())
        notice("`preview.negative` does nothing, since this model was distilled to do without one.");
    const int64_t mostTokens = run.model->facts().mostTokens;
    const auto isCut = [&](const DatasetImage& image) {
        return mostTokens < INT64_MAX && run.model->countTokens(image.caption()) > mostTokens;
    };
    if (const auto first = std::ranges::find_if(run.dataset.images, isCut); first != run.dataset.images.end())
        notice(counted(std::count_if(first, run.dataset.images.end(), isCut), "caption"), " will be cut to ",
               mostTokens, " tokens, beginning with that of ", first->file.name,
               ". Write less, or raise `model.text_tokens`.");

    const Buckets buckets(run.recipe);
    const auto isSmall = [&](const DatasetImage& image) { return isTooSmall(image.facts.size, buckets); };
    if (const int64_t count = std::ranges::count_if(run.dataset.images, isSmall); count > 0)
        notice(counted(count, "image"),
               " will be enlarged, which teaches blur. Use larger ones, or a lower `resolution`.");

    if (run.numerics.workers > run.recipe.imagesPerStep())
        notice("`batch_size` is ", run.recipe.batchSize, " for all ", run.numerics.workers,
               " workers together, so some of them will have nothing to do. Raise it, or use fewer devices.");
    for (const Group& group : run.recipe.groups)
        if (group.fromStep >= run.schedule.totalSteps)
            notice("Group `", group.name, "` would join after the run's end, so it trains nothing.");
    if (const std::string doubt = doubtAboutOptimizer(run.recipe); !doubt.empty())
        notice(doubt);
    if (run.recipe.validate.patience > 0 && run.recipe.validate.holdOut == 0)
        notice("With no `validate.hold_out`, early stopping sees when learning ends, but not when overfitting begins.");
    if (run.recipe.validate.holdOut > 0 && run.recipe.validate.everySteps == 0)
        notice("Images are held out for nothing, because `validate.every_steps` is 0.");
    if (run.schedule.warmupSteps() >= run.schedule.totalSteps)
        notice("The warm-up of ", counted(run.schedule.warmupSteps(), "step"),
               " lasts the whole run, so the rate never reaches `lr`.");
}

} // namespace burnish
