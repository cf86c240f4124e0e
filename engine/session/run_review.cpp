#include "session/run_review.h"

namespace burnish {

RunReview::RunReview(const RunStarted& start)
    : m_dataset(start.dataset), m_healthMonitor(start.firstValLoss, m_dataset->heldOutCount() > 0),
      m_verdict(m_healthMonitor.verdict()), m_valLoss(start.firstValLoss) {
    for (const DatasetImage& image : m_dataset->images)
        m_images.emplace(image.id(), &image);
}

double RunReview::add(const StepMetrics& metrics) {
    const double normalisedLoss = m_profile.add(metrics);
    if (m_healthMonitor.add(metrics, normalisedLoss))
        m_verdict = m_healthMonitor.verdict();
    m_lastStepHadFault = !metrics.fault.empty();
    if (metrics.validation)
        m_valLoss = metrics.validation->loss;
    return normalisedLoss;
}

std::optional<HealthVerdict> RunReview::takeWarning() {
    const bool isNewWarning =
        !m_lastStepHadFault && !m_verdict.advice.empty() && m_warnedOf.insert(m_verdict.health).second;
    return isNewWarning ? std::optional(m_verdict) : std::nullopt;
}

std::vector<RunReview::HardImage> RunReview::hardest(size_t maxCount) const {
    std::vector<HardImage> found;
    for (const auto& [id, ratio] : m_profile.hardest(maxCount))
        if (const auto known = m_images.find(id); known != m_images.end() && ratio > 1.01)
            found.push_back({known->second, ratio});
    return found;
}

} // namespace burnish
