#pragma once

#include <optional>
#include <qcustomplot.h>

namespace burnish {

// A few short lines under a legend. It fits its y axis to them, and draws only while it is shown.
class SeriesPlot : public QCustomPlot {
    Q_OBJECT

public:
    // The x axis has integer ticks.
    SeriesPlot(const QString& name, const QString& xTitle);

    QCPGraph* addSeries(const QString& title, const QColor& tint);
    void setMaxX(double lastX);                          // From 0, with room for a marker at each end.
    void setYRange(QCPRange range) { m_values = range; } // Overrides the automatic y range.
    void setLogarithmic(bool logarithmic);
    // Call it after changing a series.
    void refresh();

private:
    void fit();

    std::optional<QCPRange> m_values;
};

} // namespace burnish
