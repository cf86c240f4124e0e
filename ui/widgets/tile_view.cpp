#include "ui/widgets/tile_view.h"

#include "ui/theme.h"

#include <QPainter>
#include <QPixmapCache>
#include <QStyledItemDelegate>

#include <array>
#include <span>

namespace burnish {
namespace {

constexpr int tileGap = 20;
constexpr int pairGap = 2;
constexpr int captionHeight = 24;
constexpr int scrollBarWidth = 10;

int imageSide(int cellWidth, int images) {
    return (cellWidth - tileGap - (images - 1) * pairGap) / images;
}

// Cached, since scaling takes longer than all the rest of a frame.
QPixmap cachedScaled(const QImage& image, QSize pixels) {
    const QString key = QString("tile %1 %2 %3").arg(image.cacheKey()).arg(pixels.width()).arg(pixels.height());
    QPixmap scaled;
    if (!QPixmapCache::find(key, &scaled)) {
        scaled = QPixmap::fromImage(image.scaled(pixels, Qt::IgnoreAspectRatio, Qt::SmoothTransformation));
        QPixmapCache::insert(key, scaled);
    }
    return scaled;
}

class TileDelegate final : public QStyledItemDelegate {
public:
    explicit TileDelegate(TileView* view) : QStyledItemDelegate(view), m_view(view) {}

    QSize sizeHint(const QStyleOptionViewItem&, const QModelIndex&) const override { return m_view->gridSize(); }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const int images = m_view->imagesPerTile();
        const int side = imageSide(option.rect.width(), images);
        const QRect frame(option.rect.topLeft(), QSize(side, side));
        static constexpr std::array<int, 3> roles{TileView::referenceRole, Qt::DecorationRole, TileView::targetRole};
        for (QRect place = frame; const int role : std::span(roles).subspan(images < 3 ? 1 : 0, images)) {
            if (const QVariant image = index.data(role); image.isValid() || role == Qt::DecorationRole)
                drawFitted(*painter, place, image.value<QImage>());
            place.translate(side + pairGap, 0);
        }

        if (option.state.testFlag(QStyle::State_HasFocus))
            drawFocus(*painter, frame.adjusted(0, 0, (images - 1) * (side + pairGap), 0));

        const QString caption = index.data().toString();
        QRect line(frame.left(), frame.bottom(), option.rect.width() - tileGap, captionHeight);
        if (const QString value = index.data(TileView::valueRole).toString(); !value.isEmpty()) {
            painter->setPen(colour::quiet);
            painter->drawText(line, Qt::AlignVCenter | Qt::AlignRight, value);
            line.setRight(line.right() - option.fontMetrics.horizontalAdvance(value + " "));
        }
        painter->setPen(caption.isEmpty() ? colour::disabled : colour::ink);
        painter->drawText(line, Qt::AlignVCenter | Qt::TextSingleLine,
                          option.fontMetrics.elidedText(caption.isEmpty() ? TileView::tr("No caption") : caption,
                                                        images > 1 ? Qt::ElideMiddle : Qt::ElideRight, line.width()));
    }

private:
    TileView* m_view;
};

} // namespace

QRect drawFitted(QPainter& painter, const QRect& frame, const QImage& image) {
    QRect imageRect({}, image.isNull() ? frame.size() : image.size().scaled(frame.size(), Qt::KeepAspectRatio));
    imageRect.moveCenter(frame.center());
    painter.fillRect(imageRect, colour::canvas);
    if (!image.isNull())
        painter.drawPixmap(imageRect, cachedScaled(image, imageRect.size() * painter.device()->devicePixelRatio()));
    painter.setRenderHint(QPainter::Antialiasing, false);
    painter.setPen(colour::line);
    painter.setBrush(Qt::NoBrush);
    painter.drawRect(imageRect.adjusted(0, 0, -1, -1));
    return imageRect;
}

QImage paddedLike(const QImage& image, QSize frame) {
    if (image.isNull() || frame.isEmpty())
        return image;
    QImage padded(frame.scaled(image.size(), Qt::KeepAspectRatioByExpanding), QImage::Format_RGB32);
    padded.fill(colour::canvas);
    QPainter(&padded).drawImage((padded.width() - image.width()) / 2, (padded.height() - image.height()) / 2, image);
    return padded;
}

void drawFocus(QPainter& painter, const QRect& frame) {
    painter.setPen(QPen(colour::accent, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.setBrush(Qt::NoBrush);
    painter.drawRect(frame.adjusted(1, 1, -1, -1));
}

TileView::TileView(Tiles tiles, int minSide, int textHeight)
    : m_imagesPerTile(static_cast<int>(tiles)), m_minSide(minSide), m_textHeight(textHeight) {
    setItemDelegate(new TileDelegate(this));
    QPixmapCache::setCacheLimit(64 * 1024); // In KiB: the tiles of a 4K screen.
    setFlow(LeftToRight);
    setWrapping(true);
    setResizeMode(Adjust);
    setUniformItemSizes(true);
    setSelectionMode(NoSelection);
    setEditTriggers(NoEditTriggers);
    setVerticalScrollMode(ScrollPerPixel);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

void TileView::setTiles(Tiles tiles) {
    if (std::exchange(m_imagesPerTile, static_cast<int>(tiles)) != static_cast<int>(tiles))
        scheduleDelayedItemsLayout();
}

void TileView::fitTiles() {
    const int availableWidth = width() - scrollBarWidth; // Always reserved, so that the bar resizes no tile.
    const int maxColumns = std::max(1, availableWidth / (m_imagesPerTile * m_minSide + tileGap));
    const int tiles = m_fillsHeight && model() != nullptr ? model()->rowCount() : 0;
    int cellWidth = availableWidth / maxColumns;
    for (int columns = 1; columns <= std::min(tiles, maxColumns); ++columns) {
        const int tallest = (height() - 2 * frameWidth()) / ((tiles + columns - 1) / columns) - m_textHeight;
        const int widest = m_imagesPerTile * (tallest + pairGap) - pairGap + tileGap;
        cellWidth = std::max(cellWidth, std::min(availableWidth / columns, widest));
    }
    setGridSize({cellWidth, imageSide(cellWidth, m_imagesPerTile) + m_textHeight});
}

void TileView::doItemsLayout() {
    fitTiles();
    QListView::doItemsLayout();
}

void TileView::resizeEvent(QResizeEvent* event) {
    fitTiles();
    QListView::resizeEvent(event);
}

} // namespace burnish
