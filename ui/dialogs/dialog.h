#pragma once

#include "ui/widgets/parts.h"

#include <QDialog>

// The frame that every dialog shares. None blocks: call open(), and it deletes itself once it is closed.
namespace burnish {

// A title, the content, and Cancel before the choices, of which the last is the default. Each accepts the dialog.
void layOutDialog(QDialog& dialog, const QString& title, QLayout* content, const std::vector<Choice>& choices);

QDialog* choiceDialog(QWidget* parent, const QString& title, QLayout* content, const std::vector<Choice>& choices);
// For what does harm, so Return does not confirm it.
QDialog* confirmation(QWidget* parent, const QString& title, const QString& consequence, const QString& verb);

} // namespace burnish
