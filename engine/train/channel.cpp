#include "train/channel.h"

#include <utility>

namespace burnish {

void Channel::setPaused(bool paused) {
    const std::scoped_lock lock(m_mutex);
    m_paused = paused;
    m_commandGiven.notify_all();
}

void Channel::requestStop() {
    const std::scoped_lock lock(m_mutex);
    m_stopping = true;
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
    std::unique_lock lock(m_mutex);
    while (m_paused && !m_stopping) {
        m_events.emplace_back(RunPaused());
        m_commandGiven.wait(lock);
    }
    if (m_stopping)
        throw StopRequested();
}

void Channel::reach(std::string activity, int64_t done, int64_t total) {
    checkIn();
    post(StageReached{std::move(activity), done, total});
}

} // namespace burnish
