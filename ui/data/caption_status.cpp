#include "ui/data/caption_status.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"

namespace burnish {
namespace {

std::string offeredModelOf(const std::optional<Error>& error) {
    return error && error->wanted().contains("model") ? error->wanted().at("model") : "";
}

} // namespace

CaptionStatus::CaptionStatus(CaptionWriter& writer)
    : m_text(named(paragraph(), "captionStatus")), m_progress(progressBar(tr("Captions"))),
      m_cancel(button({}, "cancelCaptions")), m_details(button(tr("Show why"), "captionFailures")),
      m_undo(button(tr("Undo"), "undoCaptions")), m_review(button(tr("Review"), "reviewCaptions")),
      m_again(button({}, "captionAgain")), m_dismiss(button(tr("Dismiss"), "dismissCaptions")) {
    setStyleClass(this, "notice");
    setLayout(padded(
        row({Grow{column({m_text, m_progress}, 6)}, m_cancel, m_details, m_undo, m_review, m_again, m_dismiss}, 8), 12,
        8));
    hide();

    connect(&writer, &CaptionWriter::started, this, [this] {
        for (QPushButton* each : {m_details, m_undo, m_review, m_again, m_dismiss})
            each->hide();
        m_cancel->setText(tr("Cancel"));
        m_cancel->setEnabled(true);
        showProgress({}, {});
        for (QWidget* each : std::initializer_list<QWidget*>{m_cancel, m_progress, this})
            each->show();
    });
    connect(&writer, &CaptionWriter::progressed, this, &CaptionStatus::showProgress);
    connect(&writer, &CaptionWriter::ended, this, &CaptionStatus::showOutcome);
    connect(m_cancel, &QPushButton::clicked, this, [this, &writer] {
        m_cancel->setText(tr("Stopping…"));
        m_cancel->setEnabled(false);
        writer.stop();
    });
    connect(m_dismiss, &QPushButton::clicked, this, &QWidget::hide);
    m_undo->setToolTip(tr("Take back this job's captions, but for those that you have corrected"));
    connect(m_undo, &QPushButton::clicked, this, &QWidget::hide);
    connect(m_undo, &QPushButton::clicked, this, &CaptionStatus::undoRequested);
    connect(m_review, &QPushButton::clicked, this, &CaptionStatus::reviewRequested);
    connect(m_again, &QPushButton::clicked, this, [this] { emit resumeRequested(offeredModelOf(m_outcome.error)); });
    connect(m_details, &QPushButton::clicked, this, [this] {
        QPlainTextEdit* list = readOnlyText(tr("Reasons"), "reasons", "text");
        for (const Notice& warning : m_outcome.warnings)
            list->appendPlainText(toSentence(describe(warning)) + "\n");
        list->moveCursor(QTextCursor::Start);
        infoDialog(this, tr("Images that got no caption"), column({list}))->open();
    });
}

void CaptionStatus::showProgress(const StageReached& stage, std::optional<double> secondsLeft) {
    m_progress->setRange(0, static_cast<int>(stage.total));
    m_progress->setValue(static_cast<int>(stage.done));
    QString text = stage.activity.empty() ? tr("Opening the model") : toQt(describe(stage));
    if (secondsLeft)
        text += tr(", about %1 left").arg(toQt(formatDuration(*secondsLeft)));
    m_text->setText(text);
}

void CaptionStatus::showOutcome(const CaptionWriter::Outcome& outcome) {
    m_outcome = outcome;
    QStringList sentences;
    if (outcome.wasStopped)
        sentences << tr("Stopped.");
    if (outcome.written > 0 || !outcome.error)
        sentences << tr("Wrote %1.").arg(toQt(counted(outcome.written, "caption")));
    if (outcome.writtenEarlier > 0)
        sentences << tr("This job had written %L1 before it was stopped.").arg(outcome.writtenEarlier);
    if (!outcome.warnings.empty())
        sentences << tr("%1 got none.").arg(toQt(counted(std::ssize(outcome.warnings), "image")));
    if (outcome.error)
        sentences << toSentence(outcome.error->withRemedy());
    else if (outcome.written > 0 && !outcome.wasStopped)
        sentences << tr("A model makes mistakes, so look them over.");
    m_text->setText(sentences.join(' '));
    m_progress->hide();
    m_cancel->hide();
    m_details->setVisible(!outcome.warnings.empty());
    m_undo->setVisible(outcome.written > 0);
    m_review->setVisible(outcome.written > 0);
    m_again->setVisible(outcome.wasStopped || outcome.error);
    if (outcome.wasStopped)
        m_again->setText(tr("Go on…"));
    else
        m_again->setText(offeredModelOf(outcome.error).empty() ? tr("Try again…") : tr("Use SmolVLM…"));
    m_dismiss->show();
}

} // namespace burnish
