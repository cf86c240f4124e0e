#include "ui/run_dialogs.h"

#include "core/text.h"
#include "remote/machine.h"
#include "session/display_text.h"
#include "session/setup_queries.h"
#include "ui/detached_trainer.h"
#include "ui/dialogs/dialog.h"
#include "ui/dialogs/resume_changes_dialog.h"
#include "ui/dialogs/resume_dialog.h"
#include "ui/widgets/error_banner.h"
#include "ui/widgets/file_dialogs.h"

namespace burnish {
namespace {

// For a frozen adapter that cannot be fetched, whose remedy ends in a line for the command line.
Error withSetupRemedy(const Error& error) {
    return failure(error.problem(),
                   concat(split(error.remedy(), '\n').front(),
                          " Or, on the Set up page, choose your copy with Download, or press Go without."))
        .about({"model.adapters"});
}

} // namespace

RunDialogs::RunDialogs(QWidget& window, RunController& controller, ErrorBanner& errors, ErrorBanner& questions,
                       fs::path program)
    : m_window(&window), m_controller(&controller), m_errors(&errors), m_questions(&questions),
      m_program(std::move(program)) {
    connect(&controller, &RunController::eventReceived, this, &RunDialogs::handleEvent);
    connect(&controller, &RunController::stateChanged, this, &RunDialogs::closeIfAsked);
    connect(&controller, &RunController::stateChanged, &questions, [&questions](RunState state) {
        if (state != RunState::Waiting)
            questions.hide();
    });
    connect(&controller, &RunController::sessionStarted, this, [this] {
        m_resuming.clear();
        m_showsRefusedRun = false;
    });
    connect(&m_reading, &BackgroundJob::failed, &errors, &ErrorBanner::showError);
}

bool RunDialogs::requireIdle() {
    if (m_controller->isTraining())
        m_errors->showError(badInput("This window is training a run.", "Stop it first, or wait for it to finish."));
    return !m_controller->isTraining();
}

void RunDialogs::start(const TrainRequest& request) {
    m_confirmedChanges.clear();
    if (!requireIdle())
        return;
    m_controller->start(request);
    m_resuming = request.from;
}

void RunDialogs::resume(const fs::path& from, const SetupEdits& edits) {
    delete m_resumeDialog;
    if (edits.changes.empty()) {
        start({.from = from});
        return;
    }
    QLabel* list =
        named(paragraph(toSentence(join(describe(ResumeChangesFound{.settings = edits.changes}), "\n"))), "setupEdits");
    choiceDialog(m_window, tr("The settings have changed since this run began"), column({list}),
                 {{tr("Resume without them"), "resumeUnchanged", [=, this] { start({.from = from}); }},
                  {tr("Resume with these changes"), "resumeChanged",
                   [=, this] {
                       start({.draft = edits.draft, .from = from});
                       m_confirmedChanges = edits.changes;
                   }}})
        ->open();
}

void RunDialogs::reopenResumeDialog(const fs::path& from) {
    if (m_resumeDialog.isNull())
        resumeWithChanges(from);
    else
        m_resumeDialog->open();
}

void RunDialogs::resumeWithChanges(const fs::path& from) {
    if (!requireIdle())
        return;
    m_reading.start(
        [from](const auto&) {
            return std::tuple(storedRecipe(from), isAtLastStep(from),
                              RunFolder::containing(from).value_or(RunFolder{from}).name());
        },
        [this, from](const std::tuple<Recipe, bool, std::string>& stored) {
            const auto& [recipe, isFinished, name] = stored;
            delete m_resumeDialog;
            auto* dialog = new ResumeDialog(m_window, from, toQt(name), recipe, isFinished);
            m_resumeDialog = dialog;
            connect(dialog, &ResumeDialog::chosen, this, &RunDialogs::start);
            dialog->open();
        });
}

void RunDialogs::handleEvent(const Event& event) {
    if (m_showsRefusedRun && m_controller->state() == RunState::Idle) // Its past must not replace the refusal.
        return;
    if (std::holds_alternative<RunStarted>(event) || std::holds_alternative<RunDetached>(event))
        m_resuming.clear();
    else if (const auto* changes = std::get_if<ResumeChangesFound>(&event))
        reviewChanges(*changes);
    else if (const auto* unsaved = std::get_if<SaveFailed>(&event))
        showSaveFailure(*unsaved);
    else if (const auto* failed = std::get_if<RunFailed>(&event))
        showRunError(failed->error);
    else if (const auto* given = std::get_if<NoticeGiven>(&event);
             given != nullptr && std::holds_alternative<notices::DamagedCheckpointSkipped>(given->notice.value()))
        m_errors->showError(badInput(describe(given->notice), "Burnish uses the newest intact checkpoint."));
    else if (const auto* ended = std::get_if<RunEnded>(&event))
        m_finished = ended->ending == Ending::Finished;
    else if (std::holds_alternative<RunContinued>(event) &&
             !m_changesDialog.isNull()) // The trainer has stopped waiting.
        m_changesDialog->accept();
}

void RunDialogs::reviewChanges(const ResumeChangesFound& changes) {
    if (changes.dataEdits.empty() && std::exchange(m_confirmedChanges, {}) == changes.settings) {
        m_controller->answer({});
        return;
    }
    m_changesDialog = resumeChangesDialog(m_window, changes);
    connect(m_changesDialog, &QDialog::finished, this,
            [this](int result) { m_controller->answer({result == QDialog::Accepted}); });
    m_changesDialog->open();
    if (m_closing != Closing::No)
        m_changesDialog->reject();
}

void RunDialogs::showSaveFailure(const SaveFailed& failed) {
    const auto answer = [this](const Answer& given) { m_controller->answer(given); };
    const auto chooseFolder = [this, answer] {
        askForFolder(m_window, tr("Choose where the run continues"),
                     [answer](const fs::path& folder) { answer({true, folder}); });
    };
    std::vector<Choice> choices{{tr("Try again"), "retry", [answer] { answer({}); }}};
    if (!m_controller->isDetached())
        choices.push_back({tr("Save in another folder…"), "elsewhere", chooseFolder});
    choices.push_back({tr("Give up…"), "giveUp", [this] { askToGiveUp(m_closing); }});
    m_questions->ask(failure(concat("Step ", failed.step, " could not be saved. ", failed.error.problem()),
                             "Nothing is lost: training is paused, with its state in memory. " + failed.error.remedy()),
                     choices);
}

void RunDialogs::askToStopSending() {
    m_closeQuestion =
        confirm(m_window, tr("A run is still being sent"),
                tr("It goes on without this window only once it has reached %1. If you close now, it does "
                   "not start, and what has arrived is kept.")
                    .arg(toQt(m_controller->place().machineName())),
                tr("Close anyway"), [this] { stopAndClose(); });
}

void RunDialogs::askToGiveUp(Closing closing) {
    m_closeQuestion =
        confirm(m_window, tr("Give up the checkpoint that cannot be saved?"),
                tr("The run stops, and the steps since its last checkpoint are lost."), tr("Give up"), [this, closing] {
                    m_closing = closing == Closing::No ? Closing::No : Closing::Unconditionally;
                    m_controller->answer({.proceed = false});
                });
}

void RunDialogs::showRunError(const Error& error) {
    if (m_closing != Closing::Unconditionally)
        m_closing = Closing::No; // A failure on closing must be seen.
    std::vector<Choice> offers;
    std::optional<TrainRequest> request = m_controller->request();
    if (error.isAbout(installKey)) {
        offers.push_back({tr("Set up the machine…"), "setUpMachine", [this] { emit installRequested(); }});
    } else if (request && !request->from.empty() && error.isBadInput() && !error.isAbout(machineKey)) {
        if (error.kind() != ErrorKind::Damage)
            offers.push_back(
                {tr("Change settings…"), "amend", [this, from = request->from] { reopenResumeDialog(from); }});
        request->weightsOnly = true;
        if (error.kind() == ErrorKind::Incompatible)
            offers.push_back({tr("New run from these weights"), "fromWeights", [this, request] { start(*request); }});
    }
    if (request && request->from.empty() && error.isAbout("model.adapters") && !error.wanted().empty())
        m_errors->offer(withSetupRemedy(error), {{tr("Open Set up"), "openSetup", [this] { emit setupRequested(); }}});
    else
        m_errors->offer(error, offers);
    if (!m_resuming.empty()) // Once the controller has let go of the session.
        QTimer::singleShot(0, this, &RunDialogs::showRefusedRun);
}

// A refused resume has not touched its run, which is therefore shown again, under the error.
void RunDialogs::showRefusedRun() {
    if (m_resuming.empty() || m_controller->isTraining()) // An offer may have been taken already.
        return;
    m_controller->follow(runFolderOf(m_resuming));
    m_showsRefusedRun = true;
    m_errors->show();
}

// It asks only if a rental would stay on for nothing.
bool RunDialogs::mayLeaveRemoteRuns(const std::string& pendingMachine) {
    const bool isPaused = m_controller->isDetached() && m_controller->state() == RunState::Paused;
    if (m_closing != Closing::No || (!isPaused && pendingMachine.empty()))
        return true;
    if (m_closeQuestion.isNull())
        m_closeQuestion = confirm(
            m_window,
            isPaused ? tr("A run is paused on another machine") : tr("%1 will stay on").arg(toQt(pendingMachine)),
            isPaused ? tr("It stays paused there until you open Burnish again, and its machine stays on.")
                     : tr("The queue goes on there. Its runs come home, and your command shuts the machine down, only "
                          "while Burnish is open."),
            tr("Close anyway"), [this] { stopAndClose(); });
    return false;
}

bool RunDialogs::mayClose(const std::string& pendingMachine) {
    if (!m_controller->isTraining())
        return mayLeaveRemoteRuns(pendingMachine);
    const RunState state = m_controller->state();
    if (m_questions->isVisible()) {
        if (m_closeQuestion.isNull())
            askToGiveUp(Closing::AfterStop);
    } else if (m_controller->isSending() && state == RunState::Running) {
        if (m_closeQuestion.isNull())
            askToStopSending();
    } else if (m_controller->resumableRun().empty() || state == RunState::Stopping || state == RunState::Waiting) {
        if (m_closing == Closing::No)
            stopAndClose();
    } else if (m_closeQuestion.isNull()) {
        const auto keepTraining = [this] {
            m_closing = Closing::AfterDetach;
            m_controller->stop();
            closeIfAsked(m_controller->state());
        };
        m_closeQuestion = choiceDialog(
            m_window, tr("A run is training"),
            column({paragraph(tr("Burnish saves a checkpoint either way. If the run continues in the background, open "
                                 "Burnish again at any time to watch or stop it."))}),
            {{tr("Keep training"), "keepTraining", keepTraining},
             {tr("Save and stop"), "saveAndStop", [this] { stopAndClose(); }}});
        m_closeQuestion->open();
    }
    return false;
}

void RunDialogs::stopAndClose() {
    if (!m_controller->isTraining()) {
        const QScopedValueRollback closing(m_closing, Closing::Unconditionally);
        m_window->close();
        return;
    }
    m_closing = Closing::AfterStop;
    m_controller->stop();
    if (!m_changesDialog.isNull())
        m_changesDialog->reject();
}

void RunDialogs::closeIfAsked(RunState state) {
    if (state != RunState::Idle || m_closing == Closing::No)
        return;
    if (std::exchange(m_closing, Closing::No) == Closing::AfterDetach && !m_finished)
        continueDetached(m_controller->resumableRun());
    else
        m_window->close();
}

// The window waits for the new process, since nobody would see an error at its start otherwise.
void RunDialogs::continueDetached(const fs::path& run) {
    const auto close = [this] { m_window->close(); };
    QDialog* waiting =
        choiceDialog(m_window, tr("Moving the run to the background"),
                     column({paragraph(tr("The run is saved. This window closes once it is training again."))}),
                     {{tr("Close now"), "closeNow", close}});
    auto* job = new BackgroundJob;
    job->setParent(waiting);
    connect(job, &BackgroundJob::failed, m_errors, &ErrorBanner::showError);
    connect(job, &BackgroundJob::failed, waiting, &QDialog::reject);
    try {
        job->start([trainer = startDetachedTrainer(m_program, run),
                    run](const auto& progress) { return waitUntilTraining(trainer, run, progress); },
                   [waiting, close](bool) {
                       waiting->accept();
                       close();
                   });
        waiting->open();
    } catch (const Error& error) {
        emit job->failed(error);
    }
}

} // namespace burnish
