#pragma once

#include "ui/charts/run_charts_model.h"

class QCustomPlot;

namespace burnish {

// Replaces the plot's graphs with one metric's visible points, downsampled to the plot's width, and fits
// both axes to them.
void plotLines(QCustomPlot& plot, const RunChartsModel& chartState, Metric metric);

} // namespace burnish
