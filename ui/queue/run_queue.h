#pragma once

#include "runs/catalogue.h"
#include "session/queue_file.h"
#include "ui/background_job.h"
#include "ui/run_controller.h"

#include <QAbstractTableModel>
#include <QThreadPool>

namespace burnish {

// Runs that train one after another. A failure passes on to the next, and a stop pauses the queue. Every change is
// stored, so the queue outlives the window; it then waits to be started again.
class RunQueue : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { Name, State, Outcome, ColumnCount };

    RunQueue(fs::path file, fs::path runsFolder, RunController& controller);

    // Takes hold of the file and reads it, unless that is done.
    void load();
    const std::optional<Error>& problem() const { return m_problem; } // Why that failed.
    const std::vector<QueuedRun>& runs() const { return m_runs; }
    int unfinishedCount() const;
    bool isRunning() const { return m_running; }
    bool isTraining() const { return !m_current.empty(); }
    bool isTraining(int row) const { return isTraining() && m_runs.at(row).folder == m_current; }

    // False if the queue cannot be used, which it reports.
    bool add(const std::vector<QueuedRun>& runs);
    void remove(int row); // Its run folder stays.
    void moveDown(int row);
    void retry(int row);
    void clearEnded();
    // Both pass over a run that is not the queue's.
    void addVerdict(const fs::path& run, const std::string& verdict);
    void markFinished(const fs::path& run);
    // A pause lets the run in hand finish.
    void setRunning(bool running);

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : ColumnCount; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

signals:
    void changed();
    void failed(const Error& error);

private:
    void store();
    void advance();
    void begin(size_t row, const fs::path& folder, std::optional<RunStatus> status);
    void handleEvent(const Event& event);
    void end(QueuedRun::State state, const std::string& outcome);
    QString stateOf(int row) const;

    fs::path m_path;
    fs::path m_runsFolder;
    RunController* m_controller;
    std::shared_ptr<const QueueFile> m_file; // Null until it is read.
    std::optional<Error> m_problem;
    std::vector<QueuedRun> m_runs;
    fs::path m_current;
    bool m_running = false;
    bool m_isBeginning = false;
    BackgroundJob m_loading;
    BackgroundJob m_looking;
    QThreadPool m_writer; // One thread, so that writes keep their order. It is waited for at the end.
};

// A folder in `runs` for a run that starts now.
fs::path newRunFolder(const fs::path& runs, const QString& name);

} // namespace burnish
