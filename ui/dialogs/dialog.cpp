#include "ui/dialogs/dialog.h"

namespace burnish {

void layOutDialog(QDialog& dialog, const QString& title, QLayout* content, const std::vector<Choice>& choices) {
    dialog.setAttribute(Qt::WA_DeleteOnClose);
    dialog.setWindowTitle("Burnish");
    QPushButton* cancel = button(QDialog::tr("Cancel"), "cancel");
    cancel->setAutoDefault(false);
    QObject::connect(cancel, &QPushButton::clicked, &dialog, &QDialog::reject);
    QBoxLayout* buttons = row({Grow(), cancel}, 8);
    for (const Choice& choice : choices) {
        const bool isDefault = &choice == &choices.back();
        QPushButton* each = button(choice.text, choice.name, isDefault ? "primary" : "");
        each->setAutoDefault(false);
        each->setDefault(isDefault);
        QObject::connect(each, &QPushButton::clicked, &dialog, [&dialog, action = choice.action] {
            dialog.accept();
            if (action)
                action();
        });
        buttons->addWidget(each);
    }
    QBoxLayout* whole = column({paragraph(title, "title"), Grow{content}, buttons}, 16);
    whole->addStrut(512); // Unlike a minimum width of the dialog, this counts when wrapped text is measured.
    dialog.setLayout(padded(whole, 24, 20));
    dialog.setFocus(); // Return then presses the default button, and no other shows focus.
}

QDialog* choiceDialog(QWidget* parent, const QString& title, QLayout* content, const std::vector<Choice>& choices) {
    auto* dialog = new QDialog(parent);
    layOutDialog(*dialog, title, content, choices);
    return dialog;
}

QDialog* infoDialog(QWidget* parent, const QString& title, QLayout* content, std::vector<Choice> choices) {
    choices.push_back({QDialog::tr("Close"), "close"});
    QDialog* dialog = choiceDialog(parent, title, content, choices);
    dialog->findChild<QPushButton*>("cancel")->hide();
    return dialog;
}

QDialog* confirm(QWidget* parent, const QString& title, const QString& consequence, const QString& verb,
                 const std::function<void()>& onConfirmed) {
    QDialog* dialog = choiceDialog(parent, title, column({paragraph(consequence)}), {{verb, "confirm", onConfirmed}});
    dialog->findChild<QPushButton*>("confirm")->setDefault(false);
    dialog->open();
    return dialog;
}

} // namespace burnish
