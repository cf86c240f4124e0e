#include "ui/pages/queue_page.h"

#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QAction>
#include <QFontDatabase>
#include <QHeaderView>
#include <QPlainTextEdit>
#include <QTreeView>

namespace burnish {

QueuePage::QueuePage(RunQueue& queue, QAction* toggle)
    : m_queue(&queue), m_table(named(new QTreeView, "queued", tr("Queued runs"))),
      m_summary(named(paragraph({}, "quiet"), "queueSummary")),
      m_problem(named(centred(paragraph({}, "quiet")), "queueProblem")), m_outcome(paragraph({}, "invalid")),
      m_recipe(readOnlyText(tr("The recipe of the chosen run"), {}, "text")) {
    m_table->setModel(&queue);
    m_table->setRootIsDecorated(false);
    m_table->setSelectionMode(QTreeView::ExtendedSelection);
    m_table->setColumnWidth(RunQueue::Name, 260);
    m_table->header()->setSectionResizeMode(RunQueue::State, QHeaderView::ResizeToContents);
    m_table->header()->setMinimumSectionSize(120);
    m_table->setContextMenuPolicy(Qt::ActionsContextMenu);
    m_recipe->setPlaceholderText(tr("Choose a run to see its recipe."));
    m_recipe->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));

    QPushButton* start = buttonFor(toggle);
    connect(&queue, &RunQueue::changed, start, [start, &queue] {
        setStyleClass(start, !queue.isRunning() && queue.unfinishedCount() > 0 ? "primary" : "");
    });
    QFrame* list = card(
        column({row({Grow{column({label(tr("Queue"), "heading"), m_summary}, 2)}, start}), commands(), Grow{m_table}}));
    QFrame* details = card(column({m_outcome, label(tr("Recipe"), "heading"), Grow{m_recipe}}, 6));
    addWidget(emptyView(tr("The queue is empty"),
                        tr("On the Set up page, add a run to it, or vary a setting to queue a run for each value.")));
    addWidget(widgetWithLayout(padded(column({splitter("queueSplit", list, 2, details, 1)}))));
    addWidget(widgetWithLayout(padded(
        column({Grow(), centred(label(tr("The queue cannot be used here"), "title")), m_problem, Grow()}, 6), 120)));

    connect(&queue, &RunQueue::changed, this, &QueuePage::showQueue);
    connect(m_table->selectionModel(), &QItemSelectionModel::currentChanged, this, &QueuePage::showQueue);
    connect(m_table->selectionModel(), &QItemSelectionModel::selectionChanged, this, &QueuePage::showQueue);
}

QPushButton* QueuePage::addCommand(const QString& text, const QString& name, const std::function<bool(int)>& applies,
                                   const std::function<void(int)>& perform, const QKeySequence& shortcut) {
    auto* command = new QAction(text, this);
    command->setObjectName(name);
    command->setShortcut(shortcut);
    connect(command, &QAction::triggered, this, [this, perform] { perform(m_table->currentIndex().row()); });
    m_table->addAction(command);
    m_commands.emplace_back(command, applies);
    return buttonFor(command);
}

QLayout* QueuePage::commands() {
    RunQueue& queue = *m_queue;
    return row(
        {addCommand(
             tr("Move up"), "moveUp", [](int row) { return row > 0; }, [&queue](int row) { queue.moveDown(row - 1); },
             Qt::CTRL | Qt::Key_Up),
         addCommand(
             tr("Move down"), "moveDown", [&queue](int row) { return row >= 0 && row + 1 < queue.rowCount(); },
             [&queue](int row) { queue.moveDown(row); }, Qt::CTRL | Qt::Key_Down),
         addCommand(
             tr("View run"), "viewQueued",
             [&queue](int row) { return row >= 0 && !queue.runs().at(row).folder.empty(); },
             [this](int row) { emit viewRequested(m_queue->runs().at(row).folder); }),
         addCommand(
             tr("Compare"), "compareQueued", [this](int) { return runsToCompare().size() > 1; },
             [this](int) { emit comparisonRequested(runsToCompare()); }),
         addCommand(
             tr("Try again"), "retryQueued", [&queue](int row) { return row >= 0 && queue.canRetry(row); },
             [&queue](int row) { queue.retry(row); }),
         Grow(),
         addCommand(
             tr("Remove"), "removeQueued", [&queue](int row) { return row >= 0 && !queue.isTraining(row); },
             [this](int current) {
                 std::set<int, std::greater<>> rows;
                 for (const QModelIndex& index : m_table->selectionModel()->selectedRows())
                     rows.insert(index.row());
                 if (rows.empty())
                     rows.insert(current);
                 for (const int each : rows)
                     m_queue->remove(each);
             },
             QKeySequence::Delete),
         addCommand(
             tr("Clear ended"), "clearEnded", [&queue](int) { return queue.unfinishedCount() < queue.rowCount(); },
             [&queue](int) { queue.clearEnded(); })},
        6);
}

// Those that are selected, or all unless several are.
std::vector<fs::path> QueuePage::runsToCompare() const {
    const QModelIndexList selected = m_table->selectionModel()->selectedRows();
    if (selected.size() < 2)
        return m_queue->folders();
    std::vector<fs::path> runs;
    for (const QModelIndex& index : selected)
        if (const fs::path& folder = m_queue->runs().at(index.row()).folder; !folder.empty())
            runs.push_back(folder);
    return runs;
}

void QueuePage::showQueue() {
    if (const std::optional<Error>& problem = m_queue->problem()) {
        m_problem->setText(toSentence(problem->withRemedy()));
        setCurrentIndex(2);
        return;
    }
    setCurrentIndex(m_queue->rowCount() > 0 ? 1 : 0);
    const int64_t left = m_queue->unfinishedCount();
    if (left == 0)
        m_summary->setText(tr("Nothing is left to train."));
    else if (m_queue->isRunning())
        m_summary->setText(tr("Running, with %L1 to go. After a failure, the next run starts.").arg(left));
    else
        m_summary->setText(tr("Paused, with %L1 to go.").arg(left));

    const int row = m_table->currentIndex().row();
    for (const auto& [command, applies] : m_commands)
        command->setEnabled(applies(row));
    const QueuedRun run = row >= 0 ? m_queue->runs().at(row) : QueuedRun();
    m_outcome->setText(row >= 0 ? toSentence(m_queue->outcomeOf(row)) : QString());
    m_outcome->setVisible(!m_outcome->text().isEmpty());
    setStyleClass(m_outcome, run.state == QueuedRun::State::Failed ? "invalid" : "quiet");
    if (m_recipe->toPlainText() != toQt(run.recipe))
        m_recipe->setPlainText(toQt(run.recipe));
}

} // namespace burnish
