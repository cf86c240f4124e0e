#include "ui/dialogs/rename_dialog.h"

#include "recipe/run_name.h"
#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"

namespace burnish {

void askToRename(QWidget* parent, RunLibrary& library, const fs::path& run) {
    auto* edit = named(new QLineEdit, "newName", QObject::tr("Name"));
    QLabel* help = named(paragraph(), "nameHelp");
    help->setMinimumHeight(2 * help->fontMetrics().lineSpacing());
    const auto typed = [edit] { return edit->text().trimmed().toStdString(); };
    QDialog* dialog =
        choiceDialog(parent, QObject::tr("Rename %1").arg(library.nameOf(run)), column({edit, help}, 6),
                     {{QObject::tr("Rename"), "confirm", [=, &library] { library.rename(run, typed()); }}});
    QObject::connect(edit, &QLineEdit::textChanged, dialog, [=, &library] {
        QString fault;
        if (!isRunName(typed()))
            fault = QObject::tr("The name must be %1").arg(runNameRule);
        else if (std::ranges::any_of(library.runs(), [&](const RunSummary& each) {
                     return each.name == typed() && each.folder != run;
                 }))
            fault = QObject::tr("Another run has this name.");
        setStyleClass(help, fault.isEmpty() ? "quiet" : "warning");
        help->setText(fault.isEmpty() ? QObject::tr("Its exports take the name too. Its folder stays as it is.")
                                      : fault);
        dialog->findChild<QPushButton*>("confirm")->setEnabled(fault.isEmpty());
    });
    edit->setText(library.nameOf(run));
    edit->selectAll();
    dialog->open();
    edit->setFocus();
}

} // namespace burnish
