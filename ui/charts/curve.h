#pragma once

#include <QString>
#include <span>
#include <vector>

namespace burnish {

// A value by step. Steps only ever rise.
class Curve {
public:
    explicit Curve(QString name = {}) : m_name(std::move(name)) {}

    // Adding the last step again replaces its value. NaN and infinity go to nonFiniteSteps().
    void add(double step, double value);

    const QString& name() const { return m_name; }
    std::span<const double> steps() const { return m_steps; }
    std::span<const double> values() const { return m_values; }
    std::span<const double> nonFiniteSteps() const { return m_nonFiniteSteps; }
    // An EMA with bias correction, as in TensorBoard. It is incremental while `smoothing` stays the same.
    std::span<const double> smoothed(double smoothing) const;
    // The index of the closest step. The curve must not be empty.
    size_t nearest(double step) const;

private:
    QString m_name;
    std::vector<double> m_steps;
    std::vector<double> m_values;
    std::vector<double> m_nonFiniteSteps;

    mutable double m_smoothing = -1;
    mutable double m_emaSum = 0;
    mutable double m_emaWeight = 0;
    mutable std::vector<double> m_smoothed;
};

// Min-max downsampling, which preserves spikes. Returns sorted indices: the minimum and maximum between each pair of
// `edges`, the first and last points, and one beyond each end, so that the line runs off the chart.
std::vector<size_t> downsampleMinMax(std::span<const double> steps, std::span<const double> values,
                                     std::span<const double> edges);

} // namespace burnish
