#pragma once

#include "core/notice.h"
#include "runs/manifest.h"

#include <memory>

// Finding and verifying a checkpoint. saved_state.h reads and writes its tensors.
namespace burnish {

struct Checkpoint {
    fs::path folder;
    Manifest manifest;
    std::shared_ptr<File> readLock; // A shared lock, which keeps pruning away.

    // Its recipe. If the model or the images have moved, the paths are those in the run's current recipe.
    RecipeDraft draft() const;
};

// True of a damaged checkpoint too.
bool isCheckpoint(const fs::path& folder);

// Null where locks are unsupported, as on some network drives.
std::shared_ptr<File> lockForReading(const fs::path& checkpoint);

// Opens and verifies a checkpoint, or a run's newest intact one. `onDamaged` hears of each that is skipped.
Checkpoint openCheckpoint(const fs::path& runOrCheckpoint, const Notify& onDamaged);
std::optional<Checkpoint> newestIntact(const RunFolder& run, int64_t afterStep, const Notify& onDamaged);

} // namespace burnish
