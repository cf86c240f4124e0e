#include "train/preparation.h"

#include "compute/pixels.h"
#include "core/text.h"
#include "data/picture_file.h"

#include <ATen/core/grad_mode.h>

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
        group.alpha = group.alpha.value_or(static_cast<double>(group.rank));
}

RateSchedule settleLength(Recipe& recipe, const Dataset& dataset) {
    const int64_t stepsPerEpoch = (std::ssize(dataset.epochItems()) + recipe.batchSize - 1) / recipe.batchSize;
    const int64_t totalSteps = recipe.epochs > 0 ? recipe.epochs * stepsPerEpoch : recipe.steps;
    const int64_t warmupSteps = recipe.schedule.warmup.value_or(std::min<int64_t>(totalSteps / 40, 100));
    if (totalSteps == 1 && warmupSteps > 0)
        throw badInput("The run's only step is the first of a warm-up, whose rate is 0.",
                       "Set `schedule.warmup` to 0, or train for more steps.");
    recipe.schedule.warmup = warmupSteps;
    return {recipe.schedule.kind, warmupSteps, totalSteps};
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
    if (run.schedule.warmupSteps >= run.schedule.totalSteps)
        notice("The warm-up of ", counted(run.schedule.warmupSteps, "step"),
               " lasts the whole run, so the rate never reaches `lr`.");
}

// Each picture is encoded alone, because a convolution's result depends slightly on the rest of its batch.
std::vector<at::Tensor> encodePictures(const Family& model, const Dataset& dataset, int64_t side, Channel& channel) {
    const at::NoGradGuard noGradients;
    std::vector<at::Tensor> latents;
    for (const DatasetPicture& picture : dataset.pictures) {
        channel.reach("Encoding pictures", std::ssize(latents), std::ssize(dataset.pictures));
        const PictureFile file = readPicture(picture.path);
        if (file.hash != picture.hash)
            throw badInput(concat(picture.path, " changed while the run was being prepared."), "Start again.");
        const at::Tensor pixels = toPixels(cropToFit(file.picture, {side, side})).unsqueeze(0);
        latents.push_back(model.encodePictures(pixels.to(model.device())).cpu());
    }
    return latents;
}

} // namespace

Recipe settleRecipe(const RecipeDraft& draft, const Family& model) {
    Recipe recipe = draft.resolve(model.facts().preset);
    requireTrainable(recipe);
    settleSizes(recipe, model.facts());
    model.schedule().plan(recipe.preview.sampler, recipe.preview.steps); // Refuses what a preview could not draw.
    return recipe;
}

PreparedRun prepareRun(const RecipeDraft& draft, at::Device device, Channel& channel) {
    channel.reach("Opening the model");
    PreparedRun run{.model = openModel(draft.model(), device)};
    Family& model = *run.model;
    Recipe& recipe = run.recipe = settleRecipe(draft, model);
    if (recipe.data.empty())
        throw badInput("There are no pictures to train on.",
                       "Give a folder with --data, or under `data` in the recipe.");

    run.dataset =
        scanDataset(recipe.data, [&](int64_t done, int64_t total) { channel.reach("Checking pictures", done, total); });
    run.schedule = settleLength(recipe, run.dataset);

    int64_t loaded = 0;
    for (const Role role : allRoles) {
        channel.reach("Loading the model", loaded++, std::ssize(allRoles));
        model.load(role);
    }
    giveNotices(run, channel);
    run.groups = attachGroups(recipe.groups, model.trainableLayers(), recipe.seed);
    run.latents = encodePictures(model, run.dataset, settled(recipe.resolution), channel);
    if (recipe.preview.everySteps == 0)
        model.unload(Role::Autoencoder);
    return run;
}

} // namespace burnish
