#include "session/review.h"

namespace burnish {

RunReview::RunReview(const RunStarted& start)
    : m_dataset(start.dataset), m_judge(start.firstValLoss, m_dataset->heldOutCount() > 0),
      m_verdict(m_judge.verdict()), m_valLoss(start.firstValLoss) {
    for (const DatasetPicture& picture : m_dataset->pictures)
        m_pictures.emplace(picture.id(), &picture);
}

double RunReview::add(const StepMetrics& metrics) {
    const double evened = m_profile.add(metrics);
    if (m_judge.add(metrics, evened))
        m_verdict = m_judge.verdict();
    m_lastStepHadFault = !metrics.fault.empty();
    if (metrics.validation)
        m_valLoss = metrics.validation->loss;
    return evened;
}

std::optional<Verdict> RunReview::takeWarning() {
    const bool isNews = !m_lastStepHadFault && !m_verdict.advice.empty() && m_warnedOf.insert(m_verdict.course).second;
    return isNews ? std::optional(m_verdict) : std::nullopt;
}

std::vector<RunReview::HardPicture> RunReview::hardest(size_t most) const {
    std::vector<HardPicture> found;
    for (const auto& [id, ratio] : m_profile.hardest(most))
        if (const auto known = m_pictures.find(id); known != m_pictures.end() && ratio > 1.01)
            found.push_back({known->second, ratio});
    return found;
}

} // namespace burnish
