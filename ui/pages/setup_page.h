#pragma once

#include "ui/workspace.h"

#include <QWidget>

class QButtonGroup;
class QFrame;
class QLabel;

namespace burnish {

// The next run's settings: its goal, the form, what is trained, the YAML, and what they add up to.
class SetupPage : public QWidget {
    Q_OBJECT

public:
    explicit SetupPage(Workspace& workspace);

private:
    void vary(); // Preselects the setting that has the focus.
    void sweep();
    QLayout* goalButtons();
    void showSetup();

    Workspace* m_workspace;
    QButtonGroup* m_goals;
    QLabel* m_goalHelp;
    QFrame* m_lock;
};

} // namespace burnish
