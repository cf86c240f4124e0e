#include "ui/remote/machine_dialog.h"

#include "core/text.h"
#include "remote/host_folder.h"
#include "ui/widgets/factories.h"

namespace burnish {

MachineDialog::MachineDialog(QWidget* parent, const std::optional<SavedMachine>& saved)
    : TaskDialog(parent), m_saved(saved),
      m_address(named(lineEdit(tr("ssh root@host -p 1234 -i key, or a name in ~/.ssh/config"), {}), "address",
                      tr("SSH command"))),
      m_folder(named(
          lineEdit(tr("~/%1, or one on a larger drive, such as /workspace/burnish").arg(HostFolder::defaultName), {}),
          "hostFolder", tr("Folder there"))),
      m_sendsToken(checkBox(tr("Let it download gated models with my Hugging Face token"), "sendsToken")),
      m_shutdown(named(lineEdit(tr("Optional: a command for your own computer, such as runpodctl stop pod ID"), {}),
                       "shutdown", tr("After the queue"))) {
    if (saved) {
        m_address->setText(toQt(saved->machine.address.command()));
        m_folder->setText(toQt(saved->machine.folder));
        m_sendsToken->setChecked(saved->machine.sendsToken);
        m_shutdown->setText(saved->shutdownCommand);
    }
    m_sendsToken->setToolTip(tr("The token is kept in the trainer's memory there, and in no file"));
    m_shutdown->setToolTip(
        tr("It runs on your own computer while Burnish is open, once the queue has ended and everything is home"));
    addField(tr("SSH command"), m_address);
    addField(tr("Folder there"), m_folder);
    addField(tr("After the queue"), m_shutdown);
    addField({}, m_sendsToken);
    layOut(saved ? toQt(saved->machine.name()) : tr("Add a machine"),
           paragraph(tr("Runs train there and are mirrored here. Burnish uses this system's ssh, with your keys, and "
                        "stores no password."),
                     "quiet"),
           tr("Connect"), [this] { takeStep(); });
    setMinimumWidth(700);
    for (const QLineEdit* field : {m_address, m_folder})
        connect(field, &QLineEdit::textChanged, this, [this] { setStep(Step::Connect); });
    m_address->setFocus();
}

void MachineDialog::setStep(Step step) {
    m_step = step;
    mainButton().setText(QStringList{tr("Connect"), tr("Install"), tr("Done")}.at(static_cast<int>(step)));
    findChild<QPushButton*>("cancel")->setVisible(step != Step::Close);
}

void MachineDialog::takeStep() {
    SavedMachine typed{.shutdownCommand = m_shutdown->text().trimmed()};
    try {
        typed.machine = {SshAddress::parse(m_address->text().toStdString()), m_folder->text().trimmed().toStdString(),
                         m_sendsToken->isChecked()};
    } catch (const Error& error) {
        showError(error);
        return;
    }
    if (m_saved && m_saved->machine.isSame(typed.machine)) { // These must hold even while it is off.
        typed.gpus = m_saved->gpus;
        emit saved(typed);
    }
    if (m_step == Step::Close) {
        done(Accepted);
        return;
    }
    const auto report = std::make_shared<MachineReport>();
    perform(
        [report, machine = typed.machine, installs = m_step == Step::Install](const Notify&,
                                                                              const StageProgress& progress) {
            *report = installs
                          ? installOn(machine, Prompts::InDialog,
                                      [&](const std::string& stage, int percent) { progress(stage, percent, 100); })
                          : inspectMachine(machine, Prompts::InDialog, [&] { progress({}, 0, 0); });
            return std::string();
        },
        [=, this] { showReport(typed, *report); });
    showOutcome(m_step == Step::Install
                    ? tr("Sending Burnish, and then fetching any CUDA libraries there. If you cancel, "
                         "what has arrived is kept.")
                    : tr("Connecting…"),
                "quiet");
}

void MachineDialog::showReport(SavedMachine machine, const MachineReport& report) {
    const QString name = toQt(machine.machine.name());
    setStep(report.isReady() ? Step::Close : Step::Install);
    if (report.programProblem) {
        showOutcome(
            tr("%1 Install copies this one there (%2), without root, and fetches NVIDIA's CUDA libraries if its "
               "GPU needs them.")
                .arg(toQt(report.programProblem->problem()), toQt(formatBytes(report.programBytes))),
            "");
        return;
    }
    if (!report.isReady()) {
        showOutcome(tr("The GPU of %1 needs NVIDIA's CUDA libraries. Install downloads them there (%2).")
                        .arg(name, toQt(formatBytes(report.cudaBytes))),
                    "");
        return;
    }
    machine.gpus = report.gpus;
    QStringList cards;
    for (const RemoteGpu& gpu : report.gpus)
        cards << describeCard(gpu);
    if (cards.empty())
        showOutcome(tr("%1 is ready, but would train on its CPU, because %2.").arg(name, toQt(report.noGpuReason)),
                    "warning");
    else
        showOutcome(tr("%1 is ready, and new runs will train there: %2.").arg(name, cards.join("; ")), "");
    m_saved = machine;
    emit saved(machine);
}

} // namespace burnish
