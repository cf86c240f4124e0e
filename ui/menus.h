#pragma once

#include "ui/workspace.h"

#include <QActionGroup>
#include <QMenuBar>

namespace burnish {

// The menu bar, with the dialogs that its commands open.
class Menus : public QMenuBar {
    Q_OBJECT

public:
    // `pages` are the actions that switch page.
    Menus(QWidget& window, Workspace& workspace, const QList<QAction*>& pages);

private:
    void addFileMenu();
    void addViewMenu(const QList<QAction*>& pages);
    void addHelpMenu();
    void listRecent(QMenu& menu);
    void newRecipe();
    void saveRecipeAs();
    void showKeys();
    void showAbout();

    QWidget* m_window;
    Workspace* m_workspace;
    QActionGroup m_themes{this};
};

} // namespace burnish
