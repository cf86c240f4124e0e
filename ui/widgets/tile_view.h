#pragma once

#include <QListView>

namespace burnish {

// A grid of captioned pictures that fills its width. The model gives a caption as Qt::DisplayRole and a QImage as
// Qt::DecorationRole; a view of pairs also reads targetRole, and draws that picture to the right.
class TileView : public QListView {
    Q_OBJECT

public:
    enum class Tiles : std::uint8_t { Single, Pairs };
    static constexpr int targetRole = Qt::UserRole;

    TileView(Tiles tiles, int leastSide);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    int m_picturesPerTile;
    int m_leastSide;
};

} // namespace burnish
