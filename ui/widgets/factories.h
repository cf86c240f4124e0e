#pragma once

#include "ui/widgets/layouts.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFrame>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QPushButton>
#include <QSpinBox>
#include <functional>

// Factories for the studio's labels, buttons and fields. A `styleClass` is one of those in resources/theme.qss.
namespace burnish {

void setStyleClass(QWidget* widget, const char* styleClass);

// Tests find a widget by its object `name`, and a screen reader announces its `title`.
template <class Widget>
Widget* named(Widget* widget, const QString& name, const QString& title = {}) {
    widget->setObjectName(name);
    widget->setAccessibleName(title);
    return widget;
}

// Always plain text, since captions and file names pass through labels.
QLabel* label(const QString& text = {}, const char* styleClass = "");
// A word-wrapped, selectable label.
QLabel* paragraph(const QString& text = {}, const char* styleClass = "");
QLabel* elidedLabel(const char* styleClass, Qt::TextElideMode elideMode);
QLabel* centred(QLabel* label);
QPushButton* button(const QString& text, const QString& name, const char* styleClass = "");

// Triggers the action, and mirrors its text and enabled state.
QPushButton* buttonFor(QAction* action, const char* styleClass = "");
QCheckBox* checkBox(const QString& text, const QString& name);
QSpinBox* spinBox(const QString& title, const QString& name, int minimum, int maximum);
QProgressBar* progressBar(const QString& title);
QPlainTextEdit* readOnlyText(const QString& title, const QString& name, const char* styleClass);
QComboBox* comboBox(const QString& title, const QString& name, const QStringList& items = {});
QWidget* iconView(const QString& name, int side);
// A large value under its title, wide enough that changing digits move nothing.
QLayout* titledValue(const QString& title, QLabel* value, const QString& name, int width = 112);
// `hint` shows while it is empty.
QLineEdit* lineEdit(const QString& hint, const QString& name);

// A button of a dialog or a banner.
struct Choice {
    QString text;
    QString name;
    std::function<void()> action;
};

QPushButton* choiceButton(const Choice& choice, const char* styleClass = "");

QFrame* card(QBoxLayout* content);
// A centred placeholder for a view with no content.
QWidget* emptyView(const QString& title, const QString& hint);

} // namespace burnish
