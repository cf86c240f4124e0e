#pragma once

#include "ui/preferences.h"
#include "ui/queue/run_queue.h"

namespace burnish {

// Says when a machine can be shut down, and after a queue runs the user's command for that.
class MachineRelease : public QObject {
    Q_OBJECT

public:
    MachineRelease(const MirrorKeeper& keeper, const RunQueue& queue, const RunController& controller,
                   const Preferences& preferences);

signals:
    void announced(const QString& title, const QString& details);
    void failed(const Error& error);

private:
    struct Usage {
        bool isIdle = false;
        bool hasTrained = false;
        bool servedQueue = false;
    };

    void releaseIdle();
    void shutDown(const QString& name, const QString& command);

    const MirrorKeeper* m_keeper;
    const RunQueue* m_queue;
    const RunController* m_controller;
    const Preferences* m_preferences;
    std::map<std::string, Usage> m_machines; // By name, those whose runs have come home.
};

} // namespace burnish
