#pragma once

#include "session/training_session.h"

#include <QObject>
#include <QTimer>
#include <memory>

namespace burnish {

// What the user may do follows from this alone.
enum class RunState : std::uint8_t { Idle, Running, Pausing, Paused, Stopping };

// Owns the training thread, and brings its events to the window's thread.
class RunController : public QObject {
    Q_OBJECT

public:
    RunController();

    RunState state() const { return m_state; }
    void start(TrainRequest request);
    void togglePause();
    void stop();

signals:
    void stateChanged(RunState state);
    void happened(const Event& event);

private:
    void deliverEvents();
    void setState(RunState state);

    std::unique_ptr<TrainingSession> m_session;
    QTimer m_delivery;
    RunState m_state = RunState::Idle;
};

} // namespace burnish
