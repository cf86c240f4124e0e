#include "train/plan_warnings.h"

#include "core/text.h"
#include "data/dataset_report.h"
#include "data/trigger.h"
#include "recipe/consistency.h"

namespace burnish {
namespace {

// Of the steps: who makes them, at what learning rate, and how they are validated.
void warnAboutSchedule(const RunPlan& plan, Channel& channel) {
    if (plan.numerics.workers > plan.recipe.imagesPerStep())
        channel.notify(notices::WorkersIdle{plan.recipe.batchSize, plan.numerics.workers});
    for (const Group& group : plan.recipe.groups)
        if (group.fromStep >= plan.schedule.totalSteps)
            channel.notify(notices::GroupJoinsTooLate{group.name});
    const OptimizerSpec& optimizer = plan.recipe.optimizer.spec();
    if (optimizer.maxLearningRate < 1 && std::ranges::count(plan.recipe.groups, 1, &Group::learningRate) > 0)
        channel.notify(notices::PlanCaveat::LrMeantForProdigy);
    else if (optimizer.needsNoDecay && plan.recipe.schedule.kind != ScheduleKind::Constant)
        channel.notify(notices::DecayNotNeeded{optimizer.title});
    if (plan.recipe.validate.patience > 0 && plan.recipe.validate.holdOut == 0)
        channel.notify(notices::PlanCaveat::PatienceWithoutHoldOut);
    if (plan.recipe.validate.holdOut > 0 && plan.recipe.validate.everySteps == 0)
        channel.notify(notices::SettingHasNoEffect{notices::Ineffective::HoldOut});
    if (plan.schedule.warmupSteps() >= plan.schedule.totalSteps)
        channel.notify(notices::WarmupTooLong{plan.schedule.warmupSteps()});
}

} // namespace

std::vector<std::string> describeInstructionFlaws(const Recipe& recipe, const Dataset& dataset) {
    struct Counts {
        int64_t pairs = 0;
        int64_t withoutInstruction = 0;
        int64_t withOwnCaption = 0;
    };
    std::map<size_t, Counts> bySource;
    for (const DatasetImage& image : dataset.images) {
        if (image.leftOut || image.references.empty() || image.source >= recipe.data.size())
            continue;
        const std::string& instruction = recipe.data[image.source].caption;
        Counts& counts = bySource[image.source];
        ++counts.pairs;
        if (!image.hasCaption() && image.caption().empty())
            ++counts.withoutInstruction;
        else if (!instruction.empty() && image.textOrFallback() != instruction)
            ++counts.withOwnCaption;
    }

    std::vector<std::string> flaws;
    for (const auto& [source, counts] : bySource) {
        const std::string ofAll =
            concat(" of ", counted(counts.pairs, "image"), " in ", recipe.data[source].path.filename());
        if (const int64_t count = counts.withoutInstruction; count > 0)
            flaws.push_back(concat(count, ofAll, " will be trained with no instruction. Give one as `data.", source,
                                   ".caption`, which is Instruction on the Data page."));
        if (const int64_t count = counts.withOwnCaption; count > 0)
            flaws.push_back(concat(count, ofAll,
                                   count == 1 ? " has its own caption, so the instruction is unused for it."
                                              : " have their own caption, so the instruction is unused for them.",
                                   " Remove those captions, or make it `data.", source,
                                   ".trigger`, which goes before each caption."));
    }
    return flaws;
}

void warnAboutPlan(const RunPlan& plan, const Family& model, Channel& channel) {
    std::ranges::for_each(model.warnings(), channel.notifyCallback());
    for (const std::string& finding : describeBriefly(plan.dataset->findings))
        channel.notify(notices::ReportLine{finding});
    for (const std::string& flaw : describeInstructionFlaws(plan.recipe, *plan.dataset))
        channel.notify(notices::ReportLine{flaw});
    const auto hasNoCaption = [](const DatasetImage& image) {
        return !image.leftOut && image.references.empty() && image.caption().empty();
    };
    if (const int64_t count = std::ranges::count_if(plan.dataset->images, hasNoCaption);
        count > 0 && model.info().readsText)
        channel.notify(notices::ImagesFlawed{notices::ImageFlaw::Uncaptioned, count});

    if (!model.info().readsNegative && !plan.recipe.preview.negative.empty())
        channel.notify(notices::SettingHasNoEffect{notices::Ineffective::PreviewNegative});
    if (model.info().needsTrainingAdapter && !hasTrainingAdapter(plan.recipe))
        channel.notify(notices::TrainingAdapterMissing{model.isDistilled()});
    const PreviewSettings& preview = plan.recipe.preview;
    const auto needsTrigger = [](const std::string& prompt) { return !findPlaceholder(prompt).empty(); };
    if (preview.everySteps > 0 &&
        (std::ranges::any_of(preview.scenes, needsTrigger) ||
         std::ranges::any_of(preview.prompts, needsTrigger, &SamplePrompt::text)) &&
        triggerOf(plan.recipe.data, *plan.dataset).words.empty())
        channel.notify(notices::PlanCaveat::PromptsLackTrigger);
    const int64_t maxTokens = model.info().maxTokens;
    const auto isCut = [&](const DatasetImage& image) {
        return maxTokens < INT64_MAX && model.countTokens(image.caption()) > maxTokens;
    };
    if (const auto first = std::ranges::find_if(plan.dataset->images, isCut); first != plan.dataset->images.end())
        channel.notify(notices::CaptionsTruncated{std::count_if(first, plan.dataset->images.end(), isCut), maxTokens,
                                                  first->file.name});

    const Buckets buckets(plan.recipe);
    const auto isSmall = [&](const DatasetImage& image) { return isTooSmall(image.info.size, buckets); };
    if (const int64_t count = std::ranges::count_if(plan.dataset->images, isSmall); count > 0)
        channel.notify(notices::ImagesFlawed{notices::ImageFlaw::Upscaled, count});

    warnAboutSchedule(plan, channel);
}

} // namespace burnish
