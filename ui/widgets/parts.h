#pragma once

#include "ui/widgets/layouts.h"

#include <QComboBox>
#include <QFrame>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <functional>

// The small pieces that pages are laid out from. A `look` is one of those in resources/theme.qss.
namespace burnish {

void setLook(QWidget* widget, const char* look);

// Always plain text, since captions and file names pass through labels.
QLabel* label(const QString& text = {}, const char* look = "");
// One that wraps its lines, and can be copied from.
QLabel* paragraph(const QString& text = {}, const char* look = "");
// One that gives way where there is no room, with an ellipsis.
QLabel* yieldingLabel(const char* look, Qt::TextElideMode where);
QLabel* centred(QLabel* label);
QPushButton* button(const QString& text, const QString& name, const char* look = "");

// One that does and says what the action does.
QPushButton* buttonFor(QAction* action, const char* look = "");
// `title` is what a screen reader calls it.
QComboBox* chooser(const QString& title, const QString& name, const QStringList& items = {});
QWidget* iconView(const QString& name, int side);
// A large value under its title, wide enough that changing digits move nothing.
QLayout* figure(const QString& title, QLabel* value, const QString& name, int width = 112);
// `hint` shows while it is empty.
QLineEdit* lineField(const QString& hint, const QString& name);

// Something that the user may answer with.
struct Choice {
    QString text;
    QString name;
    std::function<void()> action;
};

QPushButton* choiceButton(const Choice& choice, const char* look = "");

QFrame* card(QBoxLayout* content);
// What an empty view says, in its middle.
QWidget* emptyView(const QString& title, const QString& hint);

} // namespace burnish
