#include "ui/pages/checkpoints_page.h"

#include "core/text.h"
#include "ui/conversions.h"
#include "ui/theme.h"
#include "ui/widgets/parts.h"

#include <QDateTime>
#include <QDesktopServices>
#include <QHeaderView>
#include <QTreeWidget>

namespace burnish {
namespace {

constexpr int folderRole = Qt::UserRole;

QString timeText(std::chrono::system_clock::time_point time) {
    return QLocale().toString(QDateTime::fromSecsSinceEpoch(std::chrono::system_clock::to_time_t(time)),
                              "d MMM yyyy, HH:mm");
}

QTreeWidgetItem* folderItem(const QStringList& cells, const fs::path& folder) {
    auto* item = new QTreeWidgetItem(cells);
    item->setData(0, folderRole, toQt(folder));
    item->setToolTip(0, plainTooltip(toQt(folder)));
    return item;
}

QTreeWidgetItem* checkpointItem(const CheckpointSummary& checkpoint) {
    QTreeWidgetItem* item = folderItem({CheckpointsPage::tr("Step %L1").arg(checkpoint.step),
                                        QLocale().toString(qlonglong{checkpoint.trainedValues}),
                                        toQt(formatBytes(checkpoint.bytes)), timeText(checkpoint.savedAt)},
                                       checkpoint.folder);
    if (!checkpoint.problem.empty()) {
        item->setText(1, CheckpointsPage::tr("Damaged"));
        item->setForeground(1, colour::danger);
        item->setToolTip(1, plainTooltip(toQt(checkpoint.problem)));
        item->setText(2, {});
    }
    return item;
}

} // namespace

CheckpointsPage::CheckpointsPage(fs::path runsFolder)
    : m_runsFolder(std::move(runsFolder)), m_tree(new QTreeWidget),
      m_empty(emptyView(tr("No checkpoints yet"), tr("A run saves one when it finishes, and when you stop it."))),
      m_content(new QWidget) {
    m_tree->setAccessibleName(tr("Runs and checkpoints"));
    m_tree->setHeaderLabels({tr("Run"), tr("Trained values"), tr("Size on disk"), tr("Time")});
    m_tree->setUniformRowHeights(true);
    m_tree->setExpandsOnDoubleClick(false);
    m_tree->header()->setStretchLastSection(false);
    m_tree->header()->setMinimumSectionSize(170);
    m_tree->header()->setSectionResizeMode(0, QHeaderView::Stretch);

    QPushButton* view = button(tr("View run"), "view");
    QPushButton* reveal = button(tr("Open folder"), "reveal");
    QBoxLayout* words = column({label(tr("Runs and their checkpoints"), "heading"),
                                paragraph(tr("New runs are kept in %1").arg(toQt(m_runsFolder)), "quiet")},
                               2);
    m_content->setLayout(padded(column({card(column({row({Grow{words}, view, reveal}, 8), Grow{m_tree}}))})));
    addWidget(emptyView(tr("Looking for runs…"), {}));
    addWidget(m_empty);
    addWidget(m_content);

    connect(&m_listing, &BackgroundJob::failed, this, &CheckpointsPage::failed);
    connect(view, &QPushButton::clicked, this, &CheckpointsPage::openCurrentRun);
    connect(m_tree, &QTreeWidget::itemActivated, this, &CheckpointsPage::openCurrentRun);
    connect(reveal, &QPushButton::clicked, this, [this] {
        const QString folder = m_tree->currentItem()->data(0, folderRole).toString();
        if (!QDesktopServices::openUrl(QUrl::fromLocalFile(folder)))
            emit failed(failure("No file manager could be started.", "The folder is " + folder.toStdString()));
    });
}

void CheckpointsPage::include(const fs::path& run) {
    m_otherRuns.push_back(run);
}

void CheckpointsPage::refresh() {
    m_listing.start([folder = m_runsFolder, others = m_otherRuns](const auto&) { return listRuns(folder, others); },
                    [this](const std::vector<RunSummary>& runs) { showRuns(runs); });
}

void CheckpointsPage::showRuns(const std::vector<RunSummary>& runs) {
    const QVariant current = m_tree->currentIndex().siblingAtColumn(0).data(folderRole);
    m_tree->clear();
    QFont bold = m_tree->font();
    bold.setWeight(QFont::DemiBold);
    for (const RunSummary& run : runs) {
        QTreeWidgetItem* item =
            folderItem({toQt(run.folder.filename()), run.checkpoints.empty() ? tr("No checkpoint") : "", "",
                        timeText(run.startedAt)},
                       run.folder);
        item->setFont(0, bold);
        for (const CheckpointSummary& checkpoint : run.checkpoints)
            item->addChild(checkpointItem(checkpoint));
        m_tree->addTopLevelItem(item);
    }
    m_tree->expandAll();
    const QModelIndex first = m_tree->model()->index(0, 0);
    m_tree->setCurrentIndex(
        m_tree->model()->match(first, folderRole, current, 1, Qt::MatchExactly | Qt::MatchRecursive).value(0, first));
    setCurrentWidget(runs.empty() ? m_empty : m_content);
}

void CheckpointsPage::openCurrentRun() {
    const QTreeWidgetItem* item = m_tree->currentItem();
    const QTreeWidgetItem* run = item->parent() != nullptr ? item->parent() : item;
    emit openRequested({toPath(run->data(0, folderRole).toString())});
}

} // namespace burnish
