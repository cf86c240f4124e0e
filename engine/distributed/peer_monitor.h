#pragma once

#include "core/error.h"
#include "core/socket.h"
#include "distributed/worker_secret.h"

#include <functional>
#include <mutex>
#include <thread>

namespace burnish {

// How a process hears from the other workers, and keeps in touch with its own user while it waits for them.
struct WorkerEvents {
    // Again and again, with such as "worker 2". It may throw to give up.
    std::function<void(double seconds, const std::string& awaited)> onWait;

    // These come on another thread, whatever this one is doing. After a loss or a dismissal, none does.
    std::function<void(const Error& error)> onLoss;
    std::function<void(const std::string& worker)> onStopAsked; // Only to the leader.
    std::function<void()> onDismissed;                          // Only to the others.
};

// A connection from the leader to each other worker, which tells at once who has died, and why. The collectives can
// then wait without a limit.
class PeerMonitor {
public:
    // The leader's side. Waits for all the others, who must prove that they know `secret`, as it does in turn.
    PeerMonitor(const Launch& launch, const Socket& door, const WorkerSecret& secret, WorkerEvents events);
    // Another worker's. `device` is for messages, and may be empty.
    PeerMonitor(const Launch& launch, Socket toLeader, const WorkerSecret& secret, const std::string& device,
                WorkerEvents events);

    // Where the other workers can reach this one.
    const std::string& address() const { return m_address; }
    const std::string& nameOf(int rank) const { return m_names.at(rank); } // Only the leader knows them all.
    std::optional<Error> loss() const;

    void askToStop() const;
    // Tells the others that this worker ends, and whether it has failed. Nothing is heard after it.
    void leave(const std::optional<Error>& error);

private:
    // Gives the new worker's challenge, or nothing for a stranger.
    std::optional<std::string> admit(const Socket& door, const WorkerSecret& secret);
    void listen();
    bool hear(size_t line, const std::optional<std::string>& message);
    void tellAll(const std::optional<Error>& error) const;

    Launch m_launch;
    WorkerEvents m_events;
    std::vector<std::string> m_names; // By rank.
    std::vector<Socket> m_lines;
    std::vector<int> m_ranks; // At the other end of each line.
    std::string m_address;
    mutable std::mutex m_mutex;
    std::optional<Error> m_loss;
    std::jthread m_listener;
};

} // namespace burnish
