#pragma once

#include "ui/workspace.h"

#include <QFrame>

class QComboBox;
class QLabel;
class QMenu;
class QPushButton;
class QSpinBox;

namespace burnish {

// Above every page: the next run, or on the Train page the one that is shown; and Start, Pause and Stop.
class RunBar : public QFrame {
    Q_OBJECT

public:
    explicit RunBar(Workspace& workspace);

    enum class Page : std::uint8_t { Train, Queue, Other };
    void setPage(Page page);

signals:
    void choiceChanged();
    void resumeRequested(const fs::path& run);

private:
    bool namesShownRun() const;
    const RunViewModel& runToResume() const;
    void refresh();
    void showNextRun();
    void showButtons();
    void listRuns(QMenu& menu);
    void showModel(const std::string& model);
    void chooseModel(int index);

    Workspace* m_workspace;
    RunSetup* m_setup;
    RunController* m_controller;
    Page m_page = Page::Other;
    QLabel* m_title;
    QPushButton* m_rename = nullptr;
    QPushButton* m_others = nullptr;
    QWidget* m_nextRun = nullptr;
    QPushButton* m_recipe;
    QComboBox* m_model;
    QSpinBox* m_steps;
    QPushButton* m_start;
    QPushButton* m_enqueue; // Replaces Start, while another run trains.
    QPushButton* m_resume;
    QPushButton* m_back; // Replaces Pause and Stop, over a run that they are not for.
    QWidget* m_controls = nullptr;
};

} // namespace burnish
