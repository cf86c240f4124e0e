#include "ui/setup/plan_card.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/setup/forecast_text.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/plot_style.h"
#include "ui/widgets/series_plot.h"

namespace burnish {
namespace {

class RateTicker : public QCPAxisTicker {
protected:
    QString getTickLabel(double tick, const QLocale&, QChar, int) override { return scientific(tick); }
};

} // namespace

PlanCard::PlanCard(RunSetup& setup, RunForecaster& forecaster, QLayout* tools)
    : m_setup(&setup), m_forecaster(&forecaster), m_steps(label({}, "figure")), m_epochs(label({}, "figure")),
      m_trained(label({}, "figure")), m_size(label({}, "figure")), m_memory(label({}, "figure")),
      m_time(label({}, "figure")), m_summary(paragraph()), m_warnings(paragraph()),
      m_eightBits(checkBox({}, "eightBitMatmuls")), m_lrPlot(new SeriesPlot("plannedRates", {})) {
    m_summary->setObjectName("planWords");
    m_summary->setAlignment(Qt::AlignTop);
    m_warnings->setObjectName("planWarnings");
    setStyleClass(m_warnings, "warning");
    m_warnings->hide();
    m_eightBits->setToolTip(tr("<p>Keeps the frozen weights in int8, and multiplies in int8 too. Layers that this does "
                               "not suit are found before step 1, and stay as they are.</p>"));
    m_eightBits->hide();
    m_lrPlot->setAccessibleName(tr("The learning rate by step"));
    m_lrPlot->setMinimumSize(220, 112);
    m_lrPlot->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Preferred);
    retainSizeWhenHidden(m_lrPlot);
    m_lrPlot->yAxis->setTicker(QSharedPointer<RateTicker>::create());
    m_lrPlot->yAxis->ticker()->setTickCount(2);
    QComboBox* cards = comboBox(tr("What the plan is for"), "planCard", {tr("For your device")});
    for (const int gibibytes : {6, 8, 10, 12, 16, 20, 24, 32, 48, 80, 96})
        cards->addItem(tr("For %1 GiB of VRAM").arg(gibibytes), gibibytes);
    cards->setMaxVisibleItems(cards->count());
    cards->setMinimumWidth(184);
    connect(cards, &QComboBox::activated, this,
            [this, cards] { m_forecaster->setCard(cards->currentData().toULongLong() << 30U); });
    setStyleClass(this, "card");
    setLayout(padded(row({Grow{column({row({titledValue(tr("Steps"), m_steps, "plannedSteps", 64),
                                            titledValue(tr("Epochs"), m_epochs, "plannedEpochs", 64),
                                            titledValue(tr("Trained parameters"), m_trained, "plannedValues", 134),
                                            titledValue(tr("Checkpoints"), m_size, "plannedSize", 140),
                                            titledValue(tr("Memory"), m_memory, "plannedMemory", 138),
                                            titledValue(tr("Time"), m_time, "plannedTime", 104), Grow()}),
                                       Grow{row({Grow{m_summary}, column({cards, Grow()})})},
                                       row({m_eightBits, Grow{m_warnings}}, 16), tools},
                                      6),
                               3},
                          Grow{m_lrPlot, 2}},
                         24),
                     16, 10));
    connect(m_eightBits, &QCheckBox::clicked, this, &PlanCard::switchEightBits);
    connect(&setup, &RunSetup::changed, this, &PlanCard::showPlan);
    connect(&forecaster, &RunForecaster::updated, this, &PlanCard::showPlan);
    followTheme(this, [this] { plotLrCurves(); });
}

bool PlanCard::event(QEvent* event) {
    if (const QEvent::Type type = event->type();
        type == QEvent::Show || type == QEvent::Hide || (type == QEvent::WindowActivate && isVisible())) {
        m_forecaster->setShown(type != QEvent::Hide);
        showPlan();
    }
    return QFrame::event(event);
}

void PlanCard::showPlan() {
    if (!isVisible())
        return;
    showSummary();
    if (m_setup->isChecking())
        return;
    const QString none = "–";
    const ModelPlan& plan = m_setup->plan();
    const std::optional<LengthPlan>& length = m_setup->length();
    const int64_t steps = length ? length->schedule.totalSteps : plan.resolved.recipe.steps;
    m_steps->setText(steps > 0 && !plan.problem ? QString("%L1").arg(steps) : none);
    m_epochs->setText(
        length ? QString("%L1").arg(length->epochs, 0, 'f', length->epochs == std::floor(length->epochs) ? 0 : 1)
               : none);
    m_trained->setText(plan.problem ? none : describeCount(plan.trainedParameters));
    m_trained->setToolTip(QString("%L1").arg(plan.trainedParameters));
    m_size->setText(plan.problem ? none : describeCheckpoints(steps));
    showForecast(steps);
    showEightBitSwitch();
    plotLrCurves();
}

QString PlanCard::describeCheckpoints(int64_t steps) const {
    const std::optional<RunForecast>& forecast = m_forecaster->forecast();
    const QString size = toQt(formatBytes(forecast ? forecast->checkpointBytes : m_setup->plan().checkpointBytes));
    const int64_t items = m_setup->length() ? m_setup->length()->itemsPerEpoch : 0;
    const int64_t count = checkpointsKept(m_setup->plan(), steps, items, m_forecaster->freeDiskBytes());
    return count > 0 ? tr("%L1 × %2").arg(count).arg(size) : size;
}

void PlanCard::showForecast(int64_t steps) {
    for (QLabel* each : {m_memory, m_time}) {
        each->setText("–");
        each->setToolTip({});
    }
    const std::optional<RunForecast>& forecast = m_forecaster->forecast();
    std::vector<std::string> warnings;
    if (const std::optional<LengthPlan>& length = m_setup->length(); forecast && !m_setup->plan().problem)
        warnings = {forecast->lossySavings,
                    describeDiskShortage(m_setup->plan(), steps, length ? length->itemsPerEpoch : 0,
                                         m_forecaster->freeDiskBytes())};
    std::ranges::copy(m_setup->plan().warnings, std::back_inserter(warnings));
    if (const std::optional<LengthPlan>& length = m_setup->length(); length && !length->warnings.empty())
        warnings.push_back(length->warnings.front()); // There may be one for each of many datasets.
    std::erase(warnings, "");
    m_warnings->setText(toSentence(join(warnings, " ")));
    m_warnings->setVisible(!m_warnings->text().isEmpty());
    if (!forecast)
        return;
    m_memory->setText(describeMemoryUse(forecast->peakBytes, forecast->availableBytes));
    m_memory->setToolTip(tr("The forecast of the peak on each device, and the most that the run may take"));
    if (!forecast->time) { // Another card's speed is not known.
        m_time->setToolTip(tr("Only this machine can be timed"));
        return;
    }
    const TimeForecast& time = *forecast->time;
    const int64_t images = std::ranges::count(m_setup->data().images(), false, &DatasetImage::leftOut);
    const double overhead = time.overhead(m_setup->plan().resolved.recipe, steps, images);
    if (steps > 0)
        m_time->setText(describeRoughTime(time.step * static_cast<double>(steps) + overhead));
    m_time->setToolTip(tr("About %1 s a step, and %2 for loading, caching, samples, validation and saving")
                           .arg(toQt(formatShort(time.step)), describeRoughTime(overhead)));
}

void PlanCard::showEightBitSwitch() {
    m_eightBits->setEnabled(!m_setup->isLocked());
    const std::optional<RunForecast>& forecast = m_forecaster->forecast();
    const double speedup = forecast ? forecast->eightBitSpeedup.value_or(0) : 0;
    QString text = tr("8-bit matmuls (lossy)");
    if (speedup > 0)
        text += speedup < 1.05 ? tr(": no faster for this model") : tr(": about %L1× as fast").arg(speedup, 0, 'f', 1);
    m_eightBits->setText(text);
    if (!forecast) // It stays in its place while the next one is on its way.
        return;
    const Matmul chosen = m_setup->choices().recipe().matmul;
    m_eightBits->setChecked((chosen == Matmul::Auto ? forecast->matmul : chosen) != Matmul::Plain);
    m_eightBits->setVisible(chosen != Matmul::Auto || m_eightBits->isChecked() || speedup > 1.1);
}

// Turning it off again undoes what turning it on did.
void PlanCard::switchEightBits(bool isOn) {
    const auto before = std::exchange(m_beforeEightBits, {});
    if (isOn) {
        for (const Setting& setting : m_setup->choices().settings())
            if (setting.key == "matmul" || setting.key == "memory.base")
                m_beforeEightBits[setting.key] = setting.isChosen ? std::optional(setting.text) : std::nullopt;
        m_setup->reset("memory.base");
    }
    m_setup->set("matmul", isOn ? "int8" : "plain");
    for (const auto& [key, text] : isOn ? decltype(before)() : before) {
        if (text)
            m_setup->set(key, *text);
        else
            m_setup->reset(key);
    }
}

void PlanCard::showSummary() {
    const std::optional<Error> problem = m_setup->problem() ? m_setup->problem() : m_forecaster->refusal();
    const std::optional<RunForecast>& forecast = m_forecaster->forecast();
    const int64_t images = std::ranges::count_if(m_setup->data().images(), [](const DatasetImage& each) {
        return !each.leftOut && !each.imageSettings.isRegularisation;
    });
    const QString model =
        tr("%1 (%2)").arg(toQt(fs::path(m_setup->model()).filename()), toQt(m_setup->plan().detected));
    setStyleClass(m_summary, problem ? "invalid" : "quiet");
    const std::vector<Group>& groups = m_setup->choices().recipe().groups;
    if (const auto bare = std::ranges::find_if(
            groups, [](const Group& group) { return group.match.empty() && group.method != methods::embedding(); });
        problem && bare != groups.end())
        m_summary->setText(tr("Tick the layers that group “%1” is to train.").arg(toQt(bare->name)));
    else if (problem && !problem->wanted().empty())
        m_summary->setText(toSentence(problem->problem()) + ' ' + tr("Correct the settings that are marked below."));
    else if (problem)
        m_summary->setText(toSentence(problem->withRemedy()));
    else if (m_setup->data().isScanning())
        m_summary->setText(tr("Checking images…"));
    else if (images == 0)
        m_summary->setText(tr("There are no images to train %1 on yet. Drop a folder on the window.").arg(model));
    else
        m_summary->setText(
            tr("Trains %1 on %2 from %3.").arg(model, toQt(counted(images, "image")), m_setup->dataName()));
    if (const uint64_t bytes = m_setup->plan().exportBytes; !problem && bytes > 0)
        m_summary->setText(m_summary->text() + ' ' +
                           tr("Each checkpoint exports as %1.").arg(toQt(formatBytes(bytes))));
    if (!problem && forecast && !forecast->savings.empty())
        m_summary->setText(m_summary->text() + ' ' + toQt(forecast->savings));
}

void PlanCard::plotLrCurves() {
    constexpr int64_t points = 300;
    m_lrPlot->clearGraphs();
    if (const std::optional<LengthPlan>& length = m_setup->length()) {
        const LrSchedule& schedule = length->schedule;
        std::set<int64_t> steps{std::min(schedule.warmupSteps() + 1, schedule.totalSteps)};
        for (int64_t point = 0; point <= points; ++point)
            steps.insert(1 + (schedule.totalSteps - 1) * point / points);
        for (int index = 0; const Group& group : m_setup->plan().resolved.recipe.groups) {
            const QString name = fontMetrics().elidedText(toQt(group.name), Qt::ElideRight, 80);
            QCPGraph* curve =
                m_lrPlot->addSeries(index == 0 ? tr("Learning rate of %1").arg(name) : name, colour::ofSeries(index));
            if (index++ % 2 == 1) // Groups often share a rate.
                curve->setPen(QPen(curve->pen().color(), 2, Qt::DashLine));
            for (const int64_t step : steps)
                curve->addData(static_cast<double>(step), schedule.rateAt(step, {group}));
        }
        m_lrPlot->setMaxX(static_cast<double>(schedule.totalSteps));
    }
    m_lrPlot->setVisible(m_lrPlot->graphCount() > 0);
    m_lrPlot->refresh();
}

} // namespace burnish
