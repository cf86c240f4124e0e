#pragma once

#include "train/events.h"

#include <functional>

namespace burnish {

// What is left out comes from the checkpoint's preview settings, or else from the model's preset.
struct SampleRequest {
    std::string model;
    fs::path checkpoint;
    fs::path out;
    std::string device;
    std::string prompt;
    uint64_t seed = 0;
    std::optional<std::string> negative;
    std::optional<std::string> sampler;
    std::optional<int64_t> steps;
    std::optional<double> guidance;
    std::optional<int64_t> width;
    std::optional<int64_t> height;
    Precision precision = Precision::Auto;
    bool averaged = false; // Draws with the checkpoint's EMA.
};

// Draws one picture on the calling thread and writes it as a PNG.
void sampleToFile(const SampleRequest& request, const std::function<void(const Event&)>& report);

} // namespace burnish
