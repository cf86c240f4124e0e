#pragma once

#include "compute/device.h"
#include "core/child_process.h"
#include "core/memory_file.h"
#include "distributed/collective.h"
#include "train/train_state.h"
#include "train/workers/worker_message.h"

#include <atomic>
#include <list>

namespace burnish {

// A run's other workers, as the leader (rank 0) sees them. They need only the base model: the leader alone reads the
// images and writes the run, and hands each its part of a step. With no others, all of this does nothing.
class WorkerGroup {
public:
    explicit WorkerGroup(Channel& channel) : m_channel(&channel) {}

    // Joins the workers of an outside launcher, such as torchrun. If there is one, this comes first.
    void connect(const Launch& launch);
    // Starts the other workers unless they are there already, and has them load the plan's model while the leader does.
    void start(const RunPlan& plan);
    // Checks that their model is this one, and sends them the state that the run starts from.
    void broadcastState(const Family& model, const NumericsFingerprint& numerics, const TrainState& state);

    // How many inputs encode() takes at once.
    size_t encoders() const { return m_encoders; }
    std::vector<NamedTensors> encode(const Family& model, const Recipe& recipe, std::span<const EncoderInput> inputs);

    void broadcastPlainLayers(const std::vector<std::string>& layers);
    // Sends each its shard of the batch, for this step. The leader's own TrainStep must then run it too.
    void scatter(int64_t step, std::span<const Example> batch, double lrFactor);
    Collective* collective() { return m_collective ? &*m_collective : nullptr; }
    // Time spent waiting for other workers since the last call; nullopt with a single worker.
    std::optional<double> takeSecondsWaited();

    bool hasAskedToStop() const { return m_askedToStop; }
    // Tells them how the run has ended, and waits until those that it started are gone.
    void shutDown(const std::optional<Error>& error);

private:
    void onWait(double secondsWaited, const std::string& awaited);
    void sendToEach(const std::function<WorkerMessage(size_t rank)>& messageFor);

    Channel* m_channel;
    std::atomic<bool> m_askedToStop = false; // The collective's thread sets it.
    std::optional<MemoryFile> m_store;
    std::optional<Collective> m_collective;
    std::list<ChildProcess> m_children;
    size_t m_encoders = 1;
    Stopwatch m_sinceReport;
};

} // namespace burnish
