#include "ui/widgets/layouts.h"

#include <QCoreApplication>
#include <QTimer>
#include <memory>

namespace burnish {
namespace {

void add(QBoxLayout& layout, QWidget* widget, int stretch = 0) {
    if (widget == nullptr)
        layout.addStretch(stretch);
    else
        layout.addWidget(widget, stretch);
}

void add(QBoxLayout& layout, QLayout* inner, int stretch = 0) {
    layout.addLayout(inner, stretch);
}

void add(QBoxLayout& layout, const Grow& grow) {
    std::visit([&](auto* item) { add(layout, item, grow.stretch); }, grow.item);
}

QBoxLayout* box(QBoxLayout::Direction direction, LayoutItems items, int spacing) {
    auto* layout = new QBoxLayout(direction);
    layout->setSpacing(spacing);
    for (const auto& item : items)
        std::visit([&](const auto& each) { add(*layout, each); }, item);
    return padded(layout, 0, 0);
}

} // namespace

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

QWidget* widgetWithLayout(QLayout* content) {
    auto* widget = new QWidget;
    widget->setLayout(content);
    return widget;
}

QScrollArea* scrollArea(QLayout* content) {
    auto* area = new QScrollArea;
    area->setWidget(widgetWithLayout(content));
    area->widget()->setObjectName("scrolled");
    area->setWidgetResizable(true);
    area->setFocusPolicy(Qt::NoFocus);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    return area;
}

QSplitter* splitter(const QString& name, QWidget* left, int leftShare, QWidget* right, int rightShare) {
    constexpr int pixelsPerShare = 1000; // Above any minimum width, so that only the ratio counts.
    auto* widget = new QSplitter;
    widget->setObjectName(name);
    widget->setHandleWidth(12);
    widget->setChildrenCollapsible(false);
    widget->addWidget(left);
    widget->addWidget(right);
    widget->setSizes({pixelsPerShare * leftShare, pixelsPerShare * rightShare});
    return widget;
}

void retainSizeWhenHidden(QWidget* widget) {
    QSizePolicy policy = widget->sizePolicy();
    policy.setRetainSizeWhenHidden(true);
    widget->setSizePolicy(policy);
}

void discard(QWidget* widget) {
    widget->hide(); // Otherwise a layout that had just adopted it would show it as a top-level window.
    widget->setParent(nullptr);
    widget->deleteLater();
}

void discardWidgets(QLayout& layout) {
    while (const std::unique_ptr<QLayoutItem> item{layout.takeAt(0)})
        discard(item->widget());
}

void paintOnceSettled(const QWidget* changing) {
    constexpr int settleMilliseconds = 5; // Counted from the end of the current event, which may itself take longer.
    if (!changing->isVisible())
        return;
    QWidget* window = changing->window();
    const auto paint = [window] {
        window->setUpdatesEnabled(true);
        // Qt would drop an update(), since it takes one to be under way.
        QCoreApplication::postEvent(window, new QEvent(QEvent::UpdateRequest), Qt::LowEventPriority);
    };
    window->setUpdatesEnabled(false);
    QTimer::singleShot(0, window, [=] { QTimer::singleShot(settleMilliseconds, window, paint); });
}

} // namespace burnish
