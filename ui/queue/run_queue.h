#pragma once

#include "session/queue_scheduler.h"
#include "ui/background_job.h"
#include "ui/checkpoints/run_library.h"
#include "ui/remote/mirror_sync.h"
#include "ui/run_controller.h"

#include <QAbstractTableModel>
#include <QThreadPool>

namespace burnish {

// The queue as a table. It drives a QueueScheduler with the window's RunController, and saves every change.
class RunQueue : public QAbstractTableModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { Name, State, Outcome, ColumnCount };

    RunQueue(fs::path file, const RunLibrary& library, RunController& controller, MirrorSync& mirrors);

    // Locks and reads the file, unless it is already loaded.
    void load();
    const std::optional<Error>& problem() const { return m_problem; } // Why load() failed.
    const std::vector<QueuedRun>& runs() const { return m_scheduler.runs(); }
    std::vector<fs::path> folders() const; // Of the runs that have started.
    int64_t unfinishedCount() const { return m_scheduler.unfinishedCount(); }
    bool isRunning() const { return m_scheduler.isRunning() || (!m_isWithdrawn && !remoteFolders().empty()); }
    bool isTraining() const { return m_scheduler.isTraining(); }
    bool isTraining(int row) const { return m_scheduler.isTraining(row); }
    // Whether the controller's session is of the queue's making, and not the user's.
    bool drivesController() const { return isTraining() || m_isStarting; }
    // After a failure, or while its machine cannot be reached.
    bool canRetry(int row) const;
    std::string outcomeOf(int row) const;

    // Emits failed() and returns false if the queue cannot be used.
    bool add(const std::vector<QueuedRun>& runs);
    void remove(int row);
    void moveDown(int row);
    void retry(int row);
    void clearEnded();
    void setVerdict(const fs::path& run, const RunEnded& ended, const std::string& verdict);
    void markFinished(const fs::path& run);
    // Pausing also takes back the runs that wait on another machine.
    void setRunning(bool running);
    // As the window closes. The runs on other machines go on.
    void leave();

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : ColumnCount; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

signals:
    void changed();
    void failed(const Error& error);

private:
    void save();
    void connectMirrors(MirrorSync& mirrors);
    std::vector<fs::path> remoteFolders() const;
    const MirrorSync::Run* remoteRunOf(int row) const;
    void withdraw(const std::vector<fs::path>& mirrors);
    void abandon(int row);
    void showChanges();
    void startNext();
    void watchRemoteRun();
    void start(size_t row, const QueueScheduler::Location& location);
    QString stateOf(int row) const;

    fs::path m_path;
    const RunLibrary* m_library;
    RunController* m_controller;
    std::shared_ptr<const QueueFile> m_file; // Null until it is read.
    std::optional<Error> m_problem;
    QueueScheduler m_scheduler;
    std::vector<MirrorSync::Run> m_remote;
    bool m_isStarting = false;
    bool m_isWithdrawn = false;
    bool m_watchesRemote = false; // The controller shows one of the remote runs, and then the next.
    BackgroundJob m_loading;
    BackgroundJob m_locating;
    QThreadPool m_writer; // One thread, so that writes keep their order. Its destructor waits for them.
};

} // namespace burnish
