#pragma once

#include "ui/charts/run_history.h"

#include <QPen>
#include <QVariant>

namespace burnish {

struct ChartSettings {
    double smoothing = 0.8;
    bool byTime = false;
    bool ignoresOutliers = false; // Fits y to the 5th to 95th percentile.
    bool normalisesLossByTimestep = true;
    std::map<Metric, bool> logarithmic; // The user's overrides of the default scale.

    QVariantMap toMap() const;
    static ChartSettings fromMap(const QVariantMap& map);
};

struct Span {
    double from = 0;
    double to = 1;

    double size() const { return to - from; }
    bool operator==(const Span&) const = default;
};

// A curve with its name, pen and smoothing.
struct ChartLine {
    const RunHistory* run = nullptr;
    const Curve* curve = nullptr;
    QString name;
    QPen pen;
    double smoothing = 0;
    bool isSparse = false; // It has a dot at each point.

    std::span<const double> values() const { return smoothing > 0 ? curve->smoothed(smoothing) : curve->values(); }
};

// A line's value under the cursor, or at its end while there is no cursor.
struct ChartReading {
    ChartLine line;
    std::optional<size_t> index;  // Absent where the line does not reach.
    std::optional<double> change; // Since the reference point.
};

// What a run's charts share: the runs, the settings, the zoom and one cursor. x is in steps, or seconds if `byTime`.
class RunChartsModel : public QObject {
    Q_OBJECT

public:
    struct Overlay {
        std::shared_ptr<const RunHistory> run;
        int colour = 0; // For colour::ofSeries.
    };

    explicit RunChartsModel(const RunHistory& run) : m_run(&run) {}

    const RunHistory& run() const { return *m_run; }
    const std::vector<Overlay>& overlays() const { return m_overlays; }
    void setOverlays(std::vector<Overlay> overlays);
    // By folder. A run that is not among them goes by its folder's name.
    void setNames(std::map<fs::path, std::string> names);
    std::string nameOf(const fs::path& run) const {
        return m_names.contains(run) ? m_names.at(run) : run.filename().string();
    }
    // Forgets the zoom and the cursor.
    void restart();

    const ChartSettings& settings() const { return m_settings; }
    void setSettings(ChartSettings settings);
    bool isLogarithmic(Metric metric) const;

    // Valid until a run changes.
    std::vector<ChartLine> lines(Metric metric) const;
    std::vector<ChartReading> readings(Metric metric) const;
    double xOf(const RunHistory& run, double step) const { return m_settings.byTime ? run.secondsAt(step) : step; }
    double stepOf(const RunHistory& run, double x) const { return m_settings.byTime ? run.stepAt(x) : x; }

    Span view() const { return m_zoom.value_or(fullRange()); }
    bool isZoomed() const { return m_zoom.has_value(); }
    // Clamped to the runs. A span that covers them resets the zoom.
    void zoomTo(Span span);
    void resetZoom() { zoomTo(fullRange()); }

    std::optional<double> cursor() const { return m_cursor; }
    std::optional<double> reference() const { return m_reference; }
    void setCursor(std::optional<double> x);
    void setReference(std::optional<double> x);

signals:
    void pointsAdded(); // The run has new points. Charts throttle their redraws for these.
    void changed();
    void settingsChanged();
    void overlaysChanged();
    void cursorMoved();
    void markChosen(const Mark& mark);

private:
    Span fullRange() const;
    void addLines(Metric metric, const Overlay* overlay, std::vector<ChartLine>& lines) const;
    std::optional<size_t> indexAt(const ChartLine& line, double x) const;

    const RunHistory* m_run;
    std::vector<Overlay> m_overlays;
    std::map<fs::path, std::string> m_names;
    ChartSettings m_settings;
    std::optional<Span> m_zoom;
    std::optional<double> m_cursor;
    std::optional<double> m_reference;
};

} // namespace burnish
