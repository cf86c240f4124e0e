#pragma once

#include "core/stopwatch.h"
#include "runs/base_model.h"
#include "runs/run_lock.h"
#include "train/events.h"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace burnish {

// Thrown through the trainer when it is asked to stop.
struct StopRequested : std::exception {};

// Thrown through the trainer after a failure outside its thread, such as a lost worker.
struct Interruption : Error {
    explicit Interruption(Error error) : Error(std::move(error)) {}
};

// The queue between a trainer and its client, the window or the terminal: commands go in, events come out. Safe from
// any thread.
class Channel {
public:
    // For the client. A stop is final.
    void send(const Command& command);
    // The client has gone, so the run stops and every question is answered with no.
    void detach();
    std::vector<Event> takeEvents();

    // For the monitor of the run's other workers. From now on, poll() throws the error as an Interruption.
    void interrupt(Error error);

    // For the trainer.
    bool isStopping();
    // For work that can be cancelled, but not paused.
    void throwIfStopping();
    void post(Event event);
    void notify(const Notice& notice) { post(NoticeGiven{notice}); }
    Notify notifyCallback() { return std::bind_front(&Channel::notify, this); }
    StageProgress progressCallback() { return std::bind_front(&Channel::reportProgress, this); }
    // Waits while the run is paused, and throws StopRequested on a stop. Call it where the state is consistent.
    // TrainerCommands go to `runCommand`. If it is empty, a pending one suspends the pause until a poll runs it.
    void poll(const std::function<void(const TrainerCommand&)>& runCommand = {});
    void reportProgress(std::string activity, int64_t done = 0, int64_t total = 0); // Polls, then posts the stage.
    // Posts the question and waits for an answer. A timeout counts as yes.
    Answer ask(Event question, std::optional<std::chrono::seconds> timeout = std::nullopt);

    // Brings commands from other processes. It is called at each poll, and repeatedly while the trainer waits.
    using Relay = std::function<std::optional<Command>(bool paused)>;
    void setRelay(Relay relay) { m_relay = std::move(relay); }

    // For the follower of a trainer in another process: waits a moment, and returns any command sent meanwhile. Throws
    // StopRequested once the client has gone.
    std::optional<Command> awaitCommand();
    void throwIfDetached();

private:
    void pollRelay();

    std::mutex m_mutex;
    std::condition_variable m_commandSent;
    Request m_request = Request::Train;
    bool m_requestIsNew = false;
    bool m_detached = false;
    std::optional<Error> m_interruption;
    std::optional<Answer> m_answer;
    std::deque<TrainerCommand> m_trainerCommands; // The front one is popped only after it has run.
    std::vector<Event> m_events;

    // The trainer's thread alone uses these.
    Relay m_relay;
    bool m_paused = false;
    int64_t m_reportedTotal = 0;
    Stopwatch m_sinceReport;
};

} // namespace burnish
