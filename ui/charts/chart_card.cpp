#include "ui/charts/chart_card.h"

#include "ui/charts/chart_csv.h"
#include "ui/charts/chart_legend.h"
#include "ui/charts/chart_text.h"
#include "ui/charts/interactive_step_plot.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

namespace burnish {

ChartCard::ChartCard(RunChartsModel& chartState, Metric metric, const QString& name)
    : m_chartState(&chartState), m_metric(metric), m_reset(button(tr("Reset zoom"), name + "Reset", "chip")),
      m_logarithmic(button(tr("Log y"), name + "Log", "chip")), m_legend(new ChartLegend),
      m_title(elidedLabel("heading", Qt::ElideRight)), m_save(button(tr("Export"), name + "Export", "chip")) {
    auto* chart = new InteractiveStepPlot(chartState, metric);
    chart->setObjectName(name);
    m_legend->setObjectName(name + "Legend");
    m_logarithmic->setCheckable(true);
    m_logarithmic->setToolTip(tr("Logarithmic scale"));
    m_save->setMenu(exportMenu());
    m_tools = widgetWithLayout(row({m_reset, m_logarithmic, m_save}, 0));
    setStyleClass(this, "card");
    setLayout(column({row({Grow{m_title}, m_tools}, 4), m_legend, Grow{chart}}, 0));
    layout()->setContentsMargins(16, 8, 8, 4);

    connect(m_reset, &QPushButton::clicked, &chartState, &RunChartsModel::resetZoom);
    connect(m_logarithmic, &QPushButton::clicked, this, [this](bool logarithmic) {
        ChartSettings settings = m_chartState->settings();
        settings.logarithmic[m_metric] = logarithmic;
        m_chartState->setSettings(settings);
    });
    connect(chart, &QCustomPlot::afterReplot, this, &ChartCard::refresh);
    connect(&chartState, &RunChartsModel::cursorMoved, this, &ChartCard::refresh);
    connect(&m_export, &BackgroundJob::failed, this, &ChartCard::failed);
    m_reset->hide();
    showTitle();
}

void ChartCard::showTitle() {
    const auto [title, hint, emptyText] = ChartText::of(m_metric, m_chartState->run().holdsOut());
    if (title == m_title->text())
        return;
    m_title->setText(title);
    m_title->setToolTip(hint);
    m_logarithmic->setAccessibleName(tr("Logarithmic scale of %1").arg(title));
    m_save->setAccessibleName(tr("Export %1").arg(title));
    findChild<InteractiveStepPlot*>()->setAccessibleName(title);
    findChild<InteractiveStepPlot*>()->setAccessibleDescription(hint);
}

QMenu* ChartCard::exportMenu() {
    const auto suggested = [this](const char* ending) {
        return toFileName(toQt(m_chartState->nameOf(m_chartState->run().folder))) + "-" +
               toFileName(m_title->text().toLower()) + ending;
    };
    auto* menu = new QMenu(this);
    menu->addAction(tr("As an &image (PNG)…"), this, [=, this] {
        askForFile(this, tr("Export the chart"), tr("Images (*.png)"), suggested(".png"),
                   [this](const fs::path& file) { exportImage(file); });
    });
    menu->addAction(tr("As a &table (CSV)…"), this, [=, this] {
        askForFile(this, tr("Export the chart's values"), tr("Tables (*.csv)"), suggested(".csv"),
                   [this](const fs::path& file) {
                       m_export.perform([file, csv = csvOf(*m_chartState, m_metric)] { writeDurably(file, csv()); });
                   });
    });
    return menu;
}

void ChartCard::exportImage(const fs::path& file) {
    constexpr double density = 2;
    auto* chart = findChild<InteractiveStepPlot*>();
    QImage image(size() * density, QImage::Format_RGB32);
    image.setDevicePixelRatio(density);
    image.fill(colour::surface);
    render(&image, {}, QRegion(rect()) - m_tools->geometry() - chart->geometry(), DrawChildren);
    chart->renderTo(image, chart->pos());
    m_export.perform([file, image] { savePng(file, image); });
}

void ChartCard::refresh() {
    if (!isVisible())
        return;
    showTitle();
    m_reset->setVisible(m_chartState->isZoomed());
    m_logarithmic->setChecked(m_chartState->isLogarithmic(m_metric));
    m_legend->showReadings(m_chartState->readings(m_metric));
}

} // namespace burnish
