#include "ui/main_window.h"

#include "core/text.h"
#include "ui/checkpoints/checkpoint_browser.h"
#include "ui/data/drop_targets.h"
#include "ui/dialogs/config_report_dialog.h"
#include "ui/dialogs/cuda_dialog.h"
#include "ui/dialogs/dialog.h"
#include "ui/dialogs/export_dialog.h"
#include "ui/dialogs/import_dialog.h"
#include "ui/menus.h"
#include "ui/pages/checkpoints_page.h"
#include "ui/pages/data_page.h"
#include "ui/pages/playground_page.h"
#include "ui/pages/queue_page.h"
#include "ui/pages/setup_page.h"
#include "ui/pages/train_page.h"
#include "ui/pages/welcome_page.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/device_picker.h"
#include "ui/widgets/error_banner.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/run_bar.h"
#include "ui/widgets/status_bar.h"

#include <QActionGroup>
#include <QApplication>
#include <QDropEvent>
#include <QMimeData>
#include <QProcess>
#include <QScreen>
#include <QToolButton>

namespace burnish {
namespace {

constexpr int frameAllowance = 40; // For the title bar, whose height is not known before the window is shown.
constexpr int messageMilliseconds = 5000;

QToolButton* railButton(QAction* page) {
    QToolButton* entry = named(new QToolButton, page->objectName());
    entry->setDefaultAction(page);
    entry->setIconSize({22, 22});
    entry->setToolButtonStyle(Qt::ToolButtonTextUnderIcon);
    entry->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    return entry;
}

} // namespace

MainWindow::MainWindow(AppPaths appPaths)
    : m_workspace(std::move(appPaths)), m_banner(new ErrorBanner), m_questions(new ErrorBanner("question-")),
      m_offers(new ErrorBanner("offer-")), m_pageHost(widgetWithLayout(column({}, 0))),
      m_runDialogs(*this, m_workspace.controller, *m_banner, *m_questions, m_workspace.appPaths.program) {
    setAcceptDrops(true);
    setMinimumSize(1180, 620);
    withoutStyleSheet([this] {
        makePages();
        layOut();
    });
    connectPages();
    connectWorkspace();
    showTitle();
    prewarmPages(1);
    if (!m_workspace.preferences.restoreLayout(*this))
        resize(QSize(1280, 800).boundedTo(screen()->availableSize() - QSize(0, frameAllowance)));
}

// The pages go first, while the workspace that they show is still there.
MainWindow::~MainWindow() {
    delete takeCentralWidget();
}

void MainWindow::makePages() {
    m_dataPage = new DataPage(m_workspace);
    m_setupPage = new SetupPage(m_workspace);
    m_trainPage = new TrainPage(m_workspace);
    m_queuePage = new QueuePage(m_workspace.queue, m_workspace.commands.toggleQueue);
    m_checkpointsPage = new CheckpointsPage(m_workspace.library, m_workspace.commands.runsFolder);
    m_playgroundPage = new PlaygroundPage(m_workspace.library);
}

void MainWindow::layOut() {
    auto* rail = new QFrame;
    QBoxLayout* entries = column({}, 4);
    setStyleClass(rail, "rail");
    rail->setLayout(padded(column({iconView("burnish", 32), entries, Grow()}, 20), 6, 13));
    auto* group = new QActionGroup(this);
    const auto addPage = [&](QWidget* page, const QString& title, const QString& icon) {
        m_pageHost->layout()->addWidget(page);
        m_pages << page;
        auto* action = new QAction(themedIcon(icon), title, group);
        action->setObjectName(icon);
        action->setCheckable(true);
        action->setIconVisibleInMenu(false);
        action->setShortcut(QKeySequence(QString("Ctrl+%1").arg(m_pages.size())));
        connect(action, &QAction::triggered, this, [this, page] { showPage(page); });
        m_pageActions << action;
        entries->addWidget(railButton(action));
    };
    addPage(m_dataPage, tr("Data"), "data");
    addPage(m_setupPage, tr("Set up"), "setup");
    addPage(m_trainPage, tr("Train"), "train");
    addPage(m_queuePage, tr("Queue"), "queue");
    addPage(m_checkpointsPage, tr("Checkpoints"), "checkpoints");
    addPage(m_playgroundPage, tr("Playground"), "playground");

    setStyleClass(m_offers, "offer");
    m_runBar = new RunBar(m_workspace);
    auto* devices = new DevicePicker(m_workspace.preferences, m_workspace.controller);
    auto* status = new StatusBar(devices);
    connect(m_runBar, &RunBar::choiceChanged, m_banner, &QWidget::hide);
    connect(devices, &DevicePicker::failed, m_banner, &ErrorBanner::showError);
    connect(devices, &DevicePicker::cudaLibrariesMissing, this, &MainWindow::offerGpu);
    connect(devices, &DevicePicker::cudaInstallRequested, this, &MainWindow::setUpGpu);
    connect(&m_runDialogs, &RunDialogs::installRequested, devices,
            [this, devices] { devices->openMachineDialog(m_workspace.controller.place().remote); });
    connect(&m_workspace.machineShutdown, &MachineShutdown::announced, this,
            [this](const QString& title, const QString& details) {
                m_offers->showError(failure(title.toStdString(), details.toStdString()).about({machineKey}));
            });
    connect(&m_workspace.controller, &RunController::stateChanged, this, [this] {
        if (const RunController& controller = m_workspace.controller;
            controller.isSending() || (controller.isDetached() && controller.state() == RunState::Running))
            m_offers->withdraw(machineKey); // It is needed again.
    });
    const auto labelGauges = [this, status] {
        status->setTrainsElsewhere(m_workspace.controller.place().remote.has_value());
    };
    connect(&m_workspace.controller, &RunController::placeChanged, status, labelGauges);
    labelGauges();
    setMenuBar(new Menus(*this, m_workspace, m_pageActions));
    setStatusBar(status);
    setCentralWidget(widgetWithLayout(
        row({rail, Grow{column({m_runBar, m_offers, m_questions, m_banner, Grow{m_pageHost}}, 0)}}, 0)));
    const auto left = std::ranges::find(m_pageActions, m_workspace.preferences.page(), &QObject::objectName);
    showPage(left == m_pageActions.end() ? m_dataPage : m_pages.at(left - m_pageActions.begin()));
}

void MainWindow::connectPages() {
    const WelcomePage* welcome = &m_dataPage->welcome();
    const CheckpointBrowser* browser = &m_checkpointsPage->browser();
    connect(m_dataPage, &DataPage::openRequested, &m_workspace, &Workspace::open);
    connect(m_dataPage, &DataPage::regularisationRequested, &m_workspace, &Workspace::addRegularisation);
    connect(&m_workspace.library, &RunLibrary::listed, welcome, &WelcomePage::showRuns);
    connect(welcome, &WelcomePage::resumeRequested, this, &MainWindow::resume);
    connect(welcome, &WelcomePage::exampleRequested, &m_workspace, &Workspace::openExample);
    connect(welcome, &WelcomePage::viewRequested, this, &MainWindow::view);
    connect(m_runBar, &RunBar::resumeRequested, this, &MainWindow::resume);
    connect(m_trainPage, &TrainPage::commandGiven, this, &MainWindow::perform);
    connect(browser, &CheckpointBrowser::reuseRequested, this, &MainWindow::reuseSettings);
    connect(m_queuePage, &QueuePage::viewRequested, this, &MainWindow::view);
    connect(browser, &CheckpointBrowser::resumeRequested, this, &MainWindow::resume);
    connect(browser, &CheckpointBrowser::changesRequested, &m_runDialogs, &RunDialogs::resumeWithChanges);
    connect(browser, &CheckpointBrowser::viewRequested, this, &MainWindow::view);
    connect(m_checkpointsPage, &CheckpointsPage::failed, m_banner, &ErrorBanner::showError);
    connect(m_playgroundPage, &PlaygroundPage::failed, m_banner, &ErrorBanner::showError);
    connect(browser, &CheckpointBrowser::playgroundRequested, this, &MainWindow::openPlayground);
    connect(m_queuePage, &QueuePage::comparisonRequested, this, &MainWindow::openPlayground);
    connect(browser, &CheckpointBrowser::exportRequested, this,
            [this](const fs::path& checkpoint) { exportCheckpoint(checkpoint, {}); });
    connect(m_playgroundPage, &PlaygroundPage::exportRequested, this, &MainWindow::exportCheckpoint);
}

void MainWindow::connectWorkspace() {
    connect(&m_workspace, &Workspace::failed, m_banner, &ErrorBanner::showError);
    connect(&m_workspace.setup, &RunSetup::settingsWanted, this, [this] {
        if (m_setupPage->isHidden())
            showPage(m_setupPage);
    });
    connect(
        &m_workspace.setup, &RunSetup::changed, this, [this, last = std::vector<FrozenAdapterSettings>()]() mutable {
            if (const auto& now = m_workspace.setup.choices().recipe().model.adapters; std::exchange(last, now) != now)
                m_banner->withdraw("model.adapters");
        });
    connect(&m_runDialogs, &RunDialogs::setupRequested, this, [this] { showPage(m_setupPage); });
    connect(&m_workspace, &Workspace::opened, this, &MainWindow::showOpened);
    connect(&m_workspace, &Workspace::runEnded, this, [this] { QApplication::alert(this); });
    connect(&m_workspace.controller, &RunController::sessionStarted, this, &MainWindow::showRun);
    connect(&m_workspace.run, &RunViewModel::statusChanged, this, &MainWindow::showTitle);
    connect(&m_workspace.run, &RunViewModel::progressChanged, this, &MainWindow::showTitle);
    connect(&m_workspace.setup, &RunSetup::saved, this, [this](const fs::path& file) {
        statusBar()->showMessage(tr("Saved %1").arg(toQt(file)), messageMilliseconds);
    });
    connect(&m_workspace.setup, &RunSetup::datasetAdded, this, [this](const fs::path& path) {
        statusBar()->showMessage(tr("Added %1 to the other datasets").arg(toQt(path.filename())),
                                 2 * messageMilliseconds);
    });
    connect(&m_workspace, &Workspace::queued, this, [this](int count) {
        statusBar()->showMessage(count == 1 ? tr("Added to the queue") : tr("Added %L1 runs to the queue").arg(count),
                                 messageMilliseconds);
        if (count > 1)
            showPage(m_queuePage);
    });
    connect(&m_workspace.queue, &RunQueue::changed, this, [this] {
        const int64_t left = m_workspace.queue.unfinishedCount();
        m_pageActions.at(m_pages.indexOf(m_queuePage))->setText(left > 0 ? tr("Queue (%L1)").arg(left) : tr("Queue"));
    });
}

// A page's first paint is slow, so each is rendered off screen soon after start-up, one at a time.
void MainWindow::prewarmPages(int first) {
    QTimer::singleShot(200, this, [this, first] {
        if (QWidget* page = m_pages.value(first)) {
            page->resize(m_pageHost->size());
            page->grab();
            m_pageHost->layout()->activate(); // grab() has laid it out as if both pages were shown.
            prewarmPages(updatesEnabled() ? first + 1 : first);
        }
    });
}

void MainWindow::showPage(QWidget* page) {
    paintOnceSettled(this);
    m_pageHost->setFocus(); // Otherwise a button on the new page gets focus, and Space would press it.
    for (QWidget* other : m_pages)
        if (other != page)
            other->hide();
    page->show();
    const RunBar::Page queueOrOther = page == m_queuePage ? RunBar::Page::Queue : RunBar::Page::Other;
    m_runBar->setPage(page == m_trainPage ? RunBar::Page::Train : queueOrOther);
    QAction* action = m_pageActions.at(m_pages.indexOf(page));
    action->setChecked(true);
    m_workspace.preferences.setPage(action->objectName());
}

void MainWindow::showOpened(const OpenedPaths& paths) {
    m_banner->hide();
    if (!paths.fineTune.empty())
        offerImport(paths.fineTune, paths.model.empty() ? m_workspace.setup.model() : paths.model.string());
    else if (!paths.run.empty())
        view(paths.run);
    else if (!paths.recipe.empty())
        showPage(m_setupPage);
    else if (!paths.data.empty() && m_setupPage->isHidden())
        showPage(m_dataPage);
    if (!paths.report.empty())
        configReportDialog(this, paths.report)->open();
}

void MainWindow::offerImport(const fs::path& file, const std::string& model) {
    auto* dialog = new ImportDialog(this, file, model, m_workspace.library.newFolder(toQt(file.stem())));
    connect(dialog, &ImportDialog::imported, this, [this](const fs::path& run) {
        showPage(m_checkpointsPage);
        m_workspace.library.refresh();
        m_checkpointsPage->select(run);
    });
    dialog->open();
}

void MainWindow::offerGpu(const CudaLibraries& libraries) {
    const QString size = toQt(formatBytes(libraries.downloadBytes()));
    m_offers->ask(failure(tr("This machine has an NVIDIA driver, but Burnish cannot use its GPU yet.").toStdString(),
                          tr("It needs NVIDIA's CUDA libraries, which are downloaded once.").toStdString()),
                  {{tr("Download %1").arg(size), "fetchCuda", [=, this] { setUpGpu(libraries); }},
                   {tr("Not now"), "notNow", [this] { m_offers->hide(); }}});
}

// The dialog is modeless, since the download can take an hour.
void MainWindow::setUpGpu(const CudaLibraries& libraries) {
    m_offers->hide();
    if (auto* shown = findChild<CudaDialog*>()) {
        shown->raise();
        return;
    }
    auto* dialog = new CudaDialog(this, libraries);
    connect(dialog, &CudaDialog::restartRequested, this, [this, dialog] {
        if (m_runDialogs.requireIdle() && dialog->close() && close())
            connect(this, &QObject::destroyed,
                    [program = toQt(m_workspace.appPaths.program)] { QProcess::startDetached(program, {}); });
    });
    dialog->show();
}

void MainWindow::resume(const fs::path& from) {
    m_runDialogs.resume(from, m_workspace.editsSince(from));
}

void MainWindow::reuseSettings(const fs::path& run) {
    const auto reuse = [this, run] { m_workspace.reuseSettings(run); };
    if (m_workspace.setup.hasEdits())
        confirm(this, tr("Use the settings of %1?").arg(m_workspace.library.nameOf(run)),
                tr("Your changes to the current settings have not been saved."), tr("Discard them"), reuse);
    else
        reuse();
}

void MainWindow::view(const fs::path& run) {
    m_workspace.view(run);
    showPage(m_trainPage);
}

void MainWindow::exportCheckpoint(const fs::path& checkpoint, const QImage& cover) {
    (new ExportDialog(this, checkpoint, m_workspace.library.nameOf(runOf(checkpoint)), m_workspace.preferences,
                      cover.isNull() ? std::nullopt : std::optional(fromQt(cover))))
        ->open();
}

void MainWindow::openPlayground(const std::vector<fs::path>& runsOrCheckpoints) {
    showPage(m_playgroundPage);
    m_playgroundPage->compare(runsOrCheckpoints);
}

void MainWindow::perform(RunView::Command command, const fs::path& runOrCheckpoint) {
    switch (command) {
    case RunView::Command::Reuse:
        reuseSettings(runOrCheckpoint);
        break;
    case RunView::Command::TrainMore:
        m_runDialogs.resumeWithChanges(runOrCheckpoint);
        break;
    case RunView::Command::Export:
        exportCheckpoint(runOrCheckpoint, {});
        break;
    case RunView::Command::Try:
        openPlayground({runOrCheckpoint});
        break;
    case RunView::Command::Browse:
        showPage(m_checkpointsPage);
        m_checkpointsPage->select(runOrCheckpoint);
        break;
    }
}

// A queued run does not switch page: the user may be elsewhere, or may not have seen the last error.
void MainWindow::showRun() {
    if (m_workspace.controller.isTraining())
        m_playgroundPage->releaseModel();
    if (m_workspace.queue.drivesController())
        return;
    m_banner->hide();
    showPage(m_trainPage);
}

// So that the task bar shows progress.
void MainWindow::showTitle() {
    const RunHistory& history = m_workspace.run.history();
    const bool isActive =
        m_workspace.controller.state() != RunState::Idle && m_workspace.run.hasStarted() && !m_workspace.run.hasEnded();
    setWindowTitle(isActive ? tr("%L1 % – Burnish").arg(100 * history.lastStep() / history.totalSteps()) : "Burnish");
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (localPaths(*event->mimeData()).empty())
        return;
    event->setDropAction(Qt::CopyAction); // After a move, a file manager would delete the folder.
    event->accept();
    m_dataPage->welcome().setDragOver(true);
}

void MainWindow::dragLeaveEvent(QDragLeaveEvent*) {
    m_dataPage->welcome().setDragOver(false);
}

void MainWindow::dropEvent(QDropEvent* event) {
    event->setDropAction(Qt::CopyAction);
    event->accept();
    m_dataPage->welcome().setDragOver(false);
    m_workspace.open(localPaths(*event->mimeData()));
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(m_runDialogs.mayClose(m_workspace.machineShutdown.pendingMachine()));
    if (event->isAccepted()) {
        m_workspace.setup.flushYaml();
        m_workspace.queue.leave();
        m_workspace.preferences.saveLayout(*this);
    }
}

} // namespace burnish
