#pragma once

#include "session/run_follower.h"
#include "train/run_training.h"

#include <thread>

namespace burnish {

// A run on a thread of its own. Only the destructor waits.
class Session {
public:
    // `work` posts RunEnded or RunFailed last, and returns soon after the channel is detached.
    explicit Session(std::function<void(Channel&)> work)
        : m_worker([this, work = std::move(work)] { work(m_channel); }) {}
    // Trains. The destructor stops the run, which saves first.
    explicit Session(TrainRequest request) : Session(std::bind_front(train, std::move(request))) {}
    // Follows a run through its folder. The destructor leaves that run as it is.
    explicit Session(RunFolder run) : Session(std::bind_front(follow, std::move(run))) {}
    ~Session() { detach(); }
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    void detach() { m_channel.detach(); }
    void send(const Command& command) { m_channel.send(command); }
    std::vector<Event> takeEvents() { return m_channel.takeEvents(); }

private:
    Channel m_channel;
    std::jthread m_worker;
};

} // namespace burnish
