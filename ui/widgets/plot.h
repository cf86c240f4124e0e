#pragma once

#include <qcustomplot.h>

namespace burnish {

// Applies the theme to a plot, and keeps it applied.
void quieten(QCustomPlot& plot);
QCustomPlot* quietPlot();
// Integer ticks along x.
void countAlongX(QCustomPlot& plot, const QString& title);

} // namespace burnish
