#pragma once

#include "train/loaded_model.h"

namespace burnish {

struct DiskForecast {
    uint64_t checkpointBytes = 0; // Once every group has started training.
    uint64_t plannedBytes = 0;    // Peak usage from the planned saves and the samples.
    uint64_t timedBytes = 0;      // The most that timed saves can add; 0 also if that is unbounded.
    uint64_t freeBytes = 0;

    // What the encoding cache must leave free.
    uint64_t reserveBytes() const { return std::max(checkpointBytes, plannedBytes + timedBytes); }
};

// Saves known in advance: by steps, by epochs, with samples and at the end.
struct PlannedSaves {
    int64_t all = 0;
    int64_t withSamples = 0;
};

PlannedSaves plannedSaves(const Recipe& recipe, int64_t itemsPerEpoch, int64_t stepsDone, int64_t totalSteps);
uint64_t checkpointBytes(const Shapes& trained, const Recipe& recipe);

// `restored` are the weights that earlier training has changed.
DiskForecast forecastDisk(const RunPlan& plan, const LoadedModel& model, const NamedTensors& restored,
                          const fs::path& folder);

// Refuses a drive without room for one checkpoint, and warns of one without room for the run. Returns a sentence.
std::string checkDiskSpace(const DiskForecast& forecast, const Recipe& recipe, const fs::path& folder,
                           Channel& channel);

} // namespace burnish
