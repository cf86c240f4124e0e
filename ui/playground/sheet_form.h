#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/playground/contact_sheet.h"

#include <QFrame>
#include <QStandardItemModel>
#include <set>

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QSpinBox;

namespace burnish {

// What the playground is to draw: a run's checkpoints, a prompt, a seed and strengths.
class SheetForm : public QFrame {
    Q_OBJECT

public:
    SheetForm(RunLibrary& library, ContactSheet& sheet);

    bool hasRuns() const { return !m_runs.empty(); }
    // Ticks this one alone. It is one of the library's.
    void choose(const fs::path& checkpoint);

private:
    void showRuns(std::vector<RunSummary> runs);
    void showCheckpoints(const std::set<fs::path>& ticked);
    void suggestPrompt();
    std::vector<CheckpointSummary> ticked() const;
    void drawContactSheet();
    void draw();
    void enable();

    ContactSheet* m_sheet;
    std::vector<RunSummary> m_runs; // With their whole checkpoints alone, and only those that have any.
    std::vector<CheckpointSummary> m_listed;
    QVariant m_usedRun; // Until the user has turned to one, the newest is offered.
    QStandardItemModel m_checkpoints;
    BackgroundJob m_suggesting;
    QComboBox* m_run;
    QLineEdit* m_prompt;
    QSpinBox* m_seed;
    QLineEdit* m_strengths;
    QLabel* m_help;
    QPushButton* m_draw;
    QPushButton* m_contactSheet;
};

} // namespace burnish
