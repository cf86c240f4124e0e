#include "ui/main_window.h"

#include "core/text.h"
#include "session/wording.h"
#include "ui/conversions.h"
#include "ui/pages/checkpoints_page.h"
#include "ui/pages/data_page.h"
#include "ui/pages/train_page.h"
#include "ui/widgets/error_banner.h"
#include "ui/widgets/navigation_rail.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/run_bar.h"

#include <QDateTime>
#include <QDropEvent>
#include <QMimeData>
#include <QRegularExpression>
#include <QStackedWidget>
#include <QStatusBar>

namespace burnish {
namespace {

std::vector<fs::path> localPaths(const QMimeData& data) {
    std::vector<fs::path> paths;
    for (const QUrl& url : data.urls())
        if (url.isLocalFile())
            paths.push_back(toPath(url.toLocalFile()));
    return paths;
}

// No colon or other sign that exFAT and NTFS refuse.
fs::path runName(QString dataName) {
    dataName.replace(QRegularExpression(R"([^\p{L}\p{N}_]+)"), "-");
    return toPath(dataName.left(40) + QDateTime::currentDateTime().toString("-yyyyMMdd-HHmmss"));
}

} // namespace

MainWindow::MainWindow(fs::path runsFolder)
    : m_runsFolder(std::move(runsFolder)), m_rail(new NavigationRail), m_runBar(new RunBar(m_setup, m_controller)),
      m_banner(new ErrorBanner), m_pages(new QStackedWidget), m_dataPage(new DataPage(m_setup)),
      m_trainPage(new TrainPage), m_checkpointsPage(new CheckpointsPage(m_runsFolder)) {
    setWindowTitle("Burnish");
    setAcceptDrops(true);
    setMinimumSize(1080, 640);
    resize(1280, 800);
    layOut();
    connectParts();
    showDevice();
}

void MainWindow::layOut() {
    const auto addPage = [&](QWidget* page, const QString& title, const QString& icon) {
        m_pages->addWidget(page);
        m_rail->addEntry(title, icon);
    };
    addPage(m_dataPage, tr("Data"), "data");
    addPage(m_trainPage, tr("Train"), "train");
    addPage(m_checkpointsPage, tr("Checkpoints"), "checkpoints");

    setCentralWidget(new QWidget);
    centralWidget()->setLayout(row({m_rail, Grow{column({m_runBar, m_banner, Grow{m_pages}}, 0)}}, 0));
    statusBar()->setSizeGripEnabled(false);
    showPage(m_dataPage);
    m_pages->setFocus();
}

void MainWindow::connectParts() {
    connect(m_rail, &NavigationRail::chosen, m_pages, &QStackedWidget::setCurrentIndex);
    connect(m_runBar, &RunBar::startRequested, this, &MainWindow::start);
    connect(m_runBar, &RunBar::choiceChanged, m_banner, &QWidget::hide);
    connect(m_dataPage, &DataPage::openRequested, this, &MainWindow::open);
    connect(m_checkpointsPage, &CheckpointsPage::openRequested, this, &MainWindow::open);
    connect(m_checkpointsPage, &CheckpointsPage::failed, m_banner, &ErrorBanner::showError);
    connect(&m_setup, &RunSetup::failed, m_banner, &ErrorBanner::showError);
    connect(&m_opening, &BackgroundJob::failed, m_banner, &ErrorBanner::showError);
    connect(&m_deviceCheck, &BackgroundJob::failed, m_banner, &ErrorBanner::showError);
    connect(&m_controller, &RunController::stateChanged, this, &MainWindow::followState);
    connect(&m_controller, &RunController::happened, this, [this](const Event& event) {
        m_trainPage->follow(event);
        if (const auto* failed = std::get_if<RunFailed>(&event)) {
            m_banner->showError(failed->error);
            m_closeWhenIdle = false; // A save that failed on closing must be seen.
        }
        if (std::holds_alternative<CheckpointSaved>(event))
            m_checkpointsPage->refresh();
    });
}

void MainWindow::showDevice() {
    QLabel* device = label(tr("Looking for a GPU…"), "quiet");
    device->setObjectName("device");
    statusBar()->addWidget(device, 1);
    m_deviceCheck.start([](const auto&) { return describeBestDevice(); },
                        [device](const DeviceChosen& chosen) { device->setText(toQt(describe(chosen))); });
}

void MainWindow::showPage(QWidget* page) {
    m_pages->setCurrentWidget(page);
    m_rail->setCurrent(m_pages->currentIndex());
}

void MainWindow::open(const std::vector<fs::path>& paths) {
    if (paths.empty())
        return;
    if (m_controller.state() != RunState::Idle) {
        m_banner->showError(badInput(concat(paths.front(), " cannot be opened while a run is training."),
                                     "Stop the run, or wait for it to finish."));
        return;
    }
    m_banner->hide();
    m_opening.start([paths](const auto&) { return openPaths(paths); },
                    [this](const OpenedPaths& opened) { openSorted(opened); });
}

void MainWindow::openSorted(const OpenedPaths& paths) {
    if (!paths.recipe.empty())
        m_setup.setRecipeFile(paths.recipe);
    if (!paths.model.empty())
        m_setup.setModel(paths.model);
    if (!paths.data.empty())
        m_setup.setData(paths.data);
    if (!paths.recipe.empty() || !paths.data.empty())
        showPage(m_dataPage);
    if (!paths.run.empty()) {
        m_checkpointsPage->include(paths.run);
        m_trainPage->clear();
        for (const Event& event : paths.runEvents)
            m_trainPage->follow(event);
        showPage(m_trainPage);
    }
}

void MainWindow::start() {
    m_opening.cancel();
    m_banner->hide();
    m_trainPage->clear();
    showPage(m_trainPage);
    m_controller.start({.draft = m_setup.draft(), .folder = m_runsFolder / runName(m_setup.dataName())});
}

void MainWindow::followState(RunState state) {
    m_trainPage->setState(state);
    if (state == RunState::Idle && m_closeWhenIdle)
        close();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (localPaths(*event->mimeData()).empty())
        return;
    event->setDropAction(Qt::CopyAction); // After a move, a file manager would delete the folder.
    event->accept();
    m_dataPage->setDragOver(true);
}

void MainWindow::dragLeaveEvent(QDragLeaveEvent*) {
    m_dataPage->setDragOver(false);
}

void MainWindow::dropEvent(QDropEvent* event) {
    event->setDropAction(Qt::CopyAction);
    event->accept();
    m_dataPage->setDragOver(false);
    open(localPaths(*event->mimeData()));
}

// A run saves before the window goes, and the window stays alive meanwhile.
void MainWindow::closeEvent(QCloseEvent* event) {
    m_closeWhenIdle = m_controller.state() != RunState::Idle;
    m_controller.stop();
    event->setAccepted(!m_closeWhenIdle);
}

} // namespace burnish
