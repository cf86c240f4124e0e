#include "ui/data/bucket_chart.h"

#include "ui/theme.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/plot.h"

namespace burnish {

BucketChart::BucketChart() : m_plot(quietPlot()), m_bars(new QCPBars(m_plot->xAxis, m_plot->yAxis)) {
    m_plot->setObjectName("bucketPlot");
    m_plot->setAccessibleName(tr("Pictures in each bucket"));
    m_plot->yAxis->setVisible(false);
    m_plot->axisRect()->setMinimumMargins({0, 0, 0, 0});
    m_bars->setPen(Qt::NoPen);
    m_bars->setBrush(colour::series);
    setLayout(column({m_plot}));
}

void BucketChart::showCounts(const std::vector<std::pair<Size, int64_t>>& counts) {
    const auto names = QSharedPointer<QCPAxisTickerText>::create();
    const bool crowded = counts.size() > 4;
    QFont small = m_plot->font();
    small.setPointSizeF(crowded ? 7.5 : 9);
    m_bars->data()->clear();
    m_plot->clearItems();
    double place = 0;
    double tallest = 1;
    for (const auto& [bucket, count] : counts) {
        const auto height = static_cast<double>(count);
        names->addTick(++place, QString("%1×%2").arg(bucket.width).arg(bucket.height));
        m_bars->addData(place, height);
        tallest = std::max(tallest, height);

        auto* figure = new QCPItemText(m_plot); // So that the thinnest buckets can be read too.
        const bool upright = !crowded || count < 100;
        figure->setText(QString("%L1").arg(count));
        figure->setFont(small);
        figure->setColor(colour::quiet);
        figure->setPadding({2, 0, 2, 1});
        figure->setRotation(upright ? 0 : -90);
        figure->setPositionAlignment(upright ? Qt::AlignHCenter | Qt::AlignBottom : Qt::AlignVCenter | Qt::AlignLeft);
        figure->position->setCoords(place, height);
    }
    const double spare = std::max(0.0, 4 - place) / 2;
    m_plot->xAxis->setTicker(names);
    m_plot->xAxis->setTickLabelFont(small);
    m_plot->xAxis->setTickLabelRotation(crowded ? -90 : 0);
    m_plot->xAxis->setRange(0.5 - spare, place + 0.5 + spare);
    m_plot->yAxis->setRange(0, tallest * (crowded && tallest >= 100 ? 1.9 : 1.3));
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

} // namespace burnish
