#pragma once

#include "runs/metrics.h"
#include "runs/samples.h"

namespace burnish {

// Mirrors a run's metrics, scores and samples to a TensorBoard event file. The file is rebuilt at every start, so write
// errors are ignored.
class TensorBoardWriter {
public:
    // Rebuilds the event file from the run's files, so that a resume gives one continuous curve.
    void start(const RunFolder& run, const MetricsLog& metrics, bool holdsOut);

    void addStep(const StepMetrics& metrics);
    void addScores(int64_t step, const StepScores& scores);
    // These two read the image from the run.
    void addSample(int64_t step, size_t slot);
    void addTarget(size_t slot);
    void addReference(size_t slot, size_t index);

private:
    void addImage(int64_t step, const std::string& tag, const fs::path& file);
    void append(std::string_view records);

    RunFolder m_run;
    fs::path m_path; // Empty until the start.
    std::string m_valLossTag;
    uint64_t m_bytes = 0;
};

} // namespace burnish
