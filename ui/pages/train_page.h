#pragma once

#include "session/review.h"
#include "ui/run_controller.h"
#include "ui/theme.h"

#include <QStackedWidget>

class QLabel;
class QPlainTextEdit;
class QProgressBar;

namespace burnish {

class RunCharts;
class SamplePanel;

// One run, shown from its events alone: live ones, or those replayed from its folder.
class TrainPage : public QStackedWidget {
    Q_OBJECT

public:
    TrainPage();

    // Readies the page for another run.
    void clear();
    void follow(const Event& event);
    void setState(RunState state);

private:
    void apply(const DeviceChosen& device);
    void apply(const StageReached& stage);
    void apply(const NoticeGiven& notice);
    void apply(const DamageFound& damage) { apply(NoticeGiven{damage.message}); }
    void apply(const ChangesFound& changes);
    void apply(const RunStarted& start);
    void apply(const StepFinished& step);
    void apply(const SampleReady& sample);
    void apply(const CheckpointSaved& checkpoint);
    void apply(const SaveFailed& failed);
    void apply(const RunMoved& move);
    void apply(const RunPaused&) {} // These two arrive as states.
    void apply(const RunContinued&) {}
    void apply(const RunEnded& ending);
    void apply(const RunFailed& failed);

    void setActivity(const QString& activity);
    void restart(const RunStarted& start);
    void addStep(const StepMetrics& metrics);
    void showStep(int64_t step);
    void showReview();
    void log(const std::string& line, const QColor& tint = colour::quiet);

    RunReview m_review;
    QLabel* m_status;
    QLabel* m_runName;
    QLabel* m_step;
    QLabel* m_loss;
    QLabel* m_valLoss;
    QLabel* m_speed;
    QLabel* m_timeLeft;
    QProgressBar* m_progress;
    QLabel* m_verdict;
    RunCharts* m_charts;
    SamplePanel* m_samples;
    QPlainTextEdit* m_log;
    RunState m_state = RunState::Idle;
    QString m_activity;
};

} // namespace burnish
