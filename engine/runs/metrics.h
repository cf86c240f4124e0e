#pragma once

#include "core/files.h"
#include "runs/step_metrics.h"

#include <mutex>
#include <vector>

namespace burnish {

inline constexpr int64_t recentSteps = 50;

// metrics.jsonl: a line for each step. The whole text stays in memory, so that a failing disk loses none of it.
class MetricsLog {
public:
    // Loads the lines up to `lastStep`. The file may be missing.
    void load(const fs::path& path, int64_t lastStep);
    // The line of step 0. It comes before startFile().
    void begin(double valLoss);
    // For a last step whose validation a stop interrupted. Also before startFile().
    void addToLastStep(const Validation& validation);
    // Replaces that file with the lines so far, and appends to it from now on.
    void startFile(const fs::path& path);

    // A failed write is retried by the next append() or sync().
    void append(const StepMetrics& metrics);
    // May be called from another thread.
    void sync();

    const std::vector<StepMetrics>& steps() const { return m_steps; }
    std::optional<double> firstValLoss() const { return m_firstValLoss; }
    // The mean of the last `recentSteps`.
    double recentLoss() const;

private:
    void flush();

    std::mutex m_mutex;
    fs::path m_path;
    std::string m_text;
    size_t m_writtenBytes = 0;
    std::optional<double> m_firstValLoss;
    std::vector<StepMetrics> m_steps;
};

// Reads the steps after byte `offset`, and advances it. Skips lines without a loss, and stops before an incomplete one.
std::vector<StepMetrics> readMetrics(const fs::path& path, uint64_t& offset);
std::vector<StepMetrics> readMetrics(const fs::path& path);
std::optional<double> readFirstValLoss(const fs::path& path);

} // namespace burnish
