#pragma once

#include "core/stopwatch.h"
#include "runs/run_lock.h"
#include "train/events.h"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace burnish {

// Thrown through the trainer when it is asked to stop.
struct StopRequested : std::exception {};

// Thrown through the trainer when something else that the run needs has failed.
struct Interruption : Error {
    explicit Interruption(Error error) : Error(std::move(error)) {}
};

// All that a trainer and its watcher share: commands go in, events come out. Safe from any thread.
class Channel {
public:
    // For the watcher. A stop is final.
    void give(const Command& command);
    // Nobody watches any more, so every question is answered with no.
    void leave();
    std::vector<Event> takeEvents();

    // For whoever watches over the run's other workers. From now on, a check-in throws the error as an Interruption.
    void interrupt(Error error);

    // For the trainer.
    bool isStopping();
    // For work that can be given up, but not paused.
    void throwIfStopping();
    void post(Event event);
    // Waits while the run is paused, and throws StopRequested once it is to stop. Call it where the state is whole.
    // Errands go to `runCommand`. Without one, they lift a pause until a check-in that has one.
    void poll(const std::function<void(const TrainerCommand&)>& runCommand = {});
    void reportProgress(std::string activity, int64_t done = 0, int64_t total = 0); // Checks in, and posts the stage.
    // Posts the question and waits. Out of patience, the answer is to go on.
    Answer ask(Event question, std::optional<std::chrono::seconds> patience = std::nullopt);

    // Brings commands from other processes. It is called at each check-in, and again and again while the trainer waits.
    using Relay = std::function<std::optional<Command>(bool paused)>;
    void setRelay(Relay relay) { m_relay = std::move(relay); }

    // For one who stands in for a trainer in another process: waits a moment, and gives any command given meanwhile.
    // Throws StopRequested once the watcher has left.
    std::optional<Command> awaitCommand();

private:
    void pollRelay();

    std::mutex m_mutex;
    std::condition_variable m_commandGiven;
    Request m_wish = Request::Train;
    bool m_wishIsNew = false;
    bool m_left = false;
    std::optional<Error> m_interruption;
    std::optional<Answer> m_answer;
    std::deque<TrainerCommand> m_trainerCommands; // One stays here while it is run.
    std::vector<Event> m_events;

    // The trainer's thread alone uses these.
    Relay m_relay;
    bool m_paused = false;
    std::string m_activity;
    Stopwatch m_sinceReport;
};

} // namespace burnish
