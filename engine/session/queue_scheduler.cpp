#include "session/queue_scheduler.h"

#include "core/text.h"
#include "session/display_text.h"

#include <algorithm>
#include <cassert>

namespace burnish {
namespace {

bool isUnfinished(const QueuedRun& run) {
    return run.state == QueuedRun::State::Waiting || run.state == QueuedRun::State::Started;
}

} // namespace

int64_t QueueScheduler::unfinishedCount() const {
    return std::ranges::count_if(m_runs, isUnfinished);
}

void QueueScheduler::add(QueuedRun run) {
    const std::string name = run.name;
    for (int number = 2; std::ranges::count(m_runs, run.name, &QueuedRun::name) > 0; ++number)
        run.name = concat(name, "-", number);
    m_runs.push_back(std::move(run));
}

void QueueScheduler::remove(size_t row) {
    assert(!isTraining(row));
    m_runs.erase(m_runs.begin() + static_cast<ptrdiff_t>(row));
}

void QueueScheduler::retry(size_t row) {
    m_runs.at(row).state = QueuedRun::State::Waiting;
    m_runs.at(row).outcome.clear();
}

void QueueScheduler::clearEnded() {
    std::erase_if(m_runs, std::not_fn(isUnfinished));
}

void QueueScheduler::detach() {
    m_current.clear();
    m_running = false;
}

std::optional<size_t> QueueScheduler::next() {
    if (!m_running || isTraining())
        return std::nullopt;
    const auto run = std::ranges::find_if(m_runs, isUnfinished);
    m_running = run != m_runs.end();
    return m_running ? std::optional<size_t>(run - m_runs.begin()) : std::nullopt;
}

QueueScheduler::Location QueueScheduler::locate(size_t row, const fs::path& newFolder) const {
    if (const fs::path& folder = m_runs.at(row).folder; !folder.empty() && isRun(folder))
        return {folder, summariseRun({folder}).status};
    fs::path folder = newFolder; // Another row may have this name with nothing on disk.
    for (int number = 2; std::ranges::count(m_runs, folder, &QueuedRun::folder) > 0 || fs::exists(folder); ++number)
        folder = concat(newFolder, "-", number);
    return {folder, std::nullopt};
}

QueueScheduler::Job QueueScheduler::start(size_t row, const Location& location) {
    QueuedRun& run = m_runs.at(row);
    run.state = QueuedRun::State::Started;
    run.outcome.clear();
    m_current = run.folder = location.folder;
    m_keepsFolder = location.status.has_value();
    if (location.status == RunStatus::Finished) {
        end(QueuedRun::State::Finished, "Finished");
        return {};
    }
    if (location.status == RunStatus::Training)
        return RunFolder{run.folder};
    if (location.status)
        return TrainRequest{.from = run.folder};
    TrainRequest request{.folder = run.folder, .isNamedByFolder = true};
    request.draft.addText(run.recipe, "The queued recipe");
    return request;
}

bool QueueScheduler::apply(const Event& event) {
    if (!isTraining())
        return false;
    if (const auto* ended = std::get_if<RunEnded>(&event)) {
        m_running = m_running && ended->ending != Ending::Stopped;
        end(ended->ending == Ending::Finished ? QueuedRun::State::Finished : QueuedRun::State::Started,
            describe(*ended));
    } else if (const auto* failed = std::get_if<RunFailed>(&event)) {
        end(QueuedRun::State::Failed, failed->error.withRemedy());
    } else if (const auto* moved = std::get_if<RunMoved>(&event)) {
        find(m_current)->folder = moved->folder;
        m_current = moved->folder;
        m_keepsFolder = true;
    } else {
        m_keepsFolder |= std::holds_alternative<StepFinished>(event);
        return false;
    }
    return true;
}

bool QueueScheduler::markFinished(const fs::path& folder) {
    QueuedRun* run = find(folder);
    if (run == nullptr || run->state != QueuedRun::State::Started || folder == m_current)
        return false;
    run->state = QueuedRun::State::Finished;
    run->outcome = "Finished";
    return true;
}

bool QueueScheduler::setVerdict(const fs::path& folder, const RunEnded& ended, const std::string& verdict) {
    QueuedRun* run = find(folder);
    if (run == nullptr || run->state != QueuedRun::State::Finished || ended.ending != Ending::Finished)
        return false;
    run->outcome = concat(describe(ended), ". ", verdict);
    return true;
}

QueuedRun* QueueScheduler::find(const fs::path& folder) {
    const auto run = std::ranges::find(m_runs, folder, &QueuedRun::folder);
    return run == m_runs.end() ? nullptr : &*run;
}

void QueueScheduler::end(QueuedRun::State state, const std::string& outcome) {
    QueuedRun& run = *find(std::exchange(m_current, {}));
    run.state = state;
    run.outcome = outcome;
    if (!m_keepsFolder)
        run.folder.clear();
}

} // namespace burnish
