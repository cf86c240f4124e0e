#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/delayed_call.h"
#include "ui/train/run_view_model.h"

#include <QFrame>

class QLabel;
class QProgressBar;

namespace burnish {

// Above a run's charts: its status, step, loss, speed, ETA and health verdict, and once it has ended, its result.
class RunStatusCard : public QFrame {
    Q_OBJECT

public:
    RunStatusCard(RunViewModel& run, const RunLibrary& library);

signals:
    void failed(const Error& error);

private:
    void showFigures();
    void showVerdict();
    void showResult();

    RunViewModel* m_run;
    const RunLibrary* m_library;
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
    QLabel* m_recommendation;
    QLabel* m_place;
    QWidget* m_result = nullptr;
    fs::path m_resultFile;
    DelayedCall m_redraw{500, [this] { showFigures(); }}; // Digits that change faster cannot be read.
};

} // namespace burnish
