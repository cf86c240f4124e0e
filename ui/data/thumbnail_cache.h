#pragma once

#include "data/crop.h"
#include "data/dataset.h"

#include <QCache>
#include <QImage>
#include <QSet>
#include <QThreadPool>

namespace burnish {

// Decodes thumbnails in the background on request, and keeps a few hundred in an LRU cache.
class ThumbnailCache : public QObject {
    Q_OBJECT

public:
    ThumbnailCache();
    ~ThumbnailCache() override;

    // Null until `ready` has been emitted, and for a file that can no longer be read.
    QImage of(size_t index, const DatasetImage& image, const Crop& crop);
    void clear();

signals:
    void ready(size_t index);

private:
    void receive(int generation, size_t index, const QImage& image);

    int m_generation = 0;
    int m_requestCount = 0;
    QSet<size_t> m_pending;
    QCache<size_t, QImage> m_images;
    QThreadPool m_decoders;
};

// The crop at no more than `side` pixels across; an empty one is the whole image. Null if the file cannot be read.
QImage renderCrop(const DataFile& file, const Crop& crop, int64_t side);

} // namespace burnish
