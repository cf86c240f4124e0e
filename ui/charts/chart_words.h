#pragma once

#include "ui/charts/chart_board.h"

namespace burnish {

// How the charts put things into words, for the screen, a screen reader and a spreadsheet.
QString titleOf(Measure measure);
// How to read it.
QString hintOf(Measure measure);
// Why its chart may be empty.
QString absenceOf(Measure measure);

// "Step 300", or "Step 100 to 300" from a reference point. The board has a cursor.
QString describeCursor(const ChartBoard& board);
// "0.0174", or "0.0174 (−0.31)" from a reference point.
QString describe(const ChartReading& reading);
QString describe(const Mark& mark);

// Text that a spreadsheet could take for a formula, a number or a date gets an apostrophe before it.
std::string csvText(const QString& text);
// Every point, unsmoothed, with a point for decimals. The result owns its data, so it may be called on any thread.
std::function<std::string()> csvOf(const ChartBoard& board, Measure measure);

} // namespace burnish
