#include "train/channel.h"

#include <utility>

namespace burnish {
namespace {

constexpr std::chrono::milliseconds pollInterval(200);

} // namespace

void Channel::give(const Command& command) {
    const std::scoped_lock lock(m_mutex);
    if (const auto* answer = std::get_if<Answer>(&command)) {
        m_answer = *answer;
    } else if (const auto* trainerCommand = std::get_if<TrainerCommand>(&command)) {
        m_trainerCommands.push_back(*trainerCommand);
    } else {
        m_wish = m_wish == Request::Stop ? m_wish : std::get<Request>(command);
        m_wishIsNew = true;
    }
    m_commandGiven.notify_all();
}

void Channel::leave() {
    const std::scoped_lock lock(m_mutex);
    m_left = true;
    m_commandGiven.notify_all();
}

std::vector<Event> Channel::takeEvents() {
    const std::scoped_lock lock(m_mutex);
    return std::exchange(m_events, {});
}

void Channel::interrupt(Error error) {
    const std::scoped_lock lock(m_mutex);
    m_interruption = std::move(error);
    m_commandGiven.notify_all();
}

bool Channel::isStopping() {
    pollRelay();
    const std::scoped_lock lock(m_mutex);
    return m_wish == Request::Stop || m_left;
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
        const bool asked = std::exchange(m_wishIsNew, false);
        if (m_interruption)
            throw Interruption(*m_interruption);
        if (m_wish == Request::Stop || m_left)
            throw StopRequested();
        const bool wasPaused = std::exchange(m_paused, m_wish == Request::Pause);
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
            m_commandGiven.wait_for(lock, pollInterval);
        } else {
            return;
        }
    }
}

void Channel::reportProgress(std::string activity, int64_t done, int64_t total) {
    poll();
    // Nobody can read a hundred thousand of them.
    if (activity == m_activity && m_sinceReport.seconds() < 0.02)
        return;
    m_activity = activity;
    m_sinceReport = {};
    post(StageReached{std::move(activity), done, total});
}

Answer Channel::ask(Event question, std::optional<std::chrono::seconds> patience) {
    post(std::move(question));
    const auto asked = std::chrono::steady_clock::now();
    while (!patience || std::chrono::steady_clock::now() - asked < *patience) {
        pollRelay();
        std::unique_lock lock(m_mutex);
        if (m_commandGiven.wait_for(lock, pollInterval, [&] { return m_answer || m_left; }))
            return std::exchange(m_answer, std::nullopt).value_or(Answer{.goOn = false});
    }
    return {};
}

std::optional<Command> Channel::awaitCommand() {
    std::unique_lock lock(m_mutex);
    m_commandGiven.wait_for(lock, pollInterval,
                            [&] { return m_wishIsNew || m_answer || !m_trainerCommands.empty() || m_left; });
    if (!m_trainerCommands.empty()) {
        TrainerCommand trainerCommand = std::move(m_trainerCommands.front());
        m_trainerCommands.pop_front();
        return trainerCommand;
    }
    if (std::exchange(m_wishIsNew, false))
        return m_wish;
    if (m_answer)
        return *std::exchange(m_answer, std::nullopt);
    if (m_left)
        throw StopRequested();
    return std::nullopt;
}

void Channel::pollRelay() {
    while (const auto command = m_relay ? m_relay(m_paused) : std::nullopt) {
        give(*command);
        if (!std::holds_alternative<TrainerCommand>(*command)) // Only those can be several.
            return;
    }
}

} // namespace burnish
