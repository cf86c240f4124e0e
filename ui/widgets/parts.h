#pragma once

#include <QBoxLayout>
#include <QComboBox>
#include <QFrame>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QSplitter>
#include <functional>
#include <variant>

// The small pieces that pages are laid out from. A `look` is one of those in resources/theme.qss.
namespace burnish {

inline constexpr int pageMargin = 12;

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
// Both are safe in a click on what goes.
void discard(QWidget* widget);
void discardWidgets(QLayout& layout);

// For a change of much of the window. Layouts and plots settle over several events, and Qt would paint after each of
// them in one long pause. This paints once, when they are done and waiting input has been answered. Until then the
// window's updates are off, and a grab of it is blank.
void paintOnceSettled(const QWidget* changing);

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
QWidget* holding(QLayout* content);
// Up and down only.
QScrollArea* scrolling(QLayout* content);
// Side by side, in these shares to begin with. The window remembers where each splitter was left, by its name.
QSplitter* splitter(const QString& name, QWidget* left, int leftShare, QWidget* right, int rightShare);
// What an empty view says, in its middle.
QWidget* emptyView(const QString& title, const QString& hint);

} // namespace burnish
