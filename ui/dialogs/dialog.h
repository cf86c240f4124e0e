#pragma once

#include "ui/widgets/factories.h"

#include <QDialog>

// The frame that every dialog shares. None blocks: call open(), and it deletes itself once it is closed.
namespace burnish {

// Lays out a title, the content, Cancel and the choices. Each choice accepts the dialog, and the last is the default.
void layOutDialog(QDialog& dialog, const QString& title, QLayout* content, const std::vector<Choice>& choices);

QDialog* choiceDialog(QWidget* parent, const QString& title, QLayout* content, const std::vector<Choice>& choices);
// With a Close button in place of Cancel, after any other choices.
QDialog* infoDialog(QWidget* parent, const QString& title, QLayout* content, std::vector<Choice> choices = {});
// Opens at once. It is for destructive actions, so Return does not confirm.
QDialog* confirm(QWidget* parent, const QString& title, const QString& consequence, const QString& verb,
                 const std::function<void()>& onConfirmed);

} // namespace burnish
