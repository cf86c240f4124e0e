#pragma once

#include "ui/checkpoints/run_tree_model.h"

#include <QTreeView>
#include <set>

namespace burnish {

// Draws thumbnails and a button in each row, and keeps the selection and scroll position when the runs are listed
// again.
class RunTree : public QTreeView {
    Q_OBJECT

public:
    RunTree();

    const RunTreeModel& runs() const { return m_model; }
    void showRuns(std::vector<RunSummary> runs);
    std::vector<RunTreeModel::Row> selection() const;

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void fitColumns();

    RunTreeModel m_model;
    std::set<fs::path> m_collapsed;
};

} // namespace burnish
