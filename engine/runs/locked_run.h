#pragma once

#include "core/folder_descriptor.h"
#include "runs/metrics.h"
#include "runs/run_lock.h"
#include "runs/tensorboard_writer.h"

#include <memory>

namespace burnish {

// These three are for whoever holds the run's lock.

// Undoes a new run that has made no step.
void removeFilesOfStart(const RunFolder& run);
// Drops temporaries and the samples after `step`. Later checkpoints are moved aside; returns their new paths.
std::vector<fs::path> rewindRun(const RunFolder& run, int64_t step);
// Moves a checkpoint to aside/, and returns its new path.
fs::path moveAside(const RunFolder& run, const fs::path& checkpoint);

// A run folder that this process has locked for writing. Until begin(), only the lock file is touched. A new run that
// makes no step leaves its folder as it was found.
class LockedRun {
public:
    enum class Kind : std::uint8_t {
        New,      // The folder must be empty.
        Existing, // It must not be a newer Burnish's run.
    };

    // The content of run.json, run.yaml and data.json.
    struct RunFiles {
        RunRecord record;
        Recipe recipe;
        Dataset dataset;
    };

    // Checks that locks, fsync and rename work in the folder.
    LockedRun(const fs::path& root, Kind kind);
    ~LockedRun();
    LockedRun(const LockedRun&) = delete;
    LockedRun& operator=(const LockedRun&) = delete;

    // A path through the open folder, valid even if it is renamed. Users are shown place().
    const RunFolder& folder() const { return m_folder; }
    RunFolder place() const { return {m_pinned->place()}; }
    // True if the folder was renamed since the last call.
    bool wasRenamed();
    // Valid only after begin().
    bool isDeleted() const { return m_pinned->isDeleted() || !isFile(m_folder.lock()) || !m_folder.exists(); }
    const RunRecord& record() const { return m_files.record; }
    RunLock& lock() { return *m_lock; }
    MetricsLog& metrics() { return m_metrics; }
    TensorBoardWriter& tensorBoard() { return m_tensorBoard; }

    const std::string& name() const { return m_name; }
    // It takes effect in begin() or adopt(). An empty one changes nothing.
    void setName(std::string name) { m_name = std::move(name); }
    // Prepares the folder for the step after `stepsDone`, as rewindRun() does, and drops later metrics.
    std::vector<fs::path> begin(RunFiles files, int64_t stepsDone);
    // In place of begin(), for a new run whose checkpoint has been imported.
    void adopt(RunFiles files);

    // Records an early stop. The next begin() restores the planned length.
    void endAt(int64_t step);

    // Applies the change to run.yaml, keeping the user's edits.
    void amendRecipe(const std::function<void(Recipe&)>& change);
    // Continues as a fork in a new folder inside `parent`, and unlocks the old folder.
    void moveInto(const fs::path& parent);

private:
    void writeFiles();

    Kind m_kind;
    bool m_madeFolder;
    std::unique_ptr<FolderDescriptor> m_pinned;
    RunFolder m_folder;
    fs::path m_knownPath = m_pinned->place();
    std::unique_ptr<RunLock> m_lock;
    RunFiles m_files;
    std::string m_name;
    MetricsLog m_metrics;
    TensorBoardWriter m_tensorBoard;
    int64_t m_firstStep = maxSteps;
};

} // namespace burnish
