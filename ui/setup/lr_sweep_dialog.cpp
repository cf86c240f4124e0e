#include "ui/setup/lr_sweep_dialog.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/series_plot.h"

namespace burnish {

LrSweepDialog::LrSweepDialog(QWidget* parent, SweepRequest request)
    : TaskDialog(parent), m_request(std::move(request)), m_steps(spinBox(tr("Steps"), "sweepSteps", 10, 10'000)),
      m_plot(new SeriesPlot("sweepCurve", tr("Learning rate"))) {
    m_steps->setValue(static_cast<int>(m_request.steps));
    m_plot->setAccessibleName(tr("Loss by learning rate"));
    m_plot->setMinimumHeight(240);
    m_plot->xAxis->setScaleType(QCPAxis::stLogarithmic);
    m_plot->xAxis->setTicker(QSharedPointer<QCPAxisTickerLog>::create());
    m_plot->xAxis->setNumberFormat("eb");
    m_plot->xAxis->setNumberPrecision(0);
    m_plot->xAxis->setRange(1e-7, 0.1);
    addField(tr("Steps"), m_steps);
    layOut(tr("Suggest a learning rate"),
           widgetWithLayout(
               column({paragraph(tr("Trains briefly at a learning rate that rises from far too low to far too "
                                    "high, and keeps no weights."),
                                 "quiet"),
                       m_plot})),
           tr("Sweep"), [this] { proceed(); });
    connect(m_steps, &QSpinBox::valueChanged, this, [this] {
        m_rates.clear();
        mainButton().setText(tr("Sweep"));
    });
}

void LrSweepDialog::proceed() {
    if (!m_rates.empty()) {
        emit chosen(m_rates);
        close();
        return;
    }
    m_request.steps = m_steps->value();
    const auto sweep = std::make_shared<LrSweep>();
    const auto work = [sweep, request = m_request](const Notify&, const StageProgress& onProgress) {
        *sweep = sweepLearningRates(request, [](const Notice&) {}, onProgress); // The pages show what there is to note.
        return sweep->verdict;
    };
    perform(work, [this, sweep] { showSweep(*sweep); });
}

void LrSweepDialog::showSweep(const LrSweep& sweep) {
    m_rates = sweep.groupRates;
    m_plot->clearGraphs();
    QCPGraph* curve = m_plot->addSeries(tr("Fixed-noise loss"), colour::ofSeries(0));
    QCPRange losses(0.999 * sweep.firstLoss, sweep.firstLoss);
    for (const auto& [rate, loss] : sweep.points) {
        curve->addData(rate, loss);
        losses.lower = std::min(losses.lower, loss);
    }
    // Fit the y axis to the fall in loss, and clip the divergence.
    losses = {losses.lower - 0.1 * losses.size(), losses.upper + 0.5 * losses.size()};
    if (sweep.suggestion) {
        QCPGraph* mark = m_plot->addSeries(tr("Suggested learning rate"), colour::ofSeries(1));
        mark->setPen(QPen(mark->pen().color(), 2, Qt::DashLine));
        mark->setLineStyle(QCPGraph::lsImpulse);
        mark->addData(*sweep.suggestion, losses.upper);
        mainButton().setText(tr("Use %1").arg(toQt(formatShort(*sweep.suggestion))));
    }
    m_plot->xAxis->rescale();
    m_plot->setYRange(losses);
    m_plot->refresh();
}

} // namespace burnish
