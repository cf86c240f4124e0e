#pragma once

#include <qcustomplot.h>

namespace burnish {

// Gives a plot the studio's look.
void quieten(QCustomPlot& plot);
QCustomPlot* quietPlot();
// For steps, and other whole numbers.
void countAlongX(QCustomPlot& plot, const QString& title);

} // namespace burnish
