#pragma once

#include "runs/metrics.h"
#include "runs/samples.h"

namespace burnish {

// A copy of a run's metrics, scores and previews, for TensorBoard. It is made afresh at every start, so what cannot be
// written is passed over, and never stops the run.
class TensorBoardWriter {
public:
    // Replaces the run's event file with one of all that the run holds now, so that a resume leaves one line.
    void start(const RunFolder& run, const MetricsLog& metrics, bool holdsOut);

    void addStep(const StepMetrics& metrics);
    void addScores(int64_t step, const RoundScores& scores);
    // These two read the image from the run.
    void addSample(int64_t step, size_t slot);
    void addTarget(size_t slot);

private:
    void addImage(int64_t step, const std::string& tag, const fs::path& file);
    void append(std::string_view records);

    RunFolder m_run;
    fs::path m_path; // Empty until the start.
    std::string m_valLossTag;
    uint64_t m_bytes = 0;
};

} // namespace burnish
