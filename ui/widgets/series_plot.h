#pragma once

#include <qcustomplot.h>

namespace burnish {

// Lines under a legend. It fits its y axis to them, and draws only while it is shown.
class SeriesPlot : public QCustomPlot {
    Q_OBJECT

public:
    enum class Line : std::uint8_t { Faint, Thin, Plain, Dotted }; // The last has a dot at each point.

    // With whole numbers along x.
    SeriesPlot(const QString& name, const QString& xTitle);

    // One without a title stays out of the legend.
    QCPGraph* addSeries(const QString& title, QColor tint, Line line);
    void setSpan(double lastX); // From 0, with room for a marker at each end.
    void setLogarithmic(bool logarithmic);
    // Call it after changing a series.
    void refresh();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void fit();
};

} // namespace burnish
