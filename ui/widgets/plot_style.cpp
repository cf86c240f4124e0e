#include "ui/widgets/plot_style.h"

#include "ui/theme.h"

namespace burnish {
namespace {

// QCustomPlot reads the device pixel ratio only once, and windows move between screens.
class PixelRatioUpdater final : public QObject {
public:
    using QObject::QObject;

    bool eventFilter(QObject* watched, QEvent* event) override {
        auto* plot = qobject_cast<QCustomPlot*>(watched);
        if (plot == nullptr)
            return false;
        if (event->type() == QEvent::Paint && plot->bufferDevicePixelRatio() != plot->devicePixelRatioF()) {
            plot->setBufferDevicePixelRatio(plot->devicePixelRatioF());
            plot->replot(QCustomPlot::rpQueuedRefresh); // The new buffers hold nothing yet.
        }
        if (event->type() == QEvent::Show) // The theme may have changed meanwhile.
            plot->replot(QCustomPlot::rpQueuedReplot);
        return false;
    }
};

void tint(QCPAxis& axis) {
    axis.setBasePen(QPen(colour::edge));
    axis.setTickPen(Qt::NoPen);
    axis.setSubTickPen(Qt::NoPen);
    axis.setTickLabelColor(colour::quiet);
    axis.setLabelColor(colour::quiet);
    axis.grid()->setPen(QPen(colour::line));
    axis.grid()->setZeroLinePen(Qt::NoPen);
}

} // namespace

void applyPlotStyle(QCustomPlot& plot) {
    QFont small = plot.font();
    small.setPointSize(9);
    plot.setLocale(QLocale());
    plot.setFocusPolicy(Qt::NoFocus);
    plot.xAxis->grid()->setVisible(false);
    for (QCPAxis* axis : {plot.xAxis, plot.yAxis}) {
        axis->setTickLabelFont(small);
        axis->setLabelFont(small);
        axis->setNumberFormat("g");
    }
    plot.legend->setBrush(Qt::NoBrush);
    plot.installEventFilter(new PixelRatioUpdater(&plot));
    followTheme(&plot, [&plot] {
        plot.setBackground(colour::surface);
        plot.legend->setTextColor(colour::quiet);
        tint(*plot.xAxis);
        tint(*plot.yAxis);
        plot.yAxis->setBasePen(Qt::NoPen);
        if (plot.isVisible())
            plot.replot(QCustomPlot::rpQueuedReplot);
    });
}

QCustomPlot* styledPlot() {
    auto* plot = new QCustomPlot;
    applyPlotStyle(*plot);
    return plot;
}

void useIntegerXAxis(QCustomPlot& plot, const QString& title) {
    plot.xAxis->setLabel(title);
    plot.xAxis->setNumberFormat("f");
    plot.xAxis->setNumberPrecision(0);
    auto wholeNumbers = QSharedPointer<QCPAxisTickerFixed>::create();
    wholeNumbers->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    plot.xAxis->setTicker(wholeNumbers);
}

QString scientific(double value) {
    static const QRegularExpression padding(R"(\.?0*(?=e)|e\+00|(?<=e)\+0?|(?<=e-)0)");
    return QString::number(value, 'e', 5).remove(padding);
}

} // namespace burnish
