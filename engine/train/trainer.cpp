#include "train/trainer.h"

#include "compute/device.h"
#include "core/machine.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "recipe/writing.h"
#include "train/disk_forecast.h"
#include "train/errors.h"
#include "train/faults.h"
#include "train/inheritance.h"
#include "train/learner.h"
#include "train/pace.h"
#include "train/preflight.h"
#include "train/previews.h"
#include "train/saver.h"
#include "train/summary.h"
#include "train/validator.h"

#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

namespace burnish {
namespace {

std::vector<ExampleMetrics> describeExamples(const std::vector<Example>& examples, const std::vector<float>& errors,
                                             const NoiseSchedule& schedule) {
    std::vector<ExampleMetrics> metrics(examples.size());
    for (size_t place = 0; place < examples.size(); ++place)
        metrics[place] = {examples[place].picture,
                          static_cast<float>(examples[place].time * timestepSpan / schedule.timeSpan()), errors[place]};
    return metrics;
}

class Trainer {
public:
    Trainer(const PreparedRun& run, Feed& feed, const Validator& validator, HeldRun& held, Inheritance inheritance,
            bool attended, Crew& crew, Channel& channel)
        : m_run(run), m_recipe(run.recipe), m_held(held), m_channel(channel), m_crew(crew), m_feed(feed),
          m_validator(validator), m_learner(*run.model, m_recipe, run.groups, std::move(inheritance.state),
                                            inheritance.scaler, run.lpips.get(), crew.collective()),
          m_changes(std::move(inheritance.changes)), m_previews(run, held),
          m_saver(held, *run.model, m_recipe.save.keep, attended, std::move(inheritance.readLock), channel),
          m_step(run.stepsDone), m_position(run.position), m_changed(inheritance.changed),
          m_newData(inheritance.newData) {
        channel.setRelay([this](bool paused) {
            if (paused)
                m_saver.check();
            m_held.lock().publishPhase(paused ? Holder::Phase::Paused : Holder::Phase::Training);
            return m_held.lock().takeCommand();
        });
    }

    ~Trainer() { m_channel.setRelay({}); }
    Trainer(const Trainer&) = delete;
    Trainer& operator=(const Trainer&) = delete;

    RunEnded trainTo(int64_t lastStep, const std::string& summary) {
        m_channel.post(RunStarted{m_held.folder().root, m_run.schedule.totalSteps, summary, m_previews.list(),
                                  m_held.metrics().steps(), m_dataFingerprint, m_held.metrics().firstValLoss(),
                                  readScoreHistory(m_held.folder()), std::make_shared<Dataset>(m_run.dataset)});
        try {
            if (!m_previews.postSaved(m_step, m_channel))
                preview();
            while (m_step < lastStep) {
                checkIn();
                m_saver.check();
                step(lastStep);
                if (m_step == m_run.schedule.totalSteps)
                    requireAChange();
                if (m_step == lastStep || isSaveDue() || isBestYet()) {
                    validate(); // So that the checkpoints can be compared.
                    save(m_step == lastStep ? &Saver::saveNow : &Saver::saveInBackground);
                }
                preview();
            }
            checkIn();
        } catch (const StopRequested&) {
            saveNow();
        } catch (const SaveAbandoned&) {
            throw;
        } catch (...) {
            saveWhatRemains(currentError());
            throw;
        }
        if (m_validation && !std::isfinite(m_validation->loss))
            throw divergence(concat("val_loss is not finite at step ", m_step));
        return {m_step, m_step == m_run.schedule.totalSteps ? Ending::Finished : Ending::Stopped};
    }

private:
    // The step and the position advance only once the update is made, so a failure leaves the last step's state.
    void step(int64_t lastStep) {
        const Stopwatch stopwatch;
        const int64_t number = m_step + 1;
        const Feed::Batch batch = m_feed.take(number, m_position);
        if (number < lastStep && !m_run.model->device().is_cpu()) // A CPU has no core to spare for it.
            m_feed.prefetch(number + 1, batch.next);
        const double rateFactor = m_run.schedule.factorAt(number);
        m_crew.deal(number, batch.examples, rateFactor);
        const Learner::Outcome outcome = m_learner.learn(number, batch.examples, rateFactor);
        m_step = number;
        m_position = batch.next;
        m_validation.reset();
        m_changed |=
            std::ranges::any_of(outcome.groups, [](const GroupMetrics& group) { return group.updateRatio > 0; });

        StepMetrics metrics{m_step, outcome.loss.loss, m_run.schedule.rateAt(m_step, m_recipe.groups),
                            stopwatch.seconds(), outcome.skipped()};
        metrics.communicationSeconds = m_crew.takeSecondsWaited();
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
        m_pace.recordStep(metrics.seconds);
        m_channel.post(
            StepFinished{metrics, m_pace.forecast(lastStep - m_step, m_previews.roundsBetween(m_step, lastStep))});
    }

    const std::optional<Validation>& validate() {
        if (m_validator.isOn() && !m_validation) {
            m_channel.post(StageReached{"Measuring val_loss"});
            const Stopwatch stopwatch;
            m_validation = m_validator.measure();
            m_pace.recordValidation(stopwatch.seconds(), m_recipe.validate.everySteps);
        }
        return m_validation;
    }

    void requireAChange() const {
        if (m_changed)
            return;
        throw Error(ErrorKind::Divergence,
                    concat("No weight has changed in ", counted(m_step, "step"), ", so there is nothing to save",
                           m_lastFault.empty() ? "" : ": ", m_lastFault, "."),
                    m_lastFault.empty() && !m_learner.scaler()
                        ? "Raise `lr` or `optimizer.clip`, or lower `optimizer.epsilon`."
                        : "Check the model, or try `precision: fp32`. In fp16, the first steps are often skipped.");
    }

    void preview() {
        if (m_previews.areDueAt(m_step))
            m_pace.recordPreviews(m_previews.draw(m_step, m_channel));
    }

    void checkIn() {
        m_channel.checkIn([this](const Errand& errand) { runErrand(errand); });
    }

    void runErrand(const Errand& errand) {
        if (errand.kind == Errand::Kind::Save)
            saveAsAsked();
        else if (errand.kind == Errand::Kind::AddPrompt)
            addPrompt(errand.prompt);
        else if (m_previews.list().empty())
            m_channel.post(NoticeGiven{"The run has no previews to draw. Add a prompt."});
        else if (m_previews.areDrawnAt(m_step))
            m_channel.post(NoticeGiven{concat("The previews of step ", m_step, " are drawn already.")});
        else
            m_previews.draw(m_step, m_channel);
    }

    void saveAsAsked() {
        if (!hasUnsavedSteps()) {
            m_channel.post(
                NoticeGiven{"No step has been made since the last checkpoint, so there is nothing to save."});
            return;
        }
        validate();
        save(&Saver::saveInBackground);
    }

    void addPrompt(const std::string& prompt) {
        try {
            m_held.addPrompt(prompt);
        } catch (const Error& error) {
            m_channel.post(NoticeGiven{"The prompt was not added. " + error.withRemedy()});
            return;
        }
        m_recipe.preview.prompts.push_back(prompt);
        m_previews.add(prompt);
        m_channel.post(PromptAdded{prompt});
        m_previews.draw(m_step, m_channel);
    }

    bool isSaveDue() const {
        const SaveSettings& save = m_recipe.save;
        return (save.everySteps > 0 && m_step % save.everySteps == 0) ||
               (save.everyEpochs > 0 && m_position.place == 0 && m_position.epoch % save.everyEpochs == 0) ||
               (save.everyMinutes > 0 && m_sinceSave.seconds() >= 60 * save.everyMinutes);
    }

    bool isBestYet() const {
        return m_recipe.save.best && m_recipe.validate.holdOut > 0 && m_changed && m_validation &&
               m_validation->loss <= m_validator.lowestIn(m_held.metrics().steps());
    }

    // Skipped steps change nothing, so the weights are lost only if they are the cause.
    bool areWeightsSound() {
        const std::optional<Validation>& now = validate();
        return m_changed && now && now->loss < 2 * m_held.metrics().firstValLoss().value_or(0);
    }

    void save(void (Saver::*how)(Manifest, const SavedState&)) {
        m_sinceSave = {};
        const SavedState state = m_learner.state();
        (m_saver.*how)(manifestOf(state.weights), state);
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
            .adaptersOnly = std::ranges::all_of(weights | std::views::keys, isAdapterTensor),
            .recipe = toJson(m_recipe).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
            .changes = m_changes,
            .baseFingerprints = m_baseFingerprints,
            .dataFingerprint = m_dataFingerprint,
            .arithmetic = m_run.arithmetic,
            .scaler = m_learner.scaler(),
        };
        for (const auto& [name, layer] : m_run.model->trainableLayers())
            if (const auto& adapter = layer->adapter)
                manifest.adapters[name] = {adapter->rank(), adapter->alpha};
        return manifest;
    }

    bool hasUnsavedSteps() const { return m_step > std::max(m_run.stepsDone, m_saver.lastStep()); }

    void saveNow() {
        if (hasUnsavedSteps())
            save(&Saver::saveNow);
        m_saver.wait();
    }

    // After a failure, whose error is the one to report.
    void saveWhatRemains(const Error& error) {
        try {
            if (m_learner.isWhole() && hasUnsavedSteps() &&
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
    Recipe m_recipe; // With the prompts that are added on the way.
    HeldRun& m_held;
    Channel& m_channel;
    Crew& m_crew;
    Feed& m_feed;
    const Validator& m_validator;
    Learner m_learner;
    std::vector<Manifest::Change> m_changes;
    Previews m_previews;
    Saver m_saver;
    Pace m_pace;
    int64_t m_step;
    Position m_position;
    bool m_changed;
    bool m_newData;
    std::optional<Validation> m_validation; // Of this step, once it is measured.
    FaultTally m_faults;
    std::string m_lastFault;

    Fingerprints m_baseFingerprints = m_run.model->fingerprints();
    std::string m_dataFingerprint = m_run.dataset.fingerprint();
    Stopwatch m_sinceSave;
};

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
    if (run.stepsDone < totalSteps) {
        summary = concat(describeStart(outset), describeTraining(run), "\n",
                         reviewForecast(forecast, run.recipe, held.folder().root, channel));
        const std::string encoding = feed.prepare(lastStep, crew);
        summary += concat(
            "\n", requireGroupsCanLearn(run, feed.take(run.stepsDone + 1, run.position).examples.front(), channel),
            encoding);
    }
    const Validator validator(run, run.stepsDone < totalSteps ? feed.probes() : std::vector<Example>());
    if (run.stepsDone == 0 && validator.isOn()) {
        channel.reach("Measuring val_loss");
        held.metrics().begin(validator.measure().loss);
    }

    for (const fs::path& folder : held.begin({outset.record, run.recipe, run.dataset}, run.stepsDone))
        channel.post(NoticeGiven{concat("The damaged checkpoint has been moved to ", folder, ".")});
    outset.checkpoint.reset(); // Its read lock is now the trainer's alone.
    return Trainer(run, feed, validator, held, std::move(inheritance), request.attended, crew, channel)
        .trainTo(lastStep, summary);
}

// What the run held in the cache may now go, and later work in this process must not inherit its kernels.
struct TidyAtEnd {
    Cache cache;

    ~TidyAtEnd() {
        cache.trim();
        chooseKernels(/*deterministic=*/true, /*tf32=*/false);
    }
};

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
    const auto* failed = std::get_if<RunFailed>(&last);
    crew.dismiss(failed != nullptr ? std::optional(failed->error) : std::nullopt);
    channel.post(std::move(last));
}

} // namespace burnish
