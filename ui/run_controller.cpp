#include "ui/run_controller.h"

#include "remote/remote_run.h"
#include "ui/qt_conversions.h"

#include <QDeadlineTimer>
#include <QThread>
#include <QThreadPool>
#include <cassert>

namespace burnish {
namespace {

constexpr int deliveryIntervalMs = 40; // A burst of steps costs one repaint.
constexpr int deliveryBudgetMs = 10;
constexpr size_t stepsPerChunk = 500;

} // namespace

void leaveInBackground(std::unique_ptr<Session> session) {
    session->detach();
    QThreadPool::globalInstance()->start([owned = session.release()] { delete owned; });
}

RunController::RunController() {
    connect(&m_delivery, &QTimer::timeout, this, &RunController::deliverEvents);
}

void RunController::start(TrainRequest request, bool isQueued) {
    assert(!isTraining());
    request.interactive = true;
    request.devices = m_place.devices;
    RemoteOptions remote{.prompts = Prompts::InDialog, .isQueued = isQueued};
    if (m_place.remote)
        remote.machine = m_place.remote->machine;
    m_request = request;
    m_folder = runFolderOf(request.from);
    m_isForRemote = m_place.remote.has_value();
    m_endsWhenDetached = isQueued;
    begin(std::make_unique<Session>(std::bind_front(trainAnywhere, std::move(request), remote)), RunState::Running);
}

void RunController::follow(const fs::path& run) {
    assert(!isTraining());
    m_request.reset();
    m_folder = run;
    m_endsWhenDetached = false;
    begin(std::make_unique<Session>(std::bind_front(followAnywhere, RunFolder{run}, Prompts::InDialog)),
          RunState::Idle); // Until it proves to be training.
}

void RunController::begin(std::unique_ptr<Session> session, RunState state) {
    if (std::unique_ptr<Session> last = std::exchange(m_session, std::move(session)))
        leaveInBackground(std::move(last));
    m_backlog.clear();
    m_history.clear();
    m_stopRequested = m_hasStarted = m_hasSteps = m_wasTraining = m_isDetached = false;
    m_delivery.start(deliveryIntervalMs);
    emit sessionStarted();
    setState(state);
}

void RunController::togglePause() {
    if (!isControllable())
        return;
    const bool pause = m_state == RunState::Running;
    m_session->send(pause ? Request::Pause : Request::Train);
    setState(pause ? RunState::Pausing : RunState::Running);
}

void RunController::stop() {
    if (m_state == RunState::Idle)
        return;
    m_session->send(Request::Stop);
    m_stopRequested = true;
    if (m_state != RunState::Waiting)
        setState(RunState::Stopping);
}

void RunController::ask(const TrainerCommand& trainerCommand) {
    if (acceptsCommands())
        m_session->send(trainerCommand);
}

void RunController::answer(const Answer& answer) {
    if (m_state != RunState::Waiting)
        return;
    m_session->send(answer);
    m_stopRequested |= !answer.proceed;
    stopWaiting();
}

void RunController::stopWaiting() {
    setState(m_stopRequested ? RunState::Stopping : m_beforeQuestion);
}

void RunController::deliverEvents() {
    assert(QThread::currentThread() == thread());
    std::ranges::move(m_session->takeEvents(), std::back_inserter(m_backlog));
    const auto isDue = [this] { return !m_backlog.empty() || !m_history.empty(); };
    for (const QDeadlineTimer budget(deliveryBudgetMs); isDue() && !budget.hasExpired();)
        deliverNext();
    m_delivery.setInterval(isDue() ? 0 : deliveryIntervalMs);
}

void RunController::deliverNext() {
    if (!m_history.empty()) {
        const size_t count = std::min(stepsPerChunk, m_history.size() - m_replayed);
        emit replayed(std::span(m_history).subspan(m_replayed, count));
        m_replayed += count;
        if (m_replayed == m_history.size()) // Freed off the UI thread, since that is slow.
            QThreadPool::globalInstance()->start(
                [steps = std::make_shared<std::vector<StepMetrics>>(std::exchange(m_history, {}))] {});
        return;
    }

    Event event = std::move(m_backlog.front());
    m_backlog.pop_front();
    track(event);
    emit eventReceived(event);
    if (auto* start = std::get_if<RunStarted>(&event)) {
        m_history = std::move(start->history);
        m_replayed = 0;
    } else if (std::holds_alternative<RunEnded>(event) || std::holds_alternative<RunFailed>(event) ||
               (m_isDetached && m_endsWhenDetached)) {
        m_delivery.stop();
        m_session.reset(); // The thread has nothing left to do, so this does not wait.
        setState(RunState::Idle);
    } else if (m_state == RunState::Idle && std::holds_alternative<StageReached>(event)) {
        setState(RunState::Running); // A followed run reports stages only while it trains.
    } else if (std::holds_alternative<RunDetached>(event)) {
        setState(m_state);
    }
}

void RunController::track(const Event& event) {
    if (const auto* start = std::get_if<RunStarted>(&event)) {
        m_folder = start->folder;
        m_hasStarted = true;
        m_hasSteps = !start->history.empty() && m_request && m_request->from == m_folder;
        setState(m_state);
    } else if (const auto* move = std::get_if<RunMoved>(&event)) {
        m_folder = move->folder;
    } else if (const auto* detached = std::get_if<RunDetached>(&event)) {
        m_folder = detached->folder;
        m_isDetached = true;
    } else if (std::holds_alternative<StepFinished>(event)) {
        m_hasSteps = true;
    } else if (std::holds_alternative<ResumeChangesFound>(event) || std::holds_alternative<SaveFailed>(event)) {
        m_beforeQuestion = m_state == RunState::Idle ? RunState::Running : m_state;
        setState(RunState::Waiting);
    } else if (m_state == RunState::Waiting && (m_isDetached ? std::holds_alternative<RunContinued>(event)
                                                             : std::holds_alternative<CheckpointSaved>(event))) {
        stopWaiting(); // A trainer in another process tries again by itself.
    } else if (std::holds_alternative<RunPaused>(event) && !m_stopRequested) {
        setState(RunState::Paused);
    } else if (std::holds_alternative<RunContinued>(event) && m_state == RunState::Paused) {
        setState(RunState::Running);
    }
}

void RunController::setState(RunState state) {
    m_state = state;
    m_wasTraining |= state != RunState::Idle;
    emit stateChanged(state);
}

void RunController::setPlace(const TrainingPlace& place) {
    if (std::exchange(m_place, place) != place)
        emit placeChanged();
}

} // namespace burnish
