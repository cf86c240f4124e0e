#pragma once

#include <QBoxLayout>
#include <QScrollArea>
#include <QSplitter>
#include <variant>

// Shorthands for building layouts.
namespace burnish {

inline constexpr int pageMargin = 12;

using LayoutItem = std::variant<QWidget*, QLayout*>;

// An item with a stretch factor. With no item, it is a spacer.
struct Grow {
    LayoutItem item = static_cast<QWidget*>(nullptr);
    int stretch = 1;
};

using LayoutItems = std::initializer_list<std::variant<QWidget*, QLayout*, Grow>>;

QBoxLayout* row(LayoutItems items, int spacing = 12);
QBoxLayout* column(LayoutItems items, int spacing = 12);
QBoxLayout* padded(QBoxLayout* layout, int horizontal = pageMargin, int vertical = pageMargin);
QWidget* widgetWithLayout(QLayout* content);
// Vertical only.
QScrollArea* scrollArea(QLayout* content);
// Horizontal, in these initial proportions. Its position is saved under `name`.
QSplitter* splitter(const QString& name, QWidget* left, int leftShare, QWidget* right, int rightShare);

// So that its neighbours stay where they are.
void retainSizeWhenHidden(QWidget* widget);

// Both use deleteLater(), so they are safe in the widget's own slot.
void discard(QWidget* widget);
void discardWidgets(QLayout& layout);

// For large UI changes. Layouts and plots settle over several events, and Qt would repaint after each, in one long
// pause. This paints once, after they settle and pending input is handled. Until then the window's updates are off, and
// a grab() of it is blank.
void paintOnceSettled(const QWidget* changing);

} // namespace burnish
