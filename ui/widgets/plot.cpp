#include "ui/widgets/plot.h"

#include "ui/theme.h"

namespace burnish {
namespace {

void quieten(QCPAxis& axis, const QFont& font) {
    axis.setBasePen(QPen(colour::edge));
    axis.setTickPen(Qt::NoPen);
    axis.setSubTickPen(Qt::NoPen);
    axis.setTickLabelColor(colour::quiet);
    axis.setLabelColor(colour::quiet);
    axis.setTickLabelFont(font);
    axis.setLabelFont(font);
    axis.setNumberFormat("g");
    axis.grid()->setPen(QPen(colour::line));
    axis.grid()->setZeroLinePen(Qt::NoPen);
}

} // namespace

QCustomPlot* quietPlot() {
    auto* plot = new QCustomPlot;
    QFont small = plot->font();
    small.setPointSize(9);
    quieten(*plot->xAxis, small);
    quieten(*plot->yAxis, small);
    plot->xAxis->grid()->setVisible(false);
    plot->yAxis->setBasePen(Qt::NoPen);
    return plot;
}

QCustomPlot* stepPlot() {
    QCustomPlot* plot = quietPlot();
    plot->xAxis->setLabel(QCustomPlot::tr("Step"));
    plot->xAxis->setNumberFormat("f");
    plot->xAxis->setNumberPrecision(0);
    auto wholeSteps = QSharedPointer<QCPAxisTickerFixed>::create();
    wholeSteps->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    plot->xAxis->setTicker(wholeSteps);
    return plot;
}

} // namespace burnish
