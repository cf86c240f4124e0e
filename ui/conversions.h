#pragma once

#include "core/files.h"
#include "core/image.h"

#include <QFile>
#include <QImage>
#include <QRegularExpression>
#include <QString>

// Between the engine's plain values and Qt's.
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

inline QImage toQt(const Image& image) {
    const auto width = static_cast<int>(image.size.width);
    const QImage view(image.rgb.data(), width, static_cast<int>(image.size.height), 3L * width, QImage::Format_RGB888);
    return view.convertToFormat(QImage::Format_RGB32);
}

// For a button or a menu, where an ampersand would underline the next letter.
inline QString withoutMnemonic(QString text) {
    return text.replace('&', "&&");
}

// With no colon or other sign that exFAT and NTFS refuse.
inline QString toFileName(QString text) {
    static const QRegularExpression awkward(R"([^\p{L}\p{N}_.]+|^\.)");
    return text.replace(awkward, "-").left(56);
}

// For a checkpoint that is listed under its run. Unlike RunFolder::around, it asks nothing of the disk.
inline fs::path runOf(const fs::path& checkpoint) {
    return checkpoint.parent_path().parent_path();
}

// A run's name with the hour for its time stamp, so that there is room for what tells it from its neighbours.
inline QString shortName(const fs::path& run) {
    static const QRegularExpression stamp(R"(-\d{8}-(\d\d)(\d\d)\d\d)");
    return toQt(run.filename()).replace(stamp, " \\1:\\2");
}

inline fs::path toPath(const QString& text) {
    return QFile::encodeName(text).toStdString();
}

// A tooltip guesses whether it is rich text, and a user's words never are.
inline QString plainTooltip(const QString& text) {
    return "<p style='white-space: pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

} // namespace burnish
