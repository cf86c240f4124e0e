#include "ui/train/run_status_card.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/charts/chart_text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

#include <QProgressBar>

#include <QDir>

namespace burnish {

RunStatusCard::RunStatusCard(RunViewModel& run, const RunLibrary& library)
    : m_run(&run), m_library(&library), m_name(named(elidedLabel("quiet", Qt::ElideMiddle), "runName")),
      m_status(named(elidedLabel("figure", Qt::ElideRight), "status")), m_step(label({}, "figure")),
      m_loss(label({}, "figure")), m_valLoss(label({}, "figure")), m_speed(label({}, "figure")),
      m_timeLeft(label({}, "figure")), m_progress(progressBar(tr("Progress"))),
      m_verdict(named(paragraph(), "verdict")), m_recommendation(named(paragraph(), "recommendation")),
      m_place(named(elidedLabel("quiet", Qt::ElideMiddle), "resultPlace")) {
    const auto reveal = [this] {
        if (const std::optional<Error> error = openFolder(m_resultFile.parent_path()))
            emit failed(*error);
    };
    m_result = widgetWithLayout(column(
        {m_recommendation, row({Grow{m_place}, choiceButton({tr("Open folder"), "revealResult", reveal}, "link")})},
        2));
    m_result->hide();
    QLayout* valLoss = titledValue({}, m_valLoss, "valLoss");
    m_valLossTitle = qobject_cast<QLabel*>(valLoss->itemAt(0)->widget());
    m_valLossTitle->setObjectName("valLossTitle");
    setStyleClass(this, "card");
    setLayout(padded(column({row({Grow{column({m_name, m_status}, 0)}, titledValue(tr("Step"), m_step, "step", 170),
                                  titledValue(tr("Loss, smoothed"), m_loss, "loss"), valLoss,
                                  titledValue(tr("Speed"), m_speed, "speed", 124),
                                  titledValue(tr("Time left"), m_timeLeft, "timeLeft", 124)}),
                             m_progress, column({m_verdict, m_result}, 2)},
                            8),
                     16, 10));

    connect(&run, &RunViewModel::progressChanged, this, [this] { m_redraw.startIfIdle(); });
    connect(&library, &RunLibrary::listed, this, &RunStatusCard::showFigures);
    connect(&run, &RunViewModel::statusChanged, this, &RunStatusCard::showFigures);
    connect(&run, &RunViewModel::listed, this,
            &RunStatusCard::showFigures); // It brings the recipe, which names the model.
    connect(&run.chartState(), &RunChartsModel::settingsChanged, this, &RunStatusCard::showFigures);
}

void RunStatusCard::showFigures() {
    const QString none = "–";
    const RunHistory& history = m_run->history();
    const QString name = m_library->nameOf(history.folder);
    m_name->setText(history.recipe ? toQt(fs::path(history.recipe->model.base).filename()) + " · " + name : name);
    m_status->setText(m_run->status());
    m_progress->setRange(0, static_cast<int>(history.totalSteps()));
    m_progress->setValue(static_cast<int>(history.lastStep()));
    m_step->setText(m_run->hasStarted() ? tr("%L1 / %L2").arg(history.lastStep()).arg(history.totalSteps()) : none);

    const std::vector<ChartLine> lines = m_run->chartState().lines(Metric::Loss);
    const bool hasLoss = history.lastStep() > 0 && !lines.front().values().empty();
    m_loss->setText(hasLoss ? toQt(describeLoss(lines.front().values().back())) : none);
    const std::optional<double> valLoss = history.review().valLoss();
    m_valLossTitle->setText(ChartText::of(Metric::ValLoss, history.holdsOut()).title);
    m_valLoss->setAccessibleDescription(m_valLossTitle->text());
    m_valLoss->setText(valLoss ? toQt(describeLoss(*valLoss)) : none);

    const std::optional<EtaEstimate>& forecast = m_run->forecast();
    m_speed->setText(forecast ? toQt(describeSpeed(*forecast)) : none);
    if (m_run->hasEnded() || !m_run->hasStarted())
        m_timeLeft->setText(none);
    else
        m_timeLeft->setText(forecast ? toQt(formatDuration(forecast->secondsLeft)) : tr("Estimating"));
    showVerdict();
    showResult();
}

void RunStatusCard::showResult() {
    const CheckpointSummary* result = m_run->hasEnded() ? m_library->resultOf(m_run->history().folder) : nullptr;
    m_result->setVisible(result != nullptr);
    if (result == nullptr)
        return;
    m_recommendation->setText(toSentence(describe(Recommendation{result->step, result->recommendation})));
    m_recommendation->setVisible(!result->recommendation.empty());
    m_resultFile = result->exportFile.empty() ? result->folder : result->exportFile;
    QString sentence = tr("Its checkpoint is %1");
    if (!result->exportFile.empty())
        sentence = result->rank > 0 ? tr("Its LoRA is %1") : tr("Its embedding is %1");
    const fs::path home = toPath(QDir::homePath());
    m_place->setText(sentence.arg(isInside(m_resultFile, home) ? "~/" + toQt(m_resultFile.lexically_relative(home))
                                                               : toQt(m_resultFile)));
    m_place->setToolTip(plainTooltip(toQt(m_resultFile)));
}

void RunStatusCard::showVerdict() {
    const HealthVerdict& verdict = m_run->history().review().verdict();
    setStyleClass(m_verdict, verdict.advice.empty() && !m_run->failure() ? "quiet" : "warning");
    if (m_run->isOutOfReach())
        m_verdict->setText(tr("This is what has come home so far."));
    else if (m_run->failure())
        m_verdict->setText(m_run->history().lastStep() == 0 ? tr("Nothing was trained. The log says why.")
                                                            : tr("It ended early. The log says why."));
    else if (m_run->hasStarted())
        m_verdict->setText(toSentence(describe(verdict)));
    else
        m_verdict->setText(m_run->hasEnded() ? tr("Nothing was trained.") : tr("Getting ready."));
}

} // namespace burnish
