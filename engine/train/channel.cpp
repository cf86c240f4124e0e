#include "train/channel.h"

#include <utility>

namespace burnish {
namespace {

constexpr std::chrono::milliseconds pollInterval(200);

} // namespace

void Channel::request(Request request) {
    const std::scoped_lock lock(m_mutex);
    if (m_wish != Request::Stop)
        m_wish = request;
    m_wishIsNew = true;
    m_commandGiven.notify_all();
}

void Channel::answer(Answer answer) {
    const std::scoped_lock lock(m_mutex);
    m_answer = std::move(answer);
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

void Channel::post(Event event) {
    const std::scoped_lock lock(m_mutex);
    m_events.push_back(std::move(event));
}

void Channel::checkIn() {
    for (bool paused = false;; paused = true) {
        if (const auto relayed = m_relay ? m_relay(paused) : std::nullopt)
            request(*relayed);
        std::unique_lock lock(m_mutex);
        const bool asked = std::exchange(m_wishIsNew, false);
        if (m_wish == Request::Stop || m_left)
            throw StopRequested();
        if (m_wish == Request::Train) {
            if (paused)
                m_events.emplace_back(RunContinued());
            return;
        }
        if (asked || !paused)
            m_events.emplace_back(RunPaused());
        m_commandGiven.wait_for(lock, pollInterval);
    }
}

void Channel::reach(std::string activity, int64_t done, int64_t total) {
    checkIn();
    post(StageReached{std::move(activity), done, total});
}

Answer Channel::ask(Event question, std::optional<std::chrono::seconds> patience) {
    std::unique_lock lock(m_mutex);
    m_events.push_back(std::move(question));
    const auto isAnswered = [&] { return m_answer || m_left; };
    if (patience)
        m_commandGiven.wait_for(lock, *patience, isAnswered);
    else
        m_commandGiven.wait(lock, isAnswered);
    return std::exchange(m_answer, std::nullopt).value_or(Answer{.goOn = !m_left});
}

std::optional<Request> Channel::awaitRequest() {
    std::unique_lock lock(m_mutex);
    m_commandGiven.wait_for(lock, pollInterval, [&] { return m_wishIsNew || m_left; });
    if (std::exchange(m_wishIsNew, false))
        return m_wish;
    if (m_left)
        throw StopRequested();
    return std::nullopt;
}

} // namespace burnish
