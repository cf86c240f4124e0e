#pragma once

#include <QListView>

namespace burnish {

// A grid of captioned images that fills its width. The model gives a caption as Qt::DisplayRole and a QImage as
// Qt::DecorationRole; a view of pairs also reads targetRole, and draws that image to the right. A view of
// edits draws that of referenceRole before both.
class TileView : public QListView {
    Q_OBJECT

public:
    enum class Tiles : std::uint8_t { Single = 1, Pairs, Edits }; // Each is its number of images.
    static constexpr int targetRole = Qt::UserRole;
    static constexpr int referenceRole = Qt::UserRole + 99;
    static constexpr int valueRole = Qt::UserRole + 100; // A short text at the end of the caption's line.

    // `textHeight` is the space under a tile's images.
    TileView(Tiles tiles, int minSide, int textHeight = 30);

    void setTiles(Tiles tiles);
    int imagesPerTile() const { return m_imagesPerTile; }
    // Enlarges the tiles as far as all of them stay in view.
    void setFillsHeight(bool fills) { m_fillsHeight = fills; }
    void doItemsLayout() override;

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void fitTiles();

    int m_imagesPerTile;
    int m_minSide;
    int m_textHeight;
    bool m_fillsHeight = false;
};

// Draws the image scaled to fit and centred in `frame`, with an outline. Returns its rectangle.
QRect drawFitted(QPainter& painter, const QRect& frame, const QImage& image);
// The whole image, with margins that give it the shape of `frame`.
QImage paddedLike(const QImage& image, QSize frame);
void drawFocus(QPainter& painter, const QRect& frame);

} // namespace burnish
