#include "ui/remote/mirror_sync.h"

#include "remote/remote_run.h"

namespace burnish {
namespace {

constexpr int maxConnections = 8; // sshd refuses more than ten logins at once.
constexpr std::chrono::seconds firstRetry(2);
constexpr int maxRetryDoublings = 6;

} // namespace

MirrorSync::MirrorSync(RunLibrary& library, std::vector<const RunController*> controllers)
    : m_library(&library), m_controllers(std::move(controllers)) {
    m_poll.setInterval(200);
    connect(&m_poll, &QTimer::timeout, this, &MirrorSync::poll);
    connect(&library, &RunLibrary::listed, this, &MirrorSync::list);
    for (const RunController* controller : m_controllers) {
        connect(controller, &RunController::sessionStarted, this, &MirrorSync::poll);
        connect(controller, &RunController::eventReceived, this,
                [this, controller](const Event& event) { apply(controller->activeRun(), event, false); });
    }
}

std::vector<MirrorSync::Run> MirrorSync::runs() const {
    std::vector<Run> runs;
    runs.reserve(m_entries.size());
    for (const Entry& entry : m_entries)
        runs.push_back(entry.run);
    return runs;
}

void MirrorSync::setExpected(const std::vector<fs::path>& folders) {
    if (std::exchange(m_expected, folders) != folders)
        list();
}

void MirrorSync::list() {
    std::vector<fs::path> others = m_expected;
    for (const Entry& entry : m_entries)
        others.push_back(entry.run.folder);
    for (const RunSummary& run : m_library->runs())
        others.push_back(run.folder);
    m_listing.start([folder = m_library->folder(), others](const auto&) { return listRemoteRuns(folder, others); },
                    [this](const std::vector<RemoteRun>& runs) { setRuns(runs); });
}

// One that has just come home stays until its session has said how it ended.
void MirrorSync::setRuns(const std::vector<RemoteRun>& runs) {
    std::erase_if(m_entries, [&](const Entry& entry) {
        return std::ranges::count(runs, entry.run.folder, &RemoteRun::folder) == 0 && !entry.session &&
               !std::ranges::any_of(m_controllers, [&](const RunController* each) {
                   return each->isDetached() && each->activeRun() == entry.run.folder;
               });
    });
    for (const RemoteRun& run : runs) {
        if (const auto entry = find(run.folder); entry != m_entries.end())
            static_cast<RemoteRun&>(entry->run) = run;
        else
            m_entries.push_back({{run}});
    }
    if (m_entries.empty())
        m_poll.stop();
    else if (!m_poll.isActive())
        m_poll.start();
    emit listed();
}

std::vector<MirrorSync::Entry>::iterator MirrorSync::find(const fs::path& folder) {
    return std::ranges::find(m_entries, folder, [](const Entry& each) { return each.run.folder; });
}

bool MirrorSync::isWatched(const fs::path& folder) const {
    return std::ranges::count(m_controllers, folder, &RunController::activeRun) > 0;
}

void MirrorSync::poll() {
    std::vector<std::pair<fs::path, Event>> events;
    auto free =
        maxConnections - std::ranges::count_if(m_entries, [](const Entry& each) { return each.session != nullptr; });
    for (Entry& entry : m_entries) {
        const fs::path& folder = entry.run.folder;
        if (entry.session)
            for (Event& event : entry.session->takeEvents())
                events.emplace_back(folder, std::move(event));
        if (entry.session && isWatched(folder))
            leaveInBackground(std::move(entry.session));
        else if (!entry.session && !isWatched(folder) && entry.retry.hasExpired() && free-- > 0)
            entry.session = std::make_unique<Session>(std::bind_front(collectInBackground, RunFolder{folder}));
    }
    for (const auto& [folder, event] : events)
        apply(folder, event, true);
}

// `isOwn` is false for the events of a controller.
void MirrorSync::apply(const fs::path& folder, const Event& event, bool isOwn) {
    const auto* detached = std::get_if<RunDetached>(&event);
    auto entry = find(folder);
    if (detached != nullptr && !isOwn) {
        if (entry == m_entries.end())
            entry = m_entries.emplace(entry);
        *entry = {{{folder, detached->machine}}, std::move(entry->session)};
        list();
        return;
    }
    if (entry == m_entries.end())
        return;
    const bool hasEnded = std::holds_alternative<RunFailed>(event) || std::holds_alternative<RunEnded>(event);
    if (const auto* given = std::get_if<NoticeGiven>(&event))
        applyNotice(*entry, given->notice.value());
    else if (hasEnded || detached != nullptr)
        endSession(entry, event, isOwn);
    else if (std::holds_alternative<RunStarted>(event) || (isOwn && std::holds_alternative<StageReached>(event)))
        list(); // It may have started.
    if (isOwn && (hasEnded || std::holds_alternative<CheckpointSaved>(event)))
        m_library->refresh();
}

void MirrorSync::applyNotice(Entry& entry, const notices::Any& notice) {
    if (const auto* home = std::get_if<notices::EverythingHome>(&notice))
        entry.home = *home;
    else if (const auto* lost = std::get_if<notices::ConnectionLost>(&notice))
        entry.run.problem = lost->error;
    else if (std::holds_alternative<notices::Reconnected>(notice))
        entry.run.problem.reset();
    emit listed();
}

// A refused login is not tried again unasked, since hosts ban whoever repeats one.
void MirrorSync::endSession(std::vector<Entry>::iterator entry, const Event& last, bool isOwn) {
    if (entry->session && isOwn)
        leaveInBackground(std::move(entry->session));
    list();
    if (const std::optional<notices::EverythingHome> home = entry->home) {
        const fs::path folder = entry->run.folder;
        m_entries.erase(entry);
        emit synced(folder, last, *home);
    } else if (const auto* failure = std::get_if<RunFailed>(&last)) {
        entry->run.problem = failure->error;
        entry->retry = isOwn ? QDeadlineTimer(QDeadlineTimer::Forever) : QDeadlineTimer(firstRetry);
        if (isOwn && !failure->error.isAbout(machineKey))
            emit failed(failure->error);
    } else {
        entry->failures = entry->run.problem ? std::min(entry->failures + 1, maxRetryDoublings) : 0;
        entry->retry = QDeadlineTimer(firstRetry * (1 << entry->failures));
    }
}

} // namespace burnish
