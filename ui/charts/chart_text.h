#pragma once

#include "ui/charts/run_charts_model.h"

namespace burnish {

// The charts' titles, hints and readouts, for the screen and for screen readers.
struct ChartText {
    Q_DECLARE_TR_FUNCTIONS(burnish::ChartText)

public:
    static ChartText of(Metric metric, bool holdsOut = false);

    QString title;
    QString hint;      // How to read it.
    QString emptyText; // Shown when there is no data.
};

// "Step 300", or "Step 100 to 300" from a reference point. There must be a cursor.
QString describeCursor(const RunChartsModel& chartState);
// "0.0174", or "0.0174 (−0.31)" from a reference point.
QString describe(const ChartReading& reading);
QString describe(const Mark& mark);

} // namespace burnish
