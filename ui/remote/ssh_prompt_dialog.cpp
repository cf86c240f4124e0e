#include "ui/remote/ssh_prompt_dialog.h"

#include "ui/dialogs/dialog.h"

namespace burnish {

QDialog* sshPromptDialog(const QString& prompt, const std::function<void(const QString&)>& onAnswer) {
    if (const qsizetype choices = prompt.indexOf(" (yes/no"); choices >= 0) {
        QDialog* dialog =
            choiceDialog(nullptr, QDialog::tr("Trust this machine?"), column({paragraph(prompt.left(choices) + "?")}),
                         {{QDialog::tr("Trust its key"), "trust", [onAnswer] { onAnswer("yes"); }}});
        dialog->setMinimumWidth(640); // The fingerprint stays on one line.
        dialog->findChild<QPushButton*>("trust")->setDefault(false);
        return dialog;
    }
    QLineEdit* secret = named(new QLineEdit, "secret", prompt);
    secret->setEchoMode(QLineEdit::Password);
    QDialog* dialog = choiceDialog(
        nullptr, QDialog::tr("Log in"),
        column({paragraph(prompt.trimmed()), secret,
                paragraph(QDialog::tr("Burnish does not keep it, so ssh asks at each connection. A key in ssh-agent "
                                      "avoids that, and lets runs come home while you watch another."),
                          "quiet")}),
        {{QDialog::tr("Log in"), "logIn", [=] { onAnswer(secret->text()); }}});
    secret->setFocus();
    return dialog;
}

} // namespace burnish
