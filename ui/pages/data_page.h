#pragma once

#include "ui/workspace.h"

#include <QStackedWidget>

namespace burnish {

class WelcomePage;

// The images that the next run will train on, or the welcome page while it has no dataset.
class DataPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit DataPage(Workspace& workspace);

    WelcomePage& welcome() { return *m_welcome; }

signals:
    void openRequested(const std::vector<fs::path>& paths);
    void regularisationRequested(const std::vector<fs::path>& paths);

private:
    void browseFolders();
    void browseFiles();

    WelcomePage* m_welcome;
};

} // namespace burnish
