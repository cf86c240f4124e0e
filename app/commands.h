#pragma once

#include "session/sampling.h"

#include <string>
#include <vector>

// One function for each command. Each returns the exit code, or throws.
namespace burnish {

inline constexpr int exitFailure = 1;
inline constexpr int exitBadInput = 2;
inline constexpr int exitSignalBase = 128;

struct TrainArguments {
    std::string recipe;
    std::string model;
    std::vector<std::string> data;
    std::string out;
    std::vector<std::string> assignments;
    int64_t stopAt = 0;
    std::string device;
};

int runStudio(const std::vector<std::string>& paths, char* programName);
int runTrain(const TrainArguments& arguments);
int runSample(const SampleRequest& request);

} // namespace burnish
