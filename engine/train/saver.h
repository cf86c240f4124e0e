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

// Writes a run's checkpoints, one at a time, and prunes after each. A save that the drive fails is kept and tried
// again, with training held, until it succeeds or the watcher gives up: only then does a function here throw
// SaveAbandoned. A run whose folder has been deleted goes on beside it.
class Saver {
public:
    // `origin` is the read lock of the checkpoint that the run starts from, which is held until the first save.
    Saver(LockedRun& run, const Family& model, const SaveSettings& settings, bool attended,
          std::shared_ptr<File> origin, Channel& channel)
        : m_run(&run), m_model(&model), m_settings(settings), m_attended(attended), m_channel(&channel),
          m_origin(std::move(origin)) {}

    struct Job {
        Manifest manifest;
        SavedState state;
        bool isPinned = false;
        fs::path placedAt; // Empty until it has been renamed into place.
    };

    // Returns once the state is copied. If the copy would not fit in memory, it saves in the foreground.
    void saveInBackground(Job job);
    void saveNow(Job job);
    // So that whatever the user can see, they can get back. A full fine-tune must leave room for the next save.
    bool savesSampledStep(const SavedState& state);
    // For a step that has its checkpoint already.
    void pinSaved(int64_t step);
    // Deals with a background save that has ended.
    void check();
    void wait();
    // Of the last save that has been taken on; 0 before any.
    int64_t lastStep() const { return m_lastStep; }

private:
    void write();
    void goOnIn(const fs::path& otherFolder);
    void complete(const std::function<void()>& firstTry);

    LockedRun* m_run;
    const Family* m_model; // Only its configs are read.
    SaveSettings m_settings;
    bool m_attended;
    int64_t m_lastStep = 0;
    Channel* m_channel;
    // While m_writing is valid, its thread alone uses these four.
    std::shared_ptr<File> m_origin;
    Job m_job;
    at::Tensor m_block; // Kept for the next copy while memory is plentiful: new pages take longer than the copying.
    Verifier m_verifier;
    std::future<void> m_writing;
};

} // namespace burnish
