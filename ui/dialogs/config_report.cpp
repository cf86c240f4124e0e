#include "ui/dialogs/config_report.h"

#include "ui/conversions.h"
#include "ui/dialogs/dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QPlainTextEdit>

namespace burnish {

QDialog* configReport(QWidget* parent, const std::string& report) {
    const QString text = toSentence(report);
    auto* view = new QPlainTextEdit(text);
    view->setObjectName("configReport");
    view->setAccessibleName(QDialog::tr("Report"));
    view->setReadOnly(true);
    setLook(view, "field");
    QDialog* dialog = choiceDialog(
        parent, QDialog::tr("The config is now the recipe"),
        column({paragraph(QDialog::tr("Its own file is left as it was. Read what differs before you start."), "quiet"),
                Grow{view}}),
        {{QDialog::tr("Copy and close"), "copy", [text] { QApplication::clipboard()->setText(text + '\n'); }},
         {QDialog::tr("Close"), "close"}});
    dialog->findChild<QPushButton*>("cancel")->hide();
    dialog->resize(QSize(760, 640).boundedTo(parent->size()));
    return dialog;
}

} // namespace burnish
