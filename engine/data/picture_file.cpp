#include "data/picture_file.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

#include <QBuffer>
#include <QColorSpace>
#include <QImageReader>
#include <QLoggingCategory>
#include <QPainter>
#include <mutex>
#include <opencv2/imgproc.hpp>

namespace burnish {
namespace {

constexpr int64_t maxPixels = 256'000'000;
constexpr uint64_t maxFileBytes = 1024UL * 1024 * 1024;

void configureLibraries() {
    static std::once_flag once;
    std::call_once(once, [] {
        QImageReader::setAllocationLimit(0);                       // Ours is maxPixels.
        QLoggingCategory::setFilterRules("qt.gui.imageio*=false"); // Our own messages name the file.
        cv::setNumThreads(0);                                      // Its pool would compete with LibTorch's.
    });
}

// Qt paints the missing part of a JPEG grey and reports success, so walk the markers to the one that ends the picture.
bool isCutShortJpeg(std::string_view bytes) {
    if (!bytes.starts_with("\xFF\xD8"))
        return false;
    const auto byteAt = [&](size_t place) -> size_t { return static_cast<uint8_t>(bytes[place]); };
    for (size_t place = 0; (place = bytes.find('\xFF', place)) < bytes.size() - 1;) {
        const size_t marker = byteAt(++place);
        if (marker == 0xD9)
            return false;
        const bool hasLength = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD8);
        if (hasLength && place + 2 < bytes.size())
            place += 1 + byteAt(place + 1) * 256 + byteAt(place + 2);
    }
    return true;
}

QImage decode(const std::string& bytes, const fs::path& path) {
    const auto unusable = [&](const std::string& cause) {
        return badInput(concat(path, " ", cause, "."), "Save it again as a PNG or JPEG, or remove it.");
    };
    QByteArray view = QByteArray::fromRawData(bytes.data(), std::ssize(bytes));
    QBuffer buffer(&view);
    QImageReader reader(&buffer);
    reader.setAutoTransform(true);
    if (bytes.empty())
        throw unusable("is empty");
    if (!reader.canRead())
        throw unusable("is not a JPEG, PNG, WebP, TIFF, BMP or GIF picture");
    if (const QSize size = reader.size(); int64_t{size.width()} * size.height() > maxPixels)
        throw unusable(concat("is ", size.width(), " × ", size.height(), ", over the limit of 256 megapixels"));
    QImage image = isCutShortJpeg(bytes) ? QImage() : reader.read();
    if (image.isNull())
        throw unusable("is cut short or damaged");
    return image;
}

Picture flatten(QImage image) {
    image.convertTo(QImage::Format_ARGB32);
    if (image.colorSpace().isValid())
        image.convertToColorSpace(QColorSpace::SRgb);

    Picture picture{{image.width(), image.height()}, std::vector<uint8_t>(3UL * image.width() * image.height())};
    QImage canvas(picture.rgb.data(), image.width(), image.height(), 3L * image.width(), QImage::Format_RGB888);
    canvas.fill(Qt::white);
    QPainter(&canvas).drawImage(canvas.rect(), image);
    return picture;
}

cv::Size toCv(Size size) {
    return {static_cast<int>(size.width), static_cast<int>(size.height)};
}

} // namespace

PictureFile readPicture(const fs::path& path) {
    configureLibraries();
    const std::string bytes = readFile(path, maxFileBytes);
    QImage image = decode(bytes, path);
    PngText text;
    for (const QString& key : image.textKeys())
        text[key.toStdString()] = image.text(key).toStdString();
    return {flatten(std::move(image)), Hasher().add(bytes).hex(), std::move(text)};
}

void writePng(const fs::path& path, const Picture& picture, const PngText& text) {
    const cv::Size size = toCv(picture.size);
    QImage image = QImage(picture.rgb.data(), size.width, size.height, 3L * size.width, QImage::Format_RGB888).copy();
    for (const auto& [key, value] : text)
        image.setText(QString::fromStdString(key), QString::fromStdString(value));
    QBuffer buffer;
    if (!image.save(&buffer, "PNG"))
        throw failure(concat("Cannot encode ", path, " as a PNG."), "Check that Qt's image formats are installed.");
    writeDurably(path, buffer.data().toStdString());
}

Picture cropToFit(const Picture& picture, Size size) {
    configureLibraries();
    const cv::Size from = toCv(picture.size);
    const cv::Size to = toCv(size);
    const double scale =
        std::max(static_cast<double>(to.width) / from.width, static_cast<double>(to.height) / from.height);
    const cv::Size kept(std::clamp(cvRound(to.width / scale), 1, from.width),
                        std::clamp(cvRound(to.height / scale), 1, from.height));
    const cv::Rect middle({(from.width - kept.width) / 2, (from.height - kept.height) / 2}, kept);

    Picture fitted{size, std::vector<uint8_t>(3UL * to.area())};
    const cv::Mat source = cv::Mat(picture.rgb).reshape(3, from.height);
    cv::resize(source(middle), cv::Mat(to, CV_8UC3, fitted.rgb.data()), to, 0, 0,
               scale < 1 ? cv::INTER_AREA : cv::INTER_CUBIC);
    return fitted;
}

} // namespace burnish
