#include "ui/train/loss_chart.h"

#include "ui/theme.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/series_plot.h"

#include <QCheckBox>
#include <QSlider>

namespace burnish {

LossChart::LossChart()
    : m_plot(new SeriesPlot("lossPlot", tr("Step"))),
      m_raw(m_plot->addSeries({}, colour::series, SeriesPlot::Line::Faint)),
      m_smoothed(m_plot->addSeries(tr("Training"), colour::series, SeriesPlot::Line::Plain)),
      m_validation(m_plot->addSeries(tr("Validation"), colour::secondSeries, SeriesPlot::Line::Dotted)),
      m_best(m_plot->addSeries(tr("Lowest"), colour::ink, SeriesPlot::Line::Plain)),
      m_evened(new QCheckBox(tr("Even out timesteps"))), m_logarithmic(new QCheckBox(tr("Log scale"))),
      m_smoothing(new QSlider(Qt::Horizontal)) {
    m_plot->setAccessibleName(tr("Loss by step"));
    m_best->setLineStyle(QCPGraph::lsNone);
    m_best->setScatterStyle({QCPScatterStyle::ssCircle, QPen(colour::ink, 1.5), Qt::NoBrush, 10});

    m_evened->setObjectName("evened");
    m_evened->setChecked(true);
    m_evened->setToolTip(tr("Shows each step's squared error as if it had drawn all timesteps evenly"));
    m_logarithmic->setObjectName("logarithmic");
    m_smoothing->setAccessibleName(tr("Smoothing"));
    m_smoothing->setRange(0, 99);
    m_smoothing->setValue(80);
    m_smoothing->setFixedWidth(90);
    connect(m_evened, &QCheckBox::toggled, this, &LossChart::drawAll);
    connect(m_smoothing, &QSlider::valueChanged, this, &LossChart::drawAll);
    connect(m_logarithmic, &QCheckBox::toggled, m_plot, &SeriesPlot::setLogarithmic);
    connect(m_logarithmic, &QCheckBox::clicked, this, [this] { m_userChoseScale = true; });

    setLayout(column(
        {Grow{m_plot}, row({m_evened, m_logarithmic, Grow(), label(tr("Smoothing"), "quiet"), m_smoothing})}, 0));
}

void LossChart::restart(int64_t totalSteps) {
    m_points.clear();
    m_validation->data()->clear();
    m_best->data()->clear();
    m_plot->setSpan(static_cast<double>(totalSteps));
    drawAll();
}

void LossChart::addStep(const StepMetrics& metrics, double evenedLoss) {
    if (!std::isfinite(metrics.loss))
        return;
    draw(m_points.emplace_back(
        Point{static_cast<double>(metrics.step), metrics.loss, std::isfinite(evenedLoss) ? evenedLoss : metrics.loss}));
    m_plot->refresh();
}

void LossChart::addValLoss(int64_t step, double loss, const std::optional<Judge::Reading>& best) {
    if (!std::isfinite(loss))
        return;
    m_validation->addData(static_cast<double>(step), loss);
    if (best)
        m_best->setData({static_cast<double>(best->step)}, {best->loss});
    if (!m_userChoseScale) { // Over more than a decade, a linear scale would show the low part as flat.
        bool found = false;
        const QCPRange range = m_validation->getValueRange(found);
        m_logarithmic->setChecked(range.upper > 10 * range.lower);
    }
    m_plot->refresh();
}

void LossChart::draw(const Point& point) {
    const double loss = m_evened->isChecked() ? point.evenedLoss : point.loss;
    m_raw->addData(point.step, loss);
    m_smoothed->addData(point.step, m_smoother.add(loss));
}

void LossChart::drawAll() {
    m_smoother = Smoother(m_smoothing->value() / 100.0);
    m_raw->data()->clear();
    m_smoothed->data()->clear();
    for (const Point& point : m_points)
        draw(point);
    m_plot->refresh();
}

} // namespace burnish
