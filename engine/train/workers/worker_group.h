#pragma once

#include "compute/device.h"
#include "core/child_process.h"
#include "core/memory_file.h"
#include "distributed/collective.h"
#include "runs/saved_state.h"
#include "train/channel.h"
#include "train/workers/worker_message.h"

#include <atomic>
#include <list>

namespace burnish {

// A run's other workers, as their leader sees them. They need only the base model: the leader alone reads the images
// and writes the run, and hands each its part of a step. With no others, all of this does nothing.
class WorkerGroup {
public:
    explicit WorkerGroup(Channel& channel) : m_channel(&channel) {}

    // Either of these, or neither, comes first.
    void meet(const Launch& launch);
    void start(const DeviceChoice& choice);

    // They load the model while the leader does.
    void haveLoad(const Recipe& recipe, const NumericsFingerprint& numerics);
    // Checks that their model is this one, and gives them the state that the run starts from.
    void broadcastState(const Family& model, const NumericsFingerprint& numerics, const SavedState& state,
                        const std::optional<LossScaler>& scaler);

    // How many subjects encode() takes at once.
    size_t encoders() const { return m_encoders; }
    std::vector<NamedTensors> encode(const Family& model, const Recipe& recipe, std::span<const Subject> subjects);

    // Has them make this step. The leader's own TrainStep must then make it too.
    void scatter(int64_t step, std::span<const Example> batch, double rateFactor);
    Collective* collective() { return m_collective ? &*m_collective : nullptr; }
    // Since the last call. Nothing without others.
    std::optional<double> takeSecondsWaited();

    bool hasAskedToStop() const { return m_askedToStop; }
    // Tells them how the run has ended, and waits until those that it started are gone.
    void dismiss(const std::optional<Error>& error);

private:
    void keepWatch(double secondsWaited, const std::string& awaited);
    void tell(const std::function<WorkerMessage(size_t rank)>& orderFor);

    Channel* m_channel;
    std::atomic<bool> m_askedToStop = false; // The collective's thread sets it.
    std::optional<MemoryFile> m_store;
    std::optional<Collective> m_collective;
    std::list<ChildProcess> m_children;
    size_t m_encoders = 1;
    Stopwatch m_sinceReport;
};

} // namespace burnish
