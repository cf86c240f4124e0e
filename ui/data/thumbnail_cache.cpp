#include "ui/data/thumbnail_cache.h"

#include "data/image_file.h"
#include "ui/qt_conversions.h"

#include <QThread>

namespace burnish {
namespace {

constexpr int64_t thumbnailSide = 256;
constexpr int maxCached = 400;
constexpr int maxPending = 300; // More than a screen shows, so the oldest have been scrolled past.

} // namespace

QImage renderCrop(const DataFile& file, const Crop& crop, int64_t side) {
    try {
        return toQt(readWithin(file, side, crop));
    } catch (const std::exception&) {
        return {}; // It has changed since the scan. A reload or a run reports the cause.
    }
}

ThumbnailCache::ThumbnailCache() : m_images(maxCached) {
    m_decoders.setMaxThreadCount(std::clamp(QThread::idealThreadCount() - 1, 1, 4));
    m_decoders.setThreadPriority(QThread::LowPriority);
}

ThumbnailCache::~ThumbnailCache() {
    m_decoders.clear();
    m_decoders.waitForDone();
}

QImage ThumbnailCache::of(size_t index, const DatasetImage& image, const Crop& crop) {
    if (const QImage* cached = m_images.object(index))
        return *cached;
    if (m_pending.contains(index))
        return {};
    if (m_pending.size() >= maxPending) {
        m_decoders.clear();
        for (const size_t dropped : std::exchange(m_pending, {})) // Any that is still on screen is asked for again.
            QMetaObject::invokeMethod(this, [this, dropped] { emit ready(dropped); }, Qt::QueuedConnection);
    }
    m_pending.insert(index);
    const auto decode = [this, index, crop, generation = m_generation, file = image.file] {
        // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the queued event owns the call.
        QMetaObject::invokeMethod(this, [this, generation, index, image = renderCrop(file, crop, thumbnailSide)] {
            receive(generation, index, image);
        });
    };
    m_decoders.start(decode, ++m_requestCount); // The latest request is the one on screen, so it goes first.
    return {};
}

void ThumbnailCache::clear() {
    ++m_generation;
    m_decoders.clear();
    m_pending.clear();
    m_images.clear();
}

void ThumbnailCache::receive(int generation, size_t index, const QImage& image) {
    if (generation != m_generation)
        return;
    m_pending.remove(index);
    m_images.insert(index, new QImage(image));
    emit ready(index);
}

} // namespace burnish
