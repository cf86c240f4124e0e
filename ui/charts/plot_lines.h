#pragma once

#include "ui/charts/chart_board.h"

class QCustomPlot;

namespace burnish {

// Replaces the plot's graphs with what the board has in view of one measure, bucketed to the plot's width, and fits
// both axes to them.
void plotLines(QCustomPlot& plot, const ChartBoard& board, Measure measure);

} // namespace burnish
