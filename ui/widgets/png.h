#pragma once

#include "ui/conversions.h"

#include <QBuffer>

namespace burnish {

// With the image's text. Call it off the window's thread.
inline void savePng(const fs::path& file, const QImage& image) {
    QBuffer buffer;
    image.save(&buffer, "PNG");
    writeDurably(file, {buffer.data().constData(), static_cast<size_t>(buffer.size())});
}

} // namespace burnish
