#pragma once

#include "core/error.h"
#include "core/socket.h"
#include "distributed/worker_secret.h"

#include <functional>
#include <mutex>
#include <thread>

namespace burnish {

// Callbacks for events of the other workers, and for progress while waiting for them.
struct WorkerEvents {
    // Called repeatedly during a wait, with a name such as "worker 2". It may throw to give up.
    std::function<void(double seconds, const std::string& awaited)> onWait;

    // These are called on the monitor's thread. None follows a loss or a shutdown.
    std::function<void(const Error& error)> onLoss;
    std::function<void(const std::string& worker)> onStopAsked; // Leader only.
    std::function<void()> onShutdown;                           // Non-leaders only.
};

// Detects failed workers at once, and why they failed, over a TCP connection from the leader to each. The collectives
// then need no timeout.
class PeerMonitor {
public:
    // The leader's side. Waits for all the others. Both ends authenticate with `secret`.
    PeerMonitor(const Launch& launch, const Socket& listener, const WorkerSecret& secret, WorkerEvents events);
    // A non-leader's side. `device` is for messages, and may be empty.
    PeerMonitor(const Launch& launch, Socket toLeader, const WorkerSecret& secret, const std::string& device,
                WorkerEvents events);

    // Where the other workers can reach this one.
    const std::string& address() const { return m_address; }
    const std::string& nameOf(int rank) const { return m_names.at(rank); } // Only the leader knows them all.
    std::optional<Error> loss() const;

    void askToStop() const;
    // Tells the others that this worker is exiting, and whether it has failed. No callback follows.
    void leave(const std::optional<Error>& error);

private:
    // Returns the new worker's challenge, or nothing if it fails to authenticate.
    std::optional<std::string> acceptPeer(const Socket& listener, const WorkerSecret& secret);
    void listen();
    bool handleMessage(size_t connection, const std::optional<std::string>& message);
    void notifyPeers(const std::optional<Error>& error) const;

    Launch m_launch;
    WorkerEvents m_events;
    std::vector<std::string> m_names; // By rank.
    std::vector<Socket> m_connections;
    std::vector<int> m_ranks; // The peer of each connection.
    std::string m_address;
    mutable std::mutex m_mutex;
    std::optional<Error> m_loss;
    std::jthread m_thread;
};

} // namespace burnish
