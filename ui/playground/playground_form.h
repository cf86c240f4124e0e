#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/playground/xy_grid_model.h"

#include <QFrame>
#include <QStandardItemModel>
#include <set>

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QSpinBox;

namespace burnish {

// The playground's form: a run's checkpoints, a prompt, a seed and strengths.
class PlaygroundForm : public QFrame {
    Q_OBJECT

public:
    PlaygroundForm(RunLibrary& library, XyGridModel& sheet);

    bool hasRuns() const { return !m_runs.empty(); }
    // Checks only this checkpoint, which the library must list.
    void choose(const fs::path& checkpoint);

private:
    void showRuns(std::vector<RunSummary> runs);
    void showCheckpoints(const std::set<fs::path>& checked);
    void suggestPrompt();
    std::vector<CheckpointSummary> checked() const;
    void generateContactSheet();
    void generate();
    void updateEnabled();

    XyGridModel* m_sheet;
    std::vector<RunSummary> m_runs; // With only their intact checkpoints, and only those that have any.
    std::vector<CheckpointSummary> m_listed;
    QVariant m_usedRun; // The newest is selected until the user picks one.
    QStandardItemModel m_checkpoints;
    BackgroundJob m_suggesting;
    QComboBox* m_run;
    QLineEdit* m_prompt;
    QSpinBox* m_seed;
    QLineEdit* m_strengths;
    QLabel* m_help;
    QPushButton* m_generate;
    QPushButton* m_contactSheet;
};

} // namespace burnish
