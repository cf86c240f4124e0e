#pragma once

#include "ui/delayed_call.h"

#include <QTableView>

class QLabel;

namespace burnish {

// Images in rows and columns, as large as the space allows, which the arrow keys move through. A cell gives a QImage as
// Qt::DecorationRole, and a short text to go under it. A row's header, which stays in view, gives its text and a list
// of images as pinnedRole.
class SampleGridView : public QTableView {
    Q_OBJECT

public:
    static constexpr int pinnedRole = Qt::UserRole;

    SampleGridView();

    // They head the images in the rows' headers.
    void setPinnedTitles(const QStringList& titles);

protected:
    void updateGeometries() override;

private:
    void fitTiles();

    QList<QLabel*> m_pinnedTitles;
    DelayedCall m_fit{0, [this] { fitTiles(); }};
};

} // namespace burnish
