#include "ui/remote/machine_shutdown.h"

#include "core/text.h"

#include <QProcess>

namespace burnish {

MachineShutdown::MachineShutdown(const MirrorSync& mirrors, const RunQueue& queue, const RunController& controller,
                                 const Preferences& preferences)
    : m_mirrors(&mirrors), m_queue(&queue), m_controller(&controller), m_preferences(&preferences) {
    connect(&mirrors, &MirrorSync::synced, this,
            [this](const fs::path& folder, const Event&, const notices::EverythingHome& home) {
                Usage& usage = m_machines[home.machine];
                usage.isIdle |= home.otherRuns.empty(); // Two that end together may report in either order.
                usage.otherRuns = home.otherRuns;
                usage.hasTrained |= home.hasRun;
                usage.servedQueue |= std::ranges::count(m_queue->folders(), folder) > 0;
                QTimer::singleShot(0, this, &MachineShutdown::shutDownIdle);
            });
    connect(&controller, &RunController::eventReceived, this, [this](const Event& event) {
        if (const auto* detached = std::get_if<RunDetached>(&event); detached != nullptr && m_controller->request())
            m_machines[detached->machine].isIdle = false;
    });
    connect(&controller, &RunController::stateChanged, this, &MachineShutdown::shutDownIdle, Qt::QueuedConnection);
}

QString MachineShutdown::commandOf(const std::string& name) const {
    for (const SavedMachine& saved : m_preferences->machines())
        if (saved.machine.name() == name)
            return saved.shutdownCommand;
    return {};
}

std::string MachineShutdown::pendingMachine() const {
    for (const MirrorSync::Run& run : m_mirrors->runs())
        if (!run.problem && std::ranges::count(m_queue->folders(), run.folder) > 0 && !commandOf(run.machine).isEmpty())
            return run.machine;
    return {};
}

// After a refusal or a stop, the user is at work, and the machine is left on.
void MachineShutdown::shutDownIdle() {
    if (m_queue->isRunning() || m_controller->isSending())
        return;
    for (auto& [name, usage] : m_machines) {
        if (std::ranges::count(m_mirrors->runs(), name, &RemoteRun::machine) > 0)
            continue;
        const Usage ended = std::exchange(usage, {});
        if (!ended.hasTrained)
            continue;
        const QString command = ended.servedQueue && m_queue->unfinishedCount() == 0 ? commandOf(name) : QString();
        if (ended.isIdle && command.isEmpty())
            emit announced(tr("Everything is home."), tr("%1 can be shut down.").arg(toQt(name)));
        else if (ended.isIdle)
            shutDown(toQt(name), command);
        else if (!ended.otherRuns.empty())
            emit announced(tr("This window's runs are home, but %1 stays on.").arg(toQt(name)),
                           tr("It still has %1, which another window or a terminal has started.")
                               .arg(toQt(join(ended.otherRuns, ", "))));
    }
}

void MachineShutdown::shutDown(const QString& name, const QString& command) {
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
