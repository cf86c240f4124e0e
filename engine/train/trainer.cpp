#include "train/trainer.h"

#include "compute/device.h"
#include "core/machine.h"
#include "core/text.h"
#include "train/disk_forecast.h"
#include "train/errors.h"
#include "train/loop.h"
#include "train/memory_trial.h"
#include "train/preflight.h"
#include "train/summary.h"

#include <utility>

namespace burnish {
namespace {

RunEnded prepareAndTrain(Outset& outset, const TrainRequest& request, Crew& crew, Channel& channel) {
    const DeviceChoice choice = chooseDevices(
        request.devices, outset.resumed() != nullptr ? outset.resumed()->arithmetic : Arithmetic(), request.launch);
    channel.post(DeviceChosen{choice.name, choice.reason});
    if (request.attended && choice.device.is_cpu()) // It fills every core, and the window must not wait for one.
        lowerThreadPriority();
    const PreparedRun run = prepareRun(outset, choice, channel, [&](const PreparedRun& settled) {
        crew.start(choice);
        crew.haveLoad(settled.recipe, settled.arithmetic);
    });
    Inheritance inheritance = inherit(outset, run, request, channel);
    crew.brief(*run.model, run.arithmetic, inheritance.state, inheritance.scaler);

    HeldRun& held = *outset.run;
    const int64_t totalSteps = outset.record.totalSteps = run.schedule.totalSteps;
    const int64_t lastStep = request.stopAt > 0 ? std::min(request.stopAt, totalSteps) : totalSteps;
    const DiskForecast forecast = forecastDisk(run, inheritance.state.weights, held.folder().root);
    Feed feed(run, std::max(forecast.checkpointBytes, forecast.plannedBytes + forecast.timedBytes), channel);
    std::string summary = "The run is already at its last step. Raise `steps` or `epochs` to train it further.";
    std::string encoding;
    if (run.stepsDone < totalSteps) {
        summary = concat(describeStart(outset), describeTraining(run), "\n", describeMemory(run), "\n",
                         reviewForecast(forecast, run.recipe, held.folder().root, channel), "\n");
        encoding = feed.prepare(lastStep, crew);
    }
    run.placement.beginTraining(*run.model);
    if (run.stepsDone < totalSteps) {
        if (run.fit.isClose())
            tryTheFit(run, inheritance.state, feed, channel);
        summary +=
            requireGroupsCanLearn(run, feed.take(run.stepsDone + 1, run.position).examples.front(), channel) + encoding;
    }
    const Validator validator(run, run.stepsDone < totalSteps ? feed.probes() : std::vector<Example>());
    if (run.stepsDone == 0 && validator.isOn()) {
        channel.reach("Measuring val_loss");
        held.metrics().begin(validator.measure().loss);
    }

    for (const fs::path& folder : held.begin({outset.record, run.recipe, run.dataset}, run.stepsDone))
        channel.post(NoticeGiven{concat("The damaged checkpoint has been moved to ", folder, ".")});
    outset.checkpoint.reset(); // Its read lock is now the loop's alone.
    return trainTo(lastStep, {run, held, crew, feed, validator, request.attended}, std::move(inheritance), summary,
                   channel);
}

Event lastEventOf(const TrainRequest& request, Crew& crew, Channel& channel) {
    RunEnded beforeTraining;
    try {
        if (request.launch) // First, so that the others hear of any failure.
            crew.meet(*request.launch);
        const TidyAtEnd tidying;
        Outset outset = findOutset(request, channel);
        if (const Manifest* resumed = outset.resumed())
            beforeTraining.step = resumed->step;
        return prepareAndTrain(outset, request, crew, channel);
    } catch (const StopRequested&) {
        return beforeTraining;
    } catch (...) {
        return RunFailed{currentError()};
    }
}

} // namespace

void train(const TrainRequest& request, Channel& channel) {
    Crew crew(channel);
    Event last = lastEventOf(request, crew, channel);
    if (auto* ended = std::get_if<RunEnded>(&last))
        ended->byAnotherWorker = crew.hasAskedToStop();
    const auto* failed = std::get_if<RunFailed>(&last);
    crew.dismiss(failed != nullptr ? std::optional(failed->error) : std::nullopt);
    channel.post(std::move(last));
}

} // namespace burnish
