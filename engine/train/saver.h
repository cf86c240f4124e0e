#pragma once

#include "models/family.h"
#include "runs/held_run.h"
#include "runs/saved_state.h"
#include "train/channel.h"

#include <future>

namespace burnish {

struct SaveAbandoned : Error {
    explicit SaveAbandoned(Error error) : Error(std::move(error)) {}
};

// Writes a run's checkpoints, one at a time, and prunes after each. A save that the drive fails is kept and tried
// again, with training held, until it succeeds or the watcher gives up: only then does a function here throw
// SaveAbandoned.
class Saver {
public:
    // `origin` is the read lock of the checkpoint that the run starts from, which is held until the first save.
    Saver(HeldRun& run, const Family& model, AutoNumber keep, bool attended, std::shared_ptr<File> origin,
          Channel& channel)
        : m_run(&run), m_model(&model), m_keep(keep), m_attended(attended), m_channel(&channel),
          m_origin(std::move(origin)) {}

    // Returns once the state is copied. If the copy would not fit in memory, it saves in the foreground.
    void saveInBackground(Manifest manifest, const SavedState& live);
    void saveNow(Manifest manifest, const SavedState& live);
    // Deals with a background save that has ended.
    void check();
    void wait();
    // Of the last save that has been taken on; 0 before any.
    int64_t lastStep() const { return m_lastStep; }

private:
    struct Job {
        Manifest manifest;
        SavedState state;
        fs::path placedAt; // Empty until it has been renamed into place.
    };

    void write();
    void complete(const std::function<void()>& firstTry);

    HeldRun* m_run;
    const Family* m_model; // Only its configs are read.
    AutoNumber m_keep;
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
