#pragma once

#include "ui/charts/chart_state.h"

class QCustomPlot;

namespace burnish {

// Replaces the plot's graphs with one metric's visible points, downsampled to the plot's width, and fits
// both axes to them.
void plotLines(QCustomPlot& plot, const ChartState& chartState, Metric metric);

} // namespace burnish
