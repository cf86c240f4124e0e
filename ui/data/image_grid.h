#pragma once

#include "ui/data/tag_counts.h"
#include "ui/widgets/tile_view.h"

namespace burnish {

// The grid for an ImageListModel. A double click, Return or F2 edits a caption in place.
class ImageGrid : public TileView {
    Q_OBJECT

public:
    explicit ImageGrid(TagCounts& tags);

signals:
    void leaveOutRequested();

protected:
    void keyPressEvent(QKeyEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
};

} // namespace burnish
