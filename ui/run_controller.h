#pragma once

#include "session/session.h"

#include <QObject>
#include <QTimer>
#include <memory>

namespace burnish {

// What the user may do follows from this alone.
enum class RunState : std::uint8_t {
    Idle,
    Running,
    Pausing,
    Paused,
    Waiting, // For an answer.
    Stopping,
};

// Owns the thread that trains or follows a run, and brings its events to the window's thread.
class RunController : public QObject {
    Q_OBJECT

public:
    RunController();

    RunState state() const { return m_state; }
    // Whether the run is the window's own. One that is only followed can be left at any time.
    bool isTraining() const { return m_state != RunState::Idle && m_request; }
    const std::optional<TrainRequest>& request() const { return m_request; }
    // The run's folder, once there is a step to go on from.
    fs::path resumableRun() const { return m_hasSteps ? m_folder : fs::path(); }

    void start(TrainRequest request);
    void follow(const fs::path& run);
    void togglePause();
    void stop();
    void answer(const Answer& answer);

signals:
    void began();
    void stateChanged(RunState state);
    void happened(const Event& event);

private:
    void begin(std::unique_ptr<Session> session, RunState state);
    void deliverEvents();
    void track(const Event& event);
    void stopWaiting();
    void setState(RunState state);

    std::unique_ptr<Session> m_session;
    std::optional<TrainRequest> m_request;
    QTimer m_delivery;
    RunState m_state = RunState::Idle;
    bool m_stopAsked = false;
    RunState m_beforeQuestion = RunState::Running;
    fs::path m_folder;
    bool m_hasSteps = false;
};

} // namespace burnish
