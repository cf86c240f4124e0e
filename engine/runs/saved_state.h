#pragma once

#include "models/weight_delta.h"
#include "runs/checkpoint.h"

// A checkpoint's tensors, on their way to the disk and back.
namespace burnish {

struct SavedState {
    NamedTensors weights;
    NamedTensors optimizer;
    NamedTensors averages; // Empty without EMA, and otherwise named as the weights are.
    std::map<std::string, int64_t> averageUpdates;

    uint64_t bytes() const;
    // One that further training cannot change. It lives in `block`, which is made unless it is of the right size.
    SavedState copyToHost(at::Tensor& block) const;
};

// The same, of finite tensors that need not be in memory.
struct StoredState {
    LazyTensors weights;
    LazyTensors optimizer;
    LazyTensors averages;
    std::map<std::string, int64_t> averageUpdates;
};

// Builds the checkpoint beside `folder`, reads it back, and renames it into place, so that it exists whole or not at
// all. The caller syncs the parent. Returns the manifest with its list of files. For a state on the host it starts
// none of LibTorch's threads, so it may run beside training.
Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const SavedState& state);
Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const StoredState& state);

WeightDelta tuningOf(const Checkpoint& checkpoint, WeightsKind kind = WeightsKind::Live);

// Only those, if it has any, on the host.
SavedState readAverages(const Checkpoint& checkpoint);
LazyTensors optimizerStateOf(const Checkpoint& checkpoint);

} // namespace burnish
