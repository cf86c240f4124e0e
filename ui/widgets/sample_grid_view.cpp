#include "ui/widgets/sample_grid_view.h"

#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tile_view.h"

#include <QHeaderView>
#include <QPainter>
#include <QStyledItemDelegate>

namespace burnish {
namespace {

constexpr int cellGap = 6;
constexpr int cellTextHeight = 22;

QRect imageIn(const QRect& cell, int side) {
    return {cell.left(), cell.top() + cellGap, side, side};
}

void writeUnder(QPainter& painter, const QRect& cell, const QString& text) {
    const QRect line(cell.left(), cell.bottom() - cellTextHeight + 1, cell.width() - cellGap, cellTextHeight);
    painter.drawText(line, Qt::AlignVCenter | Qt::TextSingleLine,
                     painter.fontMetrics().elidedText(text, Qt::ElideMiddle, line.width()));
}

class CellDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        if (!index.flags().testFlag(Qt::ItemIsEnabled))
            return;
        const QRect imageRect = drawFitted(*painter, imageIn(option.rect, option.rect.width() - cellGap),
                                           index.data(Qt::DecorationRole).value<QImage>());
        if (option.state.testFlag(QStyle::State_Selected))
            drawFocus(*painter, imageRect);
        painter->setPen(option.state.testFlag(QStyle::State_HasFocus) ? colour::accent : colour::quiet);
        writeUnder(*painter, option.rect, index.data().toString());
    }
};

class PinnedHeader final : public QHeaderView {
public:
    explicit PinnedHeader(QWidget* parent) : QHeaderView(Qt::Vertical, parent) {}

protected:
    void paintSection(QPainter* painter, const QRect& rect, int row) const override {
        const auto images = model()->headerData(row, Qt::Vertical, SampleGridView::pinnedRole).value<QList<QImage>>();
        const QString text = model()->headerData(row, Qt::Vertical).toString();
        QRect frame = imageIn(rect, rect.height() - cellTextHeight - cellGap);
        for (const QImage& image : images) {
            if (!image.isNull())
                drawFitted(*painter, frame, image);
            frame.translate(frame.width() + cellGap, 0);
        }
        painter->setPen(colour::ink);
        if (images.empty()) {
            painter->drawText(rect.adjusted(0, cellGap, -cellGap, 0), Qt::AlignVCenter | Qt::TextWordWrap, text);
        } else {
            writeUnder(*painter, rect, text);
            painter->fillRect(rect.right() - cellGap - 1, rect.top(), 1, rect.height(), colour::edge);
        }
    }
};

} // namespace

SampleGridView::SampleGridView() {
    setVerticalHeader(new PinnedHeader(this));
    setItemDelegate(new CellDelegate(this));
    setShowGrid(false);
    setCornerButtonEnabled(false);
    setTabKeyNavigation(false);
    setSelectionMode(SingleSelection);
    setEditTriggers(NoEditTriggers);
    setHorizontalScrollMode(ScrollPerPixel);
    setVerticalScrollMode(ScrollPerPixel);
    horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    horizontalHeader()->setTextElideMode(Qt::ElideRight);
    horizontalHeader()->setStyleSheet("QHeaderView::section { padding: 0; border: none; }");
    for (QHeaderView* header : {horizontalHeader(), verticalHeader()}) {
        header->setSectionResizeMode(QHeaderView::Fixed);
        header->setSectionsClickable(false);
        header->setHighlightSections(false);
    }
}

void SampleGridView::setPinnedTitles(const QStringList& titles) {
    qDeleteAll(std::exchange(m_pinnedTitles, {}));
    for (const QString& title : titles) {
        m_pinnedTitles << label(title, "quiet");
        m_pinnedTitles.back()->setParent(this);
        m_pinnedTitles.back()->show();
    }
    fitTiles();
}

// Qt calls this whenever the size, the rows or the columns change.
void SampleGridView::updateGeometries() {
    QTableView::updateGeometries();
    m_fit.startIfIdle();
}

void SampleGridView::fitTiles() {
    constexpr int minSide = 72;
    constexpr int maxRows = 5; // More than these are scrolled to.
    constexpr int maxColumns = 10;
    constexpr int scrollBar = 10;
    if (model() == nullptr)
        return;
    const auto pinned = static_cast<int>(m_pinnedTitles.size());
    const QString heading = model()->headerData(0, Qt::Horizontal).toString();
    const int headingHeight =
        heading.isEmpty() ? 0 : cellTextHeight + static_cast<int>(heading.count('\n')) * fontMetrics().lineSpacing();
    int labelWidth = 0;
    for (int row = 0; pinned == 0 && row < model()->rowCount(); ++row)
        if (const QString text = model()->headerData(row, Qt::Vertical).toString(); !text.isEmpty())
            labelWidth = std::max(labelWidth, fontMetrics().size(0, text).width() + 2 * cellGap);
    labelWidth = std::min(labelWidth, width() / 5);
    const int textHeight = pinned > 0 || heading.isEmpty() ? cellTextHeight : 0; // Headings label a plain grid.
    const int columns =
        std::clamp(pinned + model()->columnCount() - horizontalHeader()->hiddenSectionCount(), 1, maxColumns);
    const int rows = std::clamp(model()->rowCount(), 1, pinned > 0 ? std::clamp(height() / 170, 2, maxRows) : maxRows);
    const int side = std::max(minSide, std::min((width() - labelWidth - scrollBar - 2 * cellGap) / columns - cellGap,
                                                (height() - headingHeight - scrollBar) / rows - cellGap - textHeight));
    const int headerWidth = pinned > 0 ? pinned * (side + cellGap) + cellGap + 2 : labelWidth;
    for (int index = 0; index < pinned; ++index)
        m_pinnedTitles[index]->setGeometry(index * (side + cellGap), 0, side, cellTextHeight);
    if (horizontalHeader()->defaultSectionSize() == side + cellGap && verticalHeader()->maximumWidth() == headerWidth &&
        horizontalHeader()->maximumHeight() == headingHeight)
        return;
    horizontalHeader()->setFixedHeight(headingHeight);
    horizontalHeader()->setDefaultSectionSize(side + cellGap);
    verticalHeader()->setDefaultSectionSize(side + cellGap + textHeight);
    verticalHeader()->setFixedWidth(headerWidth);
    updateGeometries();
    scrollTo(currentIndex());
}

} // namespace burnish
