#include "train/run_training.h"

#include "compute/cuda_loader.h"
#include "compute/fused/proof.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "models/prediction_check.h"
#include "train/disk_forecast.h"
#include "train/exception_to_error.h"
#include "train/memory/memory_probe.h"
#include "train/outlier_check.h"
#include "train/plan_summary.h"
#include "train/sanity_checks.h"
#include "train/train_loop.h"

#include <utility>

namespace burnish {
namespace {

// Runs the validation of step 0, or one that a stop interrupted.
void validateStart(const Validator& validator, int64_t step, MetricsLog& metrics, Channel& channel) {
    if (!validator.isDueAt(step))
        return;
    channel.poll();
    if (step == 0)
        metrics.begin(validator.measure(channel).loss);
    else if (!metrics.steps().empty() && metrics.steps().back().step == step && !metrics.steps().back().validation)
        metrics.addToLastStep(validator.measure(channel));
}

// A resume keeps the list that it has. Returns a line for the summary.
std::string settlePlainLayers(std::optional<std::vector<std::string>>& plainLayers, const RunPlan& plan,
                              const LoadedModel& model, const Example& example, WorkerGroup& workers,
                              Channel& channel) {
    if (!plainLayers)
        plainLayers = findLayersWithOutliers(plan, model, example, channel);
    keepMatmulsPlain(*model.family, *plainLayers);
    workers.broadcastPlainLayers(*plainLayers);
    const auto isIn8Bits = [](const auto& layer) { return layer.second->weight.multipliesIn8Bits; };
    return concat("8-bit matmuls are on in ",
                  counted(std::ranges::count_if(model.family->layers(), isIn8Bits), "layer"), "; ", plainLayers->size(),
                  " more have outliers or too few tokens.\n");
}

// `phase` tells the caller where memory ran out. It is empty once the run's folder has been written to.
RunEnded startAndTrain(const RunPlan& plan, std::unique_ptr<Family> opened, OpenedRun& run, const TrainRequest& request,
                       WorkerGroup& workers, std::optional<MemoryPhase>& phase, Channel& channel) {
    const int64_t totalSteps = plan.schedule.totalSteps;
    const int64_t lastStep = request.stopAt > 0 ? std::min(request.stopAt, totalSteps) : totalSteps;
    const fs::path root = run.folder->folder().root;

    // Load the model and the checkpoint, on every worker.
    phase = MemoryPhase::Encoding;
    workers.start(plan);
    const std::unique_ptr<const LoadedModel> model = loadModel(std::move(opened), plan, channel);
    const bool readsDenoiserLate = plan.recipe.memory.unloadEncoders.value(); // Its checks then wait too.
    if (!readsDenoiserLate)
        checkBaseModel(run.source, plan, *model->family, channel);
    TrainState state = restoreState(run, plan, *model, request, channel);
    workers.broadcastState(*model->family, plan.numerics, state);
    if (!readsDenoiserLate)
        checkPredictionType(run.source, plan, *model->family, channel);

    // Check the disk, and cache the latents and the text encodings.
    const DiskForecast disk = forecastDisk(plan, *model, state.tensors.weights, root);
    DataLoader loader(plan, *model, disk.reserveBytes(), channel);
    std::string summary = "The run is already at its last step. Raise `steps` or `epochs` to train it further.";
    std::string cacheReport;
    if (plan.hasStepsLeft()) {
        summary = concat(describeStart(run), describeRun(plan), checkDiskSpace(disk, plan.recipe, root, channel), "\n");
        cacheReport = loader.fillCache(lastStep, workers);
    }

    // Place the weights for training, and check that a step fits and can learn.
    phase = MemoryPhase::Step;
    if (readsDenoiserLate)
        channel.reportProgress("Loading the denoiser");
    plan.placement.beginTraining(*model->family);
    if (readsDenoiserLate) {
        checkBaseModel(run.source, plan, *model->family, channel);
        checkPredictionType(run.source, plan, *model->family, channel);
    }
    if (plan.hasStepsLeft()) {
        const Example example = loader.take(plan.startStep + 1, plan.startPosition).examples.front();
        if (plan.recipe.multipliesIn8Bits())
            summary += settlePlainLayers(state.progress.plainLayers, plan, *model, example, workers, channel);
        probeMemory(plan, *model, state.tensors, loader, *phase, channel);
        summary += requireGroupsCanLearn(plan, *model, example, channel) + cacheReport;
    }
    const Validator validator(plan, *model->family,
                              plan.hasStepsLeft() ? loader.validationExamples() : std::vector<Example>());
    validateStart(validator, plan.startStep, run.folder->metrics(), channel);

    // Every check has passed: write the run's folder, and train.
    phase.reset();
    run.record.totalSteps = totalSteps;
    for (const fs::path& folder : run.folder->begin({run.record, plan.recipe, *plan.dataset}, plan.startStep))
        channel.notify(notices::CheckpointMovedAside{.folder = folder, .isDamaged = true});
    TrainLoop loop(plan, *model, std::move(state), loader, validator, workers, run, request.interactive, channel);
    return loop.trainTo(lastStep, summary);
}

DeviceChoice chooseRunDevices(const TrainRequest& request, const Manifest* resumed, Channel& channel) {
    DeviceChoice choice =
        chooseDevices(request.devices, resumed != nullptr ? resumed->numerics : NumericsFingerprint(), request.launch);
    channel.post(DeviceChosen{choice.name, choice.reason});
    const std::string problem = proveFusedKernels(choice.device);
    if (!problem.empty())
        channel.notify(notices::FastPathFailed{notices::FastPath::FusedKernels, problem});
    const bool didWithout = resumed != nullptr && !resumed->numerics.usesFusedKernels &&
                            resumed->numerics.device == numericsOf(choice).device;
    choice.usesFusedKernels = problem.empty() && !didWithout;
    if (request.interactive &&
        choice.device.is_cpu()) // Training fills every core, and the window must not wait for one.
        lowerThreadPriority();
    return choice;
}

// Plans again if memory runs out before the first step, or if a model that does not state its prediction type turns out
// to have the other one.
RunEnded planAndTrain(OpenedRun& run, const TrainRequest& request, WorkerGroup& workers, Channel& channel) {
    PlanOptions options{.device = chooseRunDevices(request, run.source.resumed(), channel)};
    ModelSettings modelSettings = run.source.draft.model();
    while (true) {
        std::optional<const RunPlan> plan;
        std::optional<MemoryPhase> phase;
        try {
            std::unique_ptr<Family> model = openBaseModel(modelSettings, options.device.device, channel);
            plan.emplace(planRun(run.source, *model, options, channel));
            return startAndTrain(*plan, std::move(model), run, request, workers, phase, channel);
        } catch (const PredictionTypeMismatch& other) {
            if (openPipeline(modelSettings).knowsPrediction)
                throw;
            modelSettings.prediction = other.shown;
            channel.notify(notices::PredictionMeasured{modelSettings.base, other.shown == Prediction::Velocity});
        } catch (...) {
            const auto ceilings =
                phase && canFallBack(*plan, currentError()) ? lowerCeilings(*plan, *phase) : std::nullopt;
            if (!ceilings)
                throw;
            options.ceilings = *ceilings;
            channel.notify(notices::Restart::OutOfMemory);
        }
    }
}

// Returns the run's last event.
Event trainOrFail(const TrainRequest& request, WorkerGroup& workers, Channel& channel) {
    RunEnded stoppedBeforeTraining;
    try {
        loadGpuSupport();
        if (request.launch) // First, so that the other workers hear of any failure.
            workers.connect(*request.launch);
        const CacheTrimGuard trimCache;
        OpenedRun run = openRun(request, channel);
        if (const Manifest* resumed = run.source.resumed())
            stoppedBeforeTraining.step = resumed->step;
        return planAndTrain(run, request, workers, channel);
    } catch (const StopRequested&) {
        return stoppedBeforeTraining;
    } catch (...) {
        return RunFailed{currentError()};
    }
}

} // namespace

void train(const TrainRequest& request, Channel& channel) {
    WorkerGroup workers(channel);
    Event last = trainOrFail(request, workers, channel);
    if (auto* ended = std::get_if<RunEnded>(&last))
        ended->byAnotherWorker = workers.hasAskedToStop();
    const auto* failed = std::get_if<RunFailed>(&last);
    workers.shutDown(failed != nullptr ? std::optional(failed->error) : std::nullopt);
    channel.post(std::move(last));
}

} // namespace burnish
