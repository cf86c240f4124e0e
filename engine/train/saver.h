#pragma once

#include "runs/held_run.h"
#include "runs/saved_state.h"
#include "train/channel.h"

#include <future>

namespace burnish {

struct SaveAbandoned : Error {
    explicit SaveAbandoned(Error error) : Error(std::move(error)) {}
};

// Writes a run's checkpoints, one at a time, and prunes after each. A save that fails is kept and tried again, with
// training held, until it succeeds or the watcher gives up: only then does a function here throw SaveAbandoned.
class Saver {
public:
    Saver(HeldRun& run, AutoNumber keep, bool attended, Channel& channel)
        : m_run(&run), m_keep(keep), m_attended(attended), m_channel(&channel) {}

    // Returns once the state is copied. If the copy would not fit in memory, it saves in the foreground.
    void saveInBackground(Manifest manifest, const SavedState& live);
    void saveNow(Manifest manifest, const SavedState& live);
    // Deals with a background save that has ended.
    void check();
    void wait();

private:
    struct Job {
        Manifest manifest;
        SavedState state;
    };

    void write();
    void complete(const std::function<void()>& firstTry);

    HeldRun* m_run;
    AutoNumber m_keep;
    bool m_attended;
    Channel* m_channel;
    // While m_writing is valid, its thread alone uses these two.
    Job m_job;
    Verifier m_verifier;
    std::future<void> m_writing;
};

} // namespace burnish
