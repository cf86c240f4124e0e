#pragma once

#include "ui/queue/run_queue.h"

#include <QStackedWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;
class QTreeView;

namespace burnish {

// The queue, and the recipe of the run that is chosen in it.
class QueuePage : public QStackedWidget {
    Q_OBJECT

public:
    QueuePage(RunQueue& queue, QAction* toggle);

signals:
    void viewRequested(const fs::path& run);
    void comparisonRequested(const std::vector<fs::path>& runs);

protected:
    void showEvent(QShowEvent*) override { m_queue->load(); }

private:
    QPushButton* addCommand(const QString& text, const QString& name, const std::function<bool(int row)>& applies,
                            const std::function<void(int row)>& perform, const QKeySequence& shortcut = {});
    QLayout* commands();
    std::vector<fs::path> runsToCompare() const;
    void showQueue();

    RunQueue* m_queue;
    QTreeView* m_table;
    QLabel* m_summary;
    QLabel* m_problem;
    QLabel* m_outcome;
    QPlainTextEdit* m_recipe;
    std::vector<std::pair<QAction*, std::function<bool(int)>>> m_commands;
};

} // namespace burnish
