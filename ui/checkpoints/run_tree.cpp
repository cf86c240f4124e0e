#include "ui/checkpoints/run_tree.h"

#include "ui/theme.h"

#include <QHeaderView>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>

namespace burnish {
namespace {

constexpr int side = CheckpointDetails::thumbnailSide;

void paintThumbnails(QPainter& painter, const QRect& cell, const QModelIndex& index) {
    QRect frame(cell.left() + 4, cell.center().y() - side / 2 + 1, side, side);
    painter.setRenderHint(QPainter::SmoothPixmapTransform);
    painter.setPen(colour::line);
    painter.setOpacity(index.data(RunTreeModel::earlierSamplesRole).toBool() ? 0.35 : 1);
    for (const QImage& image : index.data(RunTreeModel::thumbnailsRole).value<QList<QImage>>()) {
        painter.drawImage(frame, image);
        painter.drawRect(frame.adjusted(0, 0, -1, -1));
        frame.translate(side + 3, 0);
    }
}

void paintButton(QPainter& painter, const QStyleOptionViewItem& option, const QString& text) {
    const QRectF frame = QRectF(option.rect).adjusted(4.5, 7.5, -8.5, -7.5);
    const bool hovered = option.state.testFlag(QStyle::State_MouseOver);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(hovered ? colour::accent : colour::edge);
    painter.setBrush(colour::surface);
    painter.drawRoundedRect(frame, 6, 6);
    painter.setPen(hovered ? colour::accent : colour::ink);
    painter.drawText(frame, Qt::AlignCenter, text);
}

class RowDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyledItemDelegate::paint(painter, option, index);
        painter->save();
        if (index.column() == RunTreeModel::Samples)
            paintThumbnails(*painter, option.rect, index);
        if (index.column() == RunTreeModel::Action && !index.data().toString().isEmpty())
            paintButton(*painter, option, index.data().toString());
        painter->restore();
    }

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (index.column() == RunTreeModel::Action)
            option->text.clear();
        if (index.column() == RunTreeModel::Name)
            option->textElideMode = Qt::ElideMiddle; // Related runs differ in how their names end.
        if (index.column() == RunTreeModel::Remarks)
            option->features |= QStyleOptionViewItem::WrapText; // A row has room for two lines.
    }
};

} // namespace

RunTree::RunTree() {
    setObjectName("runs");
    setAccessibleName(tr("Runs and checkpoints"));
    setModel(&m_model);
    setItemDelegate(new RowDelegate(this));
    setUniformRowHeights(true);
    setSelectionMode(ExtendedSelection);
    setExpandsOnDoubleClick(false);
    setMouseTracking(true);

    header()->setStretchLastSection(false);
    header()->setSectionsMovable(false);
    header()->setSectionResizeMode(RunTreeModel::Remarks, QHeaderView::Stretch);
    for (const auto& [column, width] :
         {std::pair(RunTreeModel::Samples, CheckpointDetails::thumbnailCount * (side + 3) + 14),
          {RunTreeModel::Likeness, 80},
          {RunTreeModel::Epoch, 64},
          {RunTreeModel::Loss, 70},
          {RunTreeModel::ValLoss, 92},
          {RunTreeModel::Bytes, 88},
          {RunTreeModel::Saved, 136},
          {RunTreeModel::Action, 132}})
        setColumnWidth(column, width);

    connect(this, &QTreeView::collapsed, this,
            [this](const QModelIndex& index) { m_collapsed.insert(m_model.rowAt(index).folder()); });
    connect(this, &QTreeView::expanded, this,
            [this](const QModelIndex& index) { m_collapsed.erase(m_model.rowAt(index).folder()); });
}

void RunTree::fitColumns() {
    const bool hasLikeness = std::ranges::any_of(m_model.runs(), [](const RunSummary& run) {
        return std::ranges::any_of(run.checkpoints,
                                   [](const CheckpointSummary& each) { return each.likeness.has_value(); });
    });
    setColumnHidden(RunTreeModel::Likeness, !hasLikeness);
    setColumnHidden(RunTreeModel::Epoch, width() < (hasLikeness ? 1300 : 1050));
    setColumnHidden(RunTreeModel::Loss, hasLikeness && width() < 1200);
    setColumnWidth(RunTreeModel::Name, std::min(width() / 5, 340));
}

void RunTree::resizeEvent(QResizeEvent* event) {
    fitColumns();
    QTreeView::resizeEvent(event);
}

void RunTree::showRuns(std::vector<RunSummary> runs) {
    std::vector<fs::path> selected;
    std::ranges::transform(selection(), std::back_inserter(selected), &RunTreeModel::Row::folder);
    const fs::path current = currentIndex().isValid() ? m_model.rowAt(currentIndex()).folder() : fs::path();
    const int scrolled = verticalScrollBar()->value();

    m_model.setRuns(std::move(runs));
    fitColumns();
    for (const RunSummary& run : m_model.runs())
        if (!m_collapsed.contains(run.folder))
            expand(m_model.indexOf(run.folder));
    QItemSelection restored;
    for (const fs::path& folder : selected)
        if (const QModelIndex index = m_model.indexOf(folder); index.isValid())
            restored.select(index, index.siblingAtColumn(RunTreeModel::Action));
    selectionModel()->setCurrentIndex(m_model.indexOf(current), QItemSelectionModel::NoUpdate);
    selectionModel()->select(restored, QItemSelectionModel::Select);
    executeDelayedItemsLayout();
    verticalScrollBar()->setValue(scrolled);
}

std::vector<RunTreeModel::Row> RunTree::selection() const {
    std::vector<RunTreeModel::Row> rows;
    for (const QItemSelectionRange& range : selectionModel()->selection())
        for (int row = range.top(); row <= range.bottom(); ++row)
            rows.push_back(m_model.rowAt(m_model.index(row, 0, range.parent())));
    return rows;
}

} // namespace burnish
