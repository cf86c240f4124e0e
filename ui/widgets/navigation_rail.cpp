#include "ui/widgets/navigation_rail.h"

#include "ui/theme.h"
#include "ui/widgets/parts.h"

#include <QToolButton>

namespace burnish {

NavigationRail::NavigationRail() : m_entries(column({}, 4)) {
    setLook(this, "rail");
    QLabel* mark = centred(label());
    mark->setPixmap(iconPixmap("burnish", 32));
    setLayout(padded(column({mark, m_entries, Grow()}, 20), 6, 13));
    connect(&m_buttons, &QButtonGroup::idClicked, this, &NavigationRail::chosen);
}

void NavigationRail::addEntry(const QString& title, const QString& icon) {
    constexpr int side = 22;
    QIcon picture;
    picture.addPixmap(iconPixmap(icon, side, colour::quiet), QIcon::Normal, QIcon::Off);
    picture.addPixmap(iconPixmap(icon, side, colour::accent), QIcon::Normal, QIcon::On);

    const int index = m_entries->count();
    auto* entry = new QToolButton;
    entry->setObjectName(icon);
    entry->setText(title);
    entry->setIcon(picture);
    entry->setIconSize({side, side});
    entry->setToolButtonStyle(Qt::ToolButtonTextUnderIcon);
    entry->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    entry->setCheckable(true);
    entry->setShortcut(QKeySequence(QString("Ctrl+%1").arg(index + 1)));
    m_buttons.addButton(entry, index);
    m_entries->addWidget(entry);
}

void NavigationRail::setCurrent(int index) {
    m_buttons.button(index)->setChecked(true);
}

} // namespace burnish
