#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/checkpoints/run_tree.h"

namespace burnish {

// The tree of runs, and what can be done with its selection.
class CheckpointBrowser : public QWidget {
    Q_OBJECT

public:
    CheckpointBrowser(RunLibrary& library, QAction* chooseFolder);

    const std::vector<RunSummary>& runs() const { return m_tree->runs().runs(); }

    // Deferred if the checkpoint is not listed yet.
    void select(const fs::path& checkpoint);

signals:
    void resumeRequested(const fs::path& from);
    void reuseRequested(const fs::path& run);
    void changesRequested(const fs::path& from);
    void viewRequested(const fs::path& run);
    void playgroundRequested(const std::vector<fs::path>& runsOrCheckpoints);
    void exportRequested(const fs::path& checkpoint);
    void inspectionRequested(const fs::path& checkpoint);
    void diffRequested(const fs::path& a, const fs::path& b); // `a` is empty for the base of `b`.
    void failed(const Error& error);

private:
    using Row = RunTreeModel::Row;

    QAction* addCommand(const QString& text, const QString& name, void (CheckpointBrowser::*perform)());
    void enableCommands();
    // One intact checkpoint per selected row (a run gives its newest), oldest first. Empty if any row has none.
    std::vector<const CheckpointSummary*> selectedCheckpoints() const;

    // The newest checkpoint resumes through its run's folder, whose recipe may hold later changes.
    fs::path sourceOf(const Row& row) const { return m_tree->runs().forks(row) ? row.folder() : row.run->folder; }
    void triggerRowAction(const Row& row);
    void resume() { triggerRowAction(m_tree->selection().front()); }
    void changeSettings() { emit changesRequested(sourceOf(m_tree->selection().front())); }
    void view() { emit viewRequested(m_tree->selection().front().run->folder); }
    void inspect() { emit inspectionRequested(selectedCheckpoints().front()->folder); }
    void openInPlayground();
    void rename();
    void reuse();
    void diff();
    void exportSelected();
    void mergeDeltas();
    void togglePin();
    void editNote();
    void reveal();
    void moveToTrash();

    RunLibrary* m_library;
    RunTree* m_tree;
    QAction* m_resume;
    QAction* m_diff;
    QAction* m_inspect;
    QAction* m_change;
    QAction* m_view;
    QAction* m_reuse;
    QAction* m_playground;
    QAction* m_export;
    QAction* m_merge;
    QAction* m_rename;
    QAction* m_pin;
    QAction* m_note;
    QAction* m_reveal;
    QAction* m_trash;
    fs::path m_pendingSelection;
};

} // namespace burnish
