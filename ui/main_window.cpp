#include "ui/main_window.h"

#include "core/text.h"
#include "data/kanji.h"
#include "session/wording.h"
#include "ui/conversions.h"
#include "ui/pages/checkpoints_page.h"
#include "ui/pages/data_page.h"
#include "ui/pages/train_page.h"
#include "ui/pages/welcome_page.h"
#include "ui/widgets/error_banner.h"
#include "ui/widgets/navigation_rail.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/run_bar.h"

#include <QDateTime>
#include <QDropEvent>
#include <QMimeData>
#include <QRegularExpression>
#include <QScreen>
#include <QStackedWidget>
#include <QStatusBar>

namespace burnish {
namespace {

constexpr int frameAllowance = 40; // For the title bar, whose height is not known before the window is shown.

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

MainWindow::MainWindow(fs::path runsFolder, fs::path program)
    : m_library(std::move(runsFolder)), m_rail(new NavigationRail), m_runBar(new RunBar(m_setup, m_controller)),
      m_banner(new ErrorBanner), m_questions(new ErrorBanner("question-")), m_pages(new QStackedWidget),
      m_dataPage(new DataPage(m_setup)), m_trainPage(new TrainPage), m_checkpointsPage(new CheckpointsPage(m_library)),
      m_attendant(*this, m_controller, *m_banner, *m_questions, std::move(program)) {
    setWindowTitle("Burnish");
    setAcceptDrops(true);
    setMinimumSize(1080, 640);
    resize(QSize(1280, 800).boundedTo(screen()->availableSize() - QSize(0, frameAllowance)));
    layOut();
    connectPages();
    connectRun();
    showDevice();
    m_library.refresh();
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
    centralWidget()->setLayout(row({m_rail, Grow{column({m_runBar, m_questions, m_banner, Grow{m_pages}}, 0)}}, 0));
    statusBar()->setSizeGripEnabled(false);
    showPage(m_dataPage);
    m_pages->setFocus();
}

void MainWindow::connectPages() {
    const WelcomePage* welcome = &m_dataPage->welcome();
    connect(m_rail, &NavigationRail::chosen, m_pages, &QStackedWidget::setCurrentIndex);
    connect(m_runBar, &RunBar::startRequested, this, &MainWindow::start);
    connect(m_runBar, &RunBar::choiceChanged, m_banner, &QWidget::hide);
    connect(m_dataPage, &DataPage::openRequested, this, &MainWindow::open);
    connect(&m_library, &RunLibrary::listed, welcome, &WelcomePage::showRuns);
    connect(welcome, &WelcomePage::resumeRequested, &m_attendant, &RunAttendant::resume);
    connect(welcome, &WelcomePage::exampleRequested, this, &MainWindow::openExample);
    connect(welcome, &WelcomePage::viewRequested, this, &MainWindow::view);
    connect(m_checkpointsPage, &CheckpointsPage::resumeRequested, &m_attendant, &RunAttendant::resume);
    connect(m_checkpointsPage, &CheckpointsPage::changesRequested, &m_attendant, &RunAttendant::resumeWithChanges);
    connect(m_checkpointsPage, &CheckpointsPage::viewRequested, this, &MainWindow::view);

    connect(m_checkpointsPage, &CheckpointsPage::failed, m_banner, &ErrorBanner::showError);
    connect(&m_library, &RunLibrary::failed, m_banner, &ErrorBanner::showError);
    connect(&m_setup, &RunSetup::failed, m_banner, &ErrorBanner::showError);
    connect(&m_opening, &BackgroundJob::failed, m_banner, &ErrorBanner::showError);
    connect(&m_deviceCheck, &BackgroundJob::failed, m_banner, &ErrorBanner::showError);
}

void MainWindow::connectRun() {
    connect(&m_controller, &RunController::began, this, &MainWindow::showRun);
    connect(&m_controller, &RunController::stateChanged, m_trainPage, &TrainPage::setState);
    connect(&m_controller, &RunController::happened, this, &MainWindow::follow);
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
    if (m_controller.isTraining()) {
        m_banner->showError(badInput(concat(paths.front(), " cannot be opened while a run is training."),
                                     "Stop the run, or wait for it to finish."));
        return;
    }
    m_banner->hide();
    m_opening.start([paths](const auto&) { return openPaths(paths); },
                    [this](const OpenedPaths& opened) { openSorted(opened); });
}

// It is drawn once, beside the runs, since their resumes need it and its captions may be edited.
void MainWindow::openExample() {
    const fs::path folder = m_library.folder().parent_path() / "kanji";
    m_opening.start(
        [folder](const BackgroundJob::Progress& progress) {
            return holdsKanji(folder) ? 0 : drawKanji({folder}, progress);
        },
        [this, folder](int64_t) { open({folder}); });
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
    if (!paths.run.empty())
        view(paths.run);
}

void MainWindow::start() {
    m_controller.start({.draft = m_setup.draft(), .folder = m_library.folder() / runName(m_setup.dataName())});
}

void MainWindow::view(const fs::path& run) {
    if (m_controller.isTraining() && run == m_controller.resumableRun())
        showPage(m_trainPage);
    else if (m_attendant.requireIdle())
        m_controller.follow(run);
}

void MainWindow::showRun() {
    m_opening.cancel();
    m_banner->hide();
    m_trainPage->clear();
    showPage(m_trainPage);
}

void MainWindow::follow(const Event& event) {
    m_trainPage->follow(event);
    if (const auto* start = std::get_if<RunStarted>(&event)) {
        m_library.include(start->folder);
        if (const auto& request = m_controller.request();
            request && request->from.empty() && m_setup.isReady() &&
            start->dataFingerprint != m_setup.data().dataset().fingerprint())
            m_setup.data().reload(); // Something else has changed the files, and the page must show what is trained on.
    } else if (const auto* move = std::get_if<RunMoved>(&event)) {
        m_library.include(move->folder);
    } else if (std::holds_alternative<RunEnded>(event) || std::holds_alternative<RunFailed>(event)) {
        m_library.refresh();
    }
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
    open(localPaths(*event->mimeData()));
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(m_attendant.mayClose());
}

} // namespace burnish
