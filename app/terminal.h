#pragma once

#include "session/run_review.h"

#include <chrono>

namespace burnish {

void printError(const Error& error);
void printWarning(const std::string& message);
void printNotice(const Notice& notice);

// Shows events on standard error: with a progress bar on a terminal, and as occasional lines in a log.
class Terminal {
public:
    Terminal();
    ~Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;

    void show(const Event& event);
    void print(const std::string& line);
    void printResult(const std::string& line); // To standard output.

private:
    void apply(const DeviceChosen& device);
    void apply(const StageReached& stage);
    void apply(const NoticeGiven& given);
    void apply(const ResumeChangesFound& changes);
    void apply(const RunStarted& start);
    void apply(const StepFinished& step);
    void apply(const PromptAdded& added);
    void apply(const CheckpointSaved& checkpoint);
    void apply(const SaveFailed& failed);
    void apply(const RunMoved& move);
    void apply(const RunDetached& detached);
    void apply(const RunEnded& ending);
    void apply(const SampleReady& sample);
    void apply(const RunPaused&) { print("Paused from a window."); }
    void apply(const RunContinued&) { print("Continuing."); }
    void apply(const RunFailed&) {} // Reported once, by main().

    void showProgress(int64_t done, int64_t total, const std::string& text);
    void clearProgress() const;

    bool m_interactive;
    RunFolder m_run;
    int64_t m_totalSteps = 0;
    RunReview m_review;
    ScoreHistory m_scores;
    bool m_hasTrained = false;
    std::optional<int> m_saveErrno; // Each cause is said once, however often the save is tried.
    std::chrono::steady_clock::time_point m_lastLogged = std::chrono::steady_clock::now();
};

} // namespace burnish
