#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/playground/xy_grid.h"

#include <QStandardItemModel>
#include <QWidget>

class QListView;

namespace burnish {

// Ticks for any checkpoints of any runs. A tick on a run stands for its recommended checkpoint, or else its newest.
class CheckpointPicker : public QWidget {
    Q_OBJECT

public:
    explicit CheckpointPicker(const RunLibrary& library);

    bool isEmpty() const { return m_entries.empty(); }
    // The oldest run first, and each run's by step.
    std::vector<XyGrid::Checkpoint> ticked() const;
    // Those that are not listed yet are ticked once they are.
    void tickOnly(const std::vector<fs::path>& runsOrCheckpoints);
    // From across the first run that has a tick.
    void tickSpread(size_t count);

signals:
    void changed();

private:
    struct Entry {
        fs::path run;
        fs::path checkpoint; // For a run's own row, the one that its tick stands for.
        int64_t step = 0;
        QString text;
        bool isRun = false;

        bool operator==(const Entry&) const = default;
    };

    void showRuns(const std::vector<RunSummary>& runs);
    bool isTicked(const Entry& entry) const;
    void toggle(const QStandardItem* item);
    void showTicks();

    const RunLibrary* m_library;
    QStandardItemModel m_rows;
    QListView* m_list;
    std::vector<Entry> m_entries;
    std::set<fs::path> m_chosen; // Runs and checkpoints.
    std::set<fs::path> m_expanded;
    bool m_followsNewestRun = true; // Until the user chooses.
    bool m_isShowing = false;
};

} // namespace burnish
