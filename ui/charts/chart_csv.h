#pragma once

#include "ui/charts/run_charts_model.h"

// A chart as a table for a spreadsheet.
namespace burnish {

// Text that a spreadsheet could take for a formula, a number or a date gets an apostrophe before it.
std::string csvText(const QString& text);
// Every point, unsmoothed, with a point for decimals. The result owns its data, so it may be called on any thread.
std::function<std::string()> csvOf(const RunChartsModel& chartState, Metric metric);

} // namespace burnish
