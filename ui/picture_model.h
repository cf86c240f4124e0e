#pragma once

#include "data/dataset.h"

#include <QAbstractListModel>
#include <QCache>
#include <QImage>
#include <QSet>
#include <QThreadPool>

namespace burnish {

// A dataset's pictures, cropped as the model gets them. A thumbnail is decoded in the background when first shown.
class PictureModel : public QAbstractListModel {
public:
    explicit PictureModel(QObject* parent = nullptr);
    ~PictureModel() override;

    void setPictures(std::vector<DatasetPicture> pictures);

    int rowCount(const QModelIndex& parent) const override;
    QVariant data(const QModelIndex& index, int role) const override;

private:
    void requestThumbnail(int row);
    void receiveThumbnail(int generation, int row, const QImage& image);

    std::vector<DatasetPicture> m_pictures;
    int m_generation = 0;
    int m_requestCount = 0;
    QSet<int> m_pending;
    QCache<int, QImage> m_thumbnails;
    QThreadPool m_decoders;
};

} // namespace burnish
