#pragma once

#include "ui/charts/chart_board.h"

namespace burnish {

// How the charts put things into words, for the screen and for a screen reader.
QString titleOf(Measure measure, const RunHistory& run);
// How to read it.
QString hintOf(Measure measure, const RunHistory& run);
// Why its chart may be empty.
QString absenceOf(Measure measure);

// "Step 300", or "Step 100 to 300" from a reference point. The board has a cursor.
QString describeCursor(const ChartBoard& board);
// "0.0174", or "0.0174 (−0.31)" from a reference point.
QString describe(const ChartReading& reading);
QString describe(const Mark& mark);

} // namespace burnish
