#include "ui/train/run_view.h"

#include "ui/charts/chart_card.h"
#include "ui/charts/charts_view.h"
#include "ui/train/log_view.h"
#include "ui/train/run_status_card.h"
#include "ui/train/sample_panel.h"
#include "ui/train/samples_view.h"
#include "ui/widgets/factories.h"

#include <QShortcut>
#include <QStackedWidget>
#include <QTabBar>

namespace burnish {

RunView::RunView(Workspace& workspace, RunViewModel& run, OverlayModel& overlays, RunController& controller)
    : m_workspace(&workspace), m_run(&run), m_tabs(named(new QTabBar, "runViews", tr("Views of the run"))),
      m_samples(new SamplesView(run.samples(), controller)) {
    auto* charts = new ChartsView(run.chartState(), overlays);
    auto* views = new QStackedWidget;
    for (const auto& [title, view] :
         {std::pair(tr("Overview"), overview()), {tr("Charts"), charts}, {tr("Samples"), m_samples}}) {
        m_tabs->addTab(title);
        views->addWidget(view);
    }
    m_tabs->setDrawBase(false);
    m_tabs->setExpanding(false);
    auto* status = new RunStatusCard(run, workspace.library);
    setLayout(padded(column({status, tools(), Grow{views}}, 8)));

    connect(status, &RunStatusCard::failed, &workspace, &Workspace::failed);
    connect(m_tabs, &QTabBar::currentChanged, views, [this, views](int index) {
        paintOnceSettled(this);
        if (views->isAncestorOf(focusWidget()))
            m_tabs->setFocus();
        views->setCurrentIndex(index);
    });
    connect(new QShortcut(QKeySequence::NextChild, this), &QShortcut::activated, this,
            [this] { m_tabs->setCurrentIndex((m_tabs->currentIndex() + 1) % m_tabs->count()); });
    connect(m_samples, &SamplesView::exportRequested, this, &RunView::exportStep);
    connect(charts, &ChartsView::failed, &workspace, &Workspace::failed);
    connect(&run.chartState(), &RunChartsModel::markChosen, this, &RunView::showMarked);
    connect(&run, &RunViewModel::statusChanged, this, [this] {
        if (m_run->failure())
            m_tabs->setCurrentIndex(0); // Where the log is.
    });
}

const CheckpointSummary* RunView::result() const {
    return m_run->hasEnded() ? m_workspace->library.resultOf(m_run->history().folder) : nullptr;
}

QLayout* RunView::tools() {
    const auto commandButton = [this](const QString& text, const QString& name, Command command) {
        const auto give = [=, this] {
            if (command == Command::Reuse || command == Command::TrainMore)
                emit commandGiven(command, m_run->history().folder);
            else if (const CheckpointSummary* checkpoint = result())
                emit commandGiven(command, fs::path(checkpoint->folder)); // A copy, since the runs may be listed anew.
        };
        return choiceButton({text, name, give});
    };
    QPushButton* exportRun = commandButton(tr("Export…"), "exportRun", Command::Export);
    QPushButton* tryRun = commandButton(tr("Try it"), "tryRun", Command::Try);
    QPushButton* trainMore = commandButton(tr("Train more…"), "trainMore", Command::TrainMore);
    QPushButton* reuse = commandButton(tr("Use these settings"), "reuseRun", Command::Reuse);
    reuse->setToolTip(tr("Sets up the next run with what was chosen for this one"));
    const Commands& commands = m_workspace->commands;
    QWidget* live = widgetWithLayout(row({buttonFor(commands.sampleNow), buttonFor(commands.saveNow)}, 8));

    const auto showTools = [=, this] {
        const bool hasResult = result() != nullptr;
        const bool isFinished =
            hasResult && m_workspace->library.find(m_run->history().folder)->status == RunStatus::Finished;
        exportRun->setVisible(hasResult);
        setStyleClass(exportRun, isFinished ? "primary" : "");
        tryRun->setVisible(hasResult);
        trainMore->setVisible(isFinished);
        trainMore->setEnabled(!m_workspace->controller.isTraining());
        reuse->setVisible(m_run->hasStarted());
        live->setVisible(m_run == &m_workspace->run && !m_run->hasEnded());
    };
    connect(m_run, &RunViewModel::statusChanged, this, showTools);
    connect(m_run, &RunViewModel::started, this, showTools);
    connect(&m_workspace->library, &RunLibrary::listed, this, showTools);
    connect(&m_workspace->controller, &RunController::stateChanged, this, showTools);
    QBoxLayout* layout = row({m_tabs, Grow(), exportRun, tryRun, trainMore, reuse, live}, 8);
    layout->setContentsMargins(17, 0, 0, 0); // Aligned with the text on the cards.
    return layout;
}

void RunView::exportStep(int64_t step) {
    emit commandGiven(Command::Export, RunFolder{m_run->history().folder}.checkpoint(step));
}

QWidget* RunView::overview() {
    RunViewModel& run = *m_run;
    auto* loss = new ChartCard(run.chartState(), Metric::Loss, "lossPlot");
    auto* images = new SamplePanel(run.history().review());
    QFrame* log = card(column({label(tr("Log"), "heading"), new LogView(run)}, 6));
    log->setMinimumHeight(100);
    log->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Ignored);

    connect(loss, &ChartCard::failed, m_workspace, &Workspace::failed);
    connect(&run, &RunViewModel::cleared, images, [images] { images->restart({}); });
    connect(&run, &RunViewModel::started, images, &SamplePanel::restart);
    connect(&run, &RunViewModel::promptAdded, images, &SamplePanel::addPrompt);
    connect(&run, &RunViewModel::sampled, images, &SamplePanel::showSample);
    connect(&run, &RunViewModel::listed, images,
            [&run, images] { images->setCheckpoints(run.samples().checkpoints()); });
    connect(images, &SamplePanel::exportRequested, this, &RunView::exportStep);
    connect(images, &SamplePanel::sampleChosen, this,
            [this, &run](int slot) { showSample(slot, run.samples().columnCount() - 1); });
    return splitter("overviewSplit", widgetWithLayout(column({Grow{loss, 8}, Grow{log, 3}})), 4, card(column({images})),
                    3);
}

void RunView::showMarked(const Mark& mark) {
    if (mark.kind == Mark::Kind::Samples)
        showSample(-1, m_run->samples().columnOf(mark.step));
    else if (mark.kind == Mark::Kind::Checkpoint)
        emit commandGiven(Command::Browse, RunFolder{m_run->history().folder}.checkpoint(mark.step));
}

void RunView::showSample(int row, int column) {
    m_tabs->setCurrentIndex(2);
    m_samples->choose(row, column);
}

} // namespace burnish
