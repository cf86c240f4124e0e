#pragma once

#include "distributed/peer_monitor.h"

#include <ATen/core/Tensor.h>
#include <memory>

namespace burnish {

// Collective operations through c10d: Gloo on the host, and NCCL between GPUs. All ranks must call the same functions
// in the same order. No wait times out; each throws once a worker is lost.
class Collective {
public:
    // Blocks until all ranks have joined. `device` is for messages, and may be empty.
    Collective(Launch launch, const std::string& device, const WorkerEvents& events);
    ~Collective();
    Collective(const Collective&) = delete;
    Collective& operator=(const Collective&) = delete;

    int rank() const { return m_launch.rank; }
    int size() const { return m_launch.worldSize; }
    PeerMonitor& peerMonitor() { return m_peerMonitor.value(); }

    // Throws if a worker has been lost. Safe from any thread.
    void requireAllAlive() const;

    // Call it before any all-reduce on a GPU.
    void initNccl(at::Device own);

    // All-to-all: sends each rank its message, and returns the one from each. Missing messages are empty.
    std::vector<std::string> exchange(std::vector<std::string> messages);
    // Overwrites the others' tensor with the leader's. It is contiguous, and on the host.
    void broadcast(const at::Tensor& tensor);
    // Starts an asynchronous all-reduce (sum) in place. The autograd thread may call it.
    void startAllReduce(const at::Tensor& tensor);
    // Waits for every pending all-reduce.
    void finish();
    double takeSecondsWaited() { return std::exchange(m_secondsWaited, 0); }

private:
    struct Groups;

    void rendezvous(const std::string& device);

    Launch m_launch;
    WorkerEvents m_events;
    std::unique_ptr<Groups> m_groups;
    std::optional<PeerMonitor> m_peerMonitor; // Its thread uses the groups.
    double m_secondsWaited = 0;
};

} // namespace burnish
