#include "session/lr_sweep.h"

#include "core/text.h"
#include "recipe/recipe_writer.h"
#include "train/data_loader.h"
#include "train/sanity_checks.h"
#include "train/train_step.h"
#include "train/validator.h"
#include "train/workers/worker_group.h"

namespace burnish {
namespace {

constexpr int64_t stepsPerPoint = 2;
constexpr int64_t maxValidationExamples = 8;

double highestRate(const Recipe& recipe) {
    return std::ranges::max(recipe.groups, {}, &Group::learningRate).learningRate;
}

double maxSweepRate(const Recipe& recipe) {
    return recipe.optimizer.spec().maxLearningRate;
}

// The start of the run, with a constant schedule and no EMA or samples.
RecipeDraft sweepDraftOf(Recipe recipe, int64_t steps) {
    if (const OptimizerSpec& optimizer = recipe.optimizer.spec(); optimizer.findsLearningRate)
        throw badInput(optimizer.title + " finds its own learning rate, so there is none to sweep.",
                       "Train with an `lr` of 1, or choose another optimiser.");
    requireAGroupInEveryStep(recipe.groups, 0, 1);
    std::erase_if(recipe.groups, [](const Group& group) { return !group.trainsIn(1); });
    if (highestRate(recipe) == 0)
        throw badInput("Every group has an `lr` of 0.",
                       "Give them any learning rates in the proportion that you want.");
    for (Group& group : recipe.groups)
        group.untilStep = 0;
    recipe.steps = steps;
    recipe.epochs = 0;
    recipe.ema = 0;
    recipe.schedule = {.kind = ScheduleKind::Constant, .warmup = 0};
    recipe.preview.everySteps = 0;
    recipe.validate = {.everySteps = stepsPerPoint, .draws = std::min(recipe.validate.draws, maxValidationExamples)};
    RecipeDraft draft;
    draft.addText(toYaml(recipe), "The sweep's recipe");
    return draft;
}

LrSweep measure(const RunPlan& plan, const LoadedModel& model, Channel& channel) {
    constexpr double span = 1e6;
    WorkerGroup workers(channel);
    DataLoader loader(plan, model, 0, channel);
    const int64_t steps = plan.recipe.steps;
    loader.fillCache(steps, workers);
    plan.placement.beginTraining(*model.family);
    const Validator validator(plan, *model.family, loader.validationExamples());
    TrainStep trainStep(*model.family, plan.recipe, model.groups, {}, {}, model.lpips.get());

    const auto poll = [&] { channel.throwIfStopping(); };
    trainStep.setPoll(poll);
    LrSweep sweep{.firstLoss = validator.measure(poll).loss};
    Position position;
    for (int64_t step = 1; step <= steps; ++step) {
        channel.reportProgress("Trying learning rates", step - 1, steps);
        const double rate =
            maxSweepRate(plan.recipe) / std::pow(span, static_cast<double>(steps - step) / static_cast<double>(steps));
        const DataLoader::Batch batch = loader.take(step, position);
        position = batch.next;
        trainStep.run(step, batch.examples, rate / highestRate(plan.recipe));
        if (!validator.isDueAt(step))
            continue;
        const double loss = validator.measure(poll).loss;
        if (std::isfinite(loss))
            sweep.points.push_back({rate, loss});
        if (std::isnan(loss) || loss > 2 * sweep.firstLoss)
            break;
    }
    return sweep;
}

double roundToOneDigit(double rate) {
    const double exponent = std::floor(std::log10(rate));
    return std::stod(concat(std::lround(rate / std::pow(10, exponent)), "e", std::lround(exponent)));
}

// The loss is lowest just before it blows up, and a long run at that learning rate would diverge.
void suggest(LrSweep& sweep, const Recipe& recipe, const std::vector<Group>& allGroups) {
    constexpr double margin = 3;
    const auto lowest = std::ranges::min_element(sweep.points, {}, &LrSweep::Point::loss);
    if (lowest == sweep.points.end() || lowest->loss > 0.998 * sweep.firstLoss) {
        sweep.verdict =
            "No learning rate has lowered the loss, so there is none to suggest. Try more steps, or a larger batch.";
        return;
    }
    const double rate = std::min(1.0, roundToOneDigit(lowest->rate / margin));
    sweep.suggestion = rate;
    for (const Group& group : allGroups)
        sweep.groupRates[group.name] =
            std::stod(formatShort(std::min(1.0, rate * group.learningRate / highestRate(recipe))));
    sweep.verdict = concat("The loss fell from ", formatShort(sweep.firstLoss), " to ", formatShort(lowest->loss),
                           " by a learning rate of ", formatShort(lowest->rate),
                           lowest->rate == maxSweepRate(recipe) ? ", the highest that was tried" : ", and then rose",
                           ". Try ", formatShort(rate),
                           rate == highestRate(recipe) ? ", as the recipe does"
                                                       : ", where the recipe has " + formatShort(highestRate(recipe)),
                           ".");
}

} // namespace

LrSweep sweepLearningRates(const SweepRequest& request, const Notify& notify, const StageProgress& onProgress) {
    const DeviceChoice device = chooseDevice(split(request.devices, ',').front());
    fetchMissing(request.draft.model(), notify, onProgress);
    const bool statesPrediction = openPipeline(request.draft.model()).knowsPrediction;
    const Recipe recipe = settleRecipe(
        request.draft, *openModel(withMeasuredPrediction(request.draft.model(), notify, onProgress), device.device));
    const RunSource source{sweepDraftOf(recipe, request.steps)};

    Channel channel;
    channel.setRelay([&](bool /*paused*/) { // No other thread reads the events, so they are forwarded from here.
        for (const Event& event : channel.takeEvents()) {
            if (const auto* stage = std::get_if<StageReached>(&event))
                onProgress(stage->activity, stage->done, stage->total);
            if (const auto* given = std::get_if<NoticeGiven>(&event))
                notify(given->notice);
        }
        return std::optional<Command>();
    });
    const CacheTrimGuard trimCache;
    std::unique_ptr<Family> opened = openBaseModel(source.draft.model(), device.device, channel);
    const RunPlan plan = planRun(source, *opened, {device}, channel);
    const std::unique_ptr<const LoadedModel> model = loadModel(std::move(opened), plan, channel);
    if (statesPrediction) // Otherwise it has just been measured.
        checkPredictionType(source, plan, *model->family, channel);
    LrSweep sweep = measure(plan, *model, channel);
    suggest(sweep, plan.recipe, recipe.groups);
    return sweep;
}

} // namespace burnish
