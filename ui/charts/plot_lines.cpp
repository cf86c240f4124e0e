#include "ui/charts/plot_lines.h"

#include "ui/theme.h"
#include "ui/widgets/plot_style.h"

namespace burnish {
namespace {

// The 5th and 95th percentile of what is in view, from an even sample of it.
std::optional<QCPRange> percentileRange(const ChartLine& line, Span steps, double floor) {
    constexpr size_t maxSamples = 2000;
    if (line.curve->steps().empty())
        return std::nullopt;
    const size_t first = line.curve->nearest(steps.from);
    const size_t last = line.curve->nearest(steps.to);
    const std::span<const double> values = line.curve->values();
    std::vector<double> sample;
    for (size_t index = first; index <= last; index += 1 + (last - first) / maxSamples)
        if (values[index] > floor)
            sample.push_back(values[index]);
    if (sample.empty())
        return std::nullopt;
    std::ranges::sort(sample);
    const size_t tail = sample.size() / 20;
    return QCPRange(sample[tail], sample[sample.size() - 1 - tail]);
}

QSharedPointer<QCPAxisTicker> timeTicker(Span view) {
    auto times = QSharedPointer<QCPAxisTickerTime>::create();
    times->setTimeFormat(QString(view.to >= 3600 ? "%h:%m:%s" : "%m:%s") + (view.size() < 5 ? ".%z" : ""));
    return times;
}

// If one tick needs an exponent, all get one.
template <class Ticker>
class OneNotation final : public Ticker {
protected:
    QVector<QString> createLabelVector(const QVector<double>& ticks, const QLocale& locale, QChar format,
                                       int precision) override {
        QVector<QString> labels = Ticker::createLabelVector(ticks, locale, format, precision);
        if (std::ranges::any_of(labels, [&](const QString& label) {
                return label.contains(locale.exponential(), Qt::CaseInsensitive);
            }))
            std::ranges::transform(ticks, labels.begin(), scientific);
        return labels;
    }
};

QSharedPointer<QCPAxisTicker> tickerAlongY(const QCPAxis& axis, int count) {
    const QCPRange range = axis.range();
    const double decades = axis.scaleType() == QCPAxis::stLogarithmic ? std::log10(range.upper / range.lower) : 0;
    if (decades < 0.7 || 2 * decades > count) {
        QSharedPointer<QCPAxisTicker> ticker = QSharedPointer<OneNotation<QCPAxisTickerLog>>::create();
        if (decades < 0.7)
            ticker = QSharedPointer<OneNotation<QCPAxisTicker>>::create();
        ticker->setTickCount(count);
        return ticker;
    }
    auto ticker = QSharedPointer<OneNotation<QCPAxisTickerText>>::create(); // Powers of ten alone would be too few.
    for (auto power = static_cast<int>(std::floor(std::log10(range.lower))); std::pow(10, power) < range.upper; ++power)
        for (const double digit : 3 * decades > count ? std::vector{1.0, 3.0} : std::vector{1.0, 2.0, 5.0})
            ticker->addTick(digit * std::pow(10, power), QString("%L1").arg(digit * std::pow(10, power)));
    return ticker;
}

void addGraphOf(QCustomPlot& plot, const RunChartsModel& chartState, const ChartLine& line,
                std::span<const double> values, const std::vector<double>& edges, bool faint) {
    const std::span<const double> steps = line.curve->steps();
    QVector<QCPGraphData> points;
    for (const size_t index : downsampleMinMax(steps, values, edges))
        if (values[index] > 0 || plot.yAxis->scaleType() == QCPAxis::stLinear)
            points.push_back({chartState.xOf(*line.run, steps[index]), values[index]});

    QCPGraph* graph = plot.addGraph();
    graph->setAdaptiveSampling(false);
    graph->data()->set(points, true);
    const bool isDense = points.size() > plot.width() / 2; // A wide pen would be slow, and add nothing.
    QPen pen = line.pen;
    if (faint || isDense)
        pen.setWidth(1);
    if (faint) {
        QColor tint = pen.color();
        tint.setAlpha(isDarkTheme() ? 90 : 60);
        pen = QPen(tint);
        graph->setLayer("grid");
        graph->setAntialiased(!isDense);
    }
    graph->setPen(pen);
    if (line.isSparse && points.size() < plot.width() / 8)
        graph->setScatterStyle({QCPScatterStyle::ssDisc, 5});
}

void fitY(QCustomPlot& plot, const RunChartsModel& chartState, const std::vector<ChartLine>& lines) {
    const bool logarithmic = plot.yAxis->scaleType() == QCPAxis::stLogarithmic;
    std::optional<QCPRange> all;
    const auto include = [&](const QCPRange& range) { all = range.expanded(all.value_or(range)); };
    if (chartState.settings().ignoresOutliers) {
        for (const ChartLine& line : lines) {
            const Span steps{chartState.stepOf(*line.run, chartState.view().from),
                             chartState.stepOf(*line.run, chartState.view().to)};
            if (const auto percentiles = percentileRange(line, steps, logarithmic ? 0 : -HUGE_VAL))
                include(*percentiles);
        }
    } else {
        for (int index = 0; index < plot.graphCount(); ++index) {
            bool found = false;
            if (const QCPRange range = plot.graph(index)->getValueRange(found); found)
                include(range);
        }
    }

    const QCPRange range = all.value_or(QCPRange(0.1, 1));
    if (logarithmic) {
        const double margin = std::max(1.02, std::pow(range.upper / range.lower, 0.05));
        plot.yAxis->setRange(range.lower / margin, range.upper * margin);
    } else {
        const double margin = range.size() > 0 ? range.size() / 20 : std::max(std::abs(range.upper) / 10, 1e-12);
        plot.yAxis->setRange(std::max(range.lower - margin, std::min(0.0, range.lower)), range.upper + margin);
    }
    plot.yAxis->setTicker(tickerAlongY(*plot.yAxis, std::clamp(plot.height() / 45, 3, 7)));
    plot.yAxis->setTickLabels(all.has_value());
    plot.yAxis->grid()->setVisible(all.has_value());
}

} // namespace

void plotLines(QCustomPlot& plot, const RunChartsModel& chartState, Metric metric) {
    const Span view = chartState.view();
    plot.xAxis->setRange(view.from - 0.012 * view.size(), view.to + 0.012 * view.size());
    if (chartState.settings().byTime)
        plot.xAxis->setTicker(timeTicker(view));
    else
        useIntegerXAxis(plot, {});
    plot.xAxis->ticker()->setTickCount(4);
    plot.yAxis->setScaleType(chartState.isLogarithmic(metric) ? QCPAxis::stLogarithmic : QCPAxis::stLinear);

    plot.clearGraphs();
    const std::vector<ChartLine> lines = chartState.lines(metric);
    const int buckets = std::max(1, plot.width() / 2); // Each gives two points.
    for (const ChartLine& line : lines) {
        std::vector<double> edges;
        for (int edge = 0; edge <= buckets; ++edge)
            edges.push_back(
                chartState.stepOf(*line.run, plot.xAxis->range().lower + plot.xAxis->range().size() * edge / buckets));
        if (line.smoothing > 0)
            addGraphOf(plot, chartState, line, line.curve->values(), edges, true);
        addGraphOf(plot, chartState, line, line.values(), edges, false);
    }
    fitY(plot, chartState, lines);
}

} // namespace burnish
