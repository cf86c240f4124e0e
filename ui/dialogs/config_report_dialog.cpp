#include "ui/dialogs/config_report_dialog.h"

#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"

#include <QApplication>
#include <QClipboard>

namespace burnish {

QDialog* configReportDialog(QWidget* parent, const std::string& report) {
    const QString text = toSentence(report);
    QPlainTextEdit* view = readOnlyText(QDialog::tr("Report"), "configReport", "field");
    view->setPlainText(text);
    QDialog* dialog = infoDialog(
        parent, QDialog::tr("The config is now the recipe"),
        column({paragraph(QDialog::tr("Its own file is left as it was. Read what differs before you start."), "quiet"),
                Grow{view}}),
        {{QDialog::tr("Copy and close"), "copy", [text] { QApplication::clipboard()->setText(text + '\n'); }}});
    dialog->resize(QSize(760, 640).boundedTo(parent->size()));
    return dialog;
}

} // namespace burnish
