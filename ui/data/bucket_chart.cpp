#include "ui/data/bucket_chart.h"

#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/plot_style.h"

namespace burnish {

BucketChart::BucketChart()
    : m_plot(named(styledPlot(), "bucketPlot", tr("Images in each bucket"))),
      m_bars(new QCPBars(m_plot->yAxis, m_plot->xAxis)) {
    m_plot->xAxis->setVisible(false);
    m_plot->yAxis->setRangeReversed(true);
    m_plot->yAxis->grid()->setVisible(false);
    m_plot->axisRect()->setMinimumMargins({0, 8, 0, 0});
    m_bars->setPen(Qt::NoPen);
    followTheme(this, [this] {
        m_bars->setBrush(colour::series);
        for (int index = 0; index < m_plot->itemCount(); ++index)
            qobject_cast<QCPItemText*>(m_plot->item(index))->setColor(colour::quiet);
    });
    setLayout(column({m_plot}));
}

void BucketChart::showCounts(const std::vector<std::pair<Size, int64_t>>& counts) {
    constexpr double minRows = 12; // So that one bucket makes a bar, and not a block.
    const auto names = QSharedPointer<QCPAxisTickerText>::create();
    QFont small = m_plot->font();
    small.setPointSizeF(counts.size() > 20 ? 7 : 9);
    m_bars->data()->clear();
    m_plot->clearItems();
    double position = 0;
    double longest = 1;
    for (const auto& [bucket, count] : counts) {
        const auto length = static_cast<double>(count);
        names->addTick(++position, QString("%1×%2").arg(bucket.width).arg(bucket.height));
        m_bars->addData(position, length);
        longest = std::max(longest, length);

        auto* countLabel = new QCPItemText(m_plot); // So that the thinnest buckets can be read too.
        countLabel->setText(QString("%L1").arg(count));
        countLabel->setFont(small);
        countLabel->setColor(colour::quiet);
        countLabel->setPadding({5, 0, 0, 0});
        countLabel->setPositionAlignment(Qt::AlignVCenter | Qt::AlignLeft);
        countLabel->position->setCoords(length, position);
    }
    m_plot->yAxis->setTicker(names);
    m_plot->yAxis->setTickLabelFont(small);
    m_plot->yAxis->setRange(0.5, std::max(position, minRows) + 0.5);
    m_plot->xAxis->setRange(0, 1.4 * longest);
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

} // namespace burnish
