#include "ui/data/unpaired_view.h"

#include "ui/data/thumbnail_cache.h"
#include "ui/qt_conversions.h"

#include <QAbstractListModel>

namespace burnish {
namespace {

class UnpairedModel final : public QAbstractListModel {
public:
    UnpairedModel(const DatasetDocument& dataset, QObject* parent) : QAbstractListModel(parent) {
        for (const auto signal : {&DatasetDocument::closed, &DatasetDocument::scanned})
            connect(&dataset, signal, this, [this, &dataset] {
                beginResetModel();
                m_images = dataset.dataset().findings.unpaired;
                m_thumbnails.clear();
                endResetModel();
            });
        connect(&m_thumbnails, &ThumbnailCache::ready, this, [this](size_t row) {
            if (const QModelIndex changed = index(static_cast<int>(row)); changed.isValid())
                emit dataChanged(changed, changed);
        });
    }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(m_images.size());
    }

    QVariant data(const QModelIndex& index, int role) const override {
        if (!index.isValid())
            return {};
        const auto& [file, isReference] = m_images.at(index.row());
        const QString lack = isReference ? UnpairedView::tr("No target") : UnpairedView::tr("No reference");
        switch (role) {
        case Qt::DisplayRole:
            return toQt(file.name);
        case TileView::valueRole:
            return lack;
        case Qt::ToolTipRole:
            return plainTooltip(toQt(file.path));
        case Qt::AccessibleTextRole:
            return QString("%1, %2").arg(toQt(file.name), lack);
        case Qt::DecorationRole:
        case TileView::targetRole:
            return isReference == (role == Qt::DecorationRole) ? m_thumbnails.of(index.row(), {.file = file}, {})
                                                               : QImage();
        default:
            return {};
        }
    }

private:
    std::vector<UnpairedImage> m_images;
    mutable ThumbnailCache m_thumbnails;
};

} // namespace

UnpairedView::UnpairedView(const DatasetDocument& dataset) : TileView(Tiles::Pairs, 112) {
    setObjectName("unpaired");
    setAccessibleName(tr("Unpaired images"));
    setModel(new UnpairedModel(dataset, this));
}

} // namespace burnish
