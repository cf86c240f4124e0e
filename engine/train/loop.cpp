#include "train/loop.h"

#include "core/stopwatch.h"
#include "core/text.h"
#include "recipe/stored_recipe.h"
#include "train/errors.h"
#include "train/eta_estimator.h"
#include "train/faults.h"
#include "train/memory/memory_recovery.h"
#include "train/previews.h"
#include "train/saver.h"
#include "train/train_step.h"

#include <utility>

namespace burnish {
namespace {

// Regularisation images are left out, since the model knows them already.
std::vector<ExampleMetrics> describeExamples(const std::vector<Example>& examples, const std::vector<float>& errors,
                                             const NoiseSchedule& schedule) {
    std::vector<ExampleMetrics> metrics;
    for (size_t place = 0; place < examples.size(); ++place)
        if (const Example& example = examples[place]; !example.isClass)
            metrics.push_back(
                {example.image, static_cast<float>(example.time * timestepSpan / schedule.timeSpan()), errors[place]});
    return metrics;
}

class Loop {
public:
    Loop(const LoopParts& parts, Inheritance inheritance, Channel& channel)
        : m_run(parts.run), m_recipe(m_run.recipe), m_held(parts.held), m_channel(channel),
          m_workerGroup(parts.workers), m_loader(parts.loader), m_validator(parts.validator),
          m_trainStep(*m_run.model, m_recipe, m_run.groups, std::move(inheritance.state), inheritance.scaler,
                      m_run.lpips.get(), m_workerGroup.collective()),
          m_changes(std::move(inheritance.changes)), m_previews(m_run, m_held, m_loader.prompts()),
          m_saver(m_held, *m_run.model, m_recipe.save, parts.attended, std::move(inheritance.readLock), channel),
          m_recovery({parts.run, parts.memory, m_loader, m_trainStep, m_saver, channel}), m_step(m_run.stepsDone),
          m_position(m_run.position), m_changed(inheritance.changed), m_newData(inheritance.newData) {
        channel.setRelay([this](bool paused) { return relay(paused); });
        m_trainStep.setPoll([this] { m_channel.throwIfStopping(); });
    }

    ~Loop() { m_channel.setRelay({}); }
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;

    RunEnded trainTo(int64_t lastStep, const std::string& summary) {
        m_channel.post(RunStarted{m_held.place().root, m_run.schedule.totalSteps, summary, m_previews.list(),
                                  m_held.metrics().steps(), m_dataFingerprint, m_held.metrics().firstValLoss(),
                                  readScoreHistory(m_held.folder()), std::make_shared<Dataset>(m_run.dataset)});
        try {
            if (!m_previews.postSaved(m_step, m_channel))
                preview();
            lookForStall();
            while (m_step < lastStep && !m_stalledSince) {
                poll();
                m_saver.check();
                step(lastStep);
                if (m_validation)
                    lookForStall();
                if (isFinished())
                    requireAChange();
                const bool isLast = m_step == lastStep || m_stalledSince;
                if (isLast || isSaveDue() || isNewLow() ||
                    (m_previews.areDueAt(m_step) && m_saver.savesSampledStep(m_trainStep.state()))) {
                    validate(); // So that the checkpoints can be compared.
                    save(isLast ? &Saver::saveNow : &Saver::saveInBackground);
                }
                preview();
            }
            poll();
        } catch (const StopRequested&) {
            saveNow();
        } catch (const SaveAbandoned&) {
            throw;
        } catch (...) {
            saveWhatRemains(currentError());
            throw;
        }
        if (m_validation && !std::isfinite(m_validation->loss))
            throw divergence(concat("the ", m_validator.name(), " is not finite at step ", m_step));
        if (m_stalledSince && m_step < m_run.schedule.totalSteps)
            endEarly(*m_stalledSince);
        return {m_step, isFinished() ? Ending::Finished : Ending::Stopped};
    }

private:
    std::optional<Command> relay(bool paused) {
        if (paused)
            m_saver.check();
        if (m_held.isDeleted()) { // All that was trained is now in memory alone.
            if (m_step > 0 && !std::exchange(m_isRescuing, true))
                return TrainerCommand{TrainerCommand::Kind::Save};
            return std::nullopt;
        }
        m_isRescuing = false;
        if (m_held.wasRenamed())
            m_channel.post(RunMoved{m_held.place().root});
        m_held.lock().publishPhase(paused ? Holder::Phase::Paused : Holder::Phase::Training);
        return m_held.lock().takeCommand();
    }

    bool isFinished() const { return m_step == m_run.schedule.totalSteps || m_stalledSince; }
    void lookForStall() { m_stalledSince = m_validator.stalledSince(m_held.metrics().steps()); }

    void endEarly(int64_t bestStep) {
        m_held.endAt(m_step);
        m_channel.post(
            NoticeGiven{concat("The run stops early, at step ", m_step, " of ", m_run.schedule.totalSteps, ": the ",
                               m_validator.name(), " has not fallen by `validate.min_gain` since step ", bestStep,
                               ". To train on, resume it with a higher `validate.patience`, or 0.")});
    }

    // The step and the position advance only once the update is made, so a failure leaves the last step's state.
    void step(int64_t lastStep) {
        const Stopwatch stopwatch;
        const int64_t number = m_step + 1;
        const DataLoader::Batch batch = m_recovery.attempt([&] { return m_loader.take(number, m_position); });
        if (number < lastStep && !m_run.model->device().is_cpu()) // A CPU has no core to spare for it.
            m_loader.prefetch(number + 1, batch.next);
        const double rateFactor = m_run.schedule.factorAt(number);
        m_workerGroup.scatter(number, batch.examples, rateFactor);
        const TrainStep::Outcome outcome =
            m_recovery.attempt([&] { return m_trainStep.learn(number, batch.examples, rateFactor); });
        m_step = number;
        m_position = batch.next;
        m_validation.reset();
        m_changed |=
            std::ranges::any_of(outcome.groups, [](const GroupMetrics& group) { return group.updateRatio > 0; });

        StepMetrics metrics{m_step, outcome.loss.loss,
                            m_run.schedule.rateAt(m_step, m_recipe.groups) * outcome.rateGain, stopwatch.seconds(),
                            outcome.skipped()};
        metrics.communicationSeconds = m_workerGroup.takeSecondsWaited();
        metrics.groups = outcome.groups;
        metrics.fault = outcome.fault;
        metrics.newData = std::exchange(m_newData, false);
        if (!outcome.skipped())
            metrics.examples = describeExamples(batch.examples, outcome.loss.errors, m_run.model->schedule());
        try {
            if (m_validator.isDueAt(m_step))
                metrics.validation = validate();
        } catch (...) {
            record(metrics, lastStep); // The step is made, and will be saved.
            throw;
        }
        record(metrics, lastStep);
        if (!outcome.fault.empty()) {
            m_lastFault = outcome.fault;
            m_channel.post(NoticeGiven{m_faults.record(m_step, outcome.fault)});
        }
    }

    void record(const StepMetrics& metrics, int64_t lastStep) {
        m_held.metrics().append(metrics);
        m_held.board().addStep(metrics);
        m_eta.recordStep(metrics.seconds);
        m_channel.post(
            StepFinished{metrics, m_eta.forecast(lastStep - m_step, m_previews.roundsBetween(m_step, lastStep))});
    }

    const std::optional<Validation>& validate() {
        if (m_validator.isOn() && !m_validation) {
            const Stopwatch stopwatch;
            m_validation = m_recovery.attempt([&] { return m_validator.measure(m_channel); });
            m_eta.recordValidation(stopwatch.seconds(), m_recipe.validate.everySteps);
        }
        return m_validation;
    }

    void requireAChange() const {
        if (m_changed)
            return;
        throw Error(ErrorKind::Divergence,
                    concat("No weight has changed in ", counted(m_step, "step"), ", so there is nothing to save",
                           m_lastFault.empty() ? "" : ": ", m_lastFault, "."),
                    m_lastFault.empty() && !m_trainStep.scaler()
                        ? "Raise `lr` or `optimizer.clip`, or lower `optimizer.epsilon`."
                        : "Check the model, or try `precision: fp32`. In fp16, the first steps are often skipped.");
    }

    void preview() {
        if (m_previews.areDueAt(m_step) || (m_stalledSince && m_previews.areDueAt(m_run.schedule.totalSteps)))
            m_eta.recordPreviews(drawPreviews());
    }

    double drawPreviews() {
        return m_previews.draw(m_step, m_channel, std::bind_front(&MemoryRecovery::makeRoomForPreview, &m_recovery));
    }

    void poll() {
        m_channel.poll([this](const TrainerCommand& trainerCommand) { runCommand(trainerCommand); });
    }

    void runCommand(const TrainerCommand& trainerCommand) {
        if (trainerCommand.kind == TrainerCommand::Kind::Save)
            saveAsAsked();
        else if (trainerCommand.kind == TrainerCommand::Kind::AddPrompt)
            addPrompt(trainerCommand.prompt);
        else if (m_previews.list().empty())
            m_channel.post(NoticeGiven{"The run has no previews to draw. Add a prompt."});
        else if (m_previews.areDrawnAt(m_step))
            m_channel.post(NoticeGiven{concat("The previews of step ", m_step, " are drawn already.")});
        else
            sampleAsAsked();
    }

    void sampleAsAsked() {
        if (hasUnsavedSteps() && m_saver.savesSampledStep(m_trainStep.state())) {
            validate();
            save(&Saver::saveInBackground);
        }
        drawPreviews();
    }

    void saveAsAsked() {
        m_pinsNextSave = true; // Even if a stop comes first.
        if (hasUnsavedSteps()) {
            if (!m_held.isDeleted())
                validate();
            save(&Saver::saveInBackground);
            return;
        }
        m_pinsNextSave = false;
        m_saver.pinSaved(m_step);
    }

    void addPrompt(const std::string& prompt) {
        const auto add = [&](Recipe& recipe) {
            recipe.preview.prompts.push_back(prompt);
            recipe.chosen.insert("preview.prompts");
        };
        try {
            m_held.amendRecipe(add);
        } catch (const Error& error) {
            m_channel.post(NoticeGiven{"The prompt was not added. " + error.withRemedy()});
            return;
        }
        add(m_recipe);
        m_previews.add(prompt);
        m_channel.post(PromptAdded{prompt});
        sampleAsAsked();
    }

    bool isSaveDue() const {
        const SaveSettings& save = m_recipe.save;
        return (save.everySteps > 0 && m_step % save.everySteps == 0) ||
               (save.everyEpochs > 0 && m_position.place == 0 && m_position.epoch % save.everyEpochs == 0) ||
               (save.everyMinutes > 0 && m_sinceSave.seconds() >= 60 * save.everyMinutes);
    }

    bool isNewLow() const {
        return m_recipe.save.best && (m_recipe.validate.holdOut > 0 || m_recipe.validate.patience > 0) && m_changed &&
               m_validation && m_validation->loss <= m_validator.lowestIn(m_held.metrics().steps());
    }

    // Skipped steps change nothing, so the weights are lost only if they are the cause.
    bool areWeightsSound() {
        if (m_validator.isOn() && !m_validation)
            m_validation = m_validator.measure(); // A stop must not cost the save.
        return m_changed && m_validation && m_validation->loss < 2 * m_held.metrics().firstValLoss().value_or(0);
    }

    // With a checkpoint and no sooner, since a resume takes any difference between the two for the user's edit.
    void storePlan(const MemorySettings& memory) {
        if (memory == m_recipe.memory)
            return;
        const Recipe before = m_recipe;
        m_recipe.memory = memory;
        markSettled(m_recipe, before);
        RecipeDraft edits;
        for (const SettingChange& change : changesBetween(before, m_recipe)) {
            m_changes.push_back({m_step, change});
            edits.addAssignment(concat(change.key, "=", change.after));
        }
        try {
            m_held.amendRecipe([&](Recipe& recipe) {
                const Recipe stored = std::exchange(recipe, edits.layOver(recipe));
                markSettled(recipe, stored);
            });
        } catch (const Error& error) {
            m_channel.post(NoticeGiven{"The run's recipe still has the earlier memory plan. " + error.withRemedy()});
        }
    }

    void save(void (Saver::*how)(Saver::Job)) {
        m_sinceSave = {};
        storePlan(m_recovery.provenPlan());
        const SavedState state = m_trainStep.state();
        (m_saver.*how)({manifestOf(state.weights), state, std::exchange(m_pinsNextSave, false)});
    }

    Manifest manifestOf(const NamedTensors& weights) const {
        Manifest manifest{
            .step = m_step,
            .totalSteps = m_run.schedule.totalSteps,
            .position = m_position,
            .epochItems = m_run.dataset.itemsPerEpoch(),
            .orderFingerprint = m_run.orderFingerprint,
            .loss = m_held.metrics().recentLoss(),
            .validation = m_validation,
            .changed = m_changed,
            .trainedValues = countValues(weights),
            .adaptersOnly = hasOnlyAddedTensors(weights),
            .recipe = toStoredJson(m_recipe),
            .changes = m_changes,
            .baseFingerprints = m_baseFingerprints,
            .dataFingerprint = m_dataFingerprint,
            .numerics = m_run.numerics,
            .scaler = m_trainStep.scaler(),
        };
        for (const auto& [name, layer] : m_run.model->trainableLayers())
            if (const auto& adapter = layer->adapter)
                manifest.adapters[name] = {adapter->rank(), adapter->alpha, adapter->method()};
        return manifest;
    }

    bool hasUnsavedSteps() const {
        return m_step > (m_held.isDeleted() ? 0 : std::max(m_run.stepsDone, m_saver.lastStep()));
    }

    void saveNow() {
        if (hasUnsavedSteps())
            save(&Saver::saveNow);
        m_saver.wait();
    }

    // After a failure, whose error is the one to report.
    void saveWhatRemains(const Error& error) {
        try {
            if (m_trainStep.isWhole() && hasUnsavedSteps() &&
                (error.kind() != ErrorKind::Divergence || areWeightsSound())) {
                m_channel.post(NoticeGiven{
                    concat("Saving step ", m_step, " before the run ends, because of this: ", error.problem())});
                saveNow();
            } else if (m_changed && error.kind() == ErrorKind::Divergence && hasUnsavedSteps()) {
                m_channel.post(NoticeGiven{concat("Step ", m_step, " is not saved, as its weights may be ruined.")});
            }
            m_saver.wait();
        } catch (...) {
            m_channel.post(NoticeGiven{currentError().problem()});
        }
    }

    const PreparedRun& m_run;
    Recipe m_recipe; // As it is stored, with the prompts that are added on the way.
    LockedRun& m_held;
    Channel& m_channel;
    WorkerGroup& m_workerGroup;
    DataLoader& m_loader;
    const Validator& m_validator;
    TrainStep m_trainStep;
    std::vector<Manifest::Change> m_changes;
    Previews m_previews;
    Saver m_saver;
    MemoryRecovery m_recovery;
    EtaEstimator m_eta;
    int64_t m_step;
    Position m_position;
    bool m_changed;
    bool m_newData;
    bool m_pinsNextSave = false;
    bool m_isRescuing = false;              // The folder has been deleted, and a save is on its way.
    std::optional<Validation> m_validation; // Of this step, once it is measured.
    std::optional<int64_t> m_stalledSince;
    FaultTally m_faults;
    std::string m_lastFault;

    Fingerprints m_baseFingerprints = m_run.model->fingerprints();
    std::string m_dataFingerprint = m_run.dataset.fingerprint();
    Stopwatch m_sinceSave;
};

} // namespace

RunEnded trainTo(int64_t lastStep, const LoopParts& parts, Inheritance inheritance, const std::string& summary,
                 Channel& channel) {
    return Loop(parts, std::move(inheritance), channel).trainTo(lastStep, summary);
}

} // namespace burnish
