#pragma once

#include <QColor>
#include <QPixmap>
#include <array>

class QApplication;

namespace burnish {

// One accent; the other colours belong to data and to errors.
namespace colour {
inline constexpr QColor canvas(0xf6, 0xf4, 0xf1);
inline constexpr QColor surface(0xff, 0xff, 0xff);
inline constexpr QColor line(0xe6, 0xe2, 0xdc);
inline constexpr QColor edge(0xcf, 0xc9, 0xc0);
inline constexpr QColor disabled(0xa5, 0x9e, 0x95);
inline constexpr QColor quiet(0x6b, 0x64, 0x5c);
inline constexpr QColor ink(0x24, 0x20, 0x1c);
inline constexpr QColor accent(0xb4, 0x51, 0x1a);
inline constexpr QColor accentDeep(0x96, 0x41, 0x12);
inline constexpr QColor accentWash(0xfb, 0xee, 0xe4);
inline constexpr QColor danger(0xa8, 0x22, 0x22);
inline constexpr QColor dangerWash(0xfd, 0xee, 0xee);
inline constexpr QColor series(0x00, 0x72, 0xb2);
inline constexpr QColor secondSeries(0xe6, 0x9f, 0x00);

// Okabe and Ito's colours, which the colour-blind can tell apart.
inline QColor ofSeries(int index) {
    constexpr std::array all{
        series, secondSeries, QColor(0x00, 0x9e, 0x73), QColor(0xcc, 0x79, 0xa7), QColor(0x56, 0xb4, 0xe9), ink};
    return all.at(index % all.size());
}
} // namespace colour

void applyTheme(QApplication& application);

// resources/icons/<name>.svg at this side, with its strokes in `tint`.
QPixmap iconPixmap(const QString& name, int side, const QColor& tint = colour::ink);

} // namespace burnish
