#include "ui/widgets/factories.h"

#include "ui/theme.h"

#include <QAction>
#include <QPainter>
#include <QStyle>
#include <QStylePainter>
#include <QStyledItemDelegate>
#include <QWheelEvent>
#include <map>
#include <utility>

namespace burnish {
namespace {

class ElidedLabel final : public QLabel {
public:
    explicit ElidedLabel(Qt::TextElideMode elideMode) : m_elideMode(elideMode) {}

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter(this).drawText(rect(), Qt::AlignVCenter, fontMetrics().elidedText(text(), m_elideMode, width()));
    }

private:
    Qt::TextElideMode m_elideMode;
};

class IconView final : public QWidget {
public:
    IconView(const QString& name, int side) : m_icon(themedIcon(name)), m_side(side) { setFixedHeight(side); }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        m_icon.paint(&painter, (width() - m_side) / 2, 0, m_side, m_side, Qt::AlignCenter, QIcon::Normal, QIcon::On);
    }

private:
    QIcon m_icon;
    int m_side;
};

// Caches heightForWidth(), which layouts call often and QLabel recomputes each time.
class Paragraph final : public QLabel {
public:
    int heightForWidth(int width) const override {
        if (const std::pair now(text(), font()); std::exchange(m_measured, now) != now)
            m_heights.clear();
        if (!m_heights.contains(width))
            m_heights[width] = QLabel::heightForWidth(width);
        return m_heights[width];
    }

private:
    mutable std::pair<QString, QFont> m_measured;
    mutable std::map<int, int> m_heights; // By width.
};

// Scrolling through a form must not change what passes under the pointer.
class NoWheelComboBox final : public QComboBox {
protected:
    void wheelEvent(QWheelEvent* event) override { event->ignore(); }

    void paintEvent(QPaintEvent*) override { // QComboBox would cut a long text with no ellipsis.
        QStylePainter painter(this);
        QStyleOptionComboBox option;
        initStyleOption(&option);
        const QRect field = style()->subControlRect(QStyle::CC_ComboBox, &option, QStyle::SC_ComboBoxEditField, this);
        option.currentText = fontMetrics().elidedText(option.currentText, Qt::ElideMiddle, field.width());
        painter.drawComplexControl(QStyle::CC_ComboBox, option);
        painter.drawControl(QStyle::CE_ComboBoxLabel, option);
    }
};

QLabel* initLabel(QLabel* label, const QString& text, const char* styleClass) {
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    setStyleClass(label, styleClass);
    return label;
}

} // namespace

void setStyleClass(QWidget* widget, const char* styleClass) {
    if (widget->property("styleClass").toString() == styleClass)
        return;
    widget->setProperty("styleClass", styleClass);
    if (widget->testAttribute(Qt::WA_WState_Polished))
        widget->style()->polish(widget);
}

QLabel* label(const QString& text, const char* styleClass) {
    return initLabel(new QLabel, text, styleClass);
}

QLabel* paragraph(const QString& text, const char* styleClass) {
    QLabel* wrapped = initLabel(new Paragraph, text, styleClass);
    wrapped->setWordWrap(true);
    wrapped->setMinimumWidth(1); // A long path must not widen the window.
    wrapped->setTextInteractionFlags(Qt::TextSelectableByMouse);
    return wrapped;
}

QLabel* elidedLabel(const char* styleClass, Qt::TextElideMode elideMode) {
    QLabel* label = initLabel(new ElidedLabel(elideMode), {}, styleClass);
    label->setMinimumWidth(1);
    return label;
}

QLabel* centred(QLabel* label) {
    label->setAlignment(Qt::AlignCenter);
    return label;
}

QPushButton* button(const QString& text, const QString& name, const char* styleClass) {
    QPushButton* button = named(new QPushButton(text), name);
    button->setFocusPolicy(Qt::TabFocus);
    setStyleClass(button, styleClass);
    return button;
}

QPushButton* buttonFor(QAction* action, const char* styleClass) {
    QPushButton* widget = button({}, action->objectName(), styleClass);
    const auto mirror = [=] {
        widget->setText(action->text().remove('&')); // Only a menu has use for the mnemonic.
        widget->setEnabled(action->isEnabled());
        widget->setToolTip(action->shortcut().toString(QKeySequence::NativeText));
    };
    QObject::connect(widget, &QPushButton::clicked, action, &QAction::trigger);
    QObject::connect(action, &QAction::changed, widget, mirror);
    mirror();
    return widget;
}

QCheckBox* checkBox(const QString& text, const QString& name) {
    return named(new QCheckBox(text), name);
}

QSpinBox* spinBox(const QString& title, const QString& name, int minimum, int maximum) {
    QSpinBox* box = named(new QSpinBox, name, title);
    box->setButtonSymbols(QSpinBox::NoButtons);
    box->setRange(minimum, maximum);
    return box;
}

QProgressBar* progressBar(const QString& title) {
    QProgressBar* bar = named(new QProgressBar, {}, title);
    bar->setTextVisible(false);
    return bar;
}

QPlainTextEdit* readOnlyText(const QString& title, const QString& name, const char* styleClass) {
    QPlainTextEdit* view = named(new QPlainTextEdit, name, title);
    view->setReadOnly(true);
    setStyleClass(view, styleClass);
    return view;
}

QComboBox* comboBox(const QString& title, const QString& name, const QStringList& items) {
    QComboBox* widget = named(new NoWheelComboBox, name, title);
    widget->setFocusPolicy(Qt::StrongFocus);
    widget->setItemDelegate(new QStyledItemDelegate(widget)); // The default one ignores the style sheet.
    widget->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    widget->setMinimumContentsLength(6);
    widget->addItems(items);
    return widget;
}

QWidget* iconView(const QString& name, int side) {
    return new IconView(name, side);
}

QLayout* titledValue(const QString& title, QLabel* value, const QString& name, int width) {
    value->setObjectName(name);
    value->setFixedSize(width, 26); // Otherwise each new value would lay the whole window out again.
    return column({label(title, "quiet"), value}, 0);
}

QLineEdit* lineEdit(const QString& hint, const QString& name) {
    QLineEdit* field = named(new QLineEdit, name, hint);
    field->setPlaceholderText(hint);
    return field;
}

QPushButton* choiceButton(const Choice& choice, const char* styleClass) {
    QPushButton* widget = button(choice.text, choice.name, styleClass);
    QObject::connect(widget, &QPushButton::clicked, widget, choice.action);
    return widget;
}

QFrame* card(QBoxLayout* content) {
    auto* frame = new QFrame;
    setStyleClass(frame, "card");
    frame->setLayout(padded(content, 16, 12));
    return frame;
}

QWidget* emptyView(const QString& title, const QString& hint) {
    return widgetWithLayout(column({Grow(), centred(label(title, "title")), centred(label(hint, "quiet")), Grow()}, 6));
}

} // namespace burnish
