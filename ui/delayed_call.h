#pragma once

#include <QTimer>
#include <functional>

namespace burnish {

// A single-shot timer with its callback. start() debounces, and startIfIdle() throttles.
class DelayedCall final : public QTimer {
public:
    DelayedCall(int milliseconds, const std::function<void()>& callback) {
        setSingleShot(true);
        setInterval(milliseconds);
        callOnTimeout(this, callback);
    }

    void startIfIdle() {
        if (!isActive())
            start();
    }
};

} // namespace burnish
