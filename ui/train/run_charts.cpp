#include "ui/train/run_charts.h"

#include "ui/conversions.h"
#include "ui/theme.h"
#include "ui/train/loss_chart.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/series_plot.h"

#include <QComboBox>
#include <QStackedWidget>

namespace burnish {
namespace {

struct Measure {
    QString title;
    QString hint;
    SeriesPlot* plot;
};

// One plot at a time, over a line that says how to read it.
QWidget* measuresView(const std::vector<Measure>& measures, const QString& name) {
    auto* plots = new QStackedWidget;
    auto* chooser = new QComboBox;
    QLabel* hint = yieldingLabel("quiet", Qt::ElideRight);
    hint->setText(measures.front().hint);
    for (const Measure& measure : measures) {
        measure.plot->setAccessibleName(measure.title);
        plots->addWidget(measure.plot);
        chooser->addItem(measure.title);
    }
    chooser->setObjectName(name);
    chooser->setAccessibleName(RunCharts::tr("What is plotted"));
    QObject::connect(chooser, &QComboBox::currentIndexChanged, plots, [=](int index) {
        plots->setCurrentIndex(index);
        hint->setText(measures[index].hint);
    });
    auto* view = new QWidget;
    view->setLayout(column({Grow{plots}, row({chooser, Grow{hint}})}, 0));
    if (measures.size() == 1)
        chooser->hide();
    return view;
}

std::array<std::optional<double>, 3> valuesOf(const Scores& scores) {
    return {scores.psnr, scores.ssim, scores.lpips};
}

} // namespace

RunCharts::RunCharts()
    : m_loss(new LossChart), m_timesteps(new SeriesPlot("timestepPlot", tr("Timestep"))),
      m_scores{new SeriesPlot("psnrPlot", tr("Step")), new SeriesPlot("ssimPlot", tr("Step")),
               new SeriesPlot("lpipsPlot", tr("Step"))},
      m_gradients{new SeriesPlot("gradientPlot", tr("Step")), new SeriesPlot("updatePlot", tr("Step"))} {
    setObjectName("charts");
    m_timesteps->addSeries(tr("First steps"), colour::disabled, SeriesPlot::Line::Plain);
    m_timesteps->addSeries(tr("Recent steps"), colour::series, SeriesPlot::Line::Dotted);
    m_timesteps->setSpan(timestepSpan);
    m_timesteps->setLogarithmic(true);
    for (SeriesPlot* plot : m_gradients)
        plot->setLogarithmic(true);

    addTab(m_loss, tr("Loss"));
    addTab(measuresView({{tr("Loss by timestep"), tr("Low timesteps teach fine detail, and high ones the layout."),
                          m_timesteps}},
                        "timestepMeasure"),
           tr("By timestep"));
    addTab(measuresView({{"PSNR", tr("Samples against targets, in dB. Higher is closer."), m_scores[0]},
                         {"SSIM", tr("Likeness of structure. 1 is the same picture."), m_scores[1]},
                         {"LPIPS", tr("Lower looks closer. Empty? Set preview.lpips to true."), m_scores[2]}},
                        "scoreMeasure"),
           tr("Scores"));
    addTab(measuresView({{tr("Gradient norm"), tr("Before clipping. A lasting rise means trouble."), m_gradients[0]},
                         {tr("Update ratio"), tr("How far a step moves a group, for its size."), m_gradients[1]}},
                        "gradientMeasure"),
           tr("Gradients"));
}

void RunCharts::restart(const RunStarted& start, const RunReview& review) {
    m_loss->restart(start.totalSteps);
    if (start.firstValLoss)
        m_loss->addValLoss(0, *start.firstValLoss, review.judge().best());
    for (SeriesPlot* plot : {m_scores[0], m_scores[1], m_scores[2], m_gradients[0], m_gradients[1]}) {
        plot->clearGraphs();
        plot->setSpan(static_cast<double>(start.totalSteps));
        plot->refresh();
    }
    m_groupSeries.clear();
    m_scoreHistory = start.scores;
    drawScores();
}

void RunCharts::addStep(const StepMetrics& metrics, double evenedLoss, const RunReview& review) {
    m_loss->addStep(metrics, evenedLoss);
    if (metrics.validation)
        m_loss->addValLoss(metrics.step, metrics.validation->loss, review.judge().best());
    for (const GroupMetrics& group : metrics.groups) {
        const auto [series, isNew] = m_groupSeries.try_emplace(group.name, m_gradients[0]->graphCount());
        for (const auto& [plot, value] :
             {std::pair(m_gradients[0], group.gradientNorm), {m_gradients[1], group.updateRatio}}) {
            if (isNew)
                plot->addSeries(toQt(group.name), colour::ofSeries(series->second), SeriesPlot::Line::Thin);
            if (value > 0) // The axis is logarithmic, and a warm-up starts at 0.
                plot->graph(series->second)->addData(static_cast<double>(metrics.step), value);
            plot->refresh();
        }
    }
}

void RunCharts::addScores(const SampleReady& sample) {
    if (!sample.scores)
        return;
    m_scoreHistory[sample.step][sample.slot] = *sample.scores;
    drawScores();
}

double RunCharts::smoothedLoss() const {
    return m_loss->smoothedLoss();
}

void RunCharts::drawTimesteps(const LossProfile& profile) {
    for (const int series : {0, 1})
        m_timesteps->graph(series)->data()->clear();
    for (const LossProfile::Point& point : profile.byTimestep()) {
        m_timesteps->graph(0)->addData(point.timestep, point.earlyError);
        m_timesteps->graph(1)->addData(point.timestep, point.recentError);
    }
    m_timesteps->refresh();
}

// The first series is the mean, and each slot's follows.
void RunCharts::drawScores() {
    for (size_t measure = 0; measure < m_scores.size(); ++measure) {
        SeriesPlot& plot = *m_scores.at(measure);
        plot.clearGraphs();
        plot.addSeries(tr("Mean"), colour::series, SeriesPlot::Line::Dotted);
        const auto add = [&](int series, int64_t step, const Scores& scores) {
            while (plot.graphCount() <= series)
                plot.addSeries(plot.graphCount() == 1 ? tr("Each sample") : QString(), colour::series,
                               SeriesPlot::Line::Faint);
            if (const std::optional<double> value = valuesOf(scores).at(measure))
                plot.graph(series)->addData(static_cast<double>(step), *value);
        };
        for (const auto& [step, round] : m_scoreHistory) {
            add(0, step, meanOf(round));
            for (const auto& [slot, scores] : round)
                add(static_cast<int>(std::min<size_t>(slot, 64)) + 1, step, scores);
        }
        plot.refresh();
    }
}

} // namespace burnish
