#pragma once

#include "core/files.h"
#include "ui/background_job.h"

// Continues a saved run in a detached `burnish resume` process, which outlives the window.
namespace burnish {

struct DetachedTrainer {
    int64_t process = 0;
    uint64_t logOffset = 0; // Where its messages start in the run's log.
};

DetachedTrainer startDetachedTrainer(const fs::path& program, const fs::path& run);
// Returns true once it is training or has finished. If it ends in an error first, throws that error.
bool waitUntilTraining(const DetachedTrainer& trainer, const fs::path& run, const BackgroundJob::Progress& progress);

} // namespace burnish
