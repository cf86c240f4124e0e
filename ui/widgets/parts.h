#pragma once

#include <QBoxLayout>
#include <QFrame>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <functional>
#include <variant>

// The small pieces that pages are laid out from. A `look` is one of those in resources/theme.qss.
namespace burnish {

inline constexpr int pageMargin = 16;

void setLook(QWidget* widget, const char* look);

// Always plain text, since captions and file names pass through labels.
QLabel* label(const QString& text = {}, const char* look = "");
// One that wraps its lines, and can be copied from.
QLabel* paragraph(const QString& text = {}, const char* look = "");
// One that gives way where there is no room, with an ellipsis.
QLabel* yieldingLabel(const char* look, Qt::TextElideMode where);
QLabel* centred(QLabel* label);
QPushButton* button(const QString& text, const QString& name, const char* look = "");

// `hint` shows while it is empty.
QLineEdit* lineField(const QString& hint, const QString& name);

// Something that the user may answer with.
struct Choice {
    QString text;
    QString name;
    std::function<void()> action;
};

QPushButton* choiceButton(const Choice& choice, const char* look = "");
// Safe in a click on one of them.
void discardWidgets(QLayout& layout);

using Part = std::variant<QWidget*, QLayout*>;

// Takes a share of a layout's spare room. With no part, it is empty space.
struct Grow {
    Part part = static_cast<QWidget*>(nullptr);
    int share = 1;
};

using LayoutItems = std::initializer_list<std::variant<QWidget*, QLayout*, Grow>>;

QBoxLayout* row(LayoutItems items, int spacing = 12);
QBoxLayout* column(LayoutItems items, int spacing = 12);
QBoxLayout* padded(QBoxLayout* layout, int horizontal = pageMargin, int vertical = pageMargin);
QFrame* card(QBoxLayout* content);
// What an empty view says, in its middle.
QWidget* emptyView(const QString& title, const QString& hint);

} // namespace burnish
