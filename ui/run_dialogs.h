#pragma once

#include "ui/background_job.h"
#include "ui/run_controller.h"
#include "ui/run_setup.h"

#include <QPointer>

class QDialog;
namespace burnish {

class ErrorBanner;

// The dialogs and banners of a run: resuming, a failed save, errors, and closing the window while it trains.
class RunDialogs : public QObject {
    Q_OBJECT

public:
    // `program` is Burnish itself, for training in the background. Questions get a banner of their own, which no other
    // message can replace.
    RunDialogs(QWidget& window, RunController& controller, ErrorBanner& errors, ErrorBanner& questions,
               fs::path program);

    // Shows an error and returns false if the window is training.
    bool requireIdle();
    // If there are edits, asks whether to apply them to this run.
    void resume(const fs::path& from, const SetupEdits& edits);
    void resumeWithChanges(const fs::path& from);

    // False if the window must stay open for now. It closes once the run is saved, unless the user cancels.
    // `pendingMachine` is one that the window has yet to shut down.
    bool mayClose(const std::string& pendingMachine);
    void stopAndClose();

signals:
    void setupRequested();
    void installRequested(); // On the machine that was to train.

private:
    enum class Closing : std::uint8_t { No, AfterStop, AfterDetach, Unconditionally };

    void handleEvent(const Event& event);
    void reviewChanges(const ResumeChangesFound& changes);
    void showSaveFailure(const SaveFailed& failed);
    void askToGiveUp(Closing closing);
    void askToStopSending();
    bool mayLeaveRemoteRuns(const std::string& pendingMachine);
    void showRunError(const Error& error);
    void showRefusedRun();
    void reopenResumeDialog(const fs::path& from);
    void start(const TrainRequest& request);
    void closeIfAsked(RunState state);
    void continueDetached(const fs::path& run);

    QWidget* m_window;
    RunController* m_controller;
    ErrorBanner* m_errors;
    ErrorBanner* m_questions;
    fs::path m_program;
    BackgroundJob m_reading;
    QPointer<QDialog> m_resumeDialog; // Null if the last resume had no dialog.
    QPointer<QDialog> m_changesDialog;
    QPointer<QDialog> m_closeQuestion;
    std::vector<SettingChange> m_confirmedChanges; // The user has just been asked about these.
    fs::path m_resuming;                           // The run or checkpoint that the user has resumed, until it starts.
    bool m_showsRefusedRun = false;
    Closing m_closing = Closing::No;
    bool m_finished = false;
};

} // namespace burnish
