#include "ui/picture_model.h"

#include "data/picture_file.h"
#include "ui/conversions.h"

namespace burnish {
namespace {

constexpr int64_t thumbnailSide = 256;
constexpr int cachedThumbnails = 600;

QImage thumbnailOf(const fs::path& path) {
    try {
        return toQt(cropToFit(readPicture(path).picture, {thumbnailSide, thumbnailSide}));
    } catch (const std::exception&) {
        return {}; // It has changed since the scan. The tile stays blank, and a run reports the cause.
    }
}

} // namespace

PictureModel::PictureModel(QObject* parent) : QAbstractListModel(parent), m_thumbnails(cachedThumbnails) {
    m_decoders.setMaxThreadCount(2);
}

PictureModel::~PictureModel() {
    m_decoders.clear();
    m_decoders.waitForDone();
}

void PictureModel::setPictures(std::vector<DatasetPicture> pictures) {
    beginResetModel();
    m_pictures = std::move(pictures);
    ++m_generation;
    m_decoders.clear();
    m_pending.clear();
    m_thumbnails.clear();
    endResetModel();
}

int PictureModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_pictures.size());
}

QVariant PictureModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid())
        return {};
    const DatasetPicture& picture = m_pictures.at(index.row());
    switch (role) {
    case Qt::DisplayRole:
        return toQt(picture.caption);
    case Qt::ToolTipRole:
        return plainTooltip(QString("%1\n%2 × %3\n%4")
                                .arg(toQt(picture.path), QString::number(picture.size.width),
                                     QString::number(picture.size.height), toQt(picture.caption)));
    case Qt::DecorationRole:
        if (const QImage* thumbnail = m_thumbnails.object(index.row()))
            return *thumbnail;
        const_cast<PictureModel*>(this)->requestThumbnail(index.row());
        return {};
    default:
        return {};
    }
}

void PictureModel::requestThumbnail(int row) {
    if (m_pending.contains(row))
        return;
    m_pending.insert(row);
    const auto decode = [this, row, generation = m_generation, path = m_pictures.at(row).path] {
        // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the queued event owns the call.
        QMetaObject::invokeMethod(
            this, [this, generation, row, image = thumbnailOf(path)] { receiveThumbnail(generation, row, image); });
    };
    m_decoders.start(decode, ++m_requestCount); // The latest request is the one on screen, so it goes first.
}

void PictureModel::receiveThumbnail(int generation, int row, const QImage& image) {
    if (generation != m_generation)
        return;
    m_pending.remove(row);
    m_thumbnails.insert(row, new QImage(image));
    emit dataChanged(index(row), index(row), {Qt::DecorationRole});
}

} // namespace burnish
