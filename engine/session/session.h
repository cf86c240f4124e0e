#pragma once

#include "session/run_follower.h"
#include "train/run_training.h"

#include <thread>

namespace burnish {

// A run on a thread of its own. Only the destructor waits.
class Session {
public:
    // Trains. The destructor stops the run, which saves first.
    explicit Session(TrainRequest request)
        : m_worker([this, request = std::move(request)] { train(request, m_channel); }) {}
    // Follows a run through its folder. The destructor leaves that run as it is.
    explicit Session(RunFolder run) : m_worker([this, run = std::move(run)] { follow(run, m_channel); }) {}
    ~Session() { m_channel.detach(); }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    void request(Request request) { m_channel.send(request); }
    void answer(const Answer& answer) { m_channel.send(answer); }
    void ask(const TrainerCommand& command) { m_channel.send(command); }
    std::vector<Event> takeEvents() { return m_channel.takeEvents(); }

private:
    Channel m_channel;
    std::jthread m_worker;
};

} // namespace burnish
