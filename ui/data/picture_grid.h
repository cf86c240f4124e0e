#pragma once

#include "ui/widgets/tile_view.h"

namespace burnish {

// A PictureModel's tiles. A double click, Return or F2 edits a caption where it stands.
class PictureGrid : public TileView {
    Q_OBJECT

public:
    PictureGrid();

signals:
    void leaveOutRequested();

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
};

} // namespace burnish
