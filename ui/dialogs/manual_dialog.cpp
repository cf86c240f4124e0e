#include "ui/dialogs/manual_dialog.h"

#include "core/installation.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/markdown_view.h"

#include <QShortcut>

namespace burnish {
namespace {

// Incremental search. Return finds the next match.
QLineEdit* searchField(MarkdownView* view) {
    QLineEdit* field = lineEdit(QDialog::tr("Find on this page"), "findInManual");
    field->setFixedWidth(220);
    const auto findFrom = [=](int position) {
        setStyleClass(field, view->findFrom(position, field->text()) || field->text().isEmpty() ? "" : "wrong");
    };
    QObject::connect(field, &QLineEdit::textChanged, view, [=] { findFrom(view->textCursor().selectionStart()); });
    QObject::connect(field, &QLineEdit::returnPressed, view, [=] { findFrom(view->textCursor().selectionEnd()); });
    QObject::connect(new QShortcut(QKeySequence::Find, field), &QShortcut::activated, field, [field] {
        field->setFocus();
        field->selectAll();
    });
    return field;
}

} // namespace

QDialog* manualDialog(QWidget* parent) {
    const QUrl contents = QUrl::fromLocalFile(toQt(manualFolder() / "README.md"));
    auto* view = new MarkdownView;
    view->setObjectName("manual");
    view->setAccessibleName(QDialog::tr("Manual"));
    view->setSource(contents);
    QPushButton* back = choiceButton({QDialog::tr("Back"), "back", [view] { view->backward(); }});
    QPushButton* home = choiceButton({QDialog::tr("Contents"), "contents", [=] { view->setSource(contents); }});
    for (QPushButton* each : {back, home})
        each->setAutoDefault(false);
    back->setEnabled(false);
    QObject::connect(view, &QTextBrowser::backwardAvailable, back, &QWidget::setEnabled);

    auto* dialog = new QDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(QDialog::tr("Burnish manual"));
    dialog->setLayout(padded(column({row({back, home, Grow(), searchField(view)}, 8), Grow{view}}, 8), 12, 12));
    dialog->resize(QSize(MarkdownView::imageWidth + 110, 760).boundedTo(parent->size()));
    view->setFocus();
    return dialog;
}

} // namespace burnish
