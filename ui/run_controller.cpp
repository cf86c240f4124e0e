#include "ui/run_controller.h"

#include <QThread>

namespace burnish {

RunController::RunController() {
    m_delivery.setInterval(40); // A burst of steps costs one repaint.
    connect(&m_delivery, &QTimer::timeout, this, &RunController::deliverEvents);
}

void RunController::start(TrainRequest request) {
    Q_ASSERT(!isTraining());
    request.attended = true;
    m_request = request;
    begin(std::make_unique<Session>(std::move(request)), RunState::Running);
}

void RunController::follow(const fs::path& run) {
    Q_ASSERT(!isTraining());
    m_request.reset();
    begin(std::make_unique<Session>(RunFolder{run}), RunState::Idle); // Until it proves to be training.
}

void RunController::begin(std::unique_ptr<Session> session, RunState state) {
    m_session = std::move(session);
    m_stopAsked = m_hasSteps = false;
    m_delivery.start();
    emit began();
    setState(state);
}

void RunController::togglePause() {
    if (m_state != RunState::Running && m_state != RunState::Pausing && m_state != RunState::Paused)
        return;
    const bool pause = m_state == RunState::Running;
    m_session->request(pause ? Request::Pause : Request::Train);
    setState(pause ? RunState::Pausing : RunState::Running);
}

void RunController::stop() {
    if (m_state == RunState::Idle)
        return;
    m_session->request(Request::Stop);
    m_stopAsked = true;
    if (m_state != RunState::Waiting)
        setState(RunState::Stopping);
}

void RunController::answer(const Answer& answer) {
    if (m_state != RunState::Waiting)
        return;
    m_session->answer(answer);
    m_stopAsked |= !answer.goOn;
    stopWaiting();
}

void RunController::stopWaiting() {
    setState(m_stopAsked ? RunState::Stopping : m_beforeQuestion);
}

void RunController::deliverEvents() {
    Q_ASSERT(QThread::currentThread() == thread());
    const std::vector<Event> events = m_session->takeEvents();
    for (const Event& event : events) {
        track(event);
        emit happened(event);
    }
    if (events.empty())
        return;
    if (std::holds_alternative<RunEnded>(events.back()) || std::holds_alternative<RunFailed>(events.back())) {
        m_delivery.stop();
        m_session.reset(); // The thread has nothing left to do, so this does not wait.
        setState(RunState::Idle);
    } else if (m_state == RunState::Idle) {
        setState(RunState::Running);
    }
}

void RunController::track(const Event& event) {
    if (const auto* start = std::get_if<RunStarted>(&event)) {
        m_folder = start->folder;
        m_hasSteps = !start->history.empty() && m_request && m_request->from == m_folder;
    } else if (const auto* move = std::get_if<RunMoved>(&event)) {
        m_folder = move->folder;
    } else if (std::holds_alternative<StepFinished>(event)) {
        m_hasSteps = true;
    } else if (std::holds_alternative<ChangesFound>(event) || std::holds_alternative<SaveFailed>(event)) {
        m_beforeQuestion = m_state == RunState::Idle ? RunState::Running : m_state;
        setState(RunState::Waiting);
    } else if (std::holds_alternative<CheckpointSaved>(event) && m_state == RunState::Waiting) {
        stopWaiting(); // A trainer in another process tries again by itself.
    } else if (std::holds_alternative<RunPaused>(event) && !m_stopAsked) {
        setState(RunState::Paused);
    } else if (std::holds_alternative<RunContinued>(event) && m_state == RunState::Paused) {
        setState(RunState::Running);
    }
}

void RunController::setState(RunState state) {
    m_state = state;
    emit stateChanged(state);
}

} // namespace burnish
