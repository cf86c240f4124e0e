#include "ui/run_controller.h"

#include <QThread>

namespace burnish {

RunController::RunController() {
    m_delivery.setInterval(40); // A burst of steps costs one repaint.
    connect(&m_delivery, &QTimer::timeout, this, &RunController::deliverEvents);
}

void RunController::start(TrainRequest request) {
    Q_ASSERT(m_state == RunState::Idle);
    m_session = std::make_unique<TrainingSession>(std::move(request));
    m_delivery.start();
    setState(RunState::Running);
}

void RunController::togglePause() {
    if (m_state == RunState::Idle || m_state == RunState::Stopping)
        return;
    const bool pause = m_state == RunState::Running;
    m_session->setPaused(pause);
    setState(pause ? RunState::Pausing : RunState::Running);
}

void RunController::stop() {
    if (m_state == RunState::Idle)
        return;
    m_session->stop();
    setState(RunState::Stopping);
}

void RunController::deliverEvents() {
    Q_ASSERT(QThread::currentThread() == thread());
    for (const Event& event : m_session->takeEvents()) {
        emit happened(event);
        if (std::holds_alternative<RunPaused>(event) && m_state == RunState::Pausing)
            setState(RunState::Paused);
        if (std::holds_alternative<RunEnded>(event) || std::holds_alternative<RunFailed>(event)) {
            m_delivery.stop();
            m_session.reset(); // The thread has nothing left to do, so this does not wait.
            setState(RunState::Idle);
        }
    }
}

void RunController::setState(RunState state) {
    m_state = state;
    emit stateChanged(state);
}

} // namespace burnish
