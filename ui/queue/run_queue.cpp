#include "ui/queue/run_queue.h"

#include "core/text.h"
#include "session/wording.h"
#include "train/errors.h"
#include "ui/conversions.h"
#include "ui/theme.h"

#include <QDateTime>
#include <set>

namespace burnish {
namespace {

bool isUnfinished(const QueuedRun& run) {
    return run.state == QueuedRun::State::Waiting || run.state == QueuedRun::State::Begun;
}

fs::path untakenName(const fs::path& wanted, const std::set<fs::path>& taken) {
    fs::path name = wanted;
    for (int number = 2; taken.contains(name) || isFolder(name); ++number)
        name = concat(wanted, "-", number);
    return name;
}

} // namespace

fs::path newRunFolder(const fs::path& runs, const QString& name) {
    return runs / toPath(toFileName(name) + QLocale::c().toString(QDateTime::currentDateTime(), "-yyyyMMdd-HHmmss"));
}

RunQueue::RunQueue(fs::path file, fs::path runsFolder, RunController& controller)
    : m_path(std::move(file)), m_runsFolder(std::move(runsFolder)), m_controller(&controller) {
    m_writer.setMaxThreadCount(1);
    connect(&m_loading, &BackgroundJob::failed, this, [this](const Error& error) {
        m_problem = error;
        emit changed();
    });
    connect(&m_looking, &BackgroundJob::failed, this, [this](const Error& error) {
        setRunning(false);
        emit failed(error);
    });
    connect(&controller, &RunController::happened, this, &RunQueue::handleEvent);
    connect(&controller, &RunController::stateChanged, this, [this](RunState state) {
        if (state == RunState::Stopping) // However the run then ends.
            setRunning(false);
        advance();
    });
    connect(&controller, &RunController::began, this, [this] {
        if (!m_isBeginning && isTraining()) { // It was only followed, and the user has turned to another.
            m_current.clear();
            setRunning(false);
        }
    });
    load();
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
            std::tie(m_file, m_runs) = loaded;
            m_problem.reset();
            endResetModel();
            emit changed();
        });
}

int RunQueue::unfinishedCount() const {
    return static_cast<int>(std::ranges::count_if(m_runs, isUnfinished));
}

bool RunQueue::add(const std::vector<QueuedRun>& runs) {
    if (!m_file) {
        emit failed(m_problem.value_or(failure("The queue is still being read.", "Try again in a moment.")));
        load();
        return false;
    }
    beginInsertRows({}, rowCount(), rowCount() + static_cast<int>(runs.size()) - 1);
    for (QueuedRun run : runs) {
        const std::string name = run.name;
        for (int number = 2; std::ranges::count(m_runs, run.name, &QueuedRun::name) > 0; ++number)
            run.name = concat(name, " ", number);
        m_runs.push_back(run);
    }
    endInsertRows();
    store();
    return true;
}

void RunQueue::remove(int row) {
    if (isTraining(row))
        return;
    beginRemoveRows({}, row, row);
    m_runs.erase(m_runs.begin() + row);
    endRemoveRows();
    store();
}

void RunQueue::moveDown(int row) {
    if (row < 0 || row + 1 >= rowCount())
        return;
    beginMoveRows({}, row, row, {}, row + 2);
    std::swap(m_runs[row], m_runs[row + 1]);
    endMoveRows();
    store();
}

void RunQueue::retry(int row) {
    m_runs.at(row).state = QueuedRun::State::Waiting;
    m_runs.at(row).outcome.clear();
    store();
}

void RunQueue::clearEnded() {
    beginResetModel();
    std::erase_if(m_runs, std::not_fn(isUnfinished));
    endResetModel();
    store();
}

void RunQueue::addVerdict(const fs::path& run, const std::string& verdict) {
    const auto row = std::ranges::find(m_runs, run, &QueuedRun::folder);
    if (row == m_runs.end() || row->state != QueuedRun::State::Finished || row->outcome.ends_with(verdict))
        return;
    row->outcome += ". " + verdict;
    store();
}

void RunQueue::markFinished(const fs::path& run) {
    const auto row = std::ranges::find(m_runs, run, &QueuedRun::folder);
    if (row == m_runs.end() || row->state != QueuedRun::State::Begun || run == m_current)
        return;
    row->state = QueuedRun::State::Finished;
    row->outcome = "Finished";
    store();
}

void RunQueue::setRunning(bool running) {
    m_running = running;
    m_looking.cancel();
    advance();
    emit changed();
}

void RunQueue::store() {
    m_writer.start([this, file = m_file, runs = m_runs] {
        try {
            file->write(runs);
        } catch (...) {
            QMetaObject::invokeMethod(this, [this, error = currentError()] { emit failed(error); });
        }
    });
    if (rowCount() > 0)
        emit dataChanged(index(0, 0), index(rowCount() - 1, ColumnCount - 1));
    setRunning(m_running);
}

void RunQueue::advance() {
    if (!m_running || isTraining() || m_controller->state() != RunState::Idle)
        return;
    const auto next = std::ranges::find_if(m_runs, isUnfinished);
    if (next == m_runs.end()) {
        setRunning(false);
        return;
    }
    std::set<fs::path> taken; // Rows are known by their folders, and a run that fails at once leaves none on disk.
    for (const QueuedRun& run : m_runs)
        taken.insert(run.folder);
    m_looking.start(
        [begun = next->folder, fresh = newRunFolder(m_runsFolder, toQt(next->name)), taken](const auto&) {
            using Found = std::pair<fs::path, std::optional<RunStatus>>;
            return !begun.empty() && isRun(begun) ? Found(begun, summariseRun({begun}).status)
                                                  : Found(untakenName(fresh, taken), std::nullopt);
        },
        [this, row = next - m_runs.begin()](const auto& found) { begin(row, found.first, found.second); });
}

// A run that has a `status` was begun earlier, and may have gone on without the window.
void RunQueue::begin(size_t row, const fs::path& folder, std::optional<RunStatus> status) {
    if (m_controller->state() != RunState::Idle)
        return;
    QueuedRun& run = m_runs.at(row);
    run.state = QueuedRun::State::Begun;
    run.outcome.clear();
    m_current = run.folder = folder;
    if (status == RunStatus::Finished) {
        end(QueuedRun::State::Finished, "Finished");
        return;
    }
    store();

    const QScopedValueRollback beginning(m_isBeginning, true);
    if (status == RunStatus::Training) {
        m_controller->follow(folder);
    } else if (status) {
        m_controller->start({.from = folder});
    } else {
        RecipeDraft draft;
        draft.addText(run.recipe, "The queued recipe");
        m_controller->start({.draft = draft, .folder = folder});
    }
}

void RunQueue::handleEvent(const Event& event) {
    const auto* ended = std::get_if<RunEnded>(&event);
    if (ended != nullptr && ended->ending == Ending::Stopped && m_controller->isLive())
        setRunning(false);
    if (!isTraining())
        return;
    if (ended != nullptr) {
        end(ended->ending == Ending::Finished ? QueuedRun::State::Finished : QueuedRun::State::Begun, describe(*ended));
    } else if (const auto* refusal = std::get_if<RunFailed>(&event)) {
        end(QueuedRun::State::Failed, refusal->error.withRemedy());
    } else if (const auto* move = std::get_if<RunMoved>(&event)) {
        m_current = std::ranges::find(m_runs, m_current, &QueuedRun::folder)->folder = move->folder;
        store();
    }
}

void RunQueue::end(QueuedRun::State state, const std::string& outcome) {
    QueuedRun& run = *std::ranges::find(m_runs, std::exchange(m_current, {}), &QueuedRun::folder);
    run.state = state;
    run.outcome = outcome;
    if (const auto& request = m_controller->request();
        request && request->folder == run.folder && m_controller->resumableRun().empty())
        run.folder.clear(); // A new run that makes no step leaves none.
    store();
}

int RunQueue::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_runs.size());
}

QString RunQueue::stateOf(int row) const {
    if (isTraining(row))
        return tr("Training");
    return QStringList{tr("Waiting"), tr("To be resumed"), tr("Done"), tr("Failed")}.at(
        static_cast<int>(m_runs.at(row).state));
}

QVariant RunQueue::data(const QModelIndex& index, int role) const {
    const QueuedRun& run = m_runs.at(index.row());
    const QString text = QStringList{toQt(run.name), stateOf(index.row()), toSentence(run.outcome)}.at(index.column());
    if (role == Qt::DisplayRole)
        return text;
    if (role == Qt::ToolTipRole && !text.isEmpty())
        return plainTooltip(text);
    if (role != Qt::ForegroundRole || index.column() == Name)
        return {};
    if (run.state == QueuedRun::State::Failed)
        return colour::danger;
    return isTraining(index.row()) ? colour::accent : colour::quiet;
}

QVariant RunQueue::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || role != Qt::DisplayRole)
        return {};
    return QStringList{tr("Run"), tr("State"), tr("Outcome")}.value(section);
}

} // namespace burnish
