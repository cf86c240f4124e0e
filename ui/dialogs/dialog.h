#pragma once

#include "ui/widgets/factories.h"

#include <QDialog>

// The frame that every dialog shares. None blocks: call open(), and it deletes itself once it is closed.
namespace burnish {

// A title, the content, and Cancel before the choices, of which the last is the default. Each accepts the dialog.
void layOutDialog(QDialog& dialog, const QString& title, QLayout* content, const std::vector<Choice>& choices);

QDialog* choiceDialog(QWidget* parent, const QString& title, QLayout* content, const std::vector<Choice>& choices);
// With a Close button in place of Cancel, after any other choices.
QDialog* infoDialog(QWidget* parent, const QString& title, QLayout* content, std::vector<Choice> choices = {});
// Opens at once. For destructive actions, so Return does not confirm.
QDialog* confirm(QWidget* parent, const QString& title, const QString& consequence, const QString& verb,
                 const std::function<void()>& onConfirmed);

} // namespace burnish
