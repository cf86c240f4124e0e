#pragma once

#include "core/files.h"

#include <vector>

namespace burnish {

struct StepMetrics {
    int64_t step = 0;
    double loss = 0;
    double learningRate = 0; // The largest of any group.
    double seconds = 0;
};

// metrics.jsonl: a line for each step.
class MetricsLog {
public:
    explicit MetricsLog(const fs::path& path) : m_file(path, File::Mode::Append) {}

    void append(const StepMetrics& metrics);
    void sync() { m_file.sync(); }

private:
    File m_file;
};

// Passes over lines without a loss, and over a last line that a crash cut short.
std::vector<StepMetrics> readMetrics(const fs::path& path);

} // namespace burnish
