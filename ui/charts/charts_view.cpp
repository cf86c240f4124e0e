#include "ui/charts/charts_view.h"

#include "ui/charts/chart_card.h"
#include "ui/charts/chart_settings_panel.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/series_plot.h"
#include "ui/widgets/tables.h"

namespace burnish {
namespace {

constexpr int panelWidth = 244;
constexpr int minCardWidth = 420;

} // namespace

ChartsView::ChartsView(RunChartsModel& chartState, OverlayModel& overlays)
    : m_chartState(&chartState), m_grid(new QGridLayout), m_timesteps(new SeriesPlot("timestepPlot", {})),
      m_table(sortableTable(m_differences, {tr("Setting")}, "differences")), m_differenceTitle(label({}, "heading")),
      m_differenceCard(card(column({m_differenceTitle, m_table}, 2))) {
    using enum Metric;
    for (const auto& [metric, name] : {std::pair(Loss, "lossChart"),
                                       {ValLoss, "valChart"},
                                       {Likeness, "likenessChart"},
                                       {Nearness, "nearnessChart"},
                                       {LearningRate, "rateChart"},
                                       {GradientNorm, "gradientChart"},
                                       {Psnr, "psnrChart"},
                                       {Ssim, "ssimChart"},
                                       {Lpips, "lpipsChart"},
                                       {UpdateRatio, "updateChart"}}) {
        auto* chart = new ChartCard(chartState, metric, name);
        connect(chart, &ChartCard::failed, this, &ChartsView::failed);
        m_cards.push_back(chart);
    }
    QLabel* title = label(tr("Loss by timestep"), "heading");
    title->setToolTip(tr("Low timesteps teach fine detail, and high ones the layout."));
    m_timesteps->setAccessibleName(title->text());
    m_timesteps->setMaxX(timestepSpan);
    m_timesteps->setLogarithmic(true);
    m_cards.push_back(card(column({title, Grow{m_timesteps}}, 6)));
    m_timesteps->setMinimumHeight(160);
    m_grid->setSpacing(12);
    arrange();
    m_differenceCard->hide();

    auto* panel = new ChartSettingsPanel(chartState, overlays);
    panel->setFixedWidth(panelWidth);
    QBoxLayout* charts = column({m_differenceCard, Grow{m_grid}});
    charts->setContentsMargins(0, 0, 4, 0);
    setLayout(row({Grow{scrollArea(charts)}, panel}, 8));

    auto* refreshTimer = new QTimer(this);
    connect(refreshTimer, &QTimer::timeout, this, &ChartsView::plotTimesteps);
    refreshTimer->start(3000);
    connect(&chartState, &RunChartsModel::overlaysChanged, this, &ChartsView::showDifferences);
    for (const auto signal : {&RunChartsModel::changed, &RunChartsModel::pointsAdded})
        connect(&chartState, signal, this, &ChartsView::arrange);
    followTheme(this, [this] { plotTimesteps(); });
}

void ChartsView::arrange() {
    const int columns = std::clamp((width() - panelWidth) / minCardWidth, 2, 3);
    const bool leadsWithLikeness = m_chartState->run().leadsWithLikeness();
    if (m_columns == columns && m_leadsWithLikeness == leadsWithLikeness)
        return;
    m_columns = columns;
    m_leadsWithLikeness = leadsWithLikeness;
    std::vector<QWidget*> cards = m_cards;
    if (!leadsWithLikeness) // Its two charts then come last.
        std::rotate(cards.begin() + 2, cards.begin() + 4, cards.end());
    for (QWidget* againstTargets : std::span(m_cards).subspan(6, 3)) { // They mean nothing beside likeness.
        if (againstTargets->parentWidget() != nullptr)
            againstTargets->setHidden(leadsWithLikeness);
        m_grid->removeWidget(againstTargets);
        if (leadsWithLikeness)
            std::erase(cards, againstTargets);
    }
    for (int index = 0; QWidget* each : cards) {
        m_grid->removeWidget(each);
        m_grid->addWidget(each, index / columns, index % columns);
        ++index;
    }
    for (int column = 0; column < m_grid->columnCount(); ++column)
        m_grid->setColumnStretch(column, column < columns ? 1 : 0);
}

void ChartsView::plotTimesteps() {
    if (!isVisible())
        return;
    m_timesteps->clearGraphs();
    QCPGraph* early = m_timesteps->addSeries(tr("Early steps"), colour::disabled);
    QCPGraph* recent = m_timesteps->addSeries(tr("Recent steps"), colour::series);
    for (const LossProfile::Point& point : m_chartState->run().review().profile().byTimestep()) {
        early->addData(point.timestep, point.earlyError);
        recent->addData(point.timestep, point.recentError);
    }
    m_timesteps->refresh();
}

void ChartsView::showDifferences() {
    const int rowsInView = std::max(3, window()->height() / 200);
    QStringList headers{tr("Setting"), tr("This run")};
    for (const RunChartsModel::Overlay& overlay : m_chartState->overlays())
        headers << shortName(m_chartState->nameOf(overlay.run->folder));
    m_differences.clear();
    m_differences.setHorizontalHeaderLabels(headers);
    for (const QStringList& texts : settingDifferences(*m_chartState)) {
        QList<QStandardItem*> cells;
        for (const QString& text : texts) {
            cells << cell(text);
            cells.back()->setToolTip(plainTooltip(text));
        }
        m_differences.appendRow(cells);
    }
    const int rows = m_differences.rowCount();
    m_table->header()->setSectionResizeMode(QHeaderView::Stretch);
    m_table->header()->setTextElideMode(Qt::ElideRight);
    m_table->setFixedHeight(m_table->header()->sizeHint().height() +
                            std::min(rows, rowsInView) * m_table->sizeHintForRow(0) + 2);
    m_table->setVisible(rows > 0);
    m_differenceTitle->setText(rows > 0 ? tr("How their settings differ") : tr("These runs have the same settings"));
    m_differenceCard->setVisible(!m_chartState->overlays().empty());
}

} // namespace burnish
