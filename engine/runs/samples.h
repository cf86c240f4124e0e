#pragma once

#include "core/scores.h"
#include "data/image_file.h"
#include "runs/run_folder.h"

namespace burnish {

struct SavedSample {
    int64_t step = 0;
    size_t slot = 0;
    ImageFile file;
    std::optional<Scores> scores;
};

using RoundScores = std::map<size_t, Scores>;        // By slot.
using ScoreHistory = std::map<int64_t, RoundScores>; // By step.

// People share these images, so none holds a caption of the dataset. A target's lies in a file beside it, and its
// samples hold a hash, by which readSamples() puts it back as their `prompt`.
void writeTarget(const RunFolder& run, size_t slot, const Image& image, const std::string& caption);
std::string readTargetCaption(const RunFolder& run, size_t slot);
PngText withCaptionHashed(PngText text);

void writeScores(const RunFolder& run, int64_t step, const RoundScores& scores);
// A round whose scores are missing or damaged is left out.
ScoreHistory readScoreHistory(const RunFolder& run);
// With LPIPS only if every slot has it. The round is not empty.
Scores meanOf(const RoundScores& round);

// The previews of one step, up to the first that is missing or damaged.
std::vector<SavedSample> readSamples(const RunFolder& run, int64_t step, size_t firstSlot = 0,
                                     size_t slotLimit = SIZE_MAX);
// The newest of each slot. A stop can leave a round short, so the round before fills its later slots.
std::vector<SavedSample> newestSamples(const RunFolder& run);

} // namespace burnish
