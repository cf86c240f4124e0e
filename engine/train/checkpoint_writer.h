#pragma once

#include "models/family.h"
#include "runs/locked_run.h"
#include "runs/saved_state.h"
#include "train/channel.h"

#include <future>

namespace burnish {

struct SaveAbandoned : Error {
    explicit SaveAbandoned(Error error) : Error(std::move(error)) {}
};

// Writes a run's checkpoints, one at a time, and prunes after each. A save that fails on the drive is kept and retried,
// with training paused, until it succeeds or the user gives up: only then does a function here throw SaveAbandoned. A
// run whose folder has been deleted continues in a new one beside it.
class CheckpointWriter {
public:
    // `sourceLock` is the read lock of the checkpoint that the run starts from, which is held until the first save.
    CheckpointWriter(LockedRun& run, const Family& model, const SaveSettings& settings, bool interactive,
                     std::shared_ptr<File> sourceLock, Channel& channel)
        : m_run(&run), m_model(&model), m_settings(settings), m_interactive(interactive), m_channel(&channel),
          m_sourceLock(std::move(sourceLock)) {}

    struct Job {
        Manifest manifest;
        SavedState state;
        bool isPinned = false;
        fs::path writtenTo; // Empty until it has been renamed into place.
    };

    // Returns once the state is copied. If the copy would not fit in memory, it saves in the foreground.
    void saveInBackground(Job job);
    void saveNow(Job job);
    // Completes a background save if it has ended.
    void poll();
    void wait();
    // The step of the last save that was started; 0 before any.
    int64_t lastStep() const { return m_lastStep; }

private:
    void write();
    void relocate(const fs::path& otherFolder);
    void retryUntilSaved(const std::function<void()>& firstTry);

    LockedRun* m_run;
    const Family* m_model; // Only its configs are read.
    SaveSettings m_settings;
    bool m_interactive;
    int64_t m_lastStep = 0;
    Channel* m_channel;
    // While m_writing is valid, its thread alone uses these four.
    std::shared_ptr<File> m_sourceLock;
    Job m_job;
    at::Tensor m_hostBuffer; // Reused while memory is plentiful: page faults cost more than the copy.
    Verifier m_verifier;
    std::future<void> m_writing;
};

} // namespace burnish
