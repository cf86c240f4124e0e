#pragma once

#include "models/weight_delta.h"
#include "runs/checkpoint_lookup.h"

// Saving and loading a checkpoint's tensors.
namespace burnish {

struct SavedState {
    NamedTensors weights;
    NamedTensors optimizer;
    NamedTensors averages; // Empty without EMA, and otherwise named as the weights are.
    std::map<std::string, int64_t> averageUpdates;

    uint64_t bytes() const;
    // A snapshot that training cannot change. It lives in `block`, which is reallocated unless it has the right size.
    SavedState copyToHost(at::Tensor& block) const;
};

// The same, as lazy tensors that are known to be finite.
struct StoredState {
    LazyTensors weights;
    LazyTensors optimizer;
    LazyTensors averages;
    std::map<std::string, int64_t> averageUpdates;
};

// Writes the checkpoint to a temporary folder, verifies it, and renames it atomically. The caller fsyncs the parent.
// Returns the manifest with its list of files. For a state on the host it starts none of LibTorch's threads, so it may
// run beside training.
Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const SavedState& state);
Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const StoredState& state);

WeightDelta weightDeltaOf(const Checkpoint& checkpoint, WeightsKind kind = WeightsKind::Live);

// Only the EMA, if there is one, on the host.
SavedState readAverages(const Checkpoint& checkpoint);
LazyTensors optimizerStateOf(const Checkpoint& checkpoint);

} // namespace burnish
