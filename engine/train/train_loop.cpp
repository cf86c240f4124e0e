#include "train/train_loop.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "train/exception_to_error.h"

#include <utility>

namespace burnish {
namespace {

// Regularisation images are left out, since the model knows them already.
std::vector<ExampleMetrics> exampleMetricsOf(const std::vector<Example>& examples, const std::vector<float>& errors,
                                             const NoiseSchedule& schedule) {
    std::vector<ExampleMetrics> metrics;
    for (size_t index = 0; index < examples.size(); ++index)
        if (const Example& example = examples[index]; !example.isRegularisation)
            metrics.push_back(
                {example.image, static_cast<float>(example.time * timestepSpan / schedule.timeSpan()), errors[index]});
    return metrics;
}

} // namespace

TrainLoop::TrainLoop(const RunPlan& plan, const LoadedModel& model, TrainState start, DataLoader& loader,
                     const Validator& validator, WorkerGroup& workers, OpenedRun& run, bool interactive,
                     Channel& channel)
    : m_plan(plan), m_model(*model.family), m_loader(loader), m_validator(validator), m_workers(workers),
      m_folder(*run.folder), m_channel(channel), m_progress(std::move(start.progress)),
      m_trainStep(m_model, plan.recipe, model.groups, std::move(start.tensors), start.scaler, model.lpips.get(),
                  workers.collective()),
      m_samples(plan, model, m_folder, loader.prompts(), channel),
      m_checkpointer(run, plan, m_model, interactive, channel),
      m_recovery(plan, m_model, m_trainStep, m_checkpointer, channel) {
    channel.setRelay([this](bool paused) { return pollRunLock(paused); });
    m_trainStep.allowGraphs(plan.memory.graphBytes > 0);
    m_trainStep.setPoll([this] { m_channel.throwIfStopping(); });
}

RunEnded TrainLoop::trainTo(int64_t lastStep, const std::string& summary) {
    m_lastStep = lastStep;
    m_channel.post(RunStarted{m_folder.place().root, m_plan.schedule.totalSteps, summary, m_samples.slots(),
                              m_folder.metrics().steps(), m_plan.dataset->fingerprint(),
                              m_folder.metrics().firstValLoss(), readScoreHistory(m_folder.folder()), m_plan.dataset});
    try {
        if (!m_samples.postSaved(m_progress.step))
            sampleIfDue();
        checkEarlyStopping();
        while (m_progress.step < lastStep && !m_stalledSince) {
            pollCommands();
            m_checkpointer.poll();
            validateAndLog(step());
            saveIfDue();
            sampleIfDue();
        }
        pollCommands();
    } catch (const StopRequested&) {
        saveUnsavedSteps();
    } catch (const SaveAbandoned&) {
        throw;
    } catch (...) {
        saveAfterFailure(currentError());
        throw;
    }
    return finish();
}

// The progress advances only once the update is made, so a failure leaves the state of the step before.
StepMetrics TrainLoop::step() {
    const Stopwatch stopwatch;
    const int64_t number = m_progress.step + 1;
    const DataLoader::Batch batch = m_recovery.retry([&] { return m_loader.take(number, m_progress.position); });
    if (number < m_lastStep && !m_model.device().is_cpu()) // A CPU has no core to spare for it.
        m_loader.prefetch(number + 1, batch.next);
    const double lrFactor = m_plan.schedule.factorAt(number);
    m_workers.scatter(number, batch.examples, lrFactor);
    const TrainStep::Outcome outcome =
        m_recovery.retry([&] { return m_trainStep.run(number, batch.examples, lrFactor); });
    if (!outcome.graphProblem.empty())
        m_channel.notify(notices::FastPathFailed{notices::FastPath::Graphs, outcome.graphProblem});

    m_progress.step = number;
    m_progress.position = batch.next;
    m_progress.validation.reset();
    m_progress.weightsChanged |=
        std::ranges::any_of(outcome.groups, [](const GroupMetrics& group) { return group.updateRatio > 0; });

    StepMetrics metrics{number, outcome.loss.loss,
                        m_plan.schedule.rateAt(number, m_plan.recipe.groups) * outcome.lrGain, stopwatch.seconds(),
                        outcome.skipped()};
    metrics.communicationSeconds = m_workers.takeSecondsWaited();
    metrics.groups = outcome.groups;
    metrics.fault = outcome.fault;
    metrics.newData = std::exchange(m_progress.hasNewData, false);
    if (!outcome.skipped())
        metrics.examples = exampleMetricsOf(batch.examples, outcome.loss.errors, m_model.schedule());
    return metrics;
}

void TrainLoop::validateAndLog(StepMetrics metrics) {
    try {
        if (m_validator.isDueAt(metrics.step))
            validate();
    } catch (...) {
        log(metrics); // The update was applied, and will be saved.
        throw;
    }
    metrics.validation = m_progress.validation;
    log(metrics);
    if (!metrics.fault.empty()) {
        m_lastFault = metrics.fault;
        m_skippedSteps.record(metrics.step, metrics.fault);
        m_channel.notify(notices::StepSkipped{metrics.step, metrics.fault});
    }
    if (metrics.validation)
        checkEarlyStopping();
}

void TrainLoop::saveIfDue() {
    if (isFinished())
        requireWeightsChanged();
    const bool isLast = m_progress.step == m_lastStep || m_stalledSince;
    if (isLast || m_checkpointer.isDue(m_progress) || isNewBest() ||
        (m_samples.isDueAt(m_progress.step) && m_checkpointer.savesSampledStep(m_trainStep.state()))) {
        validate(); // So that the checkpoints can be compared.
        save(isLast ? Checkpointer::Mode::Blocking : Checkpointer::Mode::Background);
    }
}

void TrainLoop::sampleIfDue() {
    if (m_samples.isDueAt(m_progress.step) || (m_stalledSince && m_samples.isDueAt(m_plan.schedule.totalSteps)))
        m_eta.recordSamples(generateSamples());
}

double TrainLoop::generateSamples() {
    const TrainedParameters::Staging staging = m_trainStep.stageLoras();
    return m_samples.generate(m_progress.step, m_recovery);
}

RunEnded TrainLoop::finish() {
    const int64_t lastDone = m_progress.step;
    if (m_progress.validation && !std::isfinite(m_progress.validation->loss))
        throw divergence(concat("the ", m_validator.name(), " is not finite at step ", lastDone));
    if (m_stalledSince && lastDone < m_plan.schedule.totalSteps) {
        m_folder.endAt(lastDone);
        m_channel.notify(
            notices::StoppedEarly{lastDone, m_plan.schedule.totalSteps, *m_stalledSince, m_validator.name()});
    }
    return {lastDone, isFinished() ? Ending::Finished : Ending::Stopped};
}

// At most once for each step.
void TrainLoop::validate() {
    if (!m_validator.isOn() || m_progress.validation)
        return;
    const Stopwatch stopwatch;
    const TrainedParameters::Staging staging = m_trainStep.stageLoras();
    m_progress.validation = m_recovery.retry([&] { return m_validator.measure(m_channel); });
    m_eta.recordValidation(stopwatch.seconds(), m_plan.recipe.validate.everySteps);
}

void TrainLoop::log(const StepMetrics& metrics) {
    m_folder.metrics().append(metrics);
    m_folder.tensorBoard().addStep(metrics);
    m_eta.recordStep(metrics.seconds);
    m_channel.post(StepFinished{
        metrics, m_eta.estimate(m_lastStep - metrics.step, m_samples.roundsBetween(metrics.step, m_lastStep))});
}

bool TrainLoop::isNewBest() const {
    const Recipe& recipe = m_plan.recipe;
    return recipe.save.best && (recipe.validate.holdOut > 0 || recipe.validate.patience > 0) &&
           m_progress.weightsChanged && m_progress.validation &&
           m_progress.validation->loss <= m_validator.lowestIn(m_folder.metrics().steps());
}

void TrainLoop::requireWeightsChanged() const {
    if (m_progress.weightsChanged)
        return;
    throw Error(ErrorKind::Divergence,
                concat("No weight has changed in ", counted(m_progress.step, "step"), ", so there is nothing to save",
                       m_lastFault.empty() ? "" : ": ", m_lastFault, "."),
                m_lastFault.empty() && !m_trainStep.scaler()
                    ? "Raise `lr` or `optimizer.clip`, or lower `optimizer.epsilon`."
                    : "Check the model, or try `precision: fp32`. In fp16, the first steps are often skipped.");
}

void TrainLoop::save(Checkpointer::Mode mode) {
    m_checkpointer.storeMemorySettings(m_recovery.provenSettings(), m_progress);
    m_checkpointer.save({m_progress, m_trainStep.state(), m_trainStep.scaler()}, mode);
}

void TrainLoop::saveUnsavedSteps() {
    if (hasUnsavedSteps())
        save(Checkpointer::Mode::Blocking);
    m_checkpointer.wait();
}

// Never throws, since `error` is the one to report.
void TrainLoop::saveAfterFailure(const Error& error) {
    const bool hasDiverged = error.kind() == ErrorKind::Divergence;
    try {
        if (m_trainStep.isConsistent() && hasUnsavedSteps() && (!hasDiverged || areWeightsHealthy())) {
            m_channel.notify(notices::SavingBeforeFailure{m_progress.step, error});
            saveUnsavedSteps();
        } else if (m_progress.weightsChanged && hasDiverged && hasUnsavedSteps()) {
            m_channel.notify(notices::DivergedStepNotSaved{m_progress.step});
        }
        m_checkpointer.wait();
    } catch (...) {
        m_channel.notify(notices::TaskFailed{notices::Task::SaveAfterFailure, currentError()});
    }
}

// Skipped steps change nothing, so the weights are discarded only if the validation loss shows that they diverged.
bool TrainLoop::areWeightsHealthy() {
    if (m_validator.isOn() && !m_progress.validation)
        m_progress.validation = m_validator.measure(); // No polling: a stop must not cancel the save.
    return m_progress.weightsChanged && m_progress.validation &&
           m_progress.validation->loss < 2 * m_folder.metrics().firstValLoss().value_or(0);
}

// Publishes the run's phase to other processes, and returns any command that they have sent.
std::optional<Command> TrainLoop::pollRunLock(bool paused) {
    if (paused)
        m_checkpointer.poll();
    if (m_folder.isDeleted()) { // All that was trained is now in memory alone.
        if (m_progress.step > 0 && !std::exchange(m_isRescuing, true))
            return TrainerCommand{TrainerCommand::Kind::Save};
        return std::nullopt;
    }
    m_isRescuing = false;
    if (m_folder.wasRenamed())
        m_channel.post(RunMoved{m_folder.place().root});
    m_folder.lock().publishPhase(paused ? Holder::Phase::Paused : Holder::Phase::Training);
    return m_folder.lock().takeCommand();
}

void TrainLoop::pollCommands() {
    m_channel.poll([this](const TrainerCommand& command) {
        if (command.kind == TrainerCommand::Kind::Save)
            saveOnCommand();
        else if (command.kind == TrainerCommand::Kind::AddPrompt)
            addPrompt(command.prompt);
        else if (m_samples.slots().empty())
            m_channel.notify(notices::CommandRedundant{notices::CommandOutcome::NoPrompts});
        else if (m_samples.isDoneAt(m_progress.step))
            m_channel.notify(notices::CommandRedundant{notices::CommandOutcome::AlreadySampled, m_progress.step});
        else
            sampleOnCommand();
    });
}

void TrainLoop::saveOnCommand() {
    if (!hasUnsavedSteps()) {
        m_checkpointer.pinSavedStep(m_progress.step);
        return;
    }
    m_checkpointer.pinNextSave(); // Even if a stop interrupts the validation.
    if (!m_folder.isDeleted())
        validate();
    save(Checkpointer::Mode::Background);
}

void TrainLoop::sampleOnCommand() {
    if (hasUnsavedSteps() && m_checkpointer.savesSampledStep(m_trainStep.state())) {
        validate();
        save(Checkpointer::Mode::Background);
    }
    generateSamples();
}

void TrainLoop::addPrompt(const std::string& prompt) {
    if (!m_checkpointer.storePrompt(prompt))
        return;
    m_samples.addPrompt(prompt);
    m_channel.post(PromptAdded{m_samples.slots().back().prompt, m_samples.slots().back().references});
    sampleOnCommand();
}

} // namespace burnish
