#pragma once

#include "ui/data/dataset_document.h"
#include "ui/widgets/tile_view.h"

namespace burnish {

// The targets that lack a reference and the references that lack a target, each beside the gap in its pair.
class UnpairedView : public TileView {
    Q_OBJECT

public:
    explicit UnpairedView(const DatasetDocument& dataset);
};

} // namespace burnish
