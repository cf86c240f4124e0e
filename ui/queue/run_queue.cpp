#include "ui/queue/run_queue.h"

#include "remote/remote_run.h"
#include "session/display_text.h"
#include "train/exception_to_error.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

namespace burnish {

RunQueue::RunQueue(fs::path file, const RunLibrary& library, RunController& controller, MirrorSync& mirrors)
    : m_path(std::move(file)), m_library(&library), m_controller(&controller) {
    m_writer.setMaxThreadCount(1);
    connect(&m_loading, &BackgroundJob::failed, this, [this](const Error& error) {
        m_problem = error;
        emit changed();
    });
    connect(&m_locating, &BackgroundJob::failed, this, [this](const Error& error) {
        leave();
        emit failed(error);
    });
    connect(&controller, &RunController::eventReceived, this, [this](const Event& event) {
        const auto* ended = std::get_if<RunEnded>(&event);
        m_watchesRemote |= isTraining() && std::holds_alternative<RunDetached>(event);
        if (m_scheduler.apply(event))
            save();
        else if (ended != nullptr && ended->ending == Ending::Stopped && m_controller->isLive())
            leave(); // Stopping a run that is not the queue's pauses it too.
    });
    connect(&controller, &RunController::stateChanged, this, [this](RunState state) {
        if (state == RunState::Stopping) // A stop always pauses the queue.
            setRunning(false);
        else
            showChanges();
    });
    connect(&controller, &RunController::sessionStarted, this, [this] {
        m_watchesRemote &= m_isStarting;
        if (!m_isStarting && isTraining()) { // It was only followed, and the user has opened another.
            m_scheduler.detach();
            leave();
        }
    });
    connect(&library, &RunLibrary::listed, this, [this] { // For names and recommendations.
        if (rowCount() > 0)
            emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
    });
    connectMirrors(mirrors);
    load();
}

void RunQueue::connectMirrors(MirrorSync& mirrors) {
    const auto takeRuns = [this, &mirrors] {
        m_remote = mirrors.runs();
        std::set<fs::path> folders;
        for (const MirrorSync::Run& run : m_remote)
            folders.insert(run.folder);
        m_scheduler.setRemote(std::move(folders));
    };
    connect(this, &RunQueue::changed, &mirrors, [this, &mirrors] { mirrors.setExpected(folders()); });
    connect(this, &QAbstractItemModel::modelReset, this, takeRuns);
    connect(&mirrors, &MirrorSync::listed, this, [this, takeRuns] {
        const bool hadRemote = !m_remote.empty();
        takeRuns();
        if (hadRemote || !m_remote.empty())
            showChanges();
    });
    connect(
        &mirrors, &MirrorSync::synced, this,
        [this](const fs::path& folder, const Event& last, const notices::EverythingHome& home) {
            if (m_scheduler.applySynced(folder, last, home.hasRun))
                save();
        },
        Qt::QueuedConnection); // Others still look for its row.
}

std::vector<fs::path> RunQueue::remoteFolders() const {
    std::vector<fs::path> folders;
    for (size_t row = 0; row < runs().size(); ++row)
        if (m_scheduler.isRemote(row))
            folders.push_back(runs()[row].folder);
    return folders;
}

const MirrorSync::Run* RunQueue::remoteRunOf(int row) const {
    const auto found = std::ranges::find(m_remote, runs().at(row).folder, &RemoteRun::folder);
    return m_scheduler.isRemote(row) && found != m_remote.end() ? &*found : nullptr;
}

bool RunQueue::canRetry(int row) const {
    const MirrorSync::Run* remote = remoteRunOf(row);
    return remote != nullptr ? remote->problem.has_value() : runs().at(row).state == QueuedRun::State::Failed;
}

std::string RunQueue::outcomeOf(int row) const {
    const MirrorSync::Run* remote = remoteRunOf(row);
    return remote != nullptr && remote->problem ? remote->problem->withRemedy() : runs().at(row).outcome;
}

void RunQueue::withdraw(const std::vector<fs::path>& mirrors) {
    if (mirrors.empty())
        return;
    auto* job = new BackgroundJob;
    job->setParent(this);
    connect(job, &BackgroundJob::failed, this, &RunQueue::failed);
    connect(job, &BackgroundJob::failed, job, &QObject::deleteLater);
    job->start(
        [mirrors](const auto& progress) {
            withdrawWaiting(mirrors, [&] { progress(0, 0); });
            return true;
        },
        [job](bool) { job->deleteLater(); });
}

// If it has yet to begin on its machine.
void RunQueue::abandon(int row) {
    if (const MirrorSync::Run* remote = remoteRunOf(row); remote != nullptr && remote->problem)
        m_writer.start([folder = remote->folder] { removeIfUnstarted({folder}); });
    else if (remote != nullptr)
        withdraw({remote->folder});
}

void RunQueue::load() {
    if (m_file || m_loading.isRunning())
        return;
    m_loading.start(
        [path = m_path](const auto&) {
            const auto file = std::make_shared<const QueueFile>(path);
            return std::pair(file, file->read());
        },
        [this](const auto& loaded) {
            beginResetModel();
            m_file = loaded.first;
            m_scheduler = QueueScheduler(loaded.second);
            m_problem.reset();
            endResetModel();
            emit changed();
        });
}

std::vector<fs::path> RunQueue::folders() const {
    std::vector<fs::path> all;
    for (const QueuedRun& run : runs())
        if (!run.folder.empty())
            all.push_back(run.folder);
    return all;
}

bool RunQueue::add(const std::vector<QueuedRun>& runs) {
    if (!m_file) {
        emit failed(m_problem.value_or(failure("The queue is still being read.", "Try again in a moment.")));
        load();
        return false;
    }
    beginInsertRows({}, rowCount(), rowCount() + static_cast<int>(runs.size()) - 1);
    for (const QueuedRun& run : runs)
        m_scheduler.add(run);
    endInsertRows();
    save();
    return true;
}

void RunQueue::remove(int row) {
    if (isTraining(row))
        return;
    abandon(row);
    beginRemoveRows({}, row, row);
    m_scheduler.remove(row);
    endRemoveRows();
    save();
}

void RunQueue::moveDown(int row) {
    if (row < 0 || row + 1 >= rowCount())
        return;
    beginMoveRows({}, row, row, {}, row + 2);
    m_scheduler.moveDown(row);
    endMoveRows();
    save();
}

void RunQueue::retry(int row) {
    abandon(row);
    m_scheduler.retry(row);
    save();
}

void RunQueue::clearEnded() {
    beginResetModel();
    m_scheduler.clearEnded();
    endResetModel();
    save();
}

void RunQueue::setVerdict(const fs::path& run, const RunEnded& ended, const std::string& verdict) {
    if (m_scheduler.setVerdict(run, ended, verdict))
        save();
}

void RunQueue::markFinished(const fs::path& run) {
    if (m_scheduler.markFinished(run))
        save();
}

void RunQueue::setRunning(bool running) {
    if (!std::exchange(m_isWithdrawn, !running) && !running)
        withdraw(remoteFolders());
    m_scheduler.setRunning(running);
    showChanges();
}

void RunQueue::leave() {
    m_watchesRemote = false;
    m_scheduler.setRunning(false);
    showChanges();
}

void RunQueue::save() {
    m_writer.start([this, file = m_file, runs = runs()] {
        try {
            file->write(runs);
        } catch (...) {
            QMetaObject::invokeMethod(this, [this, error = currentError()] { emit failed(error); });
        }
    });
    showChanges();
}

void RunQueue::showChanges() {
    if (rowCount() > 0)
        emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
    startNext();
    emit changed();
}

void RunQueue::startNext() {
    m_locating.cancel(); // Its row may have moved.
    const std::optional<size_t> next =
        m_controller->state() == RunState::Idle || m_controller->isDetached() ? m_scheduler.next() : std::nullopt;
    if (!next) {
        QTimer::singleShot(0, this, &RunQueue::watchRemoteRun);
        return;
    }
    const size_t row = *next;
    m_locating.start([scheduler = m_scheduler, row, folder = m_library->newFolder(toQt(runs()[row].name), folders())](
                         const auto&) { return scheduler.locate(row, folder); },
                     [this, row](const QueueScheduler::Location& location) { start(row, location); });
}

void RunQueue::watchRemoteRun() {
    const std::vector<fs::path> remote = remoteFolders();
    if (!m_watchesRemote || m_isWithdrawn || remote.empty() || m_locating.isRunning() ||
        m_controller->state() != RunState::Idle || !m_controller->activeRun().empty())
        return;
    const auto first = std::ranges::find(m_remote, remote.front(), &RemoteRun::folder);
    if (first != m_remote.end() && first->problem)
        return;
    const QScopedValueRollback starting(m_isStarting, true);
    m_controller->follow(remote.front());
}

void RunQueue::start(size_t row, const QueueScheduler::Location& location) {
    const QueueScheduler::Job job = m_scheduler.start(row, location);
    save();
    const QScopedValueRollback starting(m_isStarting, true);
    if (const auto* request = std::get_if<TrainRequest>(&job))
        m_controller->startQueued(*request);
    else if (const auto* run = std::get_if<RunFolder>(&job))
        m_controller->follow(run->root);
}

int RunQueue::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(runs().size());
}

QString RunQueue::stateOf(int row) const {
    if (isTraining(row))
        return m_controller->isSending() ? tr("Being sent") : tr("Training");
    if (const MirrorSync::Run* remote = remoteRunOf(row); remote != nullptr && remote->problem)
        return tr("Out of reach");
    if (const MirrorSync::Run* remote = remoteRunOf(row))
        return (remote->hasStarted ? tr("Training on %1") : tr("Waiting on %1")).arg(toQt(remote->machine));
    return QStringList{tr("Waiting"), tr("To be resumed"), tr("Done"), tr("Failed")}.at(
        static_cast<int>(runs().at(row).state));
}

QVariant RunQueue::data(const QModelIndex& index, int role) const {
    const QueuedRun& run = runs().at(index.row());
    const QString name = run.folder.empty() ? toQt(run.name) : m_library->nameOf(run.folder);
    QString outcome = toSentence(outcomeOf(index.row()));
    if (const CheckpointSummary* result = m_library->resultOf(run.folder);
        run.state == QueuedRun::State::Finished && result != nullptr && !result->recommendation.empty())
        outcome = toSentence(describe(Recommendation{result->step, result->recommendation}));
    const QString text = QStringList{name, stateOf(index.row()), outcome}.at(index.column());
    if (role == Qt::DisplayRole)
        return text;
    if (role == Qt::ToolTipRole && !text.isEmpty())
        return plainTooltip(text);
    if (role != Qt::ForegroundRole || index.column() == Name)
        return {};
    if (run.state == QueuedRun::State::Failed)
        return colour::danger;
    return isTraining(index.row()) || m_scheduler.isRemote(index.row()) ? colour::accent : colour::quiet;
}

QVariant RunQueue::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || role != Qt::DisplayRole)
        return {};
    return QStringList{tr("Run"), tr("State"), tr("Outcome")}.value(section);
}

} // namespace burnish
