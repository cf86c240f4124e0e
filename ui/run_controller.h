#pragma once

#include "session/session.h"

#include <QObject>
#include <QTimer>
#include <deque>
#include <memory>
#include <span>

namespace burnish {

// Decides which commands are enabled.
enum class RunState : std::uint8_t {
    Idle,
    Running,
    Pausing,
    Paused,
    Waiting, // For an answer.
    Stopping,
};

// Owns the thread that trains or follows a run, and emits its events on the UI thread.
class RunController : public QObject {
    Q_OBJECT

public:
    RunController();

    RunState state() const { return m_state; }
    // Whether the run is the window's own. One that is only followed can be left at any time.
    bool isTraining() const { return m_state != RunState::Idle && m_request; }
    const std::optional<TrainRequest>& request() const { return m_request; }
    // The run's folder, once there is a step to resume from.
    fs::path resumableRun() const { return m_hasSteps ? m_folder : fs::path(); }

    // Whether it has been seen to train, and is not just read from its folder.
    bool isLive() const { return m_request || m_wasTraining; }
    bool isControllable() const {
        return m_state == RunState::Running || m_state == RunState::Pausing || m_state == RunState::Paused;
    }
    bool acceptsCommands() const { return isControllable() && m_hasStarted; }

    // For the runs that are started from now on.
    void setDevices(const std::string& devices);
    const std::string& devices() const { return m_devices; }
    void start(TrainRequest request);
    void follow(const fs::path& run);
    void togglePause();
    void stop();
    void ask(const TrainerCommand& trainerCommand);
    void answer(const Answer& answer);

signals:
    void devicesChanged();
    void sessionStarted();
    void stateChanged(RunState state);
    void eventReceived(const Event& event);
    // The history of a RunStarted, which may be a million steps, is emitted after it in chunks.
    void replayed(std::span<const StepMetrics> steps);

private:
    void begin(std::unique_ptr<Session> session, RunState state);
    void deliverEvents();
    void deliverNext();
    void track(const Event& event);
    void stopWaiting();
    void setState(RunState state);

    std::unique_ptr<Session> m_session;
    std::optional<TrainRequest> m_request;
    std::string m_devices;
    QTimer m_delivery;
    std::deque<Event> m_backlog;
    std::vector<StepMetrics> m_history;
    size_t m_replayed = 0;
    RunState m_state = RunState::Idle;
    bool m_stopRequested = false;
    RunState m_beforeQuestion = RunState::Running;
    fs::path m_folder;
    bool m_hasStarted = false;
    bool m_hasSteps = false;
    bool m_wasTraining = false;
};

} // namespace burnish
