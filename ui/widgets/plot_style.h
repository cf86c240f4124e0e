#pragma once

#include <qcustomplot.h>

namespace burnish {

// Applies the theme to a plot, and keeps it applied.
void applyPlotStyle(QCustomPlot& plot);
QCustomPlot* styledPlot();
// Integer ticks along x.
void useIntegerXAxis(QCustomPlot& plot, const QString& title);
// As people write a learning rate: 5e-5, 2.5e-4.
QString scientific(double value);

} // namespace burnish
