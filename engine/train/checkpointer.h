#pragma once

#include "train/checkpoint_writer.h"
#include "train/train_state.h"

namespace burnish {

// Decides when a run saves, turns its TrainState into a checkpoint, and keeps the stored recipe up to date.
class Checkpointer {
public:
    enum class Mode : std::uint8_t { Background, Blocking };

    // Takes over the read lock of the run's source checkpoint.
    Checkpointer(OpenedRun& run, const RunPlan& plan, const Family& model, bool interactive, Channel& channel);

    // By the step, epoch or time interval.
    bool isDue(const TrainProgress& progress) const;
    // Whether a step that has samples gets a checkpoint too. A full fine-tune must leave disk space for the next save.
    bool savesSampledStep(const SavedState& tensors);
    bool hasUnsavedSteps(int64_t step) const;

    void save(const TrainState& state, Mode mode);
    void pinNextSave() { m_pinsNextSave = true; }
    void pinSavedStep(int64_t step);
    // Both finish a background save, and may retry or throw. poll() returns at once if it is still running.
    void poll() { m_writer.poll(); }
    void wait() { m_writer.wait(); }

    // Call it just before a save, since a resume takes any difference between run.yaml and the checkpoint for the
    // user's edit. Adds the differences to the progress's changes.
    void storeMemorySettings(const MemorySettings& memory, TrainProgress& progress);
    // Returns whether it could be written to run.yaml.
    bool storePrompt(const std::string& prompt);

private:
    Manifest manifestOf(const TrainState& state) const;

    LockedRun& m_folder;
    const RunPlan& m_plan;
    const Family& m_model;
    Channel& m_channel;
    CheckpointWriter m_writer;
    Recipe m_storedRecipe; // The plan's recipe, plus later changes to the prompts and memory settings.
    Fingerprints m_baseFingerprints = m_model.fingerprints();
    std::string m_dataFingerprint = m_plan.dataset->fingerprint();
    bool m_pinsNextSave = false;
    Stopwatch m_sinceSave;
};

} // namespace burnish
