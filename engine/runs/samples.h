#pragma once

#include "data/picture_file.h"
#include "runs/run_folder.h"

namespace burnish {

struct SavedSample {
    int64_t step = 0;
    size_t slot = 0;
    PictureFile file;
};

// The previews of one step, up to the first that is missing or damaged.
std::vector<SavedSample> readSamples(const RunFolder& run, int64_t step, size_t firstSlot = 0,
                                     size_t slotLimit = SIZE_MAX);
// The newest of each slot. A stop can leave a round short, so the round before fills its later slots.
std::vector<SavedSample> newestSamples(const RunFolder& run);

} // namespace burnish
