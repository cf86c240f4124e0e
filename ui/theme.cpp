#include "ui/theme.h"

#include <QApplication>
#include <QFile>
#include <QIcon>
#include <QPainter>
#include <QPalette>
#include <QSvgRenderer>

namespace burnish {
namespace {

QString builtInText(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
}

QString styleSheet() {
    using namespace colour;
    // A name comes before any that it starts with.
    const std::initializer_list<std::pair<const char*, QColor>> colours{
        {"@canvas", canvas}, {"@surface", surface},       {"@line", line},
        {"@edge", edge},     {"@disabled", disabled},     {"@quiet", quiet},
        {"@ink", ink},       {"@accentDeep", accentDeep}, {"@accentWash", accentWash},
        {"@accent", accent}, {"@dangerWash", dangerWash}, {"@danger", danger}};
    QString sheet = builtInText(":/theme.qss");
    for (const auto& [name, value] : colours)
        sheet.replace(name, value.name());
    return sheet;
}

} // namespace

void applyTheme(QApplication& application) {
    QApplication::setStyle("Fusion");
    QPalette palette(colour::surface, colour::canvas);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText})
        palette.setColor(role, colour::ink);
    palette.setColor(QPalette::Highlight, colour::accent);
    palette.setColor(QPalette::HighlightedText, colour::surface);
    palette.setColor(QPalette::PlaceholderText, colour::disabled);
    QApplication::setPalette(palette);
    QApplication::setFont(QFont({"Inter", QApplication::font().family()}, 10));
    QApplication::setWindowIcon(iconPixmap("burnish", 128));
    application.setStyleSheet(styleSheet());
}

QPixmap iconPixmap(const QString& name, int side, const QColor& tint) {
    const qreal ratio = qGuiApp->devicePixelRatio();
    QPixmap pixmap(QSize(side, side) * ratio);
    pixmap.fill(Qt::transparent);
    {
        QPainter painter(&pixmap);
        QSvgRenderer(builtInText(":/icons/" + name + ".svg").replace("currentColor", tint.name()).toUtf8())
            .render(&painter);
    }
    pixmap.setDevicePixelRatio(ratio);
    return pixmap;
}

} // namespace burnish
