#include "ui/widgets/loss_chart.h"

#include "ui/theme.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot.h"

#include <QCheckBox>
#include <QSlider>

namespace burnish {

LossChart::LossChart()
    : m_plot(stepPlot()), m_raw(m_plot->addGraph()), m_smoothed(m_plot->addGraph()),
      m_smoothing(new QSlider(Qt::Horizontal)) {
    m_plot->setObjectName("lossPlot");
    m_plot->setAccessibleName(tr("Loss by step"));
    m_plot->setMinimumHeight(160);

    QColor faint = colour::series;
    faint.setAlpha(55);
    m_raw->setPen(QPen(faint));
    m_smoothed->setPen(QPen(colour::series, 2));

    m_smoothing->setAccessibleName(tr("Smoothing"));
    m_smoothing->setRange(0, 99);
    m_smoothing->setValue(90);
    m_smoothing->setFixedWidth(110);
    auto* logarithmic = new QCheckBox(tr("Log scale"));
    connect(m_smoothing, &QSlider::valueChanged, this, &LossChart::resmooth);
    connect(logarithmic, &QCheckBox::toggled, this, &LossChart::setLogarithmic);

    setLayout(
        column({row({label(tr("Loss"), "heading"), Grow(), label(tr("Smoothing"), "quiet"), m_smoothing, logarithmic}),
                Grow{m_plot}},
               4));
    clear();
}

void LossChart::clear() {
    m_raw->data()->clear();
    m_lowest = std::numeric_limits<double>::max();
    m_highest = 0;
    setTotalSteps(100);
    resmooth();
}

void LossChart::setTotalSteps(int64_t steps) {
    m_plot->xAxis->setRange(0, static_cast<double>(steps));
    redraw();
}

void LossChart::addPoint(int64_t step, double loss) {
    if (!std::isfinite(loss))
        return;
    m_raw->addData(static_cast<double>(step), loss);
    m_smoothed->addData(static_cast<double>(step), m_smoother.add(loss));
    if (loss > 0)
        m_lowest = std::min(m_lowest, loss);
    m_highest = std::max(m_highest, loss);
    redraw();
}

void LossChart::resmooth() {
    m_smoother = Smoother(m_smoothing->value() / 100.0);
    m_smoothed->data()->clear();
    for (const QCPGraphData& point : *m_raw->data())
        m_smoothed->addData(point.key, m_smoother.add(point.value));
    redraw();
}

void LossChart::setLogarithmic(bool logarithmic) {
    m_plot->yAxis->setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    m_plot->yAxis->setTicker(logarithmic ? QSharedPointer<QCPAxisTickerLog>::create()
                                         : QSharedPointer<QCPAxisTicker>::create());
    redraw();
}

void LossChart::redraw() {
    const bool empty = m_highest == 0;
    const double lowest = empty ? 0.01 : m_lowest;
    const double highest = empty ? 1 : m_highest;
    if (m_plot->yAxis->scaleType() == QCPAxis::stLogarithmic) // Whole powers of ten, so that there are always labels.
        m_plot->yAxis->setRange(std::pow(10, std::floor(std::log10(lowest))),
                                std::pow(10, std::floor(std::log10(highest)) + 1));
    else
        m_plot->yAxis->setRange(0, highest * 1.05);
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

} // namespace burnish
