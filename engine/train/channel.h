#pragma once

#include "train/events.h"

#include <condition_variable>
#include <mutex>

namespace burnish {

// Thrown through the trainer when it is asked to stop.
struct StopRequested : std::exception {};

// All that a trainer and its watcher share: commands go in, events come out. Safe from any thread.
class Channel {
public:
    // For the watcher.
    void setPaused(bool paused);
    void requestStop();
    std::vector<Event> takeEvents();

    // For the trainer.
    void post(Event event);
    // Waits while the run is paused, and throws StopRequested once it is to stop. Call it where the state is whole.
    void checkIn();
    void reach(std::string activity, int64_t done = 0, int64_t total = 0); // Checks in, and posts the stage.

private:
    std::mutex m_mutex;
    std::condition_variable m_commandGiven;
    bool m_paused = false;
    bool m_stopping = false;
    std::vector<Event> m_events;
};

} // namespace burnish
