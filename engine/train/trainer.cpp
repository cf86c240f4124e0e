#include "train/trainer.h"

#include "compute/device.h"
#include "compute/gpu_support.h"
#include "core/machine.h"
#include "core/text.h"
#include "models/prediction_check.h"
#include "train/disk_forecast.h"
#include "train/errors.h"
#include "train/loop.h"
#include "train/memory/memory_trial.h"
#include "train/preflight.h"
#include "train/summary.h"

#include <utility>

namespace burnish {
namespace {

// That of step 0, or one that a stop has cut short.
void measureStart(const Validator& validator, int64_t stepsDone, MetricsLog& metrics, Channel& channel) {
    if (!validator.isDueAt(stepsDone))
        return;
    channel.poll();
    if (stepsDone == 0)
        metrics.begin(validator.measure(channel).loss);
    else if (!metrics.steps().empty() && metrics.steps().back().step == stepsDone && !metrics.steps().back().validation)
        metrics.addToLastStep(validator.measure(channel));
}

// `phase` follows the preparation, and is empty once the run has begun.
RunEnded prepareAndTrain(Outset& outset, const TrainRequest& request, const DeviceChoice& choice,
                         MemoryFallback& memory, std::optional<MemoryPhase>& phase, WorkerGroup& workers,
                         Channel& channel) {
    phase = MemoryPhase::Encoding;
    PreparedRun run = prepareRun(outset, choice, memory, channel, [&](const PreparedRun& settled) {
        workers.start(choice);
        workers.haveLoad(settled.recipe, settled.numerics);
    });
    Inheritance inheritance = inherit(outset, run, request, channel, memory.hasMissed());
    workers.broadcastState(*run.model, run.numerics, inheritance.state, inheritance.scaler);
    requireRightTarget(outset, run, channel);

    LockedRun& held = *outset.run;
    const int64_t totalSteps = outset.record.totalSteps = run.schedule.totalSteps;
    const int64_t lastStep = request.stopAt > 0 ? std::min(request.stopAt, totalSteps) : totalSteps;
    const DiskForecast forecast = forecastDisk(run, inheritance.state.weights, held.folder().root);
    DataLoader loader(run, std::max(forecast.checkpointBytes, forecast.plannedBytes + forecast.timedBytes), channel);
    std::string summary = "The run is already at its last step. Raise `steps` or `epochs` to train it further.";
    std::string encoding;
    if (run.stepsDone < totalSteps) {
        summary = concat(describeStart(outset), describeTraining(run), "\n", describeMemory(run), "\n",
                         reviewForecast(forecast, run.recipe, held.folder().root, channel), "\n");
        encoding = loader.prepare(lastStep, workers);
    }
    phase = MemoryPhase::Step;
    run.placement.beginTraining(*run.model);
    if (run.stepsDone < totalSteps) {
        // On a GPU always: the forecast is less certain there, and the first step could no longer take every saving.
        if (run.fit.isClose() || memory.hasMissed() || !choice.device.is_cpu())
            tryTheFit(run, inheritance.state, loader, channel, [&] { phase = MemoryPhase::Preview; });
        phase = MemoryPhase::Step;
        summary += requireGroupsCanLearn(run, loader.take(run.stepsDone + 1, run.position).examples.front(), channel) +
                   encoding;
    }
    const Validator validator(run, run.stepsDone < totalSteps ? loader.probes() : std::vector<Example>());
    measureStart(validator, run.stepsDone, held.metrics(), channel);

    phase.reset();
    for (const fs::path& folder : held.begin({outset.record, run.recipe, run.dataset}, run.stepsDone))
        channel.post(NoticeGiven{concat("The damaged checkpoint has been moved to ", folder, ".")});
    outset.checkpoint.reset(); // Its read lock is now the loop's alone.
    return trainTo(lastStep, {run, memory, held, workers, loader, validator, request.attended}, std::move(inheritance),
                   summary, channel);
}

// If memory runs out before the run has begun, all is prepared again, by a leaner plan.
RunEnded trainWithinMemory(Outset& outset, const TrainRequest& request, WorkerGroup& workers, Channel& channel) {
    const DeviceChoice choice =
        chooseDevices(request.devices, outset.resumed() != nullptr ? outset.resumed()->numerics : NumericsFingerprint(),
                      request.launch);
    channel.post(DeviceChosen{choice.name, choice.reason});
    if (request.attended && choice.device.is_cpu()) // It fills every core, and the window must not wait for one.
        lowerThreadPriority();
    MemoryFallback memory;
    std::optional<MemoryPhase> phase;
    while (true) {
        try {
            return prepareAndTrain(outset, request, choice, memory, phase, workers, channel);
        } catch (const OtherPrediction& other) {
            if (!adoptMeasured(outset, other.shown, channel))
                throw;
            continue;
        } catch (...) {
            if (!phase || !memory.answers(currentError()) || !memory.ruleOutPlan(*phase))
                throw;
        }
        channel.post(
            NoticeGiven{"Memory ran out before the first step, so the run is prepared again, with a leaner plan."});
    }
}

Event lastEventOf(const TrainRequest& request, WorkerGroup& workers, Channel& channel) {
    RunEnded beforeTraining;
    try {
        loadGpuSupport();
        if (request.launch) // First, so that the others hear of any failure.
            workers.meet(*request.launch);
        const TidyAtEnd tidying;
        Outset outset = findOutset(request, channel);
        if (const Manifest* resumed = outset.resumed())
            beforeTraining.step = resumed->step;
        return trainWithinMemory(outset, request, workers, channel);
    } catch (const StopRequested&) {
        return beforeTraining;
    } catch (...) {
        return RunFailed{currentError()};
    }
}

} // namespace

void train(const TrainRequest& request, Channel& channel) {
    WorkerGroup workers(channel);
    Event last = lastEventOf(request, workers, channel);
    if (auto* ended = std::get_if<RunEnded>(&last))
        ended->byAnotherWorker = workers.hasAskedToStop();
    const auto* failed = std::get_if<RunFailed>(&last);
    workers.dismiss(failed != nullptr ? std::optional(failed->error) : std::nullopt);
    channel.post(std::move(last));
}

} // namespace burnish
