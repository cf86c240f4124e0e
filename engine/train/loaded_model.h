#pragma once

#include "compute/cpu_caching_allocator.h"
#include "compute/device_lease.h"
#include "data/disk_cache.h"
#include "nn/networks/lpips.h"
#include "train/run_plan.h"

namespace burnish {

// The base model on its device, with the kernels and the memory limit of a resolved recipe, for as long as it trains.
struct LoadedModel {
    LoadedModel(std::unique_ptr<Family> opened, const Recipe& recipe, const PlacementPlan& placement,
                bool allowsFusedKernels, const StageProgress& onProgress);

    ArenaBudget arenaBudget;
    DeviceLease lease; // Declared before the tensors, so that it ends after they are freed.
    std::unique_ptr<Family> family;
    std::vector<MatchedGroup> groups;
    std::vector<Notice> warnings; // About the frozen adapters.
    std::unique_ptr<Lpips> lpips; // Null unless the loss or the samples' scores use it.
};

// Trims the disk cache and the CPU arena once a run no longer holds anything in them.
struct CacheTrimGuard {
    Cache cache;

    ~CacheTrimGuard();
};

// Downloads what is missing and reads the configs, but no weights.
std::unique_ptr<Family> openBaseModel(const ModelSettings& settings, at::Device device, Channel& channel);

// Loads the weights as they are placed while encoding, posts the plan's warnings, and loads LPIPS if it is used.
std::unique_ptr<const LoadedModel> loadModel(std::unique_ptr<Family> opened, const RunPlan& plan, Channel& channel);

std::unique_ptr<Lpips> fetchAndLoadLpips(at::Device device, const StageProgress& onProgress);

} // namespace burnish
