#pragma once

#include <QTableView>

class QLabel;

namespace burnish {

// Pictures in rows and columns, which the arrow keys move through. A cell gives a QImage as Qt::DecorationRole, and a
// short text to go under it. A row's header, which stays in view, gives its text and a list of pictures as pinnedRole.
class PictureTable : public QTableView {
    Q_OBJECT

public:
    static constexpr int pinnedRole = Qt::UserRole;

    // `pinnedTitles` head the pictures in the rows' headers.
    explicit PictureTable(const QStringList& pinnedTitles = {});

    void setSide(int side);

private:
    QList<QLabel*> m_pinnedTitles;
};

} // namespace burnish
