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

void quieten(QCustomPlot& plot) {
    QFont small = plot.font();
    small.setPointSize(9);
    quieten(*plot.xAxis, small);
    quieten(*plot.yAxis, small);
    plot.xAxis->grid()->setVisible(false);
    plot.yAxis->setBasePen(Qt::NoPen);
}

QCustomPlot* quietPlot() {
    auto* plot = new QCustomPlot;
    quieten(*plot);
    return plot;
}

void countAlongX(QCustomPlot& plot, const QString& title) {
    plot.xAxis->setLabel(title);
    plot.xAxis->setNumberFormat("f");
    plot.xAxis->setNumberPrecision(0);
    auto wholeNumbers = QSharedPointer<QCPAxisTickerFixed>::create();
    wholeNumbers->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    plot.xAxis->setTicker(wholeNumbers);
}

} // namespace burnish
