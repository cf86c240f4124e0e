#include "data/images/raster.h"

#include <QBuffer>
#include <QImageReader>
#include <QtEndian>

namespace burnish {
namespace {

Raster decodeWithQt(std::string_view bytes, const char* format) {
    QByteArray view = QByteArray::fromRawData(bytes.data(), static_cast<qsizetype>(bytes.size()));
    QBuffer buffer(&view);
    QImageReader reader(&buffer, format);
    Raster raster;
    raster.setSize(reader.size().width(), std::abs(int64_t{reader.size().height()})); // Negative for a top-down BMP.
    QImage image = reader.read().convertToFormat(QImage::Format_RGBA8888);
    if (image.isNull())
        throw Undecodable("is cut short or damaged");
    raster.setSize(image.width(), image.height());
    raster.allocate(Raster::Channels::Rgba);
    cv::Mat(raster.pixels.size(), CV_8UC4, image.bits(), image.bytesPerLine()).copyTo(raster.pixels);
    return raster;
}

// The pixel offset plus the pixel data's size: computed if uncompressed, and as stated for RLE.
double expectedBmpBytes(std::string_view bytes) {
    constexpr size_t headerBytes = 54;
    if (bytes.size() < headerBytes)
        return headerBytes;
    const auto at = [&](size_t offset) { return static_cast<double>(qFromLittleEndian<int32_t>(&bytes[offset])); };
    if (at(14) == 12) // OS/2's short header.
        return at(2);
    if (at(30) == 1 || at(30) == 2)
        return at(10) + at(34);
    const double rowBytes = 4 * std::ceil(at(18) * qFromLittleEndian<uint16_t>(&bytes[28]) / 32);
    return at(10) + rowBytes * std::abs(at(22));
}

// Qt knows neither Adobe's headers of 52 and 56 bytes nor BI_ALPHABITFIELDS. Each is the start of a V4 header.
std::string withKnownHeader(std::string bmp) {
    constexpr uint32_t v4Bytes = 108;
    constexpr uint32_t alphaBitFields = 6;
    const auto at = [&](size_t offset) { return qFromLittleEndian<uint32_t>(&bmp[offset]); };
    const uint32_t headerBytes = at(14) == 40 && at(30) == alphaBitFields ? 56 : at(14);
    if ((headerBytes != 52 && headerBytes != 56) || bmp.size() < 14 + headerBytes)
        return bmp;
    bmp.insert(14 + headerBytes, v4Bytes - headerBytes, '\0');
    qToLittleEndian(at(10) + v4Bytes - headerBytes, &bmp[10]);
    qToLittleEndian(v4Bytes, &bmp[14]);
    qToLittleEndian(at(30) == alphaBitFields ? 3U : at(30), &bmp[30]);
    return bmp;
}

// Whether the blocks are complete up to the end of the first frame.
bool hasCompleteFrame(std::string_view gif) {
    const auto at = [&](size_t offset) -> size_t {
        return offset < gif.size() ? static_cast<uint8_t>(gif[offset]) : 0;
    };
    const auto paletteBytes = [](size_t flags) { return (flags & 0x80U) != 0 ? 6U << (flags & 7U) : 0; };
    for (size_t offset = 13 + paletteBytes(at(10)); at(offset) == ',' || at(offset) == '!'; ++offset) {
        const bool isFrame = at(offset) == ',';
        offset += isFrame ? 11 + paletteBytes(at(offset + 9)) : 2;
        while (at(offset) != 0)
            offset += 1 + at(offset);
        if (isFrame)
            return offset < gif.size();
    }
    return false;
}

} // namespace

// Qt decodes truncated BMPs and GIFs without an error, so truncation is checked here.
Raster decodeBmp(std::string_view bytes) {
    if (expectedBmpBytes(bytes) > static_cast<double>(bytes.size()))
        throw Undecodable(truncatedMessage);
    return decodeWithQt(withKnownHeader(std::string(bytes)), "bmp");
}

Raster decodeGif(std::string_view bytes) {
    if (!hasCompleteFrame(bytes))
        throw Undecodable(truncatedMessage);
    return decodeWithQt(bytes, "gif");
}

} // namespace burnish
