#pragma once

#include "remote/mirror_link.h"
#include "ui/checkpoints/run_library.h"
#include "ui/run_controller.h"

#include <QDeadlineTimer>

namespace burnish {

// Knows which runs are on other machines, and brings home those that no controller is watching.
class MirrorSync : public QObject {
    Q_OBJECT

public:
    struct Run : RemoteRun {
        std::optional<Error> problem; // Why its machine could not be asked the last time.
    };

    MirrorSync(RunLibrary& library, std::vector<const RunController*> controllers);

    std::vector<Run> runs() const;
    // Mirrors that the library may not list, which also come home first.
    void setExpected(const std::vector<fs::path>& folders);

signals:
    void listed();
    // With its RunEnded or RunFailed.
    void synced(const fs::path& folder, const Event& last, const notices::EverythingHome& home);
    void failed(const Error& error);

private:
    struct Entry {
        Run run;
        std::unique_ptr<Session> session;
        std::optional<notices::EverythingHome> home;
        QDeadlineTimer retry;
        int failures = 0;
    };

    void list();
    void setRuns(const std::vector<RemoteRun>& runs);
    std::vector<Entry>::iterator find(const fs::path& folder);
    bool isWatched(const fs::path& folder) const;
    void poll();
    void apply(const fs::path& folder, const Event& event, bool isOwn);
    void applyNotice(Entry& entry, const notices::Any& notice);
    void endSession(std::vector<Entry>::iterator entry, const Event& last, bool isOwn);

    RunLibrary* m_library;
    std::vector<const RunController*> m_controllers;
    std::vector<fs::path> m_expected;
    std::vector<Entry> m_entries;
    QTimer m_poll;
    BackgroundJob m_listing;
};

} // namespace burnish
