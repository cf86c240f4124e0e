#pragma once

#include "models/layer_handle.h"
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

// Builds the checkpoint beside `folder`, reads it back, and renames it into place, so that it exists whole or not at
// all. The caller syncs the parent. Returns the manifest with its list of files. For a state on the host it starts
// none of LibTorch's threads, so it may run beside training.
Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const SavedState& state);

enum class WeightsKind : std::uint8_t { Live, Averaged };

// Puts the saved tensors and adapters into the layers of the same names, and returns those live tensors.
NamedTensors applyCheckpoint(const Checkpoint& checkpoint, const LayerTable& layers,
                             WeightsKind kind = WeightsKind::Live);
// All but the weights.
SavedState readCompanions(const Checkpoint& checkpoint, at::Device device);

} // namespace burnish
