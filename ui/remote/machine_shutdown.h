#pragma once

#include "ui/preferences.h"
#include "ui/queue/run_queue.h"

namespace burnish {

// Says when a machine can be shut down, and after a queue runs the user's command for that.
class MachineShutdown : public QObject {
    Q_OBJECT

public:
    MachineShutdown(const MirrorSync& mirrors, const RunQueue& queue, const RunController& controller,
                    const Preferences& preferences);

    // One whose command awaits the end of the queue, and so needs the window. Empty if there is none.
    std::string pendingMachine() const;

signals:
    void announced(const QString& title, const QString& details);
    void failed(const Error& error);

private:
    struct Usage {
        bool isIdle = false;
        bool hasTrained = false;
        bool servedQueue = false;
        std::vector<std::string> otherRuns;
    };

    QString commandOf(const std::string& name) const;
    void shutDownIdle();
    void shutDown(const QString& name, const QString& command);

    const MirrorSync* m_mirrors;
    const RunQueue* m_queue;
    const RunController* m_controller;
    const Preferences* m_preferences;
    std::map<std::string, Usage> m_machines; // By name, those whose runs have come home.
};

} // namespace burnish
