#pragma once

#include <qcustomplot.h>

namespace burnish {

// Plots in the studio's look.
QCustomPlot* quietPlot();
// One with whole steps along x.
QCustomPlot* stepPlot();

} // namespace burnish
