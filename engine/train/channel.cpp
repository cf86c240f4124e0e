#include "train/channel.h"

#include <utility>

namespace burnish {
namespace {

constexpr std::chrono::milliseconds pollInterval(200);

} // namespace

void Channel::send(const Command& command) {
    const std::scoped_lock lock(m_mutex);
    if (const auto* answer = std::get_if<Answer>(&command)) {
        m_answer = *answer;
    } else if (const auto* trainerCommand = std::get_if<TrainerCommand>(&command)) {
        m_trainerCommands.push_back(*trainerCommand);
    } else {
        m_request = m_request == Request::Stop ? m_request : std::get<Request>(command);
        m_requestIsNew = true;
    }
    m_commandSent.notify_all();
}

void Channel::detach() {
    const std::scoped_lock lock(m_mutex);
    m_detached = true;
    m_commandSent.notify_all();
}

std::vector<Event> Channel::takeEvents() {
    const std::scoped_lock lock(m_mutex);
    return std::exchange(m_events, {});
}

void Channel::interrupt(Error error) {
    const std::scoped_lock lock(m_mutex);
    m_interruption = std::move(error);
    m_commandSent.notify_all();
}

bool Channel::isStopping() {
    pollRelay();
    const std::scoped_lock lock(m_mutex);
    return m_request == Request::Stop || m_detached;
}

void Channel::throwIfStopping() {
    if (isStopping())
        throw StopRequested();
}

void Channel::post(Event event) {
    const std::scoped_lock lock(m_mutex);
    m_events.push_back(std::move(event));
}

void Channel::poll(const std::function<void(const TrainerCommand&)>& runCommand) {
    while (true) {
        pollRelay();
        std::unique_lock lock(m_mutex);
        const bool asked = std::exchange(m_requestIsNew, false);
        if (m_interruption)
            throw Interruption(*m_interruption);
        if (m_request == Request::Stop || m_detached)
            throw StopRequested();
        const bool wasPaused = std::exchange(m_paused, m_request == Request::Pause);
        if (m_paused && (asked || !wasPaused))
            m_events.emplace_back(RunPaused());
        if (wasPaused && !m_paused)
            m_events.emplace_back(RunContinued());

        if (!m_trainerCommands.empty() && runCommand) {
            const TrainerCommand trainerCommand = m_trainerCommands.front();
            lock.unlock();
            runCommand(trainerCommand);
            lock.lock();
            m_trainerCommands.pop_front();
        } else if (m_paused && m_trainerCommands.empty()) {
            m_commandSent.wait_for(lock, pollInterval);
        } else {
            return;
        }
    }
}

void Channel::reportProgress(std::string activity, int64_t done, int64_t total) {
    poll();
    // A stage may report a hundred thousand times, so all but its first report are throttled.
    if (std::exchange(m_reportedTotal, total) == total && done > 0 && m_sinceReport.seconds() < 0.02)
        return;
    m_sinceReport = {};
    post(StageReached{std::move(activity), done, total});
}

Answer Channel::ask(Event question, std::optional<std::chrono::seconds> timeout) {
    post(std::move(question));
    const auto asked = std::chrono::steady_clock::now();
    while (!timeout || std::chrono::steady_clock::now() - asked < *timeout) {
        pollRelay();
        std::unique_lock lock(m_mutex);
        if (m_commandSent.wait_for(lock, pollInterval, [&] { return m_answer || m_detached; }))
            return std::exchange(m_answer, std::nullopt).value_or(Answer{.proceed = false});
    }
    return {};
}

std::optional<Command> Channel::awaitCommand() {
    std::unique_lock lock(m_mutex);
    m_commandSent.wait_for(lock, pollInterval,
                           [&] { return m_requestIsNew || m_answer || !m_trainerCommands.empty() || m_detached; });
    if (!m_trainerCommands.empty()) {
        TrainerCommand trainerCommand = std::move(m_trainerCommands.front());
        m_trainerCommands.pop_front();
        return trainerCommand;
    }
    if (std::exchange(m_requestIsNew, false))
        return m_request;
    if (m_answer)
        return *std::exchange(m_answer, std::nullopt);
    if (m_detached)
        throw StopRequested();
    return std::nullopt;
}

void Channel::throwIfDetached() {
    const std::scoped_lock lock(m_mutex);
    if (m_detached)
        throw StopRequested();
}

void Channel::pollRelay() {
    while (const auto command = m_relay ? m_relay(m_paused) : std::nullopt) {
        send(*command);
        if (!std::holds_alternative<TrainerCommand>(*command)) // Only TrainerCommands queue up.
            return;
    }
}

} // namespace burnish
