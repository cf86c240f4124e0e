#pragma once

#include "core/pinned_folder.h"
#include "runs/metrics.h"
#include "runs/run_lock.h"
#include "runs/tensorboard_writer.h"

#include <memory>

namespace burnish {

// A run that this process may write to. Until begin(), nothing but the lock is touched; and a new run that makes no
// step leaves its folder as it was found.
class LockedRun {
public:
    enum class Kind : std::uint8_t {
        New,      // Refuses a folder that holds anything.
        Existing, // Refuses the run of a newer Burnish.
    };

    // What the run's own files say.
    struct Description {
        RunRecord record;
        Recipe recipe;
        Dataset dataset;
    };

    // Tries lock, sync and rename in the folder.
    LockedRun(const fs::path& root, Kind kind);
    ~LockedRun();
    LockedRun(const LockedRun&) = delete;
    LockedRun& operator=(const LockedRun&) = delete;

    // Leads into the folder that was locked, whatever has since happened to its path. Users are shown place().
    const RunFolder& folder() const { return m_folder; }
    RunFolder place() const { return {m_pinned->place()}; }
    // Since the last call.
    bool wasRenamed();
    // After begin().
    bool isDeleted() const { return m_pinned->isDeleted() || !isFile(m_folder.lock()) || !m_folder.exists(); }
    const RunRecord& record() const { return m_description.record; }
    RunLock& lock() { return *m_lock; }
    MetricsLog& metrics() { return m_metrics; }
    TensorBoardWriter& board() { return m_board; }

    // Readies the folder for the step after `stepsDone`. Later metrics, samples and temporaries are dropped, and later
    // checkpoints, which can only be damaged ones, are moved aside. Returns their new places.
    std::vector<fs::path> begin(Description description, int64_t stepsDone);
    // In place of begin(), for a new run whose checkpoint has been imported.
    void adopt(Description description);

    // Short of its planned length, which the next begin() restores.
    void endAt(int64_t step);

    // Makes this change to run.yaml, in which the user's edits stay.
    void amendRecipe(const std::function<void(Recipe&)>& change);
    // Gets a checkpoint out of the way without losing it, and returns its new place.
    fs::path moveAside(const fs::path& checkpoint) const;
    // Goes on as a fork, in a new folder inside `parent`, and lets the old folder go.
    void moveInto(const fs::path& parent);

private:
    std::vector<fs::path> rewindTo(int64_t step) const;
    void describe();

    Kind m_kind;
    bool m_madeFolder;
    std::unique_ptr<PinnedFolder> m_pinned;
    RunFolder m_folder;
    fs::path m_knownPlace = m_pinned->place();
    std::unique_ptr<RunLock> m_lock;
    Description m_description;
    MetricsLog m_metrics;
    TensorBoardWriter m_board;
    int64_t m_firstStep = maxSteps;
};

} // namespace burnish
