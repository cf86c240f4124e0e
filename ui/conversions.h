#pragma once

#include "core/files.h"
#include "core/picture.h"

#include <QFile>
#include <QImage>
#include <QRegularExpression>
#include <QString>

// Between the engine's plain values and Qt's.
namespace burnish {

inline QString toQt(const std::string& text) {
    return QString::fromStdString(text);
}

// A message, with quotation marks where a terminal shows backticks.
inline QString toSentence(const std::string& message) {
    static const QRegularExpression quoted("`([^`]*)`");
    return toQt(message).replace(quoted, "“\\1”");
}

inline QImage toQt(const Picture& picture) {
    const auto width = static_cast<int>(picture.size.width);
    const QImage view(picture.rgb.data(), width, static_cast<int>(picture.size.height), 3L * width,
                      QImage::Format_RGB888);
    return view.convertToFormat(QImage::Format_RGB32);
}

inline fs::path toPath(const QString& text) {
    return QFile::encodeName(text).toStdString();
}

// A tooltip guesses whether it is rich text, and a user's words never are.
inline QString plainTooltip(const QString& text) {
    return "<p style='white-space: pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

} // namespace burnish
