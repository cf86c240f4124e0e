#pragma once

#include "ui/picture_model.h"
#include "ui/run_setup.h"

#include <QStackedWidget>

class QFrame;
class QLabel;
class QPlainTextEdit;

namespace burnish {

class WelcomePage;

// The pictures that the next run will train on, or the welcome page while there are none.
class DataPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit DataPage(const RunSetup& setup);

    WelcomePage& welcome() { return *m_welcome; }

signals:
    void openRequested(const std::vector<fs::path>& paths);

private:
    void browse();
    void showDataset();
    void showSummary();

    const RunSetup* m_setup;
    PictureModel m_pictures;
    WelcomePage* m_welcome;
    QWidget* m_content;
    QLabel* m_summary;
    QLabel* m_detail;
    QLabel* m_starterHint;
    QPlainTextEdit* m_problems;
    QFrame* m_problemsCard;
};

} // namespace burnish
