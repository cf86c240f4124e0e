#include "ui/train/run_view_model.h"

#include "core/text.h"
#include "remote/machine.h"
#include "runs/recommendation.h"
#include "session/display_text.h"
#include "session/setup_queries.h"
#include "ui/qt_conversions.h"

namespace burnish {
namespace {

struct Listing {
    std::vector<int64_t> checkpoints;
    std::vector<int64_t> samples;
    Recipe recipe;
    std::optional<int64_t> recommendedStep;
};

Listing list(const RunFolder& run) {
    Listing listing{.recipe = storedRecipe(run.root)};
    for (const auto& [step, folder] : run.checkpoints())
        listing.checkpoints.push_back(step);
    for (const auto& [step, folder] : run.sampleFolders())
        if (isFile(run.sample(step, 0)))
            listing.samples.push_back(step);
    if (const std::optional<Recommendation> recommended = recommendCheckpoint(run))
        listing.recommendedStep = recommended->step;
    return listing;
}

} // namespace

RunViewModel::RunViewModel(RunController& controller) : m_controller(&controller) {
    connect(&controller, &RunController::sessionStarted, this, &RunViewModel::clear);
    connect(&controller, &RunController::stateChanged, this, &RunViewModel::statusChanged);
    connect(&controller, &RunController::replayed, this, &RunViewModel::replay);
    connect(&controller, &RunController::eventReceived, this,
            [this](const Event& event) { std::visit([this](const auto& each) { apply(each); }, event); });
}

bool RunViewModel::isOutOfReach() const {
    return !m_machine.isEmpty() && m_failure && m_failure->isAbout(machineKey);
}

bool RunViewModel::isResumable() const {
    return (isOutOfReach() && hasStarted()) ||
           (hasEnded() && m_history.lastStep() < m_history.totalSteps() &&
            std::ranges::count(m_history.marks(), Mark::Kind::Checkpoint, &Mark::kind) > 0);
}

QString RunViewModel::status() const {
    const RunState state = m_controller->state();
    if (hasEnded())
        return m_activity;
    if (state == RunState::Paused || (state == RunState::Waiting && hasStarted()))
        return tr("Paused");
    if (state == RunState::Idle)
        return tr("Opening");
    return state == RunState::Stopping ? tr("Stopping") : m_activity;
}

void RunViewModel::listFolder() {
    if (!hasStarted())
        return;
    m_listing.start([run = RunFolder{m_history.folder}](const auto&) { return list(run); },
                    [this](const Listing& listing) {
                        m_history.setMarks(Mark::Kind::Checkpoint, listing.checkpoints);
                        m_samples.setCheckpoints(listing.checkpoints);
                        for (const int64_t step : listing.samples) {
                            m_history.add(SampleReady{.step = step});
                            m_samples.addStep(step);
                        }
                        m_history.recipe = listing.recipe;
                        m_history.recommendedStep = listing.recommendedStep;
                        emit listed();
                        emit m_chartState.overlaysChanged();
                        emit m_chartState.changed();
                    });
}

void RunViewModel::clear() {
    emit aboutToClear();
    m_listing.cancel();
    m_history = {};
    m_chartState.restart();
    m_samples.restart({});
    m_forecast.reset();
    m_failure.reset();
    m_machine.clear();
    emit cleared();
    setActivity(tr("Starting"));
    emit progressChanged();
}

void RunViewModel::replay(std::span<const StepMetrics> steps) {
    for (const StepMetrics& metrics : steps)
        m_history.add(metrics);
    emit m_chartState.pointsAdded();
    emit progressChanged();
}

void RunViewModel::setActivity(const QString& activity) {
    if (std::exchange(m_activity, activity) != activity)
        emit statusChanged();
}

void RunViewModel::showTraining() {
    setActivity(m_machine.isEmpty() ? tr("Training") : tr("Training on %1").arg(m_machine));
}

void RunViewModel::log(const std::string& line, Severity severity) {
    emit logged(toSentence(line), severity);
}

void RunViewModel::apply(const DeviceChosen& device) {
    log(describe(device));
}

void RunViewModel::apply(const StageReached& stage) {
    setActivity(toSentence(describe(stage)));
}

void RunViewModel::apply(const NoticeGiven& given) {
    if (std::holds_alternative<notices::ConnectionLost>(given.notice.value())) {
        m_forecast.reset();
        setActivity(tr("Connection lost"));
    }
    log(describe(given.notice), isWarning(given.notice) ? Severity::Warning : Severity::Plain);
}

void RunViewModel::apply(const ResumeChangesFound& changes) {
    for (const std::string& line : describe(changes))
        log(line);
    setActivity(tr("Waiting for your answer"));
}

void RunViewModel::apply(const RunStarted& start) {
    m_history = RunHistory(start);
    m_forecast.reset(); // Only the steps since a resume tell how fast it goes now.
    m_chartState.restart();
    m_samples.restart(start);
    listFolder();
    emit started(start.sampleSlots);
    log(start.summary);
    showTraining();
    emit progressChanged();
}

void RunViewModel::apply(const StepFinished& step) {
    if (const auto warning = m_history.add(step.metrics))
        log(concat("At step ", step.metrics.step, ". ", describe(*warning)), Severity::Warning);
    m_forecast = step.forecast;
    showTraining();
    emit m_chartState.pointsAdded();
    emit progressChanged();
}

void RunViewModel::apply(const SampleReady& sample) {
    m_history.add(sample);
    m_samples.add(sample);
    emit m_chartState.pointsAdded();
    emit sampled(sample);
}

void RunViewModel::apply(const PromptAdded& added) {
    const SampleSlot slot{.prompt = added.prompt, .isOwn = true, .references = added.references};
    m_samples.addPrompt(slot);
    emit promptAdded(slot);
    log(describe(added));
}

void RunViewModel::apply(const CheckpointSaved& checkpoint) {
    CheckpointSaved brief = checkpoint; // The page names the run, and a whole path would fill the log.
    brief.folder = checkpoint.folder.lexically_relative(m_history.folder);
    log(describe(brief));
    listFolder();
}

void RunViewModel::apply(const SaveFailed& failed) {
    log(concat("Step ", failed.step, " could not be saved. ", failed.error.problem()), Severity::Error);
}

void RunViewModel::apply(const RunMoved& move) {
    m_history.folder = move.folder;
    m_samples.setFolder(move.folder);
    log(describe(move));
    emit moved();
    emit statusChanged();
}

void RunViewModel::apply(const RunDetached& detached) {
    m_machine = toQt(detached.machine);
    log(describe(detached));
}

void RunViewModel::apply(const RunEnded& ending) {
    m_history.isOver = true;
    setActivity(toQt(describe(ending)));
    emit m_chartState.changed();
}

void RunViewModel::apply(const RunFailed& failed) {
    m_history.isOver = true;
    m_failure = failed.error;
    log(failed.error.withRemedy(), Severity::Error);
    setActivity(isOutOfReach() ? tr("Out of reach") : tr("Failed"));
    emit m_chartState.changed();
}

} // namespace burnish
