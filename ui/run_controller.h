#pragma once

#include "session/session.h"
#include "ui/remote/saved_machine.h"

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

// Lets go of it at once, and waits for its thread elsewhere. It must not be training on this machine.
void leaveInBackground(std::unique_ptr<Session> session);

// Owns the thread that trains or follows a run, and emits its events on the UI thread.
class RunController : public QObject {
    Q_OBJECT

public:
    RunController();

    RunState state() const { return m_state; }
    // Whether the run is the window's own. One that is only followed, or is on another machine, can be left at any
    // time.
    bool isTraining() const { return m_state != RunState::Idle && m_request && !m_isDetached; }
    bool isDetached() const { return m_isDetached; }
    // Whether its run has yet to reach the chosen machine.
    bool isSending() const { return isTraining() && m_isForRemote; }
    // Of the run that it trains, follows or is about to resume. Empty once that has ended.
    fs::path activeRun() const { return m_session ? m_folder : fs::path(); }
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
    void setPlace(const TrainingPlace& place);
    const TrainingPlace& place() const { return m_place; }
    void start(TrainRequest request) { start(std::move(request), false); }
    // On another machine, the run waits for a free GPU, and the session ends with RunDetached.
    void startQueued(TrainRequest request) { start(std::move(request), true); }
    void follow(const fs::path& run);
    void togglePause();
    void stop();
    void ask(const TrainerCommand& trainerCommand);
    void answer(const Answer& answer);

signals:
    void placeChanged();
    void sessionStarted();
    void stateChanged(RunState state);
    void eventReceived(const Event& event);
    // The history of a RunStarted, which may be a million steps, is emitted after it in chunks.
    void replayed(std::span<const StepMetrics> steps);

private:
    void start(TrainRequest request, bool isQueued);
    void begin(std::unique_ptr<Session> session, RunState state);
    void deliverEvents();
    void deliverNext();
    void track(const Event& event);
    void stopWaiting();
    void setState(RunState state);

    std::unique_ptr<Session> m_session;
    std::optional<TrainRequest> m_request;
    TrainingPlace m_place;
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
    bool m_isForRemote = false;
    bool m_isDetached = false;
    bool m_endsWhenDetached = false;
};

} // namespace burnish
