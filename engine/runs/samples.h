#pragma once

#include "core/image_scores.h"
#include "data/image_file.h"
#include "runs/run_folder.h"

namespace burnish {

struct SavedSample {
    int64_t step = 0;
    size_t slot = 0;
    ImageFile file;
    Scores scores;
    std::optional<Image> nearestImage;
};

using StepScores = std::map<size_t, Scores>;        // By slot.
using ScoreHistory = std::map<int64_t, StepScores>; // By step.

// Users share these PNGs, so none embeds a caption of the dataset. A target's caption is in a file beside it, and its
// samples embed a hash, from which readSamples() restores their `prompt`.
void writeTarget(const RunFolder& run, size_t slot, const Image& image, const std::string& caption);
void writeTargetCaption(const RunFolder& run, size_t slot, const std::string& caption);
std::string readTargetCaption(const RunFolder& run, size_t slot);
PngText withCaptionHashed(PngText text);

// The images that a slot's samples edit, as the model gets them. Writing replaces all that the slot had.
void writeReferences(const RunFolder& run, size_t slot, const std::vector<Image>& references);
std::vector<fs::path> referenceFilesOf(const RunFolder& run, size_t slot);
std::vector<Image> readReferences(const RunFolder& run, size_t slot);

// The run's copy of the training image that `scores` names as nearest. Empty if it is missing or damaged.
std::optional<Image> readNearestImage(const RunFolder& run, const Scores& scores);
void writeNearestImage(const RunFolder& run, const Scores& scores, const Image& image);

void writeScores(const RunFolder& run, int64_t step, const StepScores& scores);
// Skips steps whose scores are missing or damaged.
ScoreHistory readScoreHistory(const RunFolder& run);
// Each score is the mean over the samples that have it.
Scores meanOf(const StepScores& scores);
std::optional<double> highestNearness(const StepScores& scores); // A mean would hide the few samples that copy.

// The samples of one step, up to the first that is missing or damaged.
std::vector<SavedSample> readSamples(const RunFolder& run, int64_t step, size_t firstSlot = 0,
                                     size_t slotLimit = SIZE_MAX);
// The newest sample of each slot. A stop can interrupt a step's samples, so the previous step fills the rest.
std::vector<SavedSample> newestSamples(const RunFolder& run);

} // namespace burnish
