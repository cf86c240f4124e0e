#pragma once

#include "ui/data/caption_writer.h"

#include <QFrame>

class QLabel;
class QProgressBar;
class QPushButton;

namespace burnish {

// The progress of a captioning job, and then its outcome.
class CaptionStatus : public QFrame {
    Q_OBJECT

public:
    explicit CaptionStatus(CaptionWriter& writer);

signals:
    void reviewRequested();
    void undoRequested();
    // To take up the job again, with this model if one is offered.
    void resumeRequested(const std::string& offeredModel);

private:
    void showProgress(const StageReached& stage, std::optional<double> secondsLeft);
    void showOutcome(const CaptionWriter::Outcome& outcome);

    QLabel* m_text;
    QProgressBar* m_progress;
    QPushButton* m_cancel;
    QPushButton* m_details;
    QPushButton* m_undo;
    QPushButton* m_review;
    QPushButton* m_again;
    QPushButton* m_dismiss;
    CaptionWriter::Outcome m_outcome;
};

} // namespace burnish
