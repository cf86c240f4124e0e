#include "ui/widgets/navigation_rail.h"

#include "ui/widgets/parts.h"

#include <QAction>
#include <QToolButton>

namespace burnish {

NavigationRail::NavigationRail() : m_entries(column({}, 4)) {
    setLook(this, "rail");
    setLayout(padded(column({iconView("burnish", 32), m_entries, Grow()}, 20), 6, 13));
}

void NavigationRail::addEntry(QAction* page) {
    auto* entry = new QToolButton;
    entry->setDefaultAction(page);
    entry->setObjectName(page->objectName());
    entry->setIconSize({22, 22});
    entry->setToolButtonStyle(Qt::ToolButtonTextUnderIcon);
    entry->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    m_entries->addWidget(entry);
}

} // namespace burnish
