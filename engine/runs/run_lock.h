#pragma once

#include "runs/run_folder.h"

// One process holds a run. Others see what it is doing in the lock's file, and ask it for things through the folder.
namespace burnish {

enum class Request : std::uint8_t { Train, Pause, Stop };

struct Holder {
    enum class Phase : std::uint8_t { Preparing, Training, Paused };

    std::string id;
    Phase phase = Phase::Preparing;
    std::string trouble; // Why it cannot save; empty if it can.

    bool operator==(const Holder&) const = default;
};

class RunLock {
public:
    // Refuses a run that another holds.
    explicit RunLock(RunFolder run);
    ~RunLock();
    RunLock(const RunLock&) = delete;
    RunLock& operator=(const RunLock&) = delete;

    void publish(Holder::Phase phase, const std::string& trouble = "");
    // A request is taken once. One that was meant for an earlier holder does nothing.
    std::optional<Request> takeRequest() const;

private:
    RunFolder m_run;
    File m_file;
    Holder m_holder;
    std::string m_found; // What the file held before.
};

std::optional<Holder> holderOf(const RunFolder& run);
// Whether the run's last trainer died without letting go.
bool wasInterrupted(const RunFolder& run);
void sendRequest(const RunFolder& run, const Holder& holder, Request request);

} // namespace burnish
