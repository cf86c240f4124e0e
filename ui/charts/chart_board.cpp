#include "ui/charts/chart_board.h"

#include "ui/conversions.h"
#include "ui/theme.h"

#include <cmath>

namespace burnish {
namespace {

bool isNoisy(Measure measure) {
    return measure == Measure::Loss || measure == Measure::GradientNorm || measure == Measure::UpdateRatio;
}

Qt::PenStyle dashes(size_t kind) {
    constexpr std::array styles{Qt::SolidLine, Qt::DashLine, Qt::DotLine, Qt::DashDotLine};
    return styles.at(kind % styles.size());
}

QString scaleKey(Measure measure) {
    return QString("log%1").arg(static_cast<int>(measure));
}

} // namespace

QVariantMap ChartSettings::toMap() const {
    QVariantMap map{{"smoothing", smoothing},
                    {"byTime", byTime},
                    {"ignoresOutliers", ignoresOutliers},
                    {"evensTimesteps", evensTimesteps}};
    for (const auto& [measure, chosen] : logarithmic)
        map[scaleKey(measure)] = chosen;
    return map;
}

ChartSettings ChartSettings::fromMap(const QVariantMap& map) {
    ChartSettings settings;
    if (const double stored = map.value("smoothing", -1).toDouble(); stored >= 0 && stored < 1)
        settings.smoothing = stored;
    settings.byTime = map.value("byTime").toBool();
    settings.ignoresOutliers = map.value("ignoresOutliers").toBool();
    settings.evensTimesteps = map.value("evensTimesteps", true).toBool();
    for (int index = 0; index < static_cast<int>(Measure::EvenedLoss); ++index)
        if (const auto measure = static_cast<Measure>(index); map.contains(scaleKey(measure)))
            settings.logarithmic[measure] = map[scaleKey(measure)].toBool();
    return settings;
}

void ChartBoard::setOverlays(std::vector<Overlay> overlays) {
    m_overlays = std::move(overlays);
    emit overlaysChanged();
    emit changed();
}

void ChartBoard::restart() {
    m_zoom.reset();
    m_cursor = m_reference = std::nullopt;
    emit changed();
}

void ChartBoard::setSettings(ChartSettings settings) {
    const bool sameAxis = settings.byTime == m_settings.byTime;
    m_settings = std::move(settings);
    emit settingsChanged();
    if (sameAxis)
        emit changed();
    else
        restart();
}

bool ChartBoard::isLogarithmic(Measure measure) const {
    if (const auto chosen = m_settings.logarithmic.find(measure); chosen != m_settings.logarithmic.end())
        return chosen->second;
    if (measure != Measure::Loss && measure != Measure::ValLoss)
        return isNoisy(measure);
    const std::deque<Curve>& validation = m_run->curves(Measure::ValLoss);
    if (validation.empty() || validation.front().values().empty())
        return false;
    const auto [lowest, highest] = std::ranges::minmax(validation.front().values());
    return highest > 10 * lowest; // A linear scale would show the low part as flat.
}

// The current run has the first two colours, and each overlay one of its own. Dashes tell further groups apart.
void ChartBoard::addLines(Measure measure, const Overlay* overlay, std::vector<ChartLine>& lines) const {
    const RunHistory& run = overlay != nullptr ? *overlay->run : *m_run;
    const bool evened = measure == Measure::Loss && m_settings.evensTimesteps;
    size_t index = 0;
    for (const Curve& curve : run.curves(evened ? Measure::EvenedLoss : measure)) {
        const int ownColour = measure == Measure::ValLoss ? 1 : static_cast<int>(index % 2);
        const QPen pen(colour::ofSeries(overlay != nullptr ? overlay->colour : ownColour), 2,
                       dashes(overlay != nullptr ? index : index / 2));
        QStringList name{curve.name(), overlay != nullptr ? shortName(run.folder) : QString()};
        name.removeAll({});
        if (name.empty() && !m_overlays.empty())
            name << tr("This run");
        lines.push_back({&run, &curve, name.join(", "), pen, isNoisy(measure) ? m_settings.smoothing : 0,
                         !isNoisy(measure) && measure != Measure::Rate});
        ++index;
    }
}

std::vector<ChartLine> ChartBoard::lines(Measure measure) const {
    std::vector<ChartLine> all;
    addLines(measure, nullptr, all);
    if (measure == Measure::Loss) {
        addLines(Measure::ValLoss, nullptr, all);
        const QString sparseName = m_run->holdsOut() ? tr("Validation") : tr("Fixed noise");
        for (ChartLine& line : all)
            line.name = line.isSparse ? sparseName : tr("Training");
    }
    for (const Overlay& overlay : m_overlays)
        addLines(measure, &overlay, all);
    return all;
}

std::optional<size_t> ChartBoard::placeOn(const ChartLine& line, double x) const {
    const double end = xOf(*line.run, static_cast<double>(line.run->lastStep()));
    if (line.curve->steps().empty() || x > end + view().size() / 100)
        return std::nullopt;
    return line.curve->nearest(stepOf(*line.run, x));
}

std::vector<ChartReading> ChartBoard::readings(Measure measure) const {
    std::vector<ChartReading> all;
    for (const ChartLine& line : lines(measure)) {
        ChartReading reading{
            line, placeOn(line, m_cursor.value_or(xOf(*line.run, static_cast<double>(line.run->lastStep()))))};
        if (const auto from = m_reference ? placeOn(line, *m_reference) : std::nullopt; from && reading.place)
            reading.change = line.values()[*reading.place] - line.values()[*from];
        all.push_back(reading);
    }
    return all;
}

Span ChartBoard::whole() const {
    double end =
        std::max(1.0, xOf(*m_run, static_cast<double>(m_run->isOver ? m_run->lastStep() : m_run->totalSteps())));
    for (const Overlay& overlay : m_overlays)
        end = std::max(end, xOf(*overlay.run, static_cast<double>(overlay.run->lastStep())));
    return {0, end};
}

void ChartBoard::zoomTo(Span span) {
    const Span all = whole();
    const double size = std::max(span.size(), std::min(m_settings.byTime ? 1.0 : 4.0, all.size()));
    m_zoom.reset();
    if (size < all.size()) {
        const double from = std::clamp((span.from + span.to - size) / 2, all.from, all.to - size);
        m_zoom = Span{from, from + size};
    }
    emit changed();
}

void ChartBoard::setCursor(std::optional<double> x) {
    if (x)
        x = std::clamp(m_settings.byTime ? *x : std::round(*x), 0.0, whole().to);
    if (std::exchange(m_cursor, x) != x)
        emit cursorMoved();
}

void ChartBoard::setReference(std::optional<double> x) {
    m_reference = x;
    emit cursorMoved();
}

} // namespace burnish
