#include "train/preparation.h"

#include "compute/pixels.h"
#include "core/text.h"
#include "data/picture_file.h"

#include <ATen/core/grad_mode.h>
#include <set>

namespace burnish {
namespace {

constexpr int64_t microBatchPixels = 512L * 512;

void settleSizes(Recipe& recipe, const ModelFacts& facts) {
    const int64_t resolution = recipe.resolution.value_or(facts.resolution);
    const int64_t previewSize = recipe.preview.size.value_or(resolution);
    facts.requireSide(resolution, "`resolution`");
    facts.requireSide(previewSize, "`preview.size`");

    recipe.resolution = resolution;
    recipe.preview.size = previewSize;
    recipe.model.prediction = facts.prediction;
    const int64_t microBatch = recipe.microBatch.value_or(microBatchPixels / (resolution * resolution));
    recipe.microBatch = std::clamp<int64_t>(microBatch, 1, recipe.batchSize);
    for (Group& group : recipe.groups)
        group.alpha = group.settledAlpha();
    if (recipe.precision == Precision::Auto)
        recipe.precision = Precision::Fp32;
}

// An epoch of another length has another order, so the place in the old one means nothing.
Position positionIn(const Dataset& dataset, const Manifest& resumed) {
    const bool sameLength = std::ssize(dataset.epochItems()) == resumed.epochItems;
    return {resumed.position.epoch, sameLength ? resumed.position.place : 0};
}

int64_t countSteps(const PreparedRun& run) {
    const Recipe& recipe = run.recipe;
    if (recipe.epochs == 0)
        return recipe.steps;
    const auto stepsFor = [&](int64_t items) { return (items + recipe.batchSize - 1) / recipe.batchSize; };
    const int64_t items = std::ssize(run.dataset.epochItems());
    return run.stepsDone + stepsFor(items - run.position.place) +
           (recipe.epochs - run.position.epoch - 1) * stepsFor(items);
}

RateSchedule settleLength(Recipe& recipe, int64_t totalSteps) {
    if (totalSteps > maxSteps)
        throw badInput(concat("The run would have more than the limit of ", counted(maxSteps, "step"), "."),
                       "Lower `epochs`.");
    const int64_t warmupSteps = recipe.schedule.warmup.value_or(std::min<int64_t>(totalSteps / 40, 100));
    if (totalSteps == 1 && warmupSteps > 0)
        throw badInput("The run's only step is the first of a warm-up, whose rate is 0.",
                       "Set `schedule.warmup` to 0, or train for more steps.");
    recipe.schedule.warmup = warmupSteps;
    return {recipe.schedule.kind, warmupSteps, totalSteps};
}

void requireAGroupInEveryStep(const PreparedRun& run) {
    std::set<int64_t> ends{run.stepsDone};
    for (const Group& group : run.recipe.groups)
        ends.insert(group.lastStep());
    for (const int64_t end : ends)
        if (end >= run.stepsDone && end < run.schedule.totalSteps &&
            std::ranges::none_of(run.recipe.groups, [&](const Group& group) { return group.trainsIn(end + 1); }))
            throw badInput(concat("No group trains in step ", end + 1, ", so the run would learn nothing there."),
                           "Change a group's `from_step` or `until_step`, or the run's length.");
}

void giveNotices(const PreparedRun& run, Channel& channel) {
    const auto notice = [&](const auto&... parts) { channel.post(NoticeGiven{concat(parts...)}); };
    for (const std::string& warning : run.model->warnings())
        notice(warning);
    for (const std::string& problem : run.dataset.problems)
        notice(problem);
    if (const int64_t count = run.dataset.uncaptionedCount(); count > 0)
        notice(counted(count, "picture"),
               " will be trained with no caption. Put each caption in a .txt file of the picture's name.");

    std::vector<fs::path> tooLong;
    for (const DatasetPicture& picture : run.dataset.pictures)
        if (!run.model->fitsText(picture.caption))
            tooLong.push_back(picture.path);
    if (!tooLong.empty())
        notice(counted(std::ssize(tooLong), "caption"), " will be cut to this model's ",
               counted(run.model->facts().captionTokens, "token"), ", such as that of ", tooLong.front(),
               ". Put what matters first.");

    std::vector<std::string> prompts = run.recipe.preview.prompts;
    prompts.push_back(run.recipe.preview.negative);
    for (const std::string& prompt : prompts)
        if (!run.model->fitsText(prompt))
            notice(run.model->facts().cutWarning(prompt));

    if (const auto items = std::ssize(run.dataset.epochItems()); items < run.recipe.batchSize)
        notice("An epoch has only ", counted(items, "picture"), ", so each batch has that many and not ",
               run.recipe.batchSize, ".");
    for (const Group& group : run.recipe.groups)
        if (group.fromStep >= run.schedule.totalSteps)
            notice("Group `", group.name, "` would join after the run's end, so it trains nothing.");
    if (run.schedule.warmupSteps >= run.schedule.totalSteps)
        notice("The warm-up of ", counted(run.schedule.warmupSteps, "step"),
               " lasts the whole run, so the rate never reaches `lr`.");
}

} // namespace

Recipe settleRecipe(const RecipeDraft& draft, const Family& model) {
    Recipe recipe = draft.resolve(model.facts().preset);
    requireTrainable(recipe);
    settleSizes(recipe, model.facts());
    model.schedule().plan(recipe.preview.sampler, recipe.preview.steps); // Refuses what a preview could not draw.
    return recipe;
}

PreparedRun prepareRun(const Outset& outset, const DeviceChoice& device, Channel& channel) {
    channel.reach("Opening the model");
    PreparedRun run{.arithmetic = arithmeticOf(device), .model = openModel(outset.draft.model(), device.device)};
    Recipe& recipe = run.recipe = settleRecipe(outset.draft, *run.model);
    if (recipe.data.empty())
        throw badInput("There are no pictures to train on.",
                       "Give a folder with --data, or under `data` in the recipe.");

    run.dataset = scanDataset(
        recipe.data, [&](int64_t done, int64_t total) { channel.reach("Checking pictures", done, total); },
        outset.knownData);
    if (const Manifest* resumed = outset.resumed()) {
        run.stepsDone = resumed->step;
        run.position = positionIn(run.dataset, *resumed);
    }
    run.schedule = settleLength(recipe, countSteps(run));
    requireAGroupInEveryStep(run);

    int64_t loaded = 0;
    for (const Role role : allRoles) {
        channel.reach("Loading the model", loaded++, std::ssize(allRoles));
        run.model->load(role);
    }
    giveNotices(run, channel);
    run.groups = matchGroups(recipe.groups, run.model->trainableLayers());
    return run;
}

// Each picture is encoded alone, because a convolution's result depends slightly on the rest of its batch.
void encodePictures(PreparedRun& run, Channel& channel) {
    const at::NoGradGuard noGradients;
    const int64_t side = settled(run.recipe.resolution);
    for (const DatasetPicture& picture : run.dataset.pictures) {
        channel.reach("Encoding pictures", std::ssize(run.latents), std::ssize(run.dataset.pictures));
        const PictureFile file = readPicture(picture.path);
        if (file.hash != picture.hash)
            throw badInput(concat(picture.path, " has changed since it was checked."),
                           "Start again. If this comes back, save the picture again, so that it has a new time.");
        const at::Tensor pixels = toPixels(cropToFit(file.picture, {side, side})).unsqueeze(0);
        run.latents.push_back(run.model->encodePictures(pixels.to(run.model->device())).cpu());
    }
    if (run.recipe.preview.everySteps == 0)
        run.model->unload(Role::Autoencoder);
}

} // namespace burnish
