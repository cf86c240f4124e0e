#include "ui/checkpoints/run_tree_model.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

#include <QFont>
#include <ranges>

namespace burnish {
namespace {

QString remarksOf(const CheckpointSummary& checkpoint) {
    QStringList remarks;
    if (!checkpoint.changed)
        remarks << RunTreeModel::tr("Nothing changed");
    if (!checkpoint.recommendation.empty())
        remarks << RunTreeModel::tr("Recommended");
    if (checkpoint.notes.pinned)
        remarks << RunTreeModel::tr("Pinned");
    if (checkpoint.best)
        remarks << RunTreeModel::tr("Best");
    if (!checkpoint.notes.text.empty())
        remarks << toQt(checkpoint.notes.text);
    return remarks.join(" · ");
}

QString sizeText(const RunSummary& run) {
    uint64_t bytes = 0;
    for (const CheckpointSummary& checkpoint : run.checkpoints)
        bytes += checkpoint.bytes;
    return bytes > 0 ? toQt(formatBytes(bytes)) : QString();
}

QString runText(const RunSummary& run, int column) {
    switch (column) {
    case RunTreeModel::Name:
        return toQt(run.name);
    case RunTreeModel::Samples:
        if (const auto& parent = run.record.parent)
            return (parent->weightsOnly ? RunTreeModel::tr("Weights of step %L1")
                                        : RunTreeModel::tr("Fork from step %L1"))
                .arg(parent->step);
        return {};
    case RunTreeModel::Bytes:
        return sizeText(run);
    case RunTreeModel::Saved:
        return toQt(describeTime(run.record.startedAt));

    default:
        return {};
    }
}

QString checkpointText(const CheckpointSummary& checkpoint, int column) {
    if (column == RunTreeModel::Name)
        return RunTreeModel::tr("Step %L1").arg(checkpoint.step);
    if (column == RunTreeModel::Bytes)
        return toQt(formatBytes(checkpoint.bytes));
    if (!checkpoint.isWhole())
        return {};
    switch (column) {
    case RunTreeModel::Likeness:
        return toQt(describeBriefly({.likeness = checkpoint.likeness, .nearness = checkpoint.nearness.value_or(0)}));
    case RunTreeModel::Epoch:
        return toQt(formatFixed(checkpoint.epochs, 1));
    case RunTreeModel::Loss:
        return checkpoint.loss == 0 ? QString() : toQt(describeLoss(checkpoint.loss)); // An imported one has none.
    case RunTreeModel::ValLoss:
        return checkpoint.validation ? toQt(describeLoss(checkpoint.validation->loss)) : QString();
    case RunTreeModel::Saved:
        return toQt(describeTime(checkpoint.savedAt));
    case RunTreeModel::Remarks:
        return remarksOf(checkpoint);
    default:
        return {};
    }
}

} // namespace

RunTreeModel::RunTreeModel() {
    connect(&m_details, &CheckpointDetails::loaded, this, [this](const fs::path& checkpoint) {
        if (const QModelIndex first = indexOf(checkpoint); first.isValid())
            for (const QModelIndex& each : {first, first.parent()})
                emit dataChanged(each, each.siblingAtColumn(Action));
    });
}

void RunTreeModel::setRuns(std::vector<RunSummary> runs) {
    beginResetModel();
    m_runs = std::move(runs);
    m_root = {};
    m_nodes.clear();
    m_byFolder.clear();
    m_details.invalidate();

    std::map<std::string, Node*> byId;
    for (const RunSummary& run : m_runs)
        byId[run.record.id] = &m_nodes.emplace_back(Node{{&run}});
    for (size_t index = 0; index < m_runs.size(); ++index)
        for (const CheckpointSummary& checkpoint : m_runs[index].checkpoints | std::views::reverse)
            addChild(m_nodes[index], m_nodes.emplace_back(Node{{&m_runs[index], &checkpoint}}));
    for (size_t index = 0; index < m_runs.size(); ++index) {
        const auto& origin = m_runs[index].record.parent;
        Node* parent = origin ? byId[origin->runId] : nullptr;
        const Node* above = parent;
        while (above != nullptr && above != &m_nodes[index]) // Edited ids must not make a run its own ancestor.
            above = above->parent;
        addChild(parent != nullptr && above == nullptr ? *parent : m_root, m_nodes[index]);
    }
    endResetModel();
}

void RunTreeModel::addChild(Node& parent, Node& child) {
    child.parent = &parent;
    child.rowInParent = static_cast<int>(parent.children.size());
    parent.children.push_back(&child);
    m_byFolder[child.row.folder()] = &child;
}

const RunTreeModel::Node& RunTreeModel::nodeAt(const QModelIndex& index) const {
    return index.isValid() ? *static_cast<const Node*>(index.constInternalPointer()) : m_root;
}

RunTreeModel::Row RunTreeModel::rowAt(const QModelIndex& index) const {
    return nodeAt(index).row;
}

QModelIndex RunTreeModel::indexOf(const fs::path& folder) const {
    const auto found = m_byFolder.find(folder);
    return found == m_byFolder.end() ? QModelIndex() : createIndex(found->second->rowInParent, 0, found->second);
}

bool RunTreeModel::isDamaged(const Row& row) const {
    return row.checkpoint != nullptr && !m_details.damage(*row.checkpoint).empty();
}

const CheckpointSummary* RunTreeModel::newestIntact(const RunSummary& run) const {
    for (const CheckpointSummary& checkpoint : run.checkpoints | std::views::reverse)
        if (!isDamaged({&run, &checkpoint}))
            return &checkpoint;
    return nullptr;
}

bool RunTreeModel::forks(const Row& row) const {
    return row.checkpoint != nullptr && row.checkpoint != newestIntact(*row.run);
}

RunTreeModel::RowAction RunTreeModel::actionOf(const Row& row) const {
    if (isDamaged(row) || row.run->status == RunStatus::FromNewerBurnish)
        return RowAction::None;
    const CheckpointSummary* newest = newestIntact(*row.run);
    if (forks(row))
        return row.checkpoint->step < row.checkpoint->totalSteps ? RowAction::Fork : RowAction::Extend;
    if (row.run->status == RunStatus::Training)
        return RowAction::Watch;
    return newest != nullptr && newest->step == row.run->record.totalSteps ? RowAction::Extend : RowAction::Resume;
}

QModelIndex RunTreeModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent) ? createIndex(row, column, nodeAt(parent).children[row]) : QModelIndex();
}

QModelIndex RunTreeModel::parent(const QModelIndex& index) const {
    const Node* parent = nodeAt(index).parent;
    return parent == nullptr || parent == &m_root ? QModelIndex() : createIndex(parent->rowInParent, 0, parent);
}

int RunTreeModel::rowCount(const QModelIndex& parent) const {
    return parent.column() > 0 ? 0 : static_cast<int>(nodeAt(parent).children.size());
}

QString RunTreeModel::text(const Row& row, int column) const {
    if (column == Action)
        return QStringList{{}, tr("Resume"), tr("Resume as fork"), tr("Train more…"), tr("Watch")}.at(
            static_cast<int>(actionOf(row)));
    if (column == Remarks && row.checkpoint == nullptr)
        return toQt(describe(*row.run, newestIntact(*row.run)));
    if (column == Remarks && isDamaged(row))
        return row.checkpoint->isNewer ? tr("From a newer Burnish") : tr("Damaged");
    return row.checkpoint != nullptr ? checkpointText(*row.checkpoint, column) : runText(*row.run, column);
}

QString RunTreeModel::tooltip(const Row& row, int column) const {
    if (isDamaged(row))
        return toQt(m_details.damage(*row.checkpoint));
    if (column == Name || row.checkpoint == nullptr)
        return column == Remarks ? text(row, column) : toQt(row.folder());
    if (column == Remarks && !row.checkpoint->recommendation.empty())
        return text(row, column) + "\n" + toQt(row.checkpoint->recommendation);
    if (column == Samples && row.checkpoint->sampleStep >= 0)
        return tr("The samples of step %L1").arg(row.checkpoint->sampleStep);
    if (column == Likeness)
        return tr("The samples' mean likeness to the dataset, and their highest nearness to one of its images");
    if (column == ValLoss)
        return row.checkpoint->holdsOut
                   ? tr("The validation loss, on held-out images. The lowest is the best.")
                   : tr("On the same training images and noise each time. It falls with memorising too.");
    if (column == Loss)
        return tr("The mean of the fifty steps up to this one");
    if (column == Action && forks(row))
        return tr("Starts a fork. Nothing of this run is overwritten.");
    return column == Remarks ? text(row, column) : QString();
}

QVariant RunTreeModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const Row row = rowAt(index);
    const int column = index.column();
    if (role == Qt::DisplayRole)
        return text(row, column);
    if (role == Qt::ToolTipRole && !tooltip(row, column).isEmpty())
        return plainTooltip(tooltip(row, column));
    if (role == thumbnailsRole && row.checkpoint != nullptr)
        return QVariant::fromValue(m_details.thumbnails({row.run->folder}, *row.checkpoint));
    if (role == earlierSamplesRole)
        return row.checkpoint != nullptr && row.checkpoint->sampleStep < row.checkpoint->step;
    if (role == Qt::ForegroundRole && (column == Name || column == Remarks) && isDamaged(row))
        return colour::danger;
    if (role == Qt::ForegroundRole && row.checkpoint == nullptr && column != Name)
        return column == Remarks && row.run->status == RunStatus::Interrupted ? colour::accent : colour::quiet;
    if (role == Qt::FontRole && row.checkpoint == nullptr && column == Name) {
        QFont bold;
        bold.setWeight(QFont::DemiBold);
        return bold;
    }
    return {};
}

QVariant RunTreeModel::headerData(int section, Qt::Orientation, int role) const {
    const QStringList titles{tr("Run"),         tr("Samples"), tr("Likeness"), tr("Epoch"), tr("Loss"),
                             tr("Fixed noise"), tr("Size"),    tr("Time"),     tr("Notes"), {}};
    return role == Qt::DisplayRole ? titles.value(section) : QVariant();
}

} // namespace burnish
