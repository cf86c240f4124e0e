#pragma once

namespace burnish {

// An exponential moving average, divided by the weight gathered so far so that it does not start near zero.
class Smoother {
public:
    explicit Smoother(double smoothing = 0) : m_smoothing(smoothing) {}

    double add(double value) {
        m_sum = m_smoothing * m_sum + value;
        m_weight = m_smoothing * m_weight + 1;
        return current();
    }

    double current() const { return m_sum / m_weight; }

private:
    double m_smoothing;
    double m_sum = 0;
    double m_weight = 0;
};

} // namespace burnish
