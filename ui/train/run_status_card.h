#pragma once

#include "ui/delayed_call.h"
#include "ui/train/run_view_model.h"

#include <QFrame>

class QLabel;
class QProgressBar;

namespace burnish {

// Above a run's charts: its status, step, loss, speed, ETA and health verdict.
class RunStatusCard : public QFrame {
    Q_OBJECT

public:
    explicit RunStatusCard(RunViewModel& run);

private:
    void showFigures();
    void showVerdict();

    RunViewModel* m_run;
    QLabel* m_name;
    QLabel* m_status;
    QLabel* m_step;
    QLabel* m_loss;
    QLabel* m_valLoss;
    QLabel* m_valLossTitle = nullptr;
    QLabel* m_speed;
    QLabel* m_timeLeft;
    QProgressBar* m_progress;
    QLabel* m_verdict;
    DelayedCall m_redraw{500, [this] { showFigures(); }}; // Digits that change faster cannot be read.
};

} // namespace burnish
