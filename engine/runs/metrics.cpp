#include "runs/metrics.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace burnish {

void MetricsLog::append(const StepMetrics& metrics) {
    const nlohmann::ordered_json line{
        {"step", metrics.step}, {"loss", metrics.loss}, {"lr", metrics.learningRate}, {"seconds", metrics.seconds}};
    m_file.write(line.dump() + "\n");
}

std::vector<StepMetrics> readMetrics(const fs::path& path) {
    std::vector<StepMetrics> steps;
    std::ifstream file(path);
    for (std::string text; std::getline(file, text);) {
        const auto line = nlohmann::json::parse(text, nullptr, false);
        const auto has = [&](const char* key) { return line.contains(key) && line[key].is_number(); };
        if (has("step") && has("loss") && has("lr") && has("seconds"))
            steps.push_back({line["step"], line["loss"], line["lr"], line["seconds"]});
    }
    return steps;
}

} // namespace burnish
