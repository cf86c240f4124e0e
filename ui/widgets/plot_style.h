#pragma once

#include <qcustomplot.h>

namespace burnish {

// Applies the theme to a plot, and keeps it applied.
void applyPlotStyle(QCustomPlot& plot);
QCustomPlot* styledPlot();
// Integer ticks along x.
void useIntegerXAxis(QCustomPlot& plot, const QString& title);

} // namespace burnish
