#include "remote/mirror.h"

#include "core/hash.h"
#include "core/text.h"
#include "remote/inputs.h"
#include "remote/other_jobs.h"
#include "runs/checkpoint_retention.h"
#include "runs/locked_run.h"
#include "runs/metrics.h"

#include <ranges>

namespace burnish {
namespace {

constexpr int maxDownloadAttempts = 3;
constexpr double reconnectSeconds = 2;
constexpr double stopPatienceSeconds = 10;

int64_t lastStepIn(const RunFolder& run) {
    const std::vector<StepMetrics> steps = readMetrics(run.metrics());
    return steps.empty() ? 0 : steps.back().step;
}

} // namespace

void Mirror::BackgroundDownload::start(std::function<void(const CancelCheck&)> work) {
    std::packaged_task<void(std::stop_token)> task([work = std::move(work)](const std::stop_token& stop) {
        work([&] {
            if (stop.stop_requested())
                throw StopRequested();
        });
    });
    result = task.get_future();
    thread = std::jthread(std::move(task));
}

// A file may be pruned or deleted there while it is fetched, which the next poll shows.
bool Mirror::BackgroundDownload::collect() {
    if (!isBusy() || result.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
        return false;
    try {
        result.get();
    } catch (const Unreachable&) {
        throw;
    } catch (const Error&) {
        if (++failures < maxDownloadAttempts)
            return false;
        failures = 0;
        throw;
    }
    failures = 0;
    return true;
}

Mirror::Mirror(RunFolder run, std::unique_ptr<Connection> connection, Prompts prompts, Mode mode, Channel& channel)
    : m_run(std::move(run)), m_prompts(prompts), m_mode(mode), m_channel(&channel),
      m_lock(std::make_unique<RunLock>(m_run)), m_link(readLink(m_run).value()), m_connection(std::move(connection)),
      m_savedStep(m_link.startStep) {
    if (m_connection)
        m_connection->setPoll([&channel] { channel.throwIfDetached(); });
    if (mode == Mode::BeforeResume || m_link.isStopping)
        m_commands.emplace_back(Request::Stop);
}

Event Mirror::follow() {
    if (m_link.hasStarted)
        openTail({});
    while (true) {
        try {
            if (!m_connection)
                connect();
            if (poll())
                return finish();
            takeCommands();
        } catch (const Unreachable& cause) {
            disconnect();
            if (m_mode == Mode::Background)
                throw;
            awaitReconnection(cause);
        }
    }
}

Downloads Mirror::downloads() const {
    const JobFolder job = m_connection->folder().job(m_link.id);
    return {&m_connection->ssh(), job, job.run(m_link.runName), m_run};
}

std::string Mirror::activity() const {
    return concat(m_link.hasStarted ? "Training on " : "Getting ready on ", m_link.machine.name());
}

std::string Mirror::withMirrorPaths(const std::string& text) const {
    return QByteArray::fromStdString(text).replace(downloads().there.root.c_str(), m_run.root.c_str()).toStdString();
}

void Mirror::connect() {
    m_channel->post(StageReached{concat(m_sinceLost ? "Reconnecting to " : "Connecting to ", m_link.machine.name())});
    m_connection = std::make_unique<Connection>(m_link.machine, m_prompts, [this] { m_channel->throwIfDetached(); });
    if (std::exchange(m_sinceLost, {}))
        m_channel->notify(notices::Reconnected{m_link.machine.name()});
    m_channel->post(StageReached{activity()});
}

void Mirror::disconnect() {
    m_samples = {};
    m_checkpoints = {};
    m_connection.reset();
    m_wantsSamples = true;
}

// A stop ends the wait, so that the run can be resumed elsewhere.
void Mirror::awaitReconnection(const Error& cause) {
    if (!m_sinceLost) {
        m_sinceLost.emplace();
        m_channel->notify(notices::ConnectionLost{cause});
    }
    for (const Stopwatch waited; waited.seconds() < reconnectSeconds; takeCommands()) {
        if (!m_userHasStopped || m_sinceLost->seconds() < stopPatienceSeconds)
            continue;
        m_link.isStopping = true;
        writeLink(m_run, m_link);
        throw failure(cause.problem() + " The run may still be training there, until a window can tell it to stop.",
                      "Resume the run to try that machine again, or choose other devices or another machine first.")
            .about({machineKey});
    }
}

void Mirror::takeCommands() {
    const auto add = [this](const Command& command) {
        m_commands.push_back(command);
        m_userHasStopped |= isStop(command);
    };
    if (const std::optional<Command> command = m_channel->awaitCommand())
        add(*command);
    while (const std::optional<Command> command = m_lock->takeCommand())
        add(*command);
    if (!isFile(m_run.remoteLink()))
        throw failure(concat(m_run.root, " has been moved or deleted. The run goes on at ", m_link.machine.name(), "."),
                      "Open or resume it at its new place.");
}

// Returns whether the job has ended and everything is home.
bool Mirror::poll() {
    const std::optional<uint64_t> metricsBytes =
        m_link.hasStarted ? std::optional(stampOf(m_run.metrics()).bytes) : std::nullopt;
    JobStatus status =
        m_connection->call(PollJob{m_link.id, m_link.runName, m_eventBytes, metricsBytes, m_commands,
                                   m_checkpoints.isBusy() ? std::optional(m_fetchedStep) : std::nullopt});
    m_commands.clear();
    m_eventBytes = status.eventBytes;
    if (!status.metrics.empty())
        File(m_run.metrics(), File::Mode::Update).write(*metricsBytes, status.metrics);
    if (m_tail)
        m_tail->postSteps();
    relay(status.events);
    const bool isAlive = status.isAlive;
    if (status.hasRun || !isAlive) {
        m_wantsSamples |= status.recipe != m_status.recipe || isAlive != m_status.isAlive;
        m_status = std::move(status);
    }
    if (!m_status.hasRun || !m_started)
        return !isAlive;
    if (!m_link.hasStarted) {
        start();
        return false;
    }
    syncSamples();
    syncCheckpoints(isAlive);
    return !isAlive && !m_samples.isBusy() && !m_checkpoints.isBusy();
}

// A client that attaches gets all events so far, of which old stages and settled questions are left out.
void Mirror::relay(const std::vector<JobEvent>& events) {
    for (auto event = events.begin(); event != events.end(); ++event) {
        const auto isFollowedBy = [&]<class... Kinds>() {
            return std::any_of(event + 1, events.end(),
                               [](const JobEvent& later) { return (std::holds_alternative<Kinds>(later) || ...); });
        };
        const auto show = [this](Event shown, bool isCurrent) {
            if (m_mode == Mode::Watch && isCurrent)
                m_channel->post(std::move(shown));
        };
        const auto isOpen = [&] { return !isFollowedBy.operator()<RunContinued, RunEnded, RunFailed>(); };
        if (const auto* stage = std::get_if<StageReached>(&*event)) {
            show(*stage, !isFollowedBy.operator()<StageReached, JobStarted>());
        } else if (const auto* device = std::get_if<DeviceChosen>(&*event)) {
            show(DeviceChosen{concat(device->name, " on ", m_link.machine.name()), device->reason}, true);
        } else if (const auto* notice = std::get_if<notices::Relayed>(&*event)) {
            show(NoticeGiven{notices::Relayed{withMirrorPaths(notice->text), notice->isWarning}}, true);
        } else if (const auto* changes = std::get_if<ResumeChangesFound>(&*event)) {
            show(*changes, isOpen() || m_prompts == Prompts::InTerminal);
        } else if (const auto* unsaved = std::get_if<SaveFailed>(&*event)) {
            show(SaveFailed{unsaved->step, errorOn(m_link.machine, unsaved->error)}, isOpen());
            m_lock->publishSaveError(errorOn(m_link.machine, unsaved->error).problem());
        } else if (std::holds_alternative<RunPaused>(*event)) {
            show(RunPaused(), m_isPaused = isOpen());
        } else if (std::holds_alternative<RunContinued>(*event)) {
            show(RunContinued(), true);
            m_isPaused = false;
            m_lock->publishSaveError("");
        } else if (const auto* started = std::get_if<JobStarted>(&*event)) {
            m_started = *started;
        } else if (const auto* saved = std::get_if<StepSaved>(&*event)) {
            m_savedStep = saved->step;
        } else if (const auto* ended = std::get_if<RunEnded>(&*event)) {
            m_end = *ended;
        } else if (const auto* failed = std::get_if<RunFailed>(&*event)) {
            m_end = RunFailed{errorOn(m_link.machine, failed->error)};
        } else {
            m_wantsSamples = true;
        }
    }
    if (m_link.hasStarted)
        m_lock->publishPhase(m_isPaused ? Holder::Phase::Paused : Holder::Phase::Training);
}

// run.yaml comes last, because it makes the folder a run.
void Mirror::start() {
    const CancelCheck poll = [this] { m_channel->throwIfDetached(); };
    for (const fs::path& folder : rewindRun(m_run, m_link.startStep))
        m_channel->notify(notices::CheckpointMovedAside{.folder = folder, .isDamaged = true});
    downloads().fetchStart(poll);
    for (const auto& [source, folder] : m_link.generated)
        downloads().fetchGenerated(source, folder, poll);
    m_link.hasStarted = true;
    storeRecipe(m_status.recipe);
    openTail(withMirrorPaths(m_started->summary));
    if (m_mode == Mode::Background)
        m_channel->post(StageReached{activity()});
    m_lock->publishPhase(Holder::Phase::Training);
}

void Mirror::openTail(const std::string& summary) {
    if (m_mode == Mode::Watch)
        m_tail.emplace(m_run, *m_channel, summary);
}

void Mirror::storeRecipe(const std::string& recipe) {
    if (!isFile(m_run.record()) || readFile(m_run.record(), UINT32_MAX) != m_status.record)
        writeDurably(m_run.record(), m_status.record);
    if (const std::string hash = Hasher().add(recipe).hex(); m_link.recipeHash != hash) {
        RecipeDraft draft;
        draft.addText(recipe, "The recipe on " + m_link.machine.name());
        requireKnownInputs(draft, m_link);
        m_link.recipeHash = hash;
        writeDurably(m_run.recipe(), recipe);
        writeLink(m_run, m_link);
    }
}

void Mirror::syncSamples() {
    if (m_samples.collect()) {
        storeRecipe(m_samplesRecipe);
        if (m_tail)
            m_tail->postSamples();
    }
    if (!m_samples.isBusy() && (std::exchange(m_wantsSamples, false) || m_samples.failures > 0)) {
        m_samplesRecipe = m_status.recipe;
        m_samples.start([from = downloads()](const CancelCheck& poll) { from.fetchSamples(poll); });
    }
}

// The newest first, since a resume needs that one.
std::optional<int64_t> Mirror::nextCheckpoint(bool isAlive) const {
    for (const HostCheckpoint& each : m_status.checkpoints | std::views::reverse) {
        const bool isDue =
            !isAlive || (each.step <= m_savedStep && (each.adaptersOnly || each.isPinned || m_link.fetchesAll));
        if (isDue && !m_link.fetched.contains(each.step) && !m_damaged.contains(each.step) &&
            !isFolder(m_run.checkpoint(each.step)))
            return each.step;
    }
    return std::nullopt;
}

void Mirror::syncCheckpoints(bool isAlive) {
    try {
        if (m_checkpoints.collect())
            listCheckpoint();
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Damage)
            throw;
        m_damaged.emplace(m_fetchedStep, error);
        m_channel->notify(notices::CheckpointNotFetched{m_fetchedStep, error});
    }
    for (const HostCheckpoint& each : m_status.checkpoints) {
        if (each.isPinned && isFolder(m_run.checkpoint(each.step)) && !std::exchange(m_link.fetched[each.step], true)) {
            writePin(m_run.checkpoint(each.step), true);
            writeLink(m_run, m_link);
        }
        const bool waitsForEnd = !each.adaptersOnly && !each.isPinned && !m_link.fetchesAll && isAlive && !m_end;
        if (waitsForEnd && each.step == m_savedStep && each.step > m_link.startStep &&
            std::exchange(m_announcedStep, each.step) != each.step)
            m_channel->notify(notices::CheckpointOnMachine{m_link.machine.name(), each.step});
    }
    if (const std::optional<int64_t> step = m_checkpoints.isBusy() ? std::nullopt : nextCheckpoint(isAlive)) {
        if (std::exchange(m_fetchedStep, *step) != *step)
            m_checkpoints.failures = 0;
        if (!isAlive)
            m_channel->post(StageReached{concat("Fetching step ", *step, " from ", m_link.machine.name())});
        m_checkpoints.start([this, from = downloads(), step = *step, link = m_link](const CancelCheck& poll) {
            m_fetched = from.fetchCheckpoint(step, link, poll);
        });
    }
}

// The mirror prunes by itself, since the user's pins and notes are here.
void Mirror::listCheckpoint() {
    const fs::path folder = m_run.checkpoint(m_fetchedStep);
    m_link.fetched[m_fetchedStep] = readNotes(folder).pinned;
    writeLink(m_run, m_link);
    m_verifier.trust(folder, m_fetched);
    m_channel->post(CheckpointSaved{m_fetchedStep, folder, m_fetched.totalBytes(), m_fetched.changed});
    try {
        prune(m_run, readManifest(m_run.checkpoints().rbegin()->second), m_fetched.draft().resolveStored().save,
              m_verifier);
    } catch (const Error& error) {
        m_channel->notify(notices::TaskFailed{notices::Task::Prune, error});
    }
}

Event Mirror::ending() const {
    const std::string name = m_link.machine.name();
    if (m_end && m_status.exists)
        return *m_end;
    if (!m_status.exists)
        return RunFailed{failure(concat("The run is no longer on ", name, "."),
                                 "Resume it, and it goes on from the newest checkpoint that has come home.")};
    return RunFailed{
        failure(concat("The trainer on ", name, " has ended without saving, as after a restart or for lack of RAM.",
                       m_status.lastLogLine.empty() ? "" : " Its last message was: ", m_status.lastLogLine),
                "Resume the run from its newest checkpoint.")};
}

// As with a local run, a new one that has made no step leaves nothing behind.
Event Mirror::finish() {
    const auto last = m_damaged.find(m_status.checkpoints.empty() ? -1 : m_status.checkpoints.back().step);
    if (last != m_damaged.end() && m_mode != Mode::BeforeResume)
        throw failure(concat("The last checkpoint of ", m_run.root, " has not come home. ", last->second.problem()),
                      concat("Leave ", m_link.machine.name(),
                             " on, and resume the run. That fetches it again, or "
                             "goes on from the one before."));
    m_connection->call(ReleaseJob{m_link.id});
    m_homeNotice = {m_link.machine.name(), stopStaleJobs(*m_connection)};
    removeQuietly(downloads().staging());
    m_link.isSynced = true;
    writeLink(m_run, m_link);
    m_lock.reset();
    if (m_link.isNew && m_run.checkpoints().empty() && lastStepIn(m_run) <= m_link.startStep) {
        m_homeNotice->hasRun = false;
        removeFilesOfStart(m_run);
        removeIfUnstarted(m_run);
    }
    return ending();
}

} // namespace burnish
