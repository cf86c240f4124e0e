#pragma once

#include <QButtonGroup>
#include <QFrame>

class QBoxLayout;

namespace burnish {

class NavigationRail : public QFrame {
    Q_OBJECT

public:
    NavigationRail();

    void addEntry(const QString& title, const QString& icon);
    void setCurrent(int index);

signals:
    void chosen(int index);

private:
    QButtonGroup m_buttons;
    QBoxLayout* m_entries;
};

} // namespace burnish
