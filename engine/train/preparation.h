#pragma once

#include "compute/arena.h"
#include "compute/device.h"
#include "compute/device_lease.h"
#include "data/cache.h"
#include "data/dataset.h"
#include "models/family.h"
#include "models/groups.h"
#include "nn/networks/lpips.h"
#include "optim/lr_schedule.h"
#include "runs/base_model.h"
#include "train/memory/memory_fallback.h"
#include "train/outset.h"

namespace burnish {

// Everything that the next step needs, loaded and checked.
struct PreparedRun {
    Recipe recipe; // With every `auto` settled.
    NumericsFingerprint numerics;
    LrSchedule schedule;
    MemoryPlan fit;
    PlacementPlan placement; // The model is loaded as it is while encoding.
    std::unique_ptr<ArenaBudget> budget;
    std::unique_ptr<DeviceLease> lease; // It ends after all that follows is freed.
    std::unique_ptr<Family> model;
    std::unique_ptr<Lpips> lpips; // Null unless the loss or the previews' scores use it.
    std::vector<MatchedGroup> groups;
    Dataset dataset;
    std::string orderFingerprint;

    int64_t stepsDone = 0;
    Position position;
};

// What a run held in the cache and in memory may go once this does.
struct TidyAtEnd {
    Cache cache;

    ~TidyAtEnd();
};

// The draft over the model's preset, checked and settled as far as it can be without the data, the weights or a plan
// for memory.
Recipe settleRecipe(const RecipeDraft& draft, const Family& model);

// The cheap checks come first, so that a mistake is found in a moment and not after the images are encoded.
// `beforeLoading` is called once they have passed.
PreparedRun prepareRun(const Outset& outset, const DeviceChoice& device, MemoryFallback& memory, Channel& channel,
                       const std::function<void(const PreparedRun&)>& beforeLoading = {});

// Refuses a new word that no caption holds.
void requireTokensInCaptions(const Recipe& recipe, const Dataset& dataset);

// With the kernels of a settled recipe. Refuses a precision that the device lacks.
std::unique_ptr<DeviceLease> leaseDevice(at::Device device, const Recipe& recipe);
// Downloads its weights if it must.
std::unique_ptr<Lpips> obtainLpips(at::Device device, const StageProgress& onProgress);

} // namespace burnish
