#include "runs/health_monitor.h"

#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace burnish {
namespace {

constexpr int64_t windowSteps = 10;
constexpr size_t windowExamples = 48;
constexpr double overfitMargin = 1.02;
constexpr double progressRatio = 0.998;
constexpr int64_t minStallSteps = 50;
constexpr double collapsedLoss = 0.5;
constexpr const char* divergenceAdvice = "Start again, or resume an earlier checkpoint if there is one, with a tenth "
                                         "of the `lr` or a longer `schedule.warmup`.";

// An untrained model's loss is about 1, and a healthy one's under 0.2. Small losses are noisy in healthy runs.
bool hasDiverged(double lowest, double now) {
    return !std::isfinite(now) || now > std::max(2 * lowest, 0.3) || now > std::max(5 * lowest, 0.1);
}

std::string percentBetween(double from, double to) {
    const double percent = 100 * std::abs(to / from - 1);
    return formatFixed(percent, percent < 10 ? 1 : 0) + " %";
}

} // namespace

HealthMonitor::HealthMonitor(std::optional<double> firstValLoss, bool heldOut) : m_heldOut(heldOut) {
    if (firstValLoss && std::isfinite(*firstValLoss))
        m_validations.push_back({0, *firstValLoss, NAN});
}

bool HealthMonitor::add(const StepMetrics& metrics, double normalisedLoss) {
    if (metrics.newData)
        *this = HealthMonitor(std::nullopt, m_heldOut);
    if (metrics.learningRate > m_peakLr)
        std::tie(m_peakLr, m_peakStep) = std::pair(metrics.learningRate, metrics.step);
    if (std::isfinite(normalisedLoss))
        for (LossWindow* window : {&m_window, &m_sinceValidation})
            *window = {window->sum + normalisedLoss, window->steps + 1, window->examples + metrics.examples.size()};

    const bool windowIsFull = m_window.steps >= windowSteps && m_window.examples >= windowExamples;
    if (windowIsFull) {
        const double meanLoss = std::exchange(m_window, {}).mean();
        m_windowLoss = meanLoss;
        m_lowestWindowLoss = std::min(meanLoss, m_lowestWindowLoss.value_or(meanLoss));
    }
    if (const auto& validation = metrics.validation) {
        const double loss = std::isnan(validation->loss) ? INFINITY : validation->loss;
        m_validations.push_back({metrics.step, loss, std::exchange(m_sinceValidation, {}).mean()});
    }
    const int64_t faultsBefore =
        std::exchange(m_consecutiveFaults, metrics.fault.empty() ? 0 : m_consecutiveFaults + 1);
    m_lastFault = metrics.fault;
    const bool measured = windowIsFull || metrics.validation;
    if (measured && !m_divergedStep && findDivergence())
        m_divergedStep = metrics.step;
    return measured || metrics.newData || m_consecutiveFaults != faultsBefore;
}

std::optional<HealthMonitor::Reading> HealthMonitor::best() const {
    if (m_validations.empty())
        return std::nullopt;
    return std::ranges::min(m_validations, {}, &Reading::loss);
}

std::optional<HealthVerdict> HealthMonitor::findFaults() const {
    if (m_consecutiveFaults < maxConsecutiveFaults)
        return std::nullopt;
    return HealthVerdict{
        RunHealth::Diverging,
        concat("The run has diverged, and skipped its last ", m_consecutiveFaults, " steps: ", m_lastFault, "."),
        divergenceAdvice};
}

std::optional<HealthVerdict> HealthMonitor::findDivergence() const {
    const auto verdictOn = [](const std::string& measure, double lowest, double now) -> std::optional<HealthVerdict> {
        if (!hasDiverged(lowest, now))
            return std::nullopt;
        return HealthVerdict{RunHealth::Diverging,
                             concat("The run has diverged: the ", measure,
                                    std::isfinite(now)
                                        ? concat(" has risen from ", formatShort(lowest), " to ", formatShort(now), ".")
                                        : " is not finite."),
                             divergenceAdvice};
    };
    // A rise on held-out images alone is overfitting.
    if (const auto lowest = best(); lowest && (!m_heldOut || std::isinf(m_validations.back().loss) ||
                                               hasDiverged(lowest->loss, m_windowLoss.value_or(0))))
        if (auto verdict = verdictOn(nameOfValLoss(m_heldOut), lowest->loss, m_validations.back().loss))
            return verdict;
    if (!m_windowLoss || !m_lowestWindowLoss)
        return std::nullopt;
    // A run that diverges within its first window can only be compared with val_loss.
    const bool worseThanNothing = *m_windowLoss > 1 && !m_validations.empty();
    return verdictOn("loss",
                     worseThanNothing ? std::min(*m_lowestWindowLoss, m_validations.front().loss) : *m_lowestWindowLoss,
                     *m_windowLoss);
}

// A diverged model collapses to an untrained one's loss, which can be lower than that of step 0.
std::optional<HealthVerdict> HealthMonitor::findCollapse() const {
    const double loss =
        std::min(m_windowLoss.value_or(INFINITY), m_validations.empty() ? INFINITY : m_validations.back().loss);
    if (!m_divergedStep || loss < collapsedLoss)
        return std::nullopt;
    return HealthVerdict{RunHealth::Diverging,
                         concat("The run diverged by step ", *m_divergedStep,
                                " and has not recovered: its loss is still ", formatShort(loss), "."),
                         divergenceAdvice};
}

std::optional<HealthVerdict> HealthMonitor::findOverfitting() const {
    if (!m_heldOut || m_validations.size() < 3)
        return std::nullopt;
    const auto lowest = std::ranges::min_element(m_validations, {}, &Reading::loss);
    const Reading& last = m_validations.back();
    const double trainingThen = (lowest->step == 0 ? lowest[1] : *lowest).trainingLoss;
    if (std::min(last.loss, m_validations.end()[-2].loss) < overfitMargin * lowest->loss ||
        !(last.trainingLoss < trainingThen))
        return std::nullopt;
    return HealthVerdict{RunHealth::Overfitting,
                         concat("The run has overfitted: since step ", lowest->step,
                                " the training loss has fallen, but the validation loss has risen by ",
                                percentBetween(lowest->loss, last.loss), "."),
                         concat(lowest->step > 0 ? "Use the checkpoint that is marked best. " : "",
                                "Next time, train for fewer steps, add images, or lower `lr`.")};
}

// No improvement in the second half of the run, which lies after the warm-up.
std::optional<HealthVerdict> HealthMonitor::findStall() const {
    if (m_validations.empty())
        return std::nullopt;
    const int64_t half = (m_validations.front().step + m_validations.back().step) / 2;
    const auto later = std::ranges::upper_bound(m_validations, half, {}, &Reading::step);
    if (m_validations.end() - later < 2 || half < m_peakStep || m_validations.back().step - half < minStallSteps)
        return std::nullopt;
    const Reading& before = *std::ranges::min_element(m_validations.begin(), later, {}, &Reading::loss);
    if (std::ranges::min_element(later, m_validations.end(), {}, &Reading::loss)->loss < progressRatio * before.loss)
        return std::nullopt;
    const double first = m_validations.front().loss;
    std::string advice = "It may have learnt all that it can. To go further, resume it with a lower `lr`.";
    if (m_validations.back().loss > first / progressRatio)
        advice = "The model was better before: try a tenth of the `lr`.";
    else if (before.loss > 0.99 * first)
        advice = "It has hardly learnt anything: try at least ten times the `lr`, or match more layers.";
    return HealthVerdict{RunHealth::Stalled,
                         concat("The run has stalled: the ", nameOfValLoss(m_heldOut), " has not improved since step ",
                                before.step, "."),
                         advice};
}

HealthVerdict HealthMonitor::describeProgress() const {
    if (m_validations.size() < 2)
        return {.finding = m_validations.empty() ? "With `validate.every_steps` at 0, only divergence can be detected."
                                                 : "There are too few measurements for a verdict."};
    const Reading& first = m_validations.front();
    const double now = m_validations.back().loss;
    const std::string measure =
        concat("the ", nameOfValLoss(m_heldOut), " on the ", m_heldOut ? "held-out" : "training", " images is ");
    const std::string change = concat(measure, percentBetween(first.loss, now), now < first.loss ? " lower" : " higher",
                                      " than at step ", first.step, ".");
    if (now < progressRatio * first.loss)
        return {RunHealth::Learning, "The run has made progress: " + change};
    if (now > first.loss / progressRatio)
        return {.finding = "The run has got worse: " + change};
    return {.finding = concat("There is no progress: ", measure, "as it was at step ", first.step, ".")};
}

HealthVerdict HealthMonitor::verdict() const {
    for (const auto find : {&HealthMonitor::findFaults, &HealthMonitor::findDivergence, &HealthMonitor::findCollapse,
                            &HealthMonitor::findOverfitting, &HealthMonitor::findStall})
        if (const std::optional<HealthVerdict> found = (this->*find)())
            return *found;
    return describeProgress();
}

} // namespace burnish
