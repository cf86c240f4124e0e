#pragma once

#include <QElapsedTimer>
#include <QTimer>
#include <utility>

namespace burnish::testing {

// The longest that the window's thread has been held since it was last asked, in milliseconds.
class PauseMeter {
public:
    explicit PauseMeter(int tick = 1) {
        QObject::connect(&m_tick, &QTimer::timeout, [this] { m_longest = std::max(m_longest, m_sinceTick.restart()); });
        m_tick.setTimerType(Qt::PreciseTimer);
        m_tick.start(tick);
        m_sinceTick.start();
    }

    qint64 take() { return std::exchange(m_longest, 0); }

private:
    QTimer m_tick;
    QElapsedTimer m_sinceTick;
    qint64 m_longest = 0;
};

} // namespace burnish::testing
