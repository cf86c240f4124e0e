#pragma once

#include <QFrame>

class QBoxLayout;

namespace burnish {

class NavigationRail : public QFrame {
    Q_OBJECT

public:
    NavigationRail();

    // A checkable action with an icon.
    void addEntry(QAction* page);

private:
    QBoxLayout* m_entries;
};

} // namespace burnish
