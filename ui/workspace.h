#pragma once

#include "ui/charts/overlay_model.h"
#include "ui/checkpoints/run_library.h"
#include "ui/commands.h"
#include "ui/data/caption_writer.h"
#include "ui/delayed_call.h"
#include "ui/preferences.h"
#include "ui/remote/machine_shutdown.h"
#include "ui/setup/run_forecaster.h"
#include "ui/train/run_view_model.h"

namespace burnish {

class Desktop;

struct AppPaths {
    fs::path home; // Holds the queue and the example.
    fs::path runs; // New runs are made here, until the user chooses a folder.
    fs::path preferences;
    fs::path program; // Burnish itself, for a run that goes on without the window.
};

// The studio without its widgets: the models and controllers that the pages show, wired together.
class Workspace : public QObject {
    Q_OBJECT

public:
    explicit Workspace(AppPaths where);
    ~Workspace() override;
    Workspace(const Workspace&) = delete;
    Workspace& operator=(const Workspace&) = delete;

    // Follows the system theme, sends a notification when a run ends, and inhibits sleep during training.
    void join(Desktop& desktop);

    // Folders of images, a model, a recipe, another tool's config or a run: whatever may be dropped on the window.
    void open(const std::vector<fs::path>& paths) { openWith(paths, SetupState::Datasets::Add); }
    // The command line's paths. Its datasets replace those of the restored set-up.
    void openAtLaunch(const std::vector<fs::path>& paths) { openWith(paths, SetupState::Datasets::Replace); }
    void addRegularisation(const std::vector<fs::path>& paths) {
        openWith(paths, SetupState::Datasets::AddRegularisation);
    }
    // Loads that run's chosen settings into the set-up.
    void reuseSettings(const fs::path& runFolder);
    void openExample();
    // Checks in the background that runs can be made there.
    void setRunsFolder(const fs::path& folder);
    QString nextRunName() const;

    // What the Train page shows.
    void view(const fs::path& runFolder);
    void viewOwn() { setViewsOther(false); }
    bool viewsOther() const { return m_viewsOther; }
    const RunViewModel& shownRun() const { return m_viewsOther ? otherRun : run; }

    // While a run trains, the queue then starts after it.
    void enqueue(const std::vector<QueuedRun>& runs);

    // Whether the set-up is as it was when it started `run`, or when that was stopped.
    bool isSetUpForRun() const;
    // Empty unless the set-up started this run, or the run of this checkpoint.
    SetupEdits editsSince(const fs::path& runOrCheckpoint) const;

    const AppPaths appPaths;
    Preferences preferences{appPaths.preferences};
    RunLibrary library{preferences.runsFolder().empty() ? appPaths.runs : preferences.runsFolder()};
    RunSetup setup{captionJournalIn(appPaths.home)};
    CaptionWriter captionWriter{setup};
    RunController controller;
    RunForecaster forecaster{setup, controller, library};
    RunViewModel run{controller};
    OverlayModel overlays{run.chartState()};
    // For looking at another run while the window trains.
    RunController otherController;
    RunViewModel otherRun{otherController};
    OverlayModel otherOverlays{otherRun.chartState()};
    MirrorSync mirrors{library, {&controller, &otherController}};
    RunQueue queue{appPaths.home / "queue.json", library, controller, mirrors};
    MachineShutdown machineShutdown{mirrors, queue, controller, preferences};
    Commands commands{setup, controller, queue};

signals:
    void opened(const OpenedPaths& paths);
    void queued(int count);
    void shownRunChanged();
    void busyChanged(bool busy);
    // Only for a run that was seen training, not one read from disk.
    void runEnded(const QString& title, const QString& details);
    void failed(const Error& error);

private:
    void connectView(RunViewModel& view, OverlayModel& viewOverlays);
    void setViewsOther(bool other);
    void restore();
    void reopenLastRun();
    void openWith(const std::vector<fs::path>& paths, SetupState::Datasets datasets);
    void rememberRun(const fs::path& folder);
    void onRunStarted(const RunStarted& start);
    void connectCommands();
    void start();
    void handleEvent(const Event& event);
    void pollOtherRuns(const std::vector<RunSummary>& runs);
    void saveChartSettings();
    void updateBusy();

    BackgroundJob m_opening;
    BackgroundJob m_checkingFolder;
    QTimer m_pollRuns;
    DelayedCall m_saveCharts{
        1000, [this] { saveChartSettings(); }}; // A slider that is dragged must not write a file at every step.
    DelayedCall m_saveSetup{1000, [this] { preferences.setSetup(setup.snapshot()); }};
    fs::path m_lastWatchedRun; // The one that was watched at the last quit, until the runs are listed.
    std::optional<std::string> m_yamlAtStop;
    bool m_busy = false;
    bool m_viewsOther = false;
};

} // namespace burnish
