#pragma once

#include "train/trainer.h"

#include <thread>

namespace burnish {

// A run on a thread of its own. Only the destructor waits: it stops the run, which saves first.
class TrainingSession {
public:
    explicit TrainingSession(TrainRequest request)
        : m_worker([this, request = std::move(request)] { train(request, m_channel); }) {}
    ~TrainingSession() { stop(); }
    TrainingSession(const TrainingSession&) = delete;
    TrainingSession& operator=(const TrainingSession&) = delete;

    void setPaused(bool paused) { m_channel.setPaused(paused); }
    void stop() { m_channel.requestStop(); }
    std::vector<Event> takeEvents() { return m_channel.takeEvents(); }

private:
    Channel m_channel;
    std::jthread m_worker;
};

} // namespace burnish
