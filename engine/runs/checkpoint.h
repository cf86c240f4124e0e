#pragma once

#include "models/layer_handle.h"
#include "runs/manifest.h"

#include <functional>

namespace burnish {

struct Checkpoint {
    fs::path folder;
    Manifest manifest;
};

// Builds the checkpoint beside `folder` and renames it into place, so that it exists whole or not at all. The
// manifest's list of files is filled in here.
Checkpoint writeCheckpoint(const fs::path& folder, Manifest manifest, const NamedTensors& weights,
                           const NamedTensors& optimizer);

// Opens a checkpoint, or a run's newest whole one, and verifies it. `onSkipped` is told of each damaged one on the way.
Checkpoint openCheckpoint(const fs::path& runOrCheckpoint, const std::function<void(const std::string&)>& onSkipped);

// Puts the saved tensors and adapters into the layers of the same names.
void applyCheckpoint(const Checkpoint& checkpoint, const LayerTable& layers);

} // namespace burnish
