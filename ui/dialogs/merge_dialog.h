#pragma once

#include "runs/run_summaries.h"
#include "session/merge_job.h"
#include "ui/dialogs/task_dialog.h"

class QComboBox;
class QDoubleSpinBox;
class QSpinBox;

namespace burnish {

// Averages or merges checkpoints, resizes a LoRA or extracts one, and makes a run of the result.
class MergeDialog : public TaskDialog {
    Q_OBJECT

public:
    // Offers the operations that apply to `checkpoints`. The new run is created in `runs`.
    MergeDialog(QWidget* parent, std::vector<CheckpointSummary> checkpoints, fs::path runs);

signals:
    void created(const fs::path& run);

private:
    MergeOp kind() const;
    QWidget* weightFields();
    void onKindChanged();
    void start();

    std::vector<CheckpointSummary> m_checkpoints;
    fs::path m_runs;
    QLabel* m_about;
    QComboBox* m_kind;
    std::vector<QDoubleSpinBox*> m_weights;
    QSpinBox* m_rank;
    QLineEdit* m_out;
};

} // namespace burnish
