#include "ui/pages/train_page.h"

#include "ui/charts/chart_card.h"
#include "ui/charts/charts_view.h"
#include "ui/train/log_view.h"
#include "ui/train/run_status_card.h"
#include "ui/train/sample_panel.h"
#include "ui/train/samples_view.h"
#include "ui/widgets/factories.h"

#include <QShortcut>
#include <QTabBar>

namespace burnish {

TrainPage::TrainPage(Workspace& workspace)
    : m_workspace(&workspace), m_tabs(named(new QTabBar, "runViews", tr("Views of the run"))),
      m_samples(new SamplesView(workspace.run.samples(), workspace.controller)) {
    auto* charts = new ChartsView(workspace.run.chartState(), workspace.overlays);
    auto* views = new QStackedWidget;
    for (const auto& [title, view] :
         {std::pair(tr("Overview"), overview()), {tr("Charts"), charts}, {tr("Samples"), m_samples}}) {
        m_tabs->addTab(title);
        views->addWidget(view);
    }
    m_tabs->setDrawBase(false);
    m_tabs->setExpanding(false);
    QPushButton* resume = choiceButton(
        {tr("Resume this run"), "resumeRun", [this] { emit resumeRequested(m_workspace->run.history().folder); }});
    QPushButton* reuse = choiceButton(
        {tr("Use these settings"), "reuseRun", [this] { emit reuseRequested(m_workspace->run.history().folder); }});
    reuse->setToolTip(tr("Sets up the next run with what was chosen for this one"));
    for (const auto signal : {&RunViewModel::statusChanged, &RunViewModel::listed})
        connect(&workspace.run, signal, resume, [resume, reuse, &workspace] {
            resume->setVisible(workspace.run.isResumable());
            reuse->setVisible(workspace.run.hasStarted());
        });
    QBoxLayout* tools = row(
        {m_tabs, Grow(), resume, reuse, buttonFor(workspace.commands.sampleNow), buttonFor(workspace.commands.saveNow)},
        8);
    tools->setContentsMargins(17, 0, 0, 0); // Aligned with the text on the cards.

    addWidget(
        emptyView(tr("No run yet"),
                  tr("Choose images on the Data page and press Start, or view a run from the Checkpoints page.")));
    addWidget(widgetWithLayout(padded(column({new RunStatusCard(workspace.run), tools, Grow{views}}, 8))));

    connect(m_tabs, &QTabBar::currentChanged, views, [this, views](int index) {
        paintOnceSettled(this);
        if (views->isAncestorOf(focusWidget()))
            m_tabs->setFocus();
        views->setCurrentIndex(index);
    });
    connect(new QShortcut(QKeySequence::NextChild, this), &QShortcut::activated, this,
            [this] { m_tabs->setCurrentIndex((m_tabs->currentIndex() + 1) % m_tabs->count()); });
    connect(charts, &ChartsView::failed, &workspace, &Workspace::failed);
    connect(&workspace.run, &RunViewModel::cleared, this, [this] { setCurrentIndex(1); });
    connect(&workspace.run.chartState(), &RunChartsModel::markChosen, this, &TrainPage::showMarked);
    connect(&workspace.run, &RunViewModel::statusChanged, this, [this] {
        if (m_workspace->run.failure())
            m_tabs->setCurrentIndex(0); // Where the log is.
    });
}

QWidget* TrainPage::overview() {
    RunViewModel& run = m_workspace->run;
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
    connect(images, &SamplePanel::sampleChosen, this,
            [this, &run](int slot) { showSample(slot, run.samples().columnCount() - 1); });
    return splitter("overviewSplit", widgetWithLayout(column({Grow{loss, 8}, Grow{log, 3}})), 4, card(column({images})),
                    3);
}

void TrainPage::showMarked(const Mark& mark) {
    if (mark.kind == Mark::Kind::Samples)
        showSample(-1, m_workspace->run.samples().columnOf(mark.step));
    else if (mark.kind == Mark::Kind::Checkpoint)
        emit checkpointChosen(RunFolder{m_workspace->run.history().folder}.checkpoint(mark.step));
}

void TrainPage::showSample(int row, int column) {
    m_tabs->setCurrentIndex(2);
    m_samples->choose(row, column);
}

} // namespace burnish
