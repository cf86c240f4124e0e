#include "runs/metrics.h"

#include "core/error.h"
#include "runs/metrics_line.h"

#include <cmath>
#include <fstream>
#include <ranges>

namespace burnish {

void MetricsLog::load(const fs::path& path, int64_t lastStep) {
    if (!isFile(path))
        return;
    const File readable(path, File::Mode::Read); // Throws, so that an unreadable log is not mistaken for an empty one.
    if (const auto first = readFirstValLoss(path))
        begin(*first);
    std::ifstream file(path);
    for (std::string text; std::getline(file, text);) {
        const auto metrics = parseLine(text);
        if (metrics && metrics->step <= lastStep && (m_steps.empty() || metrics->step > m_steps.back().step)) {
            m_steps.push_back(*metrics);
            m_text += text + "\n";
        }
    }
}

void MetricsLog::begin(double valLoss) {
    m_firstValLoss = valLoss;
    m_text = formatFirstLine(valLoss) + "\n";
}

void MetricsLog::addToLastStep(const Validation& validation) {
    m_steps.back().validation = validation;
    m_text.resize(m_text.rfind('\n', m_text.size() - 2) + 1);
    m_text += formatLine(m_steps.back()) + "\n";
}

void MetricsLog::startFile(const fs::path& path) {
    const std::scoped_lock lock(m_mutex);
    writeDurably(path, m_text);
    m_path = path;
    m_writtenBytes = m_text.size();
}

void MetricsLog::append(const StepMetrics& metrics) {
    m_steps.push_back(metrics);
    const std::scoped_lock lock(m_mutex);
    m_text += formatLine(metrics) + "\n";
    try {
        if (isFile(m_path)) // Otherwise the folder is being deleted, which a new file would hinder.
            flush();
    } catch (const Error&) {
        return; // The next save reports it.
    }
}

void MetricsLog::sync() {
    {
        const std::scoped_lock lock(m_mutex);
        flush();
    }
    File(m_path, File::Mode::Update).sync();
}

void MetricsLog::flush() {
    if (!isFile(m_path))
        m_writtenBytes = 0;
    File(m_path, File::Mode::Update).write(m_writtenBytes, std::string_view(m_text).substr(m_writtenBytes));
    m_writtenBytes = m_text.size();
}

double MetricsLog::recentLoss() const {
    double sum = 0;
    double count = 0;
    for (const StepMetrics& metrics : m_steps | std::views::reverse | std::views::take(recentSteps)) {
        if (std::isfinite(metrics.loss)) {
            sum += metrics.loss;
            ++count;
        }
    }
    return count > 0 ? sum / count : 0;
}

std::vector<StepMetrics> readMetrics(const fs::path& path, uint64_t& offset) {
    std::vector<StepMetrics> steps;
    std::ifstream file(path);
    file.seekg(static_cast<std::streamoff>(offset));
    for (std::string text; std::getline(file, text) && !file.eof(); offset += text.size() + 1)
        if (const auto metrics = parseLine(text))
            steps.push_back(*metrics);
    return steps;
}

std::vector<StepMetrics> readMetrics(const fs::path& path) {
    uint64_t offset = 0;
    return readMetrics(path, offset);
}

std::optional<double> readFirstValLoss(const fs::path& path) {
    std::ifstream file(path);
    std::string text;
    std::getline(file, text);
    return parseFirstLine(text);
}

} // namespace burnish
