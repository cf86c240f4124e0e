#pragma once

#include "remote/install.h"
#include "ui/dialogs/task_dialog.h"
#include "ui/remote/saved_machine.h"

class QCheckBox;

namespace burnish {

// Adds a machine or changes one: connects to it, offers to put Burnish there, and finds its cards.
class MachineDialog : public TaskDialog {
    Q_OBJECT

public:
    MachineDialog(QWidget* parent, const std::optional<SavedMachine>& saved);

signals:
    // It is ready to train, or else it is the one that was given, with other settings.
    void saved(const SavedMachine& machine);

private:
    enum class Step : std::uint8_t { Connect, Install, Close };

    void takeStep();
    void setStep(Step step);
    void showReport(SavedMachine machine, const MachineReport& report);

    std::optional<SavedMachine> m_saved;
    QLineEdit* m_address;
    QLineEdit* m_folder;
    QCheckBox* m_sendsToken;
    QLineEdit* m_shutdown;
    Step m_step = Step::Connect;
};

} // namespace burnish
