#pragma once

#include "ui/charts/smoother.h"

#include <QString>
#include <span>
#include <vector>

namespace burnish {

// A value by step. Steps only ever rise.
class Curve {
public:
    explicit Curve(QString name = {}) : m_name(std::move(name)) {}

    // A value for the last step again replaces it. One that is not finite is kept apart, as a fault.
    void add(double step, double value);

    const QString& name() const { return m_name; }
    std::span<const double> steps() const { return m_steps; }
    std::span<const double> values() const { return m_values; }
    std::span<const double> faults() const { return m_faults; } // Their steps.
    // Only what is new since the last call is computed, unless the smoothing differs.
    std::span<const double> smoothed(double smoothing) const;
    // The place of the closest step. There must be one.
    size_t nearest(double step) const;

private:
    QString m_name;
    std::vector<double> m_steps;
    std::vector<double> m_values;
    std::vector<double> m_faults;

    mutable double m_smoothing = -1;
    mutable Smoother m_smoother;
    mutable std::vector<double> m_smoothed;
};

// The places of the points to draw: the lowest and the highest between each two `edges`, so that spikes survive, the
// first and the last, and a neighbour beyond each end, so that the line leaves the chart. In order.
std::vector<size_t> bucketed(std::span<const double> steps, std::span<const double> values,
                             std::span<const double> edges);

} // namespace burnish
