#pragma once

#include "runs/manifest.h"

#include <functional>
#include <memory>

// Finding a whole checkpoint. Its tensors are the business of saved_state.h.
namespace burnish {

struct Checkpoint {
    fs::path folder;
    Manifest manifest;
    std::shared_ptr<File> readLock; // While it is held, pruning spares the checkpoint.

    // Its recipe. Where the model or the images have moved since, the place is the one that its run now uses.
    RecipeDraft draft() const;
};

// Told a whole sentence.
using Notify = std::function<void(const std::string&)>;

// Whether this is meant as a checkpoint, however damaged.
bool isCheckpoint(const fs::path& folder);

// Null where there can be no lock, as on some network drives.
std::shared_ptr<File> lockForReading(const fs::path& checkpoint);

// Opens a checkpoint, or a run's newest whole one, and verifies it. `onDamaged` is told of each that is passed over.
Checkpoint openCheckpoint(const fs::path& runOrCheckpoint, const Notify& onDamaged);
std::optional<Checkpoint> newestWhole(const RunFolder& run, int64_t afterStep, const Notify& onDamaged);

} // namespace burnish
