#pragma once

#include "runs/run_summaries.h"
#include "session/queue_file.h"
#include "train/run_training.h"

#include <variant>

namespace burnish {

// Decides which queued run trains next, and records how each ends. A failure moves on to the next run, and a stop
// pauses the queue. It starts paused, and has no thread or file of its own: its owner calls next(), locate() and
// start(), passes the Session's events to apply(), and saves runs() in a QueueFile after each change.
class QueueScheduler {
public:
    struct Location {
        fs::path folder;
        std::optional<RunStatus> status; // If the run was started earlier. It may have gone on in another process.
    };
    // A run to train, one to follow because another process trains it, or nothing because it has finished.
    using Job = std::variant<std::monostate, TrainRequest, RunFolder>;

    QueueScheduler() = default;
    explicit QueueScheduler(std::vector<QueuedRun> runs) : m_runs(std::move(runs)) {}

    const std::vector<QueuedRun>& runs() const { return m_runs; }
    int64_t unfinishedCount() const;
    bool isRunning() const { return m_running; }
    // A run that has been handed to another machine trains or waits there, beside the current one.
    bool isRemote(size_t row) const { return isRemote(m_runs.at(row)); }
    void setRemote(std::set<fs::path> folders) { m_remote = std::move(folders); }
    bool isTraining() const { return !m_current.empty(); }
    bool isTraining(size_t row) const { return isTraining() && m_runs.at(row).folder == m_current; }

    // A duplicate name gets a numeric suffix.
    void add(QueuedRun run);
    // The run must not be training. Its folder is kept.
    void remove(size_t row);
    void moveDown(size_t row) { std::swap(m_runs.at(row), m_runs.at(row + 1)); }
    void retry(size_t row);
    void clearEnded();
    // Pausing lets the current run finish.
    void setRunning(bool running) { m_running = running; }
    // Pauses, and stops tracking the current run, which another process goes on training.
    void detach();

    // The row to start now, if any. Pauses the queue when no run is left.
    std::optional<size_t> next();
    // Reads the disk. A run with no folder gets `newFolder`, numbered if that is taken.
    Location locate(size_t row, const fs::path& newFolder) const;
    Job start(size_t row, const Location& location);

    // These return whether runs() has changed, and ignore a folder that is not the queue's.
    bool apply(const Event& event);
    // With the last event of a remote run. Without `keepsFolder`, it has left none.
    bool applySynced(const fs::path& folder, const Event& last, bool keepsFolder);
    // For a stopped run that has been finished outside the queue.
    bool markFinished(const fs::path& folder);
    // Adds the health verdict to the outcome of a finished run.
    bool setVerdict(const fs::path& folder, const RunEnded& ended, const std::string& verdict);

private:
    QueuedRun* find(const fs::path& folder);
    bool isRemote(const QueuedRun& run) const;

    std::vector<QueuedRun> m_runs;
    fs::path m_current;         // Rows move, so the current run is known by its folder.
    bool m_keepsFolder = false; // A new run that ends before its first step leaves no folder.
    bool m_running = false;
    std::set<fs::path> m_remote;
};

} // namespace burnish
