#pragma once

#include "core/files.h"
#include "core/image.h"
#include "runs/run_folder.h"

#include <QBuffer>
#include <QFile>
#include <QImage>
#include <QPainter>
#include <QRegularExpression>
#include <QString>

// Conversions between the engine's types and Qt's.
namespace burnish {

inline constexpr uint64_t kibibyte = 1024; // A progress bar cannot count gigabytes in bytes.

inline QString toQt(const std::string& text) {
    return QString::fromStdString(text);
}

// A message, with quotation marks where a terminal shows backticks.
inline QString toSentence(const std::string& message) {
    static const QRegularExpression quoted("`([^`]*)`");
    return toQt(message).replace(quoted, "“\\1”");
}

// To save. It keeps any transparency.
inline QImage toQtWithAlpha(const Image& image) {
    const auto width = static_cast<int>(image.size.width);
    const auto height = static_cast<int>(image.size.height);
    if (!image.rgba.empty())
        return QImage(image.rgba.data(), width, height, QImage::Format_RGBA8888).convertToFormat(QImage::Format_ARGB32);
    return QImage(image.rgb.data(), width, height, 3L * width, QImage::Format_RGB888)
        .convertToFormat(QImage::Format_RGB32);
}

// To show: opaque, with a checkerboard behind what is transparent.
inline QImage onCheckerboard(const QImage& image) {
    if (!image.hasAlphaChannel())
        return image;
    const int side = std::max(4, std::max(image.width(), image.height()) / 32);
    QImage shown(image.size(), QImage::Format_RGB32);
    shown.fill(Qt::white);
    QPainter painter(&shown);
    for (int top = 0; top < image.height(); top += side)
        for (int left = top / side % 2 * side; left < image.width(); left += 2 * side)
            painter.fillRect(left, top, side, side, Qt::lightGray);
    painter.drawImage(0, 0, image);
    painter.end();
    return shown;
}

inline QImage toQt(const Image& image) {
    return onCheckerboard(toQtWithAlpha(image));
}

inline Image fromQt(const QImage& image) {
    QImage rgb(image.size(), QImage::Format_RGB888);
    rgb.fill(Qt::white);
    QPainter(&rgb).drawImage(rgb.rect(), image);
    Image plain{{rgb.width(), rgb.height()}};
    for (int line = 0; line < rgb.height(); ++line)
        plain.rgb.insert(plain.rgb.end(), rgb.constScanLine(line), rgb.constScanLine(line) + 3L * rgb.width());
    return plain;
}

// With the image's text chunks. Call it off the UI thread.
inline void savePng(const fs::path& file, const QImage& image) {
    QBuffer buffer;
    image.save(&buffer, "PNG");
    writeDurably(file, {buffer.data().constData(), static_cast<size_t>(buffer.size())});
}

// For a button or a menu, where an ampersand would underline the next letter.
inline QString withoutMnemonic(QString text) {
    return text.replace('&', "&&");
}

// Replaces colons and other characters that exFAT and NTFS forbid.
inline QString toFileName(QString text) {
    static const QRegularExpression awkward(R"([^\p{L}\p{N}_.]+|^\.)");
    return text.replace(awkward, "-").left(56);
}

// For a checkpoint that is listed under its run. Unlike RunFolder::containing, it does no I/O.
inline fs::path runOf(const fs::path& checkpoint) {
    return checkpoint.parent_path().parent_path();
}

// A run's folder, given that or one of its checkpoints. It does no I/O either.
inline fs::path runFolderOf(const fs::path& path) {
    return path.parent_path() == RunFolder{runOf(path)}.checkpointsFolder() ? runOf(path) : path;
}

// A run's name with its timestamp shortened to HH:MM.
inline QString shortName(const fs::path& run) {
    static const QRegularExpression stamp(R"(-\d{8}-(\d\d)(\d\d)\d\d)");
    return toQt(run.filename()).replace(stamp, " \\1:\\2");
}

inline fs::path toPath(const QString& text) {
    return QFile::encodeName(text).toStdString();
}

// Escapes the text, since Qt guesses whether a tooltip is rich text.
inline QString plainTooltip(const QString& text) {
    return "<p style='white-space: pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

} // namespace burnish
