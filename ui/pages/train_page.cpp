#include "ui/pages/train_page.h"

#include "core/text.h"
#include "session/wording.h"
#include "ui/conversions.h"
#include "ui/train/run_charts.h"
#include "ui/train/sample_panel.h"
#include "ui/widgets/parts.h"

#include <QPlainTextEdit>
#include <QProgressBar>

namespace burnish {
namespace {

constexpr const char* noFigure = "–";

QLayout* figure(const QString& title, QLabel* value, const QString& name, int width = 112) {
    value->setObjectName(name);
    value->setMinimumWidth(width); // Wide enough that changing digits move nothing.
    return column({label(title, "quiet"), value}, 0);
}

} // namespace

TrainPage::TrainPage()
    : m_status(label({}, "figure")), m_runName(label({}, "quiet")), m_step(label({}, "figure")),
      m_loss(label({}, "figure")), m_valLoss(label({}, "figure")), m_speed(label({}, "figure")),
      m_timeLeft(label({}, "figure")), m_progress(new QProgressBar), m_verdict(paragraph()), m_charts(new RunCharts),
      m_samples(new SamplePanel(m_review)), m_log(new QPlainTextEdit) {
    m_status->setObjectName("status");
    m_status->setMinimumWidth(1);
    m_runName->setMinimumWidth(1);
    m_progress->setTextVisible(false);
    m_verdict->setObjectName("verdict");
    m_log->setObjectName("log");
    m_log->setAccessibleName(tr("Log"));
    m_log->setReadOnly(true);
    m_log->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_log->document()->setDocumentMargin(0);

    QFrame* overview = card(
        column({row({Grow{column({m_runName, m_status}, 0)}, figure(tr("Step"), m_step, "step", 150),
                     figure(tr("Loss, smoothed"), m_loss, "loss"), figure(tr("Validation loss"), m_valLoss, "valLoss"),
                     figure(tr("Speed"), m_speed, "speed", 124), figure(tr("Time left"), m_timeLeft, "timeLeft", 124)}),
                m_progress, m_verdict},
               10));
    QFrame* logCard = card(column({label(tr("Log"), "heading"), m_log}, 6));
    logCard->setFixedHeight(124);
    QBoxLayout* curve = column({Grow{card(column({m_charts}))}, logCard});

    auto* content = new QWidget;
    content->setLayout(padded(column({overview, Grow{row({Grow{curve, 4}, Grow{card(column({m_samples})), 3}})}})));
    addWidget(emptyView(tr("No run yet"), tr("Choose pictures on the Data page, then press Start.")));
    addWidget(content);
}

void TrainPage::clear() {
    setCurrentIndex(1);
    m_runName->clear();
    setActivity(tr("Starting"));
    for (QLabel* value : {m_step, m_loss, m_valLoss, m_speed, m_timeLeft})
        value->setText(noFigure);
    m_progress->reset();
    restart({.totalSteps = 100});
    m_verdict->setText(tr("Getting ready."));
    m_log->clear();
}

void TrainPage::restart(const RunStarted& start) {
    m_review = RunReview(start);
    m_charts->restart(start, m_review);
    for (const StepMetrics& metrics : start.history)
        addStep(metrics);
    m_samples->restart(start.previews);
    showReview();
}

void TrainPage::addStep(const StepMetrics& metrics) {
    const double evenedLoss = m_review.add(metrics);
    m_charts->addStep(metrics, evenedLoss, m_review);
}

void TrainPage::showReview() {
    m_charts->drawTimesteps(m_review.profile());
    const Verdict& verdict = m_review.verdict();
    const char* look = verdict.advice.empty() ? "quiet" : "warning";
    if (m_verdict->property("look").toString() != look)
        setLook(m_verdict, look);
    m_verdict->setText(toSentence(describe(verdict)).replace("val_loss", tr("the validation loss")));
    if (const std::optional<double> valLoss = m_review.valLoss())
        m_valLoss->setText(toQt(describeLoss(*valLoss)));
}

void TrainPage::follow(const Event& event) {
    std::visit([this](const auto& each) { apply(each); }, event);
}

void TrainPage::setState(RunState state) {
    m_state = state;
    setActivity(m_activity);
}

void TrainPage::setActivity(const QString& activity) {
    m_activity = activity;
    if (m_state == RunState::Paused || (m_state == RunState::Waiting && !m_runName->text().isEmpty()))
        m_status->setText(tr("Paused"));
    else
        m_status->setText(m_state == RunState::Stopping ? tr("Stopping") : activity);
}

void TrainPage::showStep(int64_t step) {
    m_progress->setValue(static_cast<int>(step));
    m_step->setText(tr("%L1 / %L2").arg(step).arg(m_progress->maximum()));
    m_loss->setText(toQt(describeLoss(m_charts->smoothedLoss())));
}

void TrainPage::log(const std::string& line, const QColor& tint) {
    m_log->appendHtml(QString("<span style='white-space: pre-wrap; color: %1'>%2</span>")
                          .arg(tint.name(), toSentence(line).toHtmlEscaped()));
}

void TrainPage::apply(const DeviceChosen& device) {
    log(describe(device));
}

void TrainPage::apply(const StageReached& stage) {
    setActivity(toQt(describe(stage)).replace("val_loss", tr("the validation loss")));
}

void TrainPage::apply(const NoticeGiven& notice) {
    log("Warning: " + notice.message, colour::accent);
}

void TrainPage::apply(const ChangesFound& changes) {
    for (const std::string& line : describe(changes))
        log(line);
    setActivity(tr("Waiting for your answer"));
}

void TrainPage::apply(const RunStarted& start) {
    m_runName->setText(toQt(start.folder.filename()));
    m_progress->setRange(0, static_cast<int>(start.totalSteps));
    m_step->setText(tr("0 / %L1").arg(start.totalSteps));
    m_timeLeft->setText(tr("Estimating"));
    restart(start);
    if (!start.history.empty())
        showStep(start.history.back().step);
    log(start.summary);
    setActivity(tr("Training"));
}

void TrainPage::apply(const StepFinished& step) {
    addStep(step.metrics);
    showReview();
    if (const auto warning = m_review.takeWarning())
        apply(NoticeGiven{concat("At step ", step.metrics.step, ". ", describe(*warning))});
    showStep(step.metrics.step);
    if (step.forecast) {
        m_speed->setText(toQt(describeSpeed(*step.forecast)));
        m_timeLeft->setText(toQt(formatDuration(step.forecast->secondsLeft)));
    }
    setActivity(tr("Training"));
}

void TrainPage::apply(const SampleReady& sample) {
    m_samples->showSample(sample);
    m_charts->addScores(sample);
    setActivity(tr("Training"));
}

void TrainPage::apply(const CheckpointSaved& checkpoint) {
    log(describe(checkpoint));
    setActivity(tr("Training"));
}

void TrainPage::apply(const SaveFailed& failed) {
    log(concat("Step ", failed.step, " could not be saved. ", failed.error.problem()), colour::danger);
}

void TrainPage::apply(const RunMoved& move) {
    m_runName->setText(toQt(move.folder.filename()));
    log(describe(move));
}

void TrainPage::apply(const RunEnded& ending) {
    m_timeLeft->setText(noFigure);
    setActivity(toQt(describe(ending)));
}

void TrainPage::apply(const RunFailed& failed) {
    m_timeLeft->setText(noFigure);
    log(concat("Error: ", failed.error.withRemedy()), colour::danger);
    m_verdict->setText(tr("The run has failed."));
    setActivity(tr("Failed"));
}

} // namespace burnish
