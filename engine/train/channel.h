#pragma once

#include "runs/run_lock.h"
#include "train/events.h"

#include <condition_variable>
#include <functional>
#include <mutex>

namespace burnish {

// Thrown through the trainer when it is asked to stop.
struct StopRequested : std::exception {};

// To ChangesFound or SaveFailed.
struct Answer {
    bool goOn = true;
    fs::path otherFolder; // For a save: where to go on, if not where the run is.
};

// All that a trainer and its watcher share: commands go in, events come out. Safe from any thread.
class Channel {
public:
    // For the watcher. A stop is final.
    void request(Request request);
    void answer(Answer answer);
    // Nobody watches any more, so every question is answered with no.
    void leave();
    std::vector<Event> takeEvents();

    // For the trainer.
    void post(Event event);
    // Waits while the run is paused, and throws StopRequested once it is to stop. Call it where the state is whole.
    void checkIn();
    void reach(std::string activity, int64_t done = 0, int64_t total = 0); // Checks in, and posts the stage.
    // Posts the question and waits. Out of patience, the answer is to go on.
    Answer ask(Event question, std::optional<std::chrono::seconds> patience = std::nullopt);

    // Brings requests from other processes. checkIn() calls it, and tells it whether the run is paused.
    using Relay = std::function<std::optional<Request>(bool paused)>;
    void setRelay(Relay relay) { m_relay = std::move(relay); }

    // For one who stands in for a trainer in another process: waits a moment, and gives any request made meanwhile.
    // Throws StopRequested once the watcher has left.
    std::optional<Request> awaitRequest();

private:
    std::mutex m_mutex;
    std::condition_variable m_commandGiven;
    Request m_wish = Request::Train;
    bool m_wishIsNew = false;
    bool m_left = false;
    std::optional<Answer> m_answer;
    std::vector<Event> m_events;
    Relay m_relay; // The trainer's thread alone uses it.
};

} // namespace burnish
