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

// With RunEnded or RunFailed.
void recordEnd(QueuedRun& run, const Event& last, bool keepsFolder) {
    if (const auto* ended = std::get_if<RunEnded>(&last)) {
        const auto stopped = keepsFolder ? QueuedRun::State::Started : QueuedRun::State::Waiting;
        run.state = ended->ending == Ending::Finished ? QueuedRun::State::Finished : stopped;
        run.outcome = describe(*ended);
    } else {
        run.state = QueuedRun::State::Failed;
        run.outcome = std::get<RunFailed>(last).error.withRemedy();
    }
    if (!keepsFolder)
        run.folder.clear();
}

bool isStop(const Event& event) {
    const auto* ended = std::get_if<RunEnded>(&event);
    return ended != nullptr && ended->ending == Ending::Stopped;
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
    const auto run =
        std::ranges::find_if(m_runs, [this](const QueuedRun& each) { return isUnfinished(each) && !isRemote(each); });
    m_running = run != m_runs.end();
    return m_running ? std::optional<size_t>(run - m_runs.begin()) : std::nullopt;
}

QueueScheduler::Location QueueScheduler::locate(size_t row, const fs::path& newFolder) const {
    const RunFolder run{m_runs.at(row).folder};
    if (!run.root.empty() && isRun(run.root))
        return {run.root, summariseRun(run).status};
    if (m_runs[row].state == QueuedRun::State::Started && !run.root.empty() && isFile(run.remoteLink()))
        return {run.root, RunStatus::Training}; // It waits on another machine.
    fs::path folder = newFolder;                // Another row may have this name with nothing on disk.
    for (int number = 2; std::ranges::count(m_runs, folder, &QueuedRun::folder) > 0 || fs::exists(folder); ++number)
        folder = concat(newFolder, "-", number);
    return {folder, std::nullopt};
}

QueueScheduler::Job QueueScheduler::start(size_t row, const Location& location) {
    QueuedRun& run = m_runs.at(row);
    run.state = QueuedRun::State::Started;
    run.outcome.clear();
    m_current = run.folder = location.folder;
    m_remote.erase(run.folder);
    m_keepsFolder = location.status.has_value();
    if (location.status == RunStatus::Finished) {
        markFinished(std::exchange(m_current, {}));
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
    if (std::holds_alternative<RunEnded>(event) || std::holds_alternative<RunFailed>(event)) {
        m_running = m_running && !isStop(event);
        recordEnd(*find(std::exchange(m_current, {})), event, m_keepsFolder);
    } else if (const auto* detached = std::get_if<RunDetached>(&event)) {
        find(std::exchange(m_current, {}))->folder = detached->folder;
        m_remote.insert(detached->folder);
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

bool QueueScheduler::applySynced(const fs::path& folder, const Event& last, bool keepsFolder) {
    QueuedRun* run = find(folder);
    m_remote.erase(folder);
    if (run == nullptr || folder == m_current)
        return false;
    m_running = m_running && !isStop(last);
    recordEnd(*run, last, keepsFolder);
    return true;
}

bool QueueScheduler::markFinished(const fs::path& folder) {
    QueuedRun* run = find(folder);
    if (run == nullptr || run->state != QueuedRun::State::Started || folder == m_current || isRemote(*run))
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

bool QueueScheduler::isRemote(const QueuedRun& run) const {
    return run.state == QueuedRun::State::Started && run.folder != m_current && m_remote.contains(run.folder);
}

} // namespace burnish
