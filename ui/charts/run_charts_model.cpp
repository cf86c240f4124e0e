#include "ui/charts/run_charts_model.h"

#include "ui/qt_conversions.h"
#include "ui/theme.h"

#include <cmath>

namespace burnish {
namespace {

bool isNoisy(Metric metric) {
    return metric == Metric::Loss || metric == Metric::GradientNorm || metric == Metric::UpdateRatio;
}

Qt::PenStyle dashes(size_t kind) {
    constexpr std::array styles{Qt::SolidLine, Qt::DashLine, Qt::DotLine, Qt::DashDotLine};
    return styles.at(kind % styles.size());
}

QString scaleKey(Metric metric) {
    return QString("log%1").arg(static_cast<int>(metric));
}

} // namespace

QVariantMap ChartSettings::toMap() const {
    QVariantMap map{{"smoothing", smoothing},
                    {"byTime", byTime},
                    {"ignoresOutliers", ignoresOutliers},
                    {"evensTimesteps", normalisesLossByTimestep}};
    for (const auto& [metric, chosen] : logarithmic)
        map[scaleKey(metric)] = chosen;
    return map;
}

ChartSettings ChartSettings::fromMap(const QVariantMap& map) {
    ChartSettings settings;
    if (const double stored = map.value("smoothing", -1).toDouble(); stored >= 0 && stored < 1)
        settings.smoothing = stored;
    settings.byTime = map.value("byTime").toBool();
    settings.ignoresOutliers = map.value("ignoresOutliers").toBool();
    settings.normalisesLossByTimestep = map.value("evensTimesteps", true).toBool();
    for (int index = 0; index < static_cast<int>(Metric::TimestepNormalisedLoss); ++index)
        if (const auto metric = static_cast<Metric>(index); map.contains(scaleKey(metric)))
            settings.logarithmic[metric] = map[scaleKey(metric)].toBool();
    return settings;
}

void RunChartsModel::setOverlays(std::vector<Overlay> overlays) {
    m_overlays = std::move(overlays);
    emit overlaysChanged();
    emit changed();
}

void RunChartsModel::setNames(std::map<fs::path, std::string> names) {
    if (names == m_names)
        return;
    m_names = std::move(names);
    emit overlaysChanged();
    emit changed();
}

void RunChartsModel::restart() {
    m_zoom.reset();
    m_cursor = m_reference = std::nullopt;
    emit changed();
}

void RunChartsModel::setSettings(ChartSettings settings) {
    const bool sameAxis = settings.byTime == m_settings.byTime;
    m_settings = std::move(settings);
    emit settingsChanged();
    if (sameAxis)
        emit changed();
    else
        restart();
}

bool RunChartsModel::isLogarithmic(Metric metric) const {
    if (const auto chosen = m_settings.logarithmic.find(metric); chosen != m_settings.logarithmic.end())
        return chosen->second;
    if (metric != Metric::Loss && metric != Metric::ValLoss)
        return isNoisy(metric);
    const std::deque<Curve>& validation = m_run->curves(Metric::ValLoss);
    if (validation.empty() || validation.front().values().empty())
        return false;
    const auto [lowest, highest] = std::ranges::minmax(validation.front().values());
    return highest > 10 * lowest; // A linear scale would show the low part as flat.
}

// The current run has the first two colours, and each overlay one of its own. Dashes tell further groups apart.
void RunChartsModel::addLines(Metric metric, const Overlay* overlay, std::vector<ChartLine>& lines) const {
    const RunHistory& run = overlay != nullptr ? *overlay->run : *m_run;
    const bool normalised = metric == Metric::Loss && m_settings.normalisesLossByTimestep;
    size_t index = 0;
    for (const Curve& curve : run.curves(normalised ? Metric::TimestepNormalisedLoss : metric)) {
        const int ownColour = metric == Metric::ValLoss ? 1 : static_cast<int>(index % 2);
        const QPen pen(colour::ofSeries(overlay != nullptr ? overlay->colour : ownColour), 2,
                       dashes(overlay != nullptr || metric == Metric::LearningRate
                                  ? index
                                  : index / 2)); // Groups often share a rate.
        QStringList name{curve.name(), overlay != nullptr ? shortName(nameOf(run.folder)) : QString()};
        name.removeAll({});
        if (name.empty() && !m_overlays.empty())
            name << tr("This run");
        lines.push_back({&run, &curve, name.join(", "), pen, isNoisy(metric) ? m_settings.smoothing : 0,
                         !isNoisy(metric) && metric != Metric::LearningRate});
        ++index;
    }
}

std::vector<ChartLine> RunChartsModel::lines(Metric metric) const {
    std::vector<ChartLine> all;
    addLines(metric, nullptr, all);
    if (metric == Metric::Loss) {
        addLines(Metric::ValLoss, nullptr, all);
        const QString sparseName = m_run->holdsOut() ? tr("Validation") : tr("Fixed noise");
        for (ChartLine& line : all)
            line.name = line.isSparse ? sparseName : tr("Training");
    }
    for (const Overlay& overlay : m_overlays)
        addLines(metric, &overlay, all);
    return all;
}

std::optional<size_t> RunChartsModel::indexAt(const ChartLine& line, double x) const {
    const double end = xOf(*line.run, static_cast<double>(line.run->lastStep()));
    if (line.curve->steps().empty() || x > end + view().size() / 100)
        return std::nullopt;
    return line.curve->nearest(stepOf(*line.run, x));
}

std::vector<ChartReading> RunChartsModel::readings(Metric metric) const {
    std::vector<ChartReading> all;
    for (const ChartLine& line : lines(metric)) {
        ChartReading reading{
            line, indexAt(line, m_cursor.value_or(xOf(*line.run, static_cast<double>(line.run->lastStep()))))};
        if (const auto from = m_reference ? indexAt(line, *m_reference) : std::nullopt; from && reading.index)
            reading.change = line.values()[*reading.index] - line.values()[*from];
        all.push_back(reading);
    }
    return all;
}

Span RunChartsModel::fullRange() const {
    double end =
        std::max(1.0, xOf(*m_run, static_cast<double>(m_run->isOver ? m_run->lastStep() : m_run->totalSteps())));
    for (const Overlay& overlay : m_overlays)
        end = std::max(end, xOf(*overlay.run, static_cast<double>(overlay.run->lastStep())));
    return {0, end};
}

void RunChartsModel::zoomTo(Span span) {
    const Span all = fullRange();
    const double size = std::max(span.size(), std::min(m_settings.byTime ? 1.0 : 4.0, all.size()));
    m_zoom.reset();
    if (size < all.size()) {
        const double from = std::clamp((span.from + span.to - size) / 2, all.from, all.to - size);
        m_zoom = Span{from, from + size};
    }
    emit changed();
}

void RunChartsModel::setCursor(std::optional<double> x) {
    if (x)
        x = std::clamp(m_settings.byTime ? *x : std::round(*x), 0.0, fullRange().to);
    if (std::exchange(m_cursor, x) != x)
        emit cursorMoved();
}

void RunChartsModel::setReference(std::optional<double> x) {
    m_reference = x;
    emit cursorMoved();
}

} // namespace burnish
