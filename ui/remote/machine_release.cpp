#include "ui/remote/machine_release.h"

#include "core/text.h"

#include <QProcess>

namespace burnish {

MachineRelease::MachineRelease(const MirrorKeeper& keeper, const RunQueue& queue, const RunController& controller,
                               const Preferences& preferences)
    : m_keeper(&keeper), m_queue(&queue), m_controller(&controller), m_preferences(&preferences) {
    connect(&keeper, &MirrorKeeper::cameHome, this,
            [this](const fs::path& folder, const Event&, const notices::EverythingHome& home) {
                Usage& usage = m_machines[home.machine];
                usage.isIdle |= home.otherRuns == 0; // Two that end together may report in either order.
                usage.hasTrained |= home.hasRun;
                usage.servedQueue |= std::ranges::count(m_queue->folders(), folder) > 0;
                QTimer::singleShot(0, this, &MachineRelease::releaseIdle);
            });
    connect(&controller, &RunController::eventReceived, this, [this](const Event& event) {
        if (const auto* detached = std::get_if<RunDetached>(&event); detached != nullptr && m_controller->request())
            m_machines[detached->machine].isIdle = false;
    });
    connect(&controller, &RunController::stateChanged, this, &MachineRelease::releaseIdle, Qt::QueuedConnection);
}

// After a refusal or a stop, the user is at work, and the machine is left on.
void MachineRelease::releaseIdle() {
    if (m_queue->isRunning() || m_controller->isSending())
        return;
    for (auto& [name, usage] : m_machines) {
        if (!usage.isIdle || std::ranges::count(m_keeper->runs(), name, &AwayRun::machine) > 0)
            continue;
        const Usage ended = std::exchange(usage, {});
        QString command;
        for (const SavedMachine& saved : m_preferences->machines())
            if (saved.machine.name() == name && ended.servedQueue && m_queue->unfinishedCount() == 0)
                command = saved.shutdownCommand;
        if (ended.hasTrained && command.isEmpty())
            emit announced(tr("Everything is home."), tr("%1 can be shut down.").arg(toQt(name)));
        else if (ended.hasTrained)
            shutDown(toQt(name), command);
    }
}

void MachineRelease::shutDown(const QString& name, const QString& command) {
    auto* shell = new QProcess(this);
    shell->setProcessChannelMode(QProcess::MergedChannels);
    shell->setStandardInputFile(QProcess::nullDevice());
    connect(shell, &QProcess::finished, this, [=, this](int code, QProcess::ExitStatus status) {
        if (code == 0 && status == QProcess::NormalExit)
            emit announced(tr("Everything is home."), tr("Your command to shut down %1 has run.").arg(name));
        else
            emit failed(failure(concat("Everything is home, but your command to shut down ", name.toStdString(),
                                       " has failed with status ", code, ". ",
                                       shell->readAll().trimmed().right(300).toStdString()),
                                "Check on the rental site that the machine is off."));
        shell->deleteLater();
    });
    shell->start("sh", {"-c", command});
}

} // namespace burnish
