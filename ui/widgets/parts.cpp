#include "ui/widgets/parts.h"

#include <QPainter>
#include <QStyle>

namespace burnish {
namespace {

class YieldingLabel final : public QLabel {
public:
    explicit YieldingLabel(Qt::TextElideMode where) : m_where(where) {}

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter(this).drawText(rect(), Qt::AlignVCenter, fontMetrics().elidedText(text(), m_where, width()));
    }

private:
    Qt::TextElideMode m_where;
};

void add(QBoxLayout& layout, QWidget* widget, int share = 0) {
    if (widget == nullptr)
        layout.addStretch(share);
    else
        layout.addWidget(widget, share);
}

void add(QBoxLayout& layout, QLayout* inner, int share = 0) {
    layout.addLayout(inner, share);
}

void add(QBoxLayout& layout, const Grow& grow) {
    std::visit([&](auto* part) { add(layout, part, grow.share); }, grow.part);
}

QBoxLayout* box(QBoxLayout::Direction direction, LayoutItems items, int spacing) {
    auto* layout = new QBoxLayout(direction);
    layout->setSpacing(spacing);
    for (const auto& item : items)
        std::visit([&](const auto& each) { add(*layout, each); }, item);
    return padded(layout, 0, 0);
}

} // namespace

void setLook(QWidget* widget, const char* look) {
    widget->setProperty("look", look);
    if (widget->testAttribute(Qt::WA_WState_Polished))
        widget->style()->polish(widget);
}

QLabel* label(const QString& text, const char* look) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    setLook(label, look);
    return label;
}

QLabel* paragraph(const QString& text, const char* look) {
    QLabel* wrapped = label(text, look);
    wrapped->setWordWrap(true);
    wrapped->setMinimumWidth(1); // A long path must not widen the window.
    wrapped->setTextInteractionFlags(Qt::TextSelectableByMouse);
    return wrapped;
}

QLabel* yieldingLabel(const char* look, Qt::TextElideMode where) {
    auto* label = new YieldingLabel(where);
    label->setTextFormat(Qt::PlainText);
    label->setMinimumWidth(1);
    setLook(label, look);
    return label;
}

QLabel* centred(QLabel* label) {
    label->setAlignment(Qt::AlignCenter);
    return label;
}

QPushButton* button(const QString& text, const QString& name, const char* look) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    button->setFocusPolicy(Qt::TabFocus);
    setLook(button, look);
    return button;
}

QLineEdit* lineField(const QString& hint, const QString& name) {
    auto* field = new QLineEdit;
    field->setObjectName(name);
    field->setPlaceholderText(hint);
    field->setAccessibleName(hint);
    return field;
}

QPushButton* choiceButton(const Choice& choice, const char* look) {
    QPushButton* made = button(choice.text, choice.name, look);
    QObject::connect(made, &QPushButton::clicked, made, choice.action);
    return made;
}

void discardWidgets(QLayout& layout) {
    while (const std::unique_ptr<QLayoutItem> item{layout.takeAt(0)}) {
        item->widget()->setParent(nullptr);
        item->widget()->deleteLater();
    }
}

QBoxLayout* row(LayoutItems items, int spacing) {
    return box(QBoxLayout::LeftToRight, items, spacing);
}

QBoxLayout* column(LayoutItems items, int spacing) {
    return box(QBoxLayout::TopToBottom, items, spacing);
}

QBoxLayout* padded(QBoxLayout* layout, int horizontal, int vertical) {
    layout->setContentsMargins(horizontal, vertical, horizontal, vertical);
    return layout;
}

QFrame* card(QBoxLayout* content) {
    auto* frame = new QFrame;
    setLook(frame, "card");
    frame->setLayout(padded(content, 16, 12));
    return frame;
}

QWidget* emptyView(const QString& title, const QString& hint) {
    auto* view = new QWidget;
    view->setLayout(column({Grow(), centred(label(title, "title")), centred(label(hint, "quiet")), Grow()}, 6));
    return view;
}

} // namespace burnish
