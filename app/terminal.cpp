#include "app/terminal.h"

#include "app/escaped_stream.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "session/display_text.h"

#include <algorithm>
#include <iostream>
#include <utility>

namespace burnish {
namespace {

constexpr std::chrono::seconds logInterval(10);
constexpr int64_t maxBarWidth = 30;

// Bypasses std::cerr, which would escape these control characters.
void redrawLine(const std::string& line) {
    std::fputs(concat("\r", line, "\x1b[K").c_str(), stderr);
}

} // namespace

void printError(const Error& error) {
    std::cerr << "error: " << error.problem() << '\n' << error.remedy() << '\n';
}

void printWarning(const std::string& message) {
    std::cerr << "warning: " << message << '\n';
}

void printNotice(const Notice& notice) {
    if (isWarning(notice))
        printWarning(describe(notice));
    else
        std::cerr << describe(notice) << '\n';
}

Terminal::Terminal() : m_interactive(terminalColumns().has_value()) {}

Terminal::~Terminal() {
    clearProgress();
}

void Terminal::show(const Event& event) {
    std::visit([this](const auto& each) { apply(each); }, event);
}

void Terminal::print(const std::string& line) {
    clearProgress();
    std::cerr << line + "\n";
}

void Terminal::printResult(const std::string& line) {
    clearProgress();
    std::cout << line << '\n' << std::flush;
}

void Terminal::apply(const DeviceChosen& device) {
    print(describe(device));
}

void Terminal::apply(const StageReached& stage) {
    showProgress(stage.done, stage.total, describe(stage));
}

void Terminal::apply(const NoticeGiven& given) {
    clearProgress();
    printNotice(given.notice);
}

void Terminal::apply(const ResumeChangesFound& changes) {
    print(concat("From step ", changes.step, " on, the run differs from its checkpoint:\n  ",
                 join(describe(changes), "\n  ")));
}

void Terminal::apply(const RunStarted& start) {
    m_run = {start.folder};
    m_totalSteps = start.totalSteps;
    m_review = RunReview(start);
    for (const StepMetrics& metrics : start.history)
        m_review.add(metrics);
    m_scores = start.scores;
    print(start.summary);
}

void Terminal::apply(const StepFinished& step) {
    m_hasTrained = true;
    m_review.add(step.metrics);
    if (const auto warning = m_review.takeWarning();
        warning && step.metrics.step < m_totalSteps) // The end has its own.
        print("warning: " + describe(*warning));
    const std::optional<double> valLoss = m_review.valLoss();
    const std::string speed =
        step.forecast ? concat(describeSpeed(*step.forecast), "  ", formatDuration(step.forecast->secondsLeft), " left")
                      : "estimating";
    showProgress(
        step.metrics.step, m_totalSteps,
        concat("step ", step.metrics.step, "/", m_totalSteps, "  loss ", describeLoss(step.metrics.loss),
               valLoss ? (m_review.healthMonitor().holdsOut() ? "  val " : "  fixed ") + describeLoss(*valLoss) : "",
               "  ", speed));
}

void Terminal::apply(const SampleReady& sample) {
    if (sample.scores != Scores())
        m_scores[sample.step][sample.slot] = sample.scores;
}

void Terminal::apply(const PromptAdded& added) {
    print(describe(added));
}

void Terminal::apply(const CheckpointSaved& checkpoint) {
    m_saveErrno.reset();
    print(describe(checkpoint));
}

void Terminal::apply(const SaveFailed& failed) {
    if (std::exchange(m_saveErrno, failed.error.systemCode()) != failed.error.systemCode())
        print(concat("warning: Step ", failed.step, " could not be saved. ", failed.error.problem(), " ",
                     failed.error.remedy(),
                     "\nThe state is kept, and training waits while the save is tried again. Ctrl-C gives up."));
}

void Terminal::apply(const RunMoved& move) {
    m_run = {move.folder};
    print(describe(move));
}

void Terminal::apply(const RunDetached& detached) {
    print(describe(detached) + " `burnish resume` follows it again, and Ctrl-C stops it.");
}

void Terminal::apply(const RunEnded& ending) {
    if (m_hasTrained && (m_review.valLoss() || !m_review.verdict().advice.empty()))
        print((m_review.verdict().advice.empty() ? "" : "warning: ") + describe(m_review.verdict()));
    if (m_hasTrained && m_scores.size() > 1) {
        const Scores last = meanOf(m_scores.rbegin()->second);
        print(concat(titleOf(last), ": ", describe(last), " at step ", m_scores.rbegin()->first, "; ",
                     describe(meanOf(m_scores.begin()->second)), " at step ", m_scores.begin()->first, "."));
    }
    if (const auto recommended = m_hasTrained ? recommendCheckpoint(m_run) : std::nullopt)
        print(describe(*recommended));
    print(describe(ending) + ".");
}

void Terminal::showProgress(int64_t done, int64_t total, const std::string& text) {
    if (!m_interactive) {
        if (const auto now = std::chrono::steady_clock::now(); now - m_lastLogged >= logInterval) {
            m_lastLogged = now;
            print(text);
        }
        return;
    }
    constexpr int64_t textColumns = 72;
    const int64_t columns = terminalColumns().value_or(80) - 1; // A line that wraps cannot be redrawn.
    const int64_t width = std::clamp<int64_t>(columns - textColumns - 3, 0, maxBarWidth);
    const int64_t filled = total > 0 ? width * done / total : 0;
    const std::string bar =
        width > 0 ? concat("[", std::string(filled, '#'), std::string(width - filled, '.'), "] ") : "";
    redrawLine(escapeControls(bar + text).substr(0, columns));
}

void Terminal::clearProgress() const {
    if (m_interactive)
        redrawLine("");
}

} // namespace burnish
