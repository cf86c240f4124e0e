#pragma once

#include <QColor>
#include <QIcon>
#include <QObject>
#include <functional>

namespace burnish {

// The colours of the theme in use. One accent; the others belong to data and to errors.
namespace colour {
inline QColor canvas;
inline QColor surface;
inline QColor line;
inline QColor edge;
inline QColor disabled;
inline QColor quiet;
inline QColor ink;
inline QColor accent;
inline QColor accentFill; // Behind white text.
inline QColor accentDeep;
inline QColor accentWash;
inline QColor danger;
inline QColor dangerWash;
inline QColor series;

// Okabe and Ito's colours, which the colour-blind can tell apart.
QColor ofSeries(int index);
} // namespace colour

// Once, before any widget is made. The theme is light to begin with.
void applyTheme();
void setDarkTheme(bool dark);
bool isDarkTheme();

// Runs `work` with the style sheet off. Under one, a widget keeps its first palette, and is restyled on reparenting.
void withoutStyleSheet(const std::function<void()>& work);

// For widgets that store a colour instead of reading it at paint time: calls `refresh` now, and after every change of
// theme.
void followTheme(QObject* owner, const std::function<void()>& refresh);

// resources/icons/<name>.svg, rendered for each size and pixel ratio: in the accent when it is on, and otherwise quiet.
QIcon themedIcon(const QString& name);

} // namespace burnish
