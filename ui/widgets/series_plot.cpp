#include "ui/widgets/series_plot.h"

#include "ui/widgets/plot_style.h"

namespace burnish {

SeriesPlot::SeriesPlot(const QString& name, const QString& xTitle) {
    setObjectName(name);
    applyPlotStyle(*this);
    useIntegerXAxis(*this, xTitle);

    auto* top = new QCPLayoutGrid; // The legend keeps to the left of a row of its own, where it hides no data.
    plotLayout()->insertRow(0);
    plotLayout()->addElement(0, 0, top);
    plotLayout()->setRowStretchFactor(0, 0.001);
    plotLayout()->setRowSpacing(0);
    top->addElement(0, 0, legend);
    top->addElement(0, 1, new QCPLayoutElement(this));
    top->setColumnStretchFactor(0, 0.001);
    legend->setVisible(true);
    legend->setFillOrder(QCPLegend::foColumnsFirst);
    legend->setWrap(4);
    legend->setBorderPen(Qt::NoPen);
    legend->setMargins({0, 0, 0, 0});
    legend->setIconSize(18, 12);
    legend->setColumnSpacing(16);
    legend->setFont(xAxis->labelFont());
    connect(this, &QCustomPlot::beforeReplot, this, &SeriesPlot::fit);
}

QCPGraph* SeriesPlot::addSeries(const QString& title, const QColor& tint) {
    QCPGraph* series = addGraph();
    series->setPen(QPen(tint, 2));
    series->setName(title);
    return series;
}

void SeriesPlot::setMaxX(double lastX) {
    xAxis->setRange(-0.012 * lastX, 1.016 * lastX);
}

void SeriesPlot::setLogarithmic(bool logarithmic) {
    yAxis->setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    yAxis->setTicker(logarithmic ? QSharedPointer<QCPAxisTickerLog>::create()
                                 : QSharedPointer<QCPAxisTicker>::create());
    refresh();
}

void SeriesPlot::refresh() {
    if (isVisible())
        replot(rpQueuedReplot);
}

void SeriesPlot::fit() {
    std::optional<QCPRange> all;
    for (int index = 0; index < graphCount(); ++index) {
        bool found = false;
        const QCPRange range = graph(index)->getValueRange(found, QCP::sdPositive);
        if (found && graph(index)->visible())
            all = range.expanded(all.value_or(range));
    }
    const QCPRange range = all.value_or(QCPRange(0.01, 0.95));
    if (m_values)
        yAxis->setRange(*m_values);
    else if (yAxis->scaleType() == QCPAxis::stLogarithmic) // Whole powers of ten, so that there are always labels.
        yAxis->setRange(std::pow(10, std::floor(std::log10(range.lower))),
                        std::pow(10, std::floor(std::log10(range.upper)) + 1));
    else
        yAxis->setRange(0, range.upper * 1.05);
}

} // namespace burnish
