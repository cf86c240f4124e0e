#include "ui/workspace.h"

#include "data/kanji_example_dataset.h"
#include "ui/desktop.h"
#include "ui/qt_conversions.h"

namespace burnish {

Workspace::Workspace(AppPaths where) : appPaths(std::move(where)) {
    connect(&library, &RunLibrary::failed, this, &Workspace::failed);
    connect(&setup, &RunSetup::failed, this, &Workspace::failed);
    connect(&queue, &RunQueue::failed, this, &Workspace::failed);
    connect(&mirrors, &MirrorSync::failed, this, &Workspace::failed);
    connect(
        &mirrors, &MirrorSync::synced, this,
        [this](const fs::path& folder) {
            if (run.isOutOfReach() && run.history().folder == folder)
                controller.follow(folder);
        },
        Qt::QueuedConnection);
    connect(&machineShutdown, &MachineShutdown::failed, this, &Workspace::failed);
    connect(&controller, &RunController::placeChanged, this,
            [this] { setup.setMachine(controller.place().machineName()); });
    connect(&m_opening, &BackgroundJob::failed, this, &Workspace::failed);

    connect(&library, &RunLibrary::listed, this, &Workspace::pollOtherRuns);
    connect(&m_pollRuns, &QTimer::timeout, &library, &RunLibrary::refresh);
    connect(&setup, &RunSetup::saved, this, [this](const fs::path& file) { preferences.addRecent(file); });
    connect(&controller, &RunController::eventReceived, this, &Workspace::handleEvent);
    connect(&controller, &RunController::stateChanged, this, &Workspace::updateBusy);
    connect(&queue, &RunQueue::changed, this, &Workspace::updateBusy);
    connect(&controller, &RunController::stateChanged, this, [this] {
        if (controller.isTraining()) // A resumed run needs the memory.
            captionWriter.stop();
    });
    connect(&captionWriter, &CaptionWriter::started, this, &Workspace::updateBusy);
    connect(&captionWriter, &CaptionWriter::ended, this, &Workspace::updateBusy);

    connect(&m_checkingFolder, &BackgroundJob::failed, this, &Workspace::failed);
    connect(&otherController, &RunController::eventReceived, this, [this](const Event& event) {
        if (const auto* start = std::get_if<RunStarted>(&event))
            library.include(start->folder);
    });
    connectView(run, overlays);
    connectView(otherRun, otherOverlays);
    connectCommands();
    restore();
    library.refresh();
}

Workspace::~Workspace() {
    saveChartSettings();
    if (m_saveSetup.isActive())
        preferences.setSetup(setup.snapshot());
}

void Workspace::connectView(RunViewModel& view, OverlayModel& viewOverlays) {
    connect(&viewOverlays, &OverlayModel::failed, this, &Workspace::failed);
    connect(&library, &RunLibrary::listed, &viewOverlays, &OverlayModel::setRuns);
    connect(&library, &RunLibrary::listed, &view, &RunViewModel::listFolder);
    connect(&view.chartState(), &RunChartsModel::settingsChanged, &m_saveCharts, qOverload<>(&QTimer::start));
    connect(&view, &RunViewModel::aboutToClear, this, &Workspace::saveChartSettings);
    connect(&view, &RunViewModel::moved, this, &Workspace::saveChartSettings);
    connect(&view, &RunViewModel::started, this, [this, &view, &viewOverlays, last = fs::path()]() mutable {
        const fs::path& folder = view.history().folder;
        view.chartState().setSettings(preferences.chartsOf(folder));
        if (std::exchange(last, folder) != folder && folder != preferences.watchedRun())
            viewOverlays.uncheckAll();
        viewOverlays.relist();
    });
}

void Workspace::view(const fs::path& runFolder) {
    if (!controller.isTraining()) {
        viewOwn();
        controller.follow(runFolder);
    } else if (runFolder == run.history().folder) {
        viewOwn();
    } else {
        setViewsOther(true);
        otherController.follow(runFolder);
    }
}

void Workspace::setViewsOther(bool other) {
    saveChartSettings();
    if (std::exchange(m_viewsOther, other) != other)
        emit shownRunChanged();
}

void Workspace::setRunsFolder(const fs::path& folder) {
    m_checkingFolder.perform([folder] { requireRunsFolder(folder); },
                             [this, folder] {
                                 preferences.setRunsFolder(folder);
                                 library.setFolder(folder);
                                 forecaster.invalidate();
                             });
}

QString Workspace::nextRunName() const {
    const std::string& name = setup.choices().recipe().name;
    return name.empty() ? toFileName(setup.dataName()) : toQt(name);
}

// The set-up is saved as it changes, so it survives a crash.
void Workspace::restore() {
    controller.setPlace(preferences.place());
    if (const SetupSnapshot left = preferences.setup(); !(left.yaml + left.invalidYaml + left.removedDatasets).empty())
        setup.restore(left);
    connect(&setup, &RunSetup::changed, &m_saveSetup, qOverload<>(&QTimer::start));
    m_lastWatchedRun = preferences.watchedRun();
    connect(&mirrors, &MirrorSync::listed, this, &Workspace::reopenLastRun);
    connect(&controller, &RunController::sessionStarted, this, [this] {
        m_lastWatchedRun.clear();
        m_yamlAtStop.reset();
        if (!queue.drivesController())
            viewOwn();
    });
}

// A run on another machine may have nothing here to list yet.
void Workspace::reopenLastRun() {
    if (m_lastWatchedRun.empty() || !library.hasListed())
        return;
    const fs::path folder = std::exchange(m_lastWatchedRun, {});
    const RunSummary* left = library.find(folder);
    if (std::ranges::count(mirrors.runs(), folder, &RemoteRun::folder) > 0 ||
        (left != nullptr && (preferences.page() == "train" || left->status == RunStatus::Interrupted)))
        controller.follow(folder);
}

void Workspace::connectCommands() {
    const auto on = [this](const QAction* action, const auto& perform) {
        connect(action, &QAction::triggered, this, perform);
    };
    on(commands.start, [this] { start(); });
    on(commands.pause, [this] { controller.togglePause(); });
    on(commands.stop, [this] {
        m_yamlAtStop = setup.choices().yaml();
        viewOwn();
        controller.stop();
    });
    on(commands.sampleNow, [this] { controller.ask({TrainerCommand::Kind::Sample}); });
    on(commands.saveNow, [this] { controller.ask({TrainerCommand::Kind::Save}); });
    on(commands.enqueue, [this] { enqueue({{nextRunName().toStdString(), setup.choices().yaml()}}); });
    on(commands.toggleQueue, [this] { queue.setRunning(!queue.isRunning()); });
}

void Workspace::join(Desktop& desktop) {
    connect(&desktop, &Desktop::darkChanged, this, [this](bool dark) { preferences.setSystemDark(dark); });
    connect(this, &Workspace::runEnded, &desktop, &Desktop::notify);
    connect(&machineShutdown, &MachineShutdown::announced, &desktop, &Desktop::notify);
    connect(this, &Workspace::busyChanged, &desktop, &Desktop::keepAwake);
}

void Workspace::openWith(const std::vector<fs::path>& paths, SetupState::Datasets datasets) {
    if (paths.empty())
        return;
    m_lastWatchedRun.clear();
    m_opening.start([paths](const BackgroundJob::Progress& progress) { return openPaths(paths, progress); },
                    [this, datasets](const OpenedPaths& sorted) {
                        emit opened(sorted);
                        if (!sorted.recipe.empty() || !sorted.model.empty() || !sorted.data.empty())
                            setup.open(sorted, datasets);
                        for (const fs::path& path : {sorted.data.size() == 1 ? sorted.data.front() : fs::path(),
                                                     sorted.model, sorted.recipe, sorted.run})
                            if (!path.empty())
                                preferences.addRecent(path);
                    });
}

void Workspace::reuseSettings(const fs::path& runFolder) {
    const OpenedPaths paths{.recipe = RunFolder{runFolder}.recipe()};
    emit opened(paths);
    setup.open(paths);
}

bool Workspace::isSetUpForRun() const {
    const StartedRun started = preferences.startedRun();
    const std::string yaml = setup.choices().yaml();
    return yaml == m_yamlAtStop || (run.history().folder == started.folder && yaml == started.yaml);
}

// Edits that change the model are taken to be for the next run, and are ignored.
SetupEdits Workspace::editsSince(const fs::path& runOrCheckpoint) const {
    const StartedRun started = preferences.startedRun();
    if (started.folder.empty() || (runOrCheckpoint != started.folder && runOf(runOrCheckpoint) != started.folder))
        return {};
    RecipeDraft draft;
    draft.addText(started.yaml, "");
    try {
        const RecipeChoices then(draft, setup.choices().defaults());
        if (then.recipe().model.base != setup.model() || setup.choices().recipe().data.empty())
            return {};
        return {changesBetween(then.recipe(), setup.choices().recipe()), setup.choices().changesSince(then)};
    } catch (const Error&) { // Another release may have written it.
        return {};
    }
}

// The dataset is rendered once, beside the runs, since their resumes need it and its captions may be edited.
void Workspace::openExample() {
    const fs::path folder = appPaths.home / "kanji";
    m_opening.start(
        [folder](const BackgroundJob::Progress& progress) {
            return holdsKanji(folder) ? 0 : renderKanji({folder}, progress);
        },
        [this, folder](int64_t) { open({folder}); });
}

void Workspace::start() {
    m_opening.cancel();
    const fs::path folder = library.newFolder(nextRunName(), queue.folders());
    controller.start({.draft = setup.choices().draft(), .folder = folder, .isNamedByFolder = true});
    preferences.setStartedRun({{}, setup.choices().yaml()}); // The trainer settles its folder.
    setup.setLocked(true);
    setup.markUsed();
}

void Workspace::enqueue(const std::vector<QueuedRun>& runs) {
    if (!queue.add(runs))
        return;
    if ((controller.state() != RunState::Idle || queue.isRunning()) && !queue.isTraining())
        queue.setRunning(true);
    setup.markUsed();
    emit queued(static_cast<int>(runs.size()));
}

void Workspace::rememberRun(const fs::path& folder) {
    const std::optional<TrainRequest>& request = controller.request();
    if (const StartedRun started = preferences.startedRun();
        started.folder.empty() && request && request->from.empty() && std::ranges::count(queue.folders(), folder) == 0)
        preferences.setStartedRun({folder, started.yaml});
    else if (request && !request->from.empty() && folder == started.folder && !setup.isLocked())
        preferences.setStartedRun({folder, setup.choices().yaml()}); // Its edits have been asked about.
    preferences.setWatchedRun(folder);
}

void Workspace::onRunStarted(const RunStarted& start) {
    if (start.folder == otherRun.history().folder)
        viewOwn();
    rememberRun(start.folder);
    library.include(start.folder);
    if (setup.isLocked() && setup.isReady() && start.dataFingerprint != setup.data().dataset().fingerprint())
        setup.data().reload(); // Something else has changed the files, and the page must show what is trained on.
}

void Workspace::handleEvent(const Event& event) {
    if (const auto* start = std::get_if<RunStarted>(&event)) {
        onRunStarted(*start);
    } else if (const auto* detached = std::get_if<RunDetached>(&event)) {
        rememberRun(detached->folder);
        setup.setLocked(false);
    } else if (const auto* move = std::get_if<RunMoved>(&event)) {
        if (const StartedRun started = preferences.startedRun(); started.folder == preferences.watchedRun())
            preferences.setStartedRun({move->folder, started.yaml});
        preferences.setWatchedRun(move->folder);
        library.include(move->folder);
    } else if (run.hasEnded()) {
        setup.setLocked(false);
        if (const auto* ended = std::get_if<RunEnded>(&event); ended != nullptr && run.history().lastStep() > 0)
            queue.setVerdict(run.history().folder, *ended, run.history().review().verdict().finding);
        library.refresh();
        if (controller.isLive())
            emit runEnded(
                run.hasStarted() ? tr("%1: %2").arg(library.nameOf(run.history().folder), run.status()) : run.status(),
                toSentence(run.failure() ? run.failure()->problem() : run.history().review().verdict().finding));
    }
}

// A run in another process sends no events, so it is polled.
void Workspace::pollOtherRuns(const std::vector<RunSummary>& runs) {
    m_pollRuns.stop();
    for (const RunSummary& each : runs) {
        if (each.status == RunStatus::Finished)
            queue.markFinished(each.folder);
        if (each.status == RunStatus::Training && (each.folder != run.history().folder || run.hasEnded()))
            m_pollRuns.start(10'000);
    }
}

void Workspace::saveChartSettings() {
    if (RunViewModel& shown = m_viewsOther ? otherRun : run; shown.hasStarted())
        preferences.setChartsOf(shown.history().folder, shown.chartState().settings());
}

// A paused run may as well let the machine sleep, and a queue is busy between its runs too.
void Workspace::updateBusy() {
    const RunState state = controller.state();
    const bool busy =
        captionWriter.isRunning() || (state != RunState::Paused && (state != RunState::Idle || queue.isRunning()));
    if (std::exchange(m_busy, busy) != busy)
        emit busyChanged(busy);
}

} // namespace burnish
