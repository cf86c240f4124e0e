#include "runs/health_monitor.h"

#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace burnish {
namespace {

constexpr int64_t blockSteps = 10;
constexpr size_t blockExamples = 48;
constexpr double overfitMargin = 1.02;
constexpr double leastProgress = 0.998;
constexpr int64_t leastStallSteps = 50;
constexpr double wreckedLoss = 0.5;
constexpr const char* divergenceAdvice = "Start again, or resume an earlier checkpoint if there is one, with a tenth "
                                         "of the `lr` or a longer `schedule.warmup`.";

// A model that knows nothing scores about 1, and a sound one under 0.2. Small losses jump about in healthy runs.
bool hasBlownUp(double lowest, double now) {
    return !std::isfinite(now) || now > std::max(2 * lowest, 0.3) || now > std::max(5 * lowest, 0.1);
}

std::string percentBetween(double from, double to) {
    const double percent = 100 * std::abs(to / from - 1);
    return formatFixed(percent, percent < 10 ? 1 : 0) + " %";
}

} // namespace

HealthMonitor::HealthMonitor(std::optional<double> firstValLoss, bool heldOut) : m_heldOut(heldOut) {
    if (firstValLoss && std::isfinite(*firstValLoss))
        m_readings.push_back({0, *firstValLoss, NAN});
}

bool HealthMonitor::add(const StepMetrics& metrics, double evenedLoss) {
    if (metrics.newData)
        *this = HealthMonitor(std::nullopt, m_heldOut);
    if (metrics.learningRate > m_peakRate)
        std::tie(m_peakRate, m_peakStep) = std::pair(metrics.learningRate, metrics.step);
    if (std::isfinite(evenedLoss))
        for (Block* block : {&m_block, &m_sinceReading})
            *block = {block->sum + evenedLoss, block->steps + 1, block->examples + metrics.examples.size()};

    const bool blockIsWhole = m_block.steps >= blockSteps && m_block.examples >= blockExamples;
    if (blockIsWhole) {
        const double level = std::exchange(m_block, {}).mean();
        m_level = level;
        m_lowestLevel = std::min(level, m_lowestLevel.value_or(level));
    }
    if (const auto& validation = metrics.validation) {
        const double loss = std::isnan(validation->loss) ? INFINITY : validation->loss;
        m_readings.push_back({metrics.step, loss, std::exchange(m_sinceReading, {}).mean()});
    }
    const int64_t faultsBefore = std::exchange(m_faultsInARow, metrics.fault.empty() ? 0 : m_faultsInARow + 1);
    m_lastFault = metrics.fault;
    const bool measured = blockIsWhole || metrics.validation;
    if (measured && !m_divergedStep && findDivergence())
        m_divergedStep = metrics.step;
    return measured || metrics.newData || m_faultsInARow != faultsBefore;
}

std::optional<HealthMonitor::Reading> HealthMonitor::best() const {
    if (m_readings.empty())
        return std::nullopt;
    return std::ranges::min(m_readings, {}, &Reading::loss);
}

std::optional<Verdict> HealthMonitor::findFaults() const {
    if (m_faultsInARow < fatalFaultsInARow)
        return std::nullopt;
    return Verdict{RunHealth::Diverging,
                   concat("The run has diverged, and skipped its last ", m_faultsInARow, " steps: ", m_lastFault, "."),
                   divergenceAdvice};
}

std::optional<Verdict> HealthMonitor::findDivergence() const {
    const auto verdictOn = [](const std::string& measure, double lowest, double now) -> std::optional<Verdict> {
        if (!hasBlownUp(lowest, now))
            return std::nullopt;
        return Verdict{RunHealth::Diverging,
                       concat("The run has diverged: the ", measure,
                              std::isfinite(now)
                                  ? concat(" has risen from ", formatShort(lowest), " to ", formatShort(now), ".")
                                  : " is not finite."),
                       divergenceAdvice};
    };
    // A rise on held-out images alone is overfitting.
    if (const auto lowest = best();
        lowest && (!m_heldOut || std::isinf(m_readings.back().loss) || hasBlownUp(lowest->loss, m_level.value_or(0))))
        if (auto verdict = verdictOn(nameOfValLoss(m_heldOut), lowest->loss, m_readings.back().loss))
            return verdict;
    if (!m_level || !m_lowestLevel)
        return std::nullopt;
    // One that blows up within its first block has only val_loss to be compared with.
    const bool worseThanNothing = *m_level > 1 && !m_readings.empty();
    return verdictOn("loss", worseThanNothing ? std::min(*m_lowestLevel, m_readings.front().loss) : *m_lowestLevel,
                     *m_level);
}

// A model that has blown up falls back to knowing nothing, which can score better than a wrong guess at step 0 did.
std::optional<Verdict> HealthMonitor::findWreck() const {
    const double loss = std::min(m_level.value_or(INFINITY), m_readings.empty() ? INFINITY : m_readings.back().loss);
    if (!m_divergedStep || loss < wreckedLoss)
        return std::nullopt;
    return Verdict{RunHealth::Diverging,
                   concat("The run diverged by step ", *m_divergedStep, " and has not recovered: its loss is still ",
                          formatShort(loss), "."),
                   divergenceAdvice};
}

std::optional<Verdict> HealthMonitor::findOverfitting() const {
    if (!m_heldOut || m_readings.size() < 3)
        return std::nullopt;
    const auto lowest = std::ranges::min_element(m_readings, {}, &Reading::loss);
    const Reading& last = m_readings.back();
    const double trainingThen = (lowest->step == 0 ? lowest[1] : *lowest).trainingLoss;
    if (std::min(last.loss, m_readings.end()[-2].loss) < overfitMargin * lowest->loss ||
        !(last.trainingLoss < trainingThen))
        return std::nullopt;
    return Verdict{RunHealth::Overfitting,
                   concat("The run has overfitted: since step ", lowest->step,
                          " the training loss has fallen, but the validation loss has risen by ",
                          percentBetween(lowest->loss, last.loss), "."),
                   concat(lowest->step > 0 ? "Use the checkpoint that is marked best. " : "",
                          "Next time, train for fewer steps, add images, or lower `lr`.")};
}

// The later half of the run has brought nothing, and a warm-up is not to blame.
std::optional<Verdict> HealthMonitor::findStall() const {
    if (m_readings.empty())
        return std::nullopt;
    const int64_t half = (m_readings.front().step + m_readings.back().step) / 2;
    const auto later = std::ranges::upper_bound(m_readings, half, {}, &Reading::step);
    if (m_readings.end() - later < 2 || half < m_peakStep || m_readings.back().step - half < leastStallSteps)
        return std::nullopt;
    const Reading& before = *std::ranges::min_element(m_readings.begin(), later, {}, &Reading::loss);
    if (std::ranges::min_element(later, m_readings.end(), {}, &Reading::loss)->loss < leastProgress * before.loss)
        return std::nullopt;
    const double first = m_readings.front().loss;
    std::string advice = "It may have learnt all that it can. To go further, resume it with a lower `lr`.";
    if (m_readings.back().loss > first / leastProgress)
        advice = "The model was better before: try a tenth of the `lr`.";
    else if (before.loss > 0.99 * first)
        advice = "It has hardly learnt anything: try at least ten times the `lr`, or match more layers.";
    return Verdict{RunHealth::Stalled,
                   concat("The run has stalled: the ", nameOfValLoss(m_heldOut), " has not improved since step ",
                          before.step, "."),
                   advice};
}

Verdict HealthMonitor::describeProgress() const {
    if (m_readings.size() < 2)
        return {.finding = m_readings.empty() ? "With `validate.every_steps` at 0, only a divergence can be told."
                                              : "There are too few measurements for a verdict."};
    const Reading& first = m_readings.front();
    const double now = m_readings.back().loss;
    const std::string measure =
        concat("the ", nameOfValLoss(m_heldOut), " on the ", m_heldOut ? "held-out" : "training", " images is ");
    const std::string change = concat(measure, percentBetween(first.loss, now), now < first.loss ? " lower" : " higher",
                                      " than at step ", first.step, ".");
    if (now < leastProgress * first.loss)
        return {RunHealth::Learning, "The run has made progress: " + change};
    if (now > first.loss / leastProgress)
        return {.finding = "The run has lost ground: " + change};
    return {.finding = concat("There is no progress: ", measure, "as it was at step ", first.step, ".")};
}

Verdict HealthMonitor::verdict() const {
    for (const auto find : {&HealthMonitor::findFaults, &HealthMonitor::findDivergence, &HealthMonitor::findWreck,
                            &HealthMonitor::findOverfitting, &HealthMonitor::findStall})
        if (const std::optional<Verdict> trouble = (this->*find)())
            return *trouble;
    return describeProgress();
}

} // namespace burnish
